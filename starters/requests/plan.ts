import type { Survey } from '../../activities/cluster/survey.js';
import { createRememberingReader } from '../../activities/kubernetes/memory.js';
import { planTeardown, type PlanningRequest } from '../../activities/kubernetes/plan.js';
import { liveQuery, lookUp, type Reader, type Reading } from '../../activities/kubernetes/reader.js';
import { ownNamespace } from '../../clients/kubernetes/identity.js';
import { cloudResourcesOf } from '../../model/cluster/drain.js';
import { uniqueBy } from '../../model/collections.js';
import { policyOf } from '../../model/config/config.js';
import { isDestroyedWithClaim } from '../../model/impact/kept-volumes.js';
import { describeReadFailures } from '../../model/kubernetes/failures.js';
import { homeOf, is, isNamespace, TYPES } from '../../model/kubernetes/kinds.js';
import { describe, refOf, type LiveObject } from '../../model/kubernetes/objects.js';
import { isReclaimed } from '../../model/kubernetes/snapshot.js';
import { lowestLimit, type Refusal } from '../../model/plan/guards.js';
import type { PlanOptions } from '../../model/plan/plan.js';
import type { Plan } from '../../model/plan/planner.js';
import { recordUnverified } from '../../model/report/report.js';
import { listSome } from '../../model/text/text.js';
import type { Cluster } from './cluster.js';
import { whoAmI } from './deletion.js';
import { checkHookRights, warnOfReleases } from './hooks.js';
import { requireFound, type TargetFlags, type Targets } from './targets/form.js';

export interface PlanFlags extends TargetFlags {
  ignoreNotFound?: boolean;
  maxObjects?: number;
  overrideKeepMarkers?: boolean;
  includeDependants?: boolean;
  includeClaims?: boolean;
  allowUnverified?: boolean;
  allowOutsideUsers?: boolean;
  keepData?: boolean;
}

export function planOptions(flags: PlanFlags, { config }: Pick<Cluster, 'config'>): PlanOptions {
  return {
    overrideKeep: flags.overrideKeepMarkers ?? false,
    allowUnverified: flags.allowUnverified ?? false,
    maxObjects: lowestLimit(flags.maxObjects, config.guards.maxObjects),
    allowOutsideUsers: flags.allowOutsideUsers ? { by: whoAmI(), at: new Date().toISOString() } : undefined,
    order: policyOf(config).order,
    ...(flags.keepData && { keepData: true }),
    ...(flags.wholeCluster !== undefined && { wholeCluster: true }),
  };
}

/** `runsHere`: this process is the worker, so its own namespace is the one to guard. */
export function planObjects(
  { kube, discovery, config }: Cluster,
  request: Omit<PlanningRequest, 'policy'>,
  runsHere: boolean,
  reader = createRememberingReader(kube),
): Promise<Plan> {
  const policy = policyOf(config, runsHere ? ownNamespace() : undefined);
  return planTeardown(reader, discovery, { ...request, policy, hasOtherWorker: !runsHere });
}

/** A claim or namespace that is gone already may still have a disk that waits for its provisioner. */
async function findReleased(reader: Reader, { missing, found }: Targets): Promise<Reading<LiveObject>> {
  const holders = missing.filter((one) => isNamespace(one) || is(one, TYPES.claim));
  if (holders.length === 0) return { items: [], readFailures: [] };
  const { items, readFailures } = await reader.list(liveQuery(TYPES.volume), []);
  const released = items.filter((volume) => {
    const { namespace, name } = volume.traits?.storage?.boundTo ?? {};
    const isTheirs = holders.some((one) => homeOf(one) === namespace && (isNamespace(one) || one.name === name));
    return isTheirs && isReclaimed(volume) && !found.some(({ uid }) => uid === volume.uid);
  });
  return { items: released, readFailures };
}

