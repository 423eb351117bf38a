import type { Client } from '@temporalio/client';
import { sealPlan, type Destination } from '../../clients/temporal/start.js';
import { reachable } from '../../model/collections.js';
import type { RoundRequest } from '../../model/execution/rounds.js';
import { describeUses } from '../../model/impact/users.js';
import { findTypes, UnknownKindError, type Discovery } from '../../model/kubernetes/discovery.js';
import { describeUnsearched, type ReadFailure } from '../../model/kubernetes/failures.js';
import { homeOf, isWorkload } from '../../model/kubernetes/kinds.js';
import { describe, isTerminating, resourceName, type ObjectRef } from '../../model/kubernetes/objects.js';
import { cascadeOf, cascadeParents } from '../../model/kubernetes/snapshot.js';
import { hashOf } from '../../model/plan/digest.js';
import { checkObjectCount, lowestLimit, type GuardPolicy } from '../../model/plan/guards.js';
import type { PlannedObject, PlanOptions } from '../../model/plan/plan.js';
import type { Plan } from '../../model/plan/planner.js';
import { refOfResource } from '../../model/prune/inventory.js';
import { checkSourcesReach, findParentsInUse } from '../../model/prune/objects.js';
import { firstOf, type Findings, type PruneJob, type PrunePlan } from '../../model/prune/protocol.js';
import { onlyNamespace, type SettingsOf } from '../../model/prune/settings.js';
import { mayBeHiddenBy } from '../../model/rules/installed.js';
import { listSome, plural } from '../../model/text/text.js';
import { createRememberingReader } from '../kubernetes/memory.js';
import { planTeardown } from '../kubernetes/plan.js';
import type { Sight } from '../kubernetes/sight.js';
import { readSnapshot } from '../kubernetes/snapshot.js';
import { readUsers } from '../kubernetes/users.js';
import { listOwnedObjects, type OwnedObject } from './objects.js';
import { draftPrune, type PruneDraft } from './plan.js';
import { openProvider, type ProviderContext } from './providers.js';

interface ObjectsRequest {
  job: PruneJob & { provider: SettingsOf<'kubernetes'> };
  policy: Omit<GuardPolicy, 'overrideKeep'>;
  /** What a command's flags add. */
  options?: Partial<PlanOptions>;
}

type ObjectsJob = ObjectsRequest['job'];

export function sightOf({ kube, discovery }: ProviderContext): Sight {
  return { reader: createRememberingReader(kube), discovery };
}

/**
 * What is undesired, less what is in use: a survivor needs it, or it would take along what has to stay. Without
 * `sight`, nothing is looked at but the sources and what is owned.
 */
export async function draftTargets(
  context: ProviderContext,
  job: ObjectsJob,
  sight?: Sight,
): Promise<PruneDraft<OwnedObject>> {
  const provider = await listOwnedObjects(context, job.provider, job.desired);
  const mandate = { allowEmpty: job.allowEmpty };
  const draft = await draftPrune(provider, mandate, job.threshold);
  const targets = draft.doomed.map(({ live }) => live);
  if (!draft.inventory || targets.length === 0 || !sight) return draft;
  const { reader, discovery, kinds } = sight;
  const { snapshot } = await readSnapshot(reader, discovery, {
    around: targets,
    expected: targets,
    beyondNamespaces: true,
    kinds,
  });
  const uses = findParentsInUse(targets, snapshot, draft.inventory.wanted, onlyNamespace(job.provider));
  let unread: ReadFailure[] = [];
  // What is kept may use more.
  for (let known = -1; known < uses.size;) {
    known = uses.size;
    const going = targets.filter(({ uid }) => !uses.has(uid)).map(({ uid }) => uid);
    const scope = cascadeOf(going, snapshot, 'possible');
    const subjects = snapshot.objects.filter(({ uid }) => scope.has(uid));
    const found = await readUsers(
      { reader, discovery, snapshot },
      { scope, subjects, behind: job.behind?.object.uid, kinds },
    );
    unread = found.readFailures;
    if (!job.provider.allowUnverified) await reader.confirmDenied(unread);
    // A policy or an autoscaler that names a workload does not keep it.
    const certain = found.uses.filter(
      ({ harm, needed }) => harm === 'breaks' || (harm === 'uses' && !isWorkload(needed)),
    );
    const blindSpots = job.provider.allowUnverified ? [] : found.blindSpots;
    for (const { needed, message } of [...blindSpots, ...describeUses(certain)])
      for (const { uid } of reachable([snapshot.find(needed.uid) ?? needed], (one) =>
        cascadeParents(one, snapshot, scope),
      ))
        if (going.includes(uid)) uses.set(uid, message);
  }
  const inUse = (_group: string, { uid }: OwnedObject): Promise<string | undefined> => Promise.resolve(uses.get(uid));
  const final = uses.size === 0 ? draft : await draftPrune({ ...provider, inUse }, mandate, job.threshold);
  final.findings.unverified.push(...describeUnsearched(unread));
  return final;
}

