import { findTypes, UnknownKindError, type Discovery } from '../../model/kubernetes/discovery.js';
import { homeOf } from '../../model/kubernetes/kinds.js';
import { describe, isTerminating, resourceName } from '../../model/kubernetes/objects.js';
import { lowestLimit, type GuardPolicy } from '../../model/plan/guards.js';
import type { PlannedObject, PlanOptions } from '../../model/plan/plan.js';
import type { Plan } from '../../model/plan/planner.js';
import { findParentsInUse } from '../../model/prune/objects.js';
import type { Findings, PruneJob } from '../../model/prune/protocol.js';
import { firstOf } from '../../model/prune/receipt.js';
import { onlyNamespace, type SettingsOf } from '../../model/prune/settings.js';
import { mayBeHiddenBy } from '../../model/rules/installed.js';
import { listSome } from '../../model/text/text.js';
import { planTeardown } from '../kubernetes/plan.js';
import { createReader } from '../kubernetes/reader.js';
import { readSnapshot } from '../kubernetes/snapshot.js';
import { listOwnedObjects, type OwnedObject } from './objects.js';
import { draftPrune, type PruneDraft } from './plan.js';
import type { ProviderContext } from './providers.js';

export interface ObjectsRequest {
  job: PruneJob & { provider: SettingsOf<'kubernetes'> };
  policy: Omit<GuardPolicy, 'overrideKeep'>;
  /** What a command's flags add. */
  options?: Partial<PlanOptions>;
}

type ObjectsJob = ObjectsRequest['job'];

/** What is undesired, less whatever would take along a desired object or another namespace's: that counts as in use. */
async function draftTargets(context: ProviderContext, job: ObjectsJob): Promise<PruneDraft<OwnedObject>> {
  const provider = await listOwnedObjects(context, job.provider, job.desired);
  const mandate = { allowEmpty: job.allowEmpty };
  const draft = await draftPrune(provider, mandate, job.threshold);
  const targets = draft.doomed.map(({ live }) => live);
  if (!draft.inventory || targets.length === 0) return draft;
  const { snapshot } = await readSnapshot(createReader(context.kube), context.discovery, {
    around: targets,
    expected: targets,
    beyondNamespaces: true,
  });
  const uses = findParentsInUse(targets, snapshot, draft.inventory.wanted, onlyNamespace(job.provider));
  if (uses.size === 0) return draft;
  return draftPrune(
    { ...provider, inUse: (_group, { uid }) => Promise.resolve(uses.get(uid)) },
    mandate,
    job.threshold,
  );
}

/** Orders and guards what is to go. Changes nothing. */
export async function draftObjects(
  context: ProviderContext,
  { job, policy, options: given }: ObjectsRequest,
): Promise<{ findings: Findings; plan: Plan; options: PlanOptions }> {
  const { selector, allowUnverified } = job.provider;
  const options = {
    overrideKeep: false,
    allowUnverified,
    ...given,
    maxObjects: lowestLimit(given?.maxObjects, policy.maxObjects),
    pruning: { selector },
    ...(job.behind && { behind: job.behind }),
  };
  const { findings, doomed } = await draftTargets(context, job);
  const plan = await planTeardown(createReader(context.kube), context.discovery, {
    targets: doomed.map(({ live }) => live),
    policy,
    options,
    includeDependants: false,
  });
  const namespace = onlyNamespace(job.provider);
  const shared = doomed.filter(({ live }) => homeOf(live) === undefined).map(({ live }) => describe(live));
  if (namespace !== undefined && shared.length > 0)
    plan.warnings.push(`Namespace ${namespace} does not limit cluster-scoped kinds: ${listSome(shared, 3)}.`);
  return { findings: { ...findings, refusals: firstOf(findings.refusals, plan.refusals) }, plan, options };
}

/** A prune may delete the CRD of one of its own kinds. */
function hasGone(discovery: Discovery, word: string): boolean {
  try {
    findTypes(discovery, word);
    return false;
  } catch (error) {
    return error instanceof UnknownKindError && mayBeHiddenBy(discovery, word) === undefined;
  }
}

/** The targets of a sealed plan that a new plan would leave alone. What is already going cannot be called back. */
export async function findSpared(
  context: ProviderContext,
  job: ObjectsJob,
  planned: readonly PlannedObject[],
): Promise<string[]> {
  const targets = planned.filter(({ via }) => via === 'target');
  const within = new Set(targets.map(({ uid }) => uid));
  const { discovery } = context;
  const kinds = job.provider.kinds.flatMap((words) => words.split(',')).filter((word) => !hasGone(discovery, word));
  const { inventory, doomed, findings } = await draftTargets(context, { ...job, provider: { ...job.provider, kinds } });
  if (!inventory) throw new Error(findings.refusals[0]?.message);
  const going = new Set(doomed.map(({ uid }) => uid));
  const owned = inventory.items.flatMap(({ resource: { uid, live } }) =>
    going.has(uid) || isTerminating(live) ? [] : uid,
  );
  const disowned = inventory.views
    .slice(0, 1)
    .flatMap((view) => ('listing' in view ? (view.listing.ignored ?? []) : []));
  // These went with their kind. Should it come back, they have not been checked.
  const served = new Set(discovery.types.map(({ type }) => resourceName(type)));
  const unserved = targets.filter(({ type }) => !served.has(resourceName(type))).map(({ uid }) => uid);
  return [...owned, ...disowned.map(({ object }) => object.uid), ...unserved].filter((uid) => within.has(uid));
}