function addDrain(plan: Plan, survey: Survey): void {
  const { snapshot, spared, dnsCycleMs, stays } = survey;
  const stores = snapshot.objects.filter(({ traits }) => traits?.storage);
  Object.assign(plan, { stays, drain: { spared, dnsCycleMs, cloud: cloudResourcesOf(plan.impact, stores) } });
  // Only what lies outside the cluster will outlive it.
  plan.impact.inventories = plan.impact.inventories.filter(({ isRemote }) => isRemote);
  plan.remnants = plan.remnants.filter(({ object }) => stores.some(({ uid }) => uid === object.uid));
  for (const refusal of plan.refusals)
    refusal.message = refusal.message.replace(
      '--include-dependants adds the users to the plan',
      '--except spares its namespace too',
    );
  for (const object of plan.order.positions.keys()) {
    const isNodes = is(object, TYPES.pod) && object.owners.some(({ kind }) => kind === 'Node');
    const message = `${describe(object)} has to stay, but would go with something in the plan (--except spares a namespace)`;
    if (survey.isSpared(object) && !isNodes)
      plan.refusals.push({ guard: 'outside-users', message, object: refOf(object) });
  }
}

/** `named`: the volumes among the targets. */
function judgeKeeping({ impact, refusals, warnings }: Plan, named: readonly LiveObject[]): void {
  if (impact.volumes.some(({ fate }) => fate === 'unknown'))
    refusals.push({ guard: 'unreadable', message: '--keep-data cannot keep volumes that you may not list' });
  if (impact.snapshots.some(({ fate }) => fate === 'destroyed' || fate === 'unknown'))
    warnings.push('--keep-data keeps volumes, and no snapshots. To keep one, give its content deletionPolicy: Retain.');
  if (named[0]) warnings.push(`--keep-data leaves these targets out: ${listSome(named.map(describe), 5)}.`);
}

export async function makePlan(cluster: Cluster, targets: Targets, flags: PlanFlags, runsHere: boolean): Promise<Plan> {
  if (flags.ignoreNotFound === false) requireFound(targets);
  const { survey, last, hooks = [], remnants = [] } = targets;
  const reader = survey?.sight.reader ?? createRememberingReader(cluster.kube);
  const { items: released, readFailures } = await findReleased(
    reader,
    flags.keepData ? { ...targets, missing: [] } : targets,
  );
  const isKept = (object: LiveObject): boolean => !!flags.keepData && isDestroyedWithClaim(object);
  const found = targets.found.filter((object) => !isKept(object));
  const request = {
    released: released.map(({ uid }) => uid),
    options: planOptions(flags, cluster),
    includeDependants: !!survey || !!flags.includeDependants,
    last,
    isSpared: (object: LiveObject) => !!survey?.isSpared(object),
  };
  const planWith = (more: readonly LiveObject[]): Promise<Plan> =>
    planObjects(cluster, { ...request, targets: [...found, ...released, ...more] }, runsHere, reader);
  let plan = await planWith([]);
  const claims = plan.remnants.map(({ object }) => object).filter((one) => flags.includeClaims && is(one, TYPES.claim));
  if (claims.length > 0) {
    const uids = new Set(claims.map(({ uid }) => uid));
    plan = await planWith((await lookUp(reader, cluster.discovery, claims)).found.filter(({ uid }) => uids.has(uid)));
  }

  const planned = new Set(plan.objects.map(({ uid }) => uid));
  plan.remnants = uniqueBy([...remnants, ...plan.remnants], ({ object }) => object.uid).filter(
    ({ object }) => !planned.has(object.uid),
  );
  if (hooks.length > 0) plan.hooks = hooks.map(([hook]) => hook);
  plan.refusals.push(...(await checkHookRights(cluster.kube, hooks)));
  if (flags.keepData) judgeKeeping(plan, targets.found.filter(isKept));
  if (survey) addDrain(plan, survey);
  else plan.warnings.push(...(await warnOfReleases(cluster, plan)));
  const unknown = describeReadFailures(targets.unreadable.map(({ readFailure }) => readFailure)).map(
    ({ what, why }): Refusal => ({
      guard: 'unreadable',
      message: `A target could not be read, so it can be neither pinned nor taken as gone: ${what} (${why})`,
    }),
  );
  plan.refusals.unshift(...unknown);
  recordUnverified(plan, describeReadFailures(readFailures));
  plan.warnings.unshift(...(targets.warnings ?? []));
  if (targets.missing.length > 0) plan.warnings.unshift(`Not found: ${listSome(targets.missing.map(describe), 5)}.`);
  return plan;
}
