import { getLive } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { deletePinned } from '../../clients/kubernetes/write.js';
import { groupBy } from '../../model/collections.js';
import { messageOf } from '../../model/errors.js';
import type { Member } from '../../model/execution/membership.js';
import { classify, isWaiting, type Obstacle } from '../../model/kubernetes/failures.js';
import { hasThirdPartyFinalizer } from '../../model/kubernetes/finalizers.js';
import { grantsAccess } from '../../model/kubernetes/kinds.js';
import { isTerminating, serverUid, type LiveObject, type ResourceType } from '../../model/kubernetes/objects.js';
import type { Edge } from '../../model/order/edge.js';
import { findHeld, type WaveOf } from '../../model/order/holding.js';
import type { Cascade } from '../../model/plan/plan.js';
import { forEachSettled } from './batch.js';

export type DeleteResult =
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
export async function deleteChecked(
  deleter: Deleter,
  checked: LiveObject,
  mirror?: ResourceType,
): Promise<DeleteResult> {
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
 * Deletes members wave by wave, and each only once all that needs it is gone. `waveOf` knows every member that is
 * still to go. Those that were held back, or already terminating, get no entry in `results`.
 */
export async function deleteInOrder(
  deleter: Deleter,
  due: readonly Member[],
  { edges, waveOf }: { edges: readonly Edge[]; waveOf: WaveOf },
  results: Map<string, DeleteResult>,
): Promise<void> {
  // A late arrival shares its round with later waves. If it does not go, it may need them.
  const stalledAt = new Map<number, number>();
  function findFree(members: readonly Member[]): Member[] {
    const isHeld = findHeld(edges, (object) =>
      results.get(object.uid)?.result === 'gone' ? undefined : waveOf(object),
    );
    return members.filter(
      ({ object, wave, lane }) => wave <= (stalledAt.get(lane) ?? Infinity) && !isHeld(object, wave),
    );
  }
  // The caller's own rights may be among the objects, so those end their wave.
  const turnOf = ({ wave, object }: Member): number => wave + (grantsAccess(object) ? 0.005 : 0);
  const turns = [
    ...groupBy(
      due.filter(({ object }) => !isTerminating(object)),
      turnOf,
    ),
  ].sort(([a], [b]) => a - b);

  let pending: Member[] = [];
  for (const [, members] of turns) {
    pending = pending.concat(members);
    for (let free = findFree(pending); free.length > 0; free = pending.length > 0 ? findFree(pending) : []) {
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
}
