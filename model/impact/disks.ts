import { guardedOutside } from '../kubernetes/finalizers.js';
import { is, isWorkload, TYPES } from '../kubernetes/kinds.js';
import { describe, isTerminating, refOf, type LiveObject } from '../kubernetes/objects.js';
import { isReclaimed, type ClusterSnapshot } from '../kubernetes/snapshot.js';
import { isCertain } from '../order/edge.js';
import type { Cluster } from '../order/facts.js';
import { storage } from '../order/relations/storage.js';
import type { Refusal } from '../plan/guards.js';
import type { Inclusion } from '../plan/plan.js';

/** Why a claim or snapshot may not go, for the sake of what is bound to it. */
export interface DiskViolation {
  guard: 'unreclaimable' | 'holds-data';
  subject: LiveObject;
  holder: LiveObject;
  message: string;
}

const WAYS_OUT = 'Delete the claim first, or set the policy Retain to keep the disk';

/** `isUnshown`: the confirmed plan has the holder, and does not say that this is destroyed with it. */
export function findDiskViolations(
  going: ReadonlySet<string>,
  snapshot: ClusterSnapshot,
  isUnshown: (store: LiveObject, holder: LiveObject) => boolean,
): DiskViolation[] {
  return snapshot.objects.filter(isReclaimed).flatMap((subject): DiskViolation[] => {
    const holder = snapshot.find(snapshot.holderUidOf(subject) ?? '');
    if (!holder || !going.has(holder.uid) || isTerminating(holder)) return [];
    if (isUnshown(subject, holder)) {
      const message = `${describe(subject)} would be destroyed with ${describe(holder)}, which the plan did not show. Set its policy to Retain, or abort and plan again`;
      return [{ guard: 'holds-data', subject, holder, message }];
    }
    // Without its provisioner's finalizer, a volume that is deleted first goes with its claim, and nothing deletes the disk.
    if (!is(subject, TYPES.volume) || subject.finalizers.some((one) => guardedOutside(one) === 'disk')) return [];
    const takers = [
      ...snapshot.prunersOf(subject),
      ...snapshot.ownersOf(subject).filter((one) => !is(one, TYPES.node)),
    ];
    const taker = takers.find(({ uid }) => going.has(uid));
    if (!taker && !isTerminating(subject)) return [];
    const message = taker
      ? `${describe(subject)} would go with ${describe(taker)} before its provisioner has deleted the disk. ${WAYS_OUT}`
      : `${describe(subject)} is already being deleted, and would go with its claim before its provisioner has deleted the disk. Set the policy Retain, and delete the disk yourself`;
    return [{ guard: 'unreclaimable', subject, holder, message }];
  });
}

/** A Flux or Argo CD object deletes its inventory at once, so it cannot keep a provisioner until its claims have gone. */
export function findLostProvisioners(cluster: Cluster, viaOf: (uid: string) => Inclusion | undefined): Refusal[] {
  const { snapshot, planned } = cluster;
  const isPruned = (uid: string): boolean => viaOf(uid) === 'inventory';
  if (!planned.some(({ uid }) => isPruned(uid))) return [];
  return storage(cluster).flatMap((edge) => {
    const volume = edge.from.find((one) => isReclaimed(one) && isPruned(snapshot.holderUidOf(one) ?? ''));
    const [claim, [provisioner]] = [snapshot.find((volume && snapshot.holderUidOf(volume)) ?? ''), edge.to];
    const isLost = (one: LiveObject): boolean =>
      isWorkload(one) &&
      snapshot.prunersOf(one).some((applier) => !!claim && snapshot.prunersOf(claim).includes(applier));
    if (!volume || !provisioner || !edge.serves || !isCertain(edge) || !edge.to.every(isLost)) return [];
    const message = `${describe(provisioner)} has to delete the disk of ${describe(volume)}, and would go at the same time as its claim. ${WAYS_OUT}`;
    return [{ guard: 'unreclaimable', message, object: refOf(volume) } as const];
  });
}
