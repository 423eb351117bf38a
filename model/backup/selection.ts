import { hasThirdPartyFinalizer } from '../kubernetes/finalizers.js';
import {
  holdsData,
  is,
  isAutoRecreated,
  isConfiguration,
  isCustom,
  isExtension,
  isNamespace,
  isSnapshot,
  isSnapshotContent,
  isWorkload,
  TYPES,
} from '../kubernetes/kinds.js';
import { isTerminating, resourceName, slotOf, type LiveObject } from '../kubernetes/objects.js';
import { listAt, valueAt } from '../yaml/outline.js';
import type { SavedBody } from './format.js';

/** An object of a backup, as it was when it was saved. */
export interface Saved extends LiveObject {
  body: SavedBody;
}

/** What only the thing that it stands for may create. */
const REGISTERED = /^(nodes|leases\.coordination\.k8s\.io|(csinodes|volumeattachments)\.storage\.k8s\.io)$/;

/** A controller that made it again would not give it the same contents. */
export function holdsState(object: LiveObject): boolean {
  return isConfiguration(object) || holdsData(object);
}

function hasFinished({ body, ...object }: Saved): boolean {
  const isOver = (condition: unknown): boolean =>
    /^(Complete|Failed)$/.test(String(valueAt(condition, ['type']))) && valueAt(condition, ['status']) === 'True';
  if (is(object, TYPES.pod)) return /^(Succeeded|Failed)$/.test(String(valueAt(body, ['status', 'phase'])));
  return resourceName(object.type) === 'jobs.batch' && listAt(body, ['status', 'conditions']).some(isOver);
}

function isRemade(saved: Saved, bySlot: ReadonlyMap<string, Saved>): boolean {
  const { type, owners, labels } = saved;
  if (isAutoRecreated(saved) || REGISTERED.test(resourceName(type))) return true;
  if ('kube-aggregator.kubernetes.io/automanaged' in labels) return true;
  if (resourceName(type) === 'endpoints')
    return !!bySlot.get(slotOf({ ...saved, type: TYPES.service }))?.traits?.selector;
  const owner = owners.find(({ kind }) => kind === 'Pod');
  if (owner) {
    // The claim of an ephemeral volume is of use only to the very pod that it is named for.
    const pod = is(saved, TYPES.claim) && bySlot.get(slotOf({ ...saved, type: TYPES.pod, name: owner.name }));
    return !pod || whyLeftOut(pod, bySlot, false) !== undefined;
  }
  // A finalizer stands for something outside the cluster, which the saved object may be the only one to name.
  const isPlain = !holdsState(saved) && !(isCustom(saved) && hasThirdPartyFinalizer(saved));
  return isPlain && owners.some(({ controller, kind }) => controller && kind !== 'Namespace');
}

/** Why an object is not created again, if it is not. `bySlot` has all objects of the backup. */
export function whyLeftOut(saved: Saved, bySlot: ReadonlyMap<string, Saved>, keepsData: boolean): string | undefined {
  if (isRemade(saved, bySlot)) return 'its controller makes it again';
  if (hasFinished(saved)) return 'it had finished, and would run again';
  if (isSnapshot(saved) || isSnapshotContent(saved)) return 'it would be a new snapshot under the old name';
  if (is(saved, TYPES.volume) && saved.traits?.reclaimedWith !== undefined && !keepsData)
    return 'its disk was destroyed';
  // All that a Terminating namespace holds is being deleted, and nothing could come back without the namespace.
  return isTerminating(saved) && !isNamespace(saved) && !holdsState(saved) ? 'it was being deleted already' : undefined;
}

/**
 * What goes ahead of the graph's order, lowest first. A controller that ran before its Secrets and claims were back
 * would make new ones. A token's Secret is deleted unless its account exists.
 */
export function precedenceOf(object: LiveObject): number | undefined {
  if (isNamespace(object) || is(object, TYPES.crd)) return 0;
  if (isCustom(object) || isWorkload(object) || isExtension(object)) return undefined;
  if (is(object, TYPES.serviceAccount) || object.type.group === 'storage.k8s.io' || is(object, TYPES.volume)) return 1;
  return holdsState(object) ? 2 : undefined;
}
