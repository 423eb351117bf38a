import { getLive } from '../../clients/kubernetes/reading.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { deletePinned } from '../../clients/kubernetes/writing.js';
import { groupBy } from '../../model/collections.js';
import { messageOf } from '../../model/errors.js';
import { classify, isWaiting, type Obstacle } from '../../model/failures.js';
import { hasThirdPartyFinalizer } from '../../model/finalizers.js';
import { grantsAccess } from '../../model/kinds.js';
import type { Member } from '../../model/membership.js';
import { isTerminating, serverUid, type LiveObject, type ResourceType } from '../../model/objects.js';
import { ancestorsOf } from '../../model/order.js';
import type { Cascade } from '../../model/plan.js';
import type { World } from '../../model/world.js';
import { forEachSettled } from './batch.js';

export type Deletion =
  | { result: 'gone' | 'accepted' }
  /** It changed in a way that a guard or the order cares about, and needs a new reading. */
  | { result: 'changed' }
  | { result: 'refused'; obstacle: Obstacle; message: string };

export interface Deleter {
  kube: Kube;
  signal: AbortSignal;
  cascade?: Cascade;
  isGuarded(object: LiveObject): boolean;
  onDeleted(object: LiveObject): void;
}

const CONFLICT_TRIES = 5;
const PROPAGATION = { foreground: 'Foreground', orphan: 'Orphan' } as const;

function ownerUids(object: LiveObject): string {
  return object.owners.map(({ uid }) => uid).join();
}

/** Deletes the very object that the guards saw: the same UID and the same version. `mirror` is the kind to ask. */
export async function deleteChecked(deleter: Deleter, checked: LiveObject, mirror?: ResourceType): Promise<Deletion> {
  const { cascade } = deleter;
  const propagationPolicy = cascade?.uid === checked.uid ? PROPAGATION[cascade.policy] : undefined;
  let object = checked;
  for (let tries = 1; ; tries++) {
    try {
      // An object that is rewritten faster than we can read it would never match. It has just been checked again.
      const resourceVersion = tries < CONFLICT_TRIES ? object.resourceVersion : undefined;
      const address = mirror ? { ...object, type: mirror } : object;
      const gone = await deletePinned(deleter.kube, address, { resourceVersion, propagationPolicy });
      deleter.onDeleted(object);
      // A mirror reports success as soon as it has passed the request on.
      return { result: gone && !mirror ? 'gone' : 'accepted' };
    } catch (error) {
      const failure = classify(error);
      if (failure.class === 'done') return { result: 'gone' };
      if (isWaiting(error, 'kind-not-served')) return { result: 'changed' };
      if (failure.class === 'permanent')
        return { result: 'refused', obstacle: failure.obstacle, message: messageOf(error) };
      if (!isWaiting(error, 'conflict') || tries > CONFLICT_TRIES) throw error;
    }
    const fresh = await getLive(deleter.kube, object);
    if (fresh?.uid !== serverUid(object)) return { result: 'gone' };
    if (isTerminating(fresh)) return { result: 'accepted' };
    const newlyHeld = hasThirdPartyFinalizer(fresh) && !hasThirdPartyFinalizer(object);
    if (newlyHeld || deleter.isGuarded(fresh) || ownerUids(fresh) !== ownerUids(object)) return { result: 'changed' };
    object = { ...fresh, uid: object.uid };
  }
}

/**
 * Deletes members wave by wave, and each only once its owners are gone: an owner that is still cleaning up
 * may need what it owns. Members that were held back, or already terminating, have no entry in the result.
 */
export async function deleteInOrder(
  deleter: Deleter,
  due: readonly Member[],
  waveOf: ReadonlyMap<string, number>,
  world: World,
): Promise<Map<string, Deletion>> {
  const results = new Map<string, Deletion>();
  const holdsBack = (owner: LiveObject, { object, wave }: Member): boolean => {
    const goesFirst = (waveOf.get(owner.uid) ?? -Infinity) <= wave;
    return goesFirst && results.get(owner.uid)?.result !== 'gone' && !ancestorsOf(owner, world).has(object);
  };
  // A late arrival shares its round with later waves. If it does not go, it may need them.
  const stalledAt = new Map<number, number>();
  const isFree = (member: Member): boolean =>
    member.wave <= (stalledAt.get(member.lane) ?? Infinity) &&
    !world.ownersOf(member.object).some((owner) => holdsBack(owner, member));
  // The caller's own rights may be among the objects, so those end their wave.
  const turnOf = ({ wave, object }: Member): number => wave + (grantsAccess(object) ? 0.5 : 0);
  const turns = [
    ...groupBy(
      due.filter(({ object }) => !isTerminating(object)),
      turnOf,
    ),
  ].sort(([a], [b]) => a - b);

  let pending: Member[] = [];
  for (const [, members] of turns) {
    pending = pending.concat(members);
    for (let free = pending.filter(isFree); free.length > 0; free = pending.filter(isFree)) {
      await forEachSettled(free, deleter.signal, async ({ object, lane, wave }) => {
        const deletion = await deleteChecked(deleter, object);
        results.set(object.uid, deletion);
        // What has an owner is the garbage collector's to delete, whether or not we may.
        if (deletion.result === 'changed' || (deletion.result === 'refused' && object.owners.length === 0))
          stalledAt.set(lane, Math.min(wave, stalledAt.get(lane) ?? Infinity));
      });
      pending = pending.filter(({ object }) => !results.has(object.uid));
    }
  }
  return results;
}