/** Orders and guards what is to go. Changes nothing. */
async function draftObjects(
  context: ProviderContext,
  { job, policy, options: given }: ObjectsRequest,
): Promise<{ findings: Findings; plan: Plan; options: PlanOptions }> {
  const { selector, allowUnverified } = job.provider;
  const options = {
    overrideKeep: false,
    allowUnverified,
    ...given,
    maxObjects: lowestLimit(given?.maxObjects, policy.maxObjects),
    order: policy.order,
    pruning: { selector },
    ...(job.behind && { behind: job.behind }),
  };
  const sight = sightOf(context);
  const { findings, doomed, inventory } = await draftTargets(context, job, sight);
  const plan = await planTeardown(sight.reader, context.discovery, {
    targets: doomed.map(({ live }) => live),
    policy,
    options,
    includeDependants: false,
  });
  const namespace = onlyNamespace(job.provider);
  if (inventory && namespace !== undefined && !job.allowEmpty && doomed.some(({ live }) => homeOf(live) === namespace))
    findings.refusals.push(...checkSourcesReach(inventory.wanted, namespace));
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
  sight?: Sight,
): Promise<string[]> {
  const targets = planned.filter(({ via }) => via === 'target');
  const within = new Set(targets.map(({ uid }) => uid));
  const { discovery } = context;
  const kinds = job.provider.kinds.flatMap((words) => words.split(',')).filter((word) => !hasGone(discovery, word));
  const { inventory, doomed, findings } = await draftTargets(
    context,
    { ...job, provider: { ...job.provider, kinds } },
    sight,
  );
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

/** A plan that Temporal has not been given yet. */
export type Preview = { findings: Findings } & ({ plan: Plan; options: PlanOptions } | { resources: ObjectRef[] });

/** A provider's resources travel in one payload, with their fates. */
const MOST_RESOURCES = 1000;

export function prunesObjects(job: PruneJob): job is PruneJob & { provider: SettingsOf<'kubernetes'> } {
  return 'selector' in job.provider;
}

/** The command line and the worker plan in the same way. Changes nothing. */
export async function previewPrune(
  context: ProviderContext,
  job: PruneJob,
  rest: Omit<ObjectsRequest, 'job'>,
): Promise<Preview> {
  const { provider, threshold } = job;
  if (prunesObjects(job)) return draftObjects(context, { ...rest, job });
  const { findings, doomed } = await draftPrune(openProvider(provider, context), job, threshold);
  findings.refusals.push(
    ...checkObjectCount(doomed.length, lowestLimit(rest.options?.maxObjects, rest.policy.maxObjects)),
  );
  const beyond = doomed.length - MOST_RESOURCES;
  if (beyond > 0) {
    const why = `one prune deletes at most ${MOST_RESOURCES}, and the next takes the rest`;
    findings.unverified.push({ what: `that ${plural(beyond, 'more resource')} can go`, why });
    findings.partial = true;
  }
  return { findings, resources: doomed.slice(0, MOST_RESOURCES).map(refOfResource) };
}

export async function sealPreview(client: Client, destination: Destination, preview: Preview): Promise<PrunePlan> {
  const { findings } = preview;
  if (findings.refusals.length > 0) return { ...findings, digest: '', work: { resources: [] } };
  if ('resources' in preview) {
    const { resources } = preview;
    return { ...findings, digest: hashOf(resources.map(({ uid }) => uid)), work: { resources } };
  }
  const sealed = await sealPlan(client, destination, preview.plan);
  const unverified = firstOf(findings.unverified, preview.plan.unverified);
  return { ...findings, unverified, digest: sealed.digest, work: { sealed, options: preview.options } };
}

/**
 * Whether a round still leaves out all that its prune has to spare. The workflow's recheck can be days old by the time
 * an attempt runs: a worker may have died, or been away. Only the workflow can record what is spared, or report a
 * source that cannot be read, so either one sends the round back to it.
 */
export async function isRecheckCurrent(
  context: Omit<ProviderContext, 'discovery'>,
  sight: Sight,
  { prune, exclusions }: Pick<RoundRequest, 'prune' | 'exclusions'>,
  planned: readonly PlannedObject[],
): Promise<boolean> {
  if (!prune || !prunesObjects(prune)) return true;
  const spared = await findSpared({ ...context, discovery: sight.discovery }, prune, planned, sight).catch(
    () => undefined,
  );
  const skipped = new Set(exclusions.skipped);
  return spared?.every((uid) => skipped.has(uid)) ?? false;
}
