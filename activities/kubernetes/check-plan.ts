import { serverUid, type LiveObject, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import { cascadeOf, indexSnapshot, type ClusterSnapshot } from '../../model/kubernetes/snapshot.js';
import { lowestLimit, type GuardPolicy, type Refusal } from '../../model/plan/guards.js';
import type { PlannedObject, PlanOptions } from '../../model/plan/plan.js';
import { checkScope } from '../../model/plan/planner.js';
import type { Reader } from './reader.js';
import type { Sight } from './sight.js';
import { readSnapshot } from './snapshot.js';

function unmarked(object: ObjectIdentity): LiveObject {
  return { ...object, resourceVersion: '', labels: {}, annotations: {}, finalizers: [], owners: [], createdAt: '' };
}

/** `--allow-unverified` is the caller's, and a lapse must not let it pass over what the worker's config protects. */
export async function holdToPatterns(
  reader: Reader,
  { readFailures }: ClusterSnapshot,
  { protectedObjects }: GuardPolicy,
  { allowUnverified }: PlanOptions,
): Promise<void> {
  if (allowUnverified && protectedObjects.length > 0) await reader.confirmDenied(readFailures);
}

/**
 * The worker's guards over a whole plan. A planned object that cannot be read is not gone: its name and its count are
 * judged here, and its marks by the round that can read it.
 */
export async function checkPlanned(
  { reader, discovery }: Sight,
  planned: readonly PlannedObject[],
  policy: GuardPolicy,
  options: PlanOptions,
): Promise<Refusal[]> {
  const { snapshot: seen, unknown } = await readSnapshot(reader, discovery, {
    around: planned,
    expected: planned,
    beyondNamespaces: true,
    prepared: options,
  });
  await holdToPatterns(reader, seen, policy, options);
  const unseen = unknown.map(({ wanted }) => unmarked(wanted));
  const snapshot = unseen[0] ? indexSnapshot([...seen.objects, ...unseen], seen.readFailures, planned) : seen;
  const unseenUids = new Set(unseen.map(serverUid));
  const expiring = policy.expiring && {
    ...policy.expiring,
    uids: policy.expiring.uids.filter((uid) => !unseenUids.has(uid)),
  };
  const scope = cascadeOf(
    planned.map(({ uid }) => uid),
    snapshot,
    'certain',
  );
  const maxObjects = lowestLimit(options.maxObjects, policy.maxObjects);
  return checkScope(scope, snapshot, { ...policy, expiring }, { ...options, maxObjects }).refusals;
}
