import pLimit from 'p-limit';
import { planTeardown } from '../../activities/kubernetes/plan.js';
import { CONCURRENCY, createReader } from '../../activities/kubernetes/reader.js';
import { callerMay } from '../../clients/kubernetes/access-review.js';
import { ownNamespace } from '../../clients/kubernetes/identity.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { groupBy } from '../../model/collections.js';
import { describeReadFailures } from '../../model/kubernetes/failures.js';
import { homeOf, isNamespace } from '../../model/kubernetes/kinds.js';
import { describe, refOf, resourceName, type LiveObject, type ResourceType } from '../../model/kubernetes/objects.js';
import { lowestLimit, type Refusal } from '../../model/plan/guards.js';
import type { PlannedObject, PlanOptions } from '../../model/plan/plan.js';
import type { Plan } from '../../model/plan/planner.js';
import { listSome } from '../../model/text/text.js';
import type { Cluster } from './cluster.js';
import type { TargetFlags, Targets } from './targets/form.js';

export interface PlanFlags extends TargetFlags {
  maxObjects?: number;
  overrideKeepMarkers?: boolean;
  includeDependants?: boolean;
  allowUnverified?: boolean;
}

export function planOptions(flags: PlanFlags, { config }: Pick<Cluster, 'config'>): PlanOptions {
  return {
    overrideKeep: flags.overrideKeepMarkers ?? false,
    allowUnverified: flags.allowUnverified ?? false,
    maxObjects: lowestLimit(flags.maxObjects, config.guards.maxObjects),
  };
}

/** `runsHere`: this process is the worker, so its own namespace is the one to guard. */
export function planObjects(
  { kube, discovery, config }: Cluster,
  request: { targets: LiveObject[]; options: PlanOptions; includeDependants: boolean },
  runsHere: boolean,
): Promise<Plan> {
  const policy = { ...config.guards, ownNamespace: runsHere ? ownNamespace() : undefined };
  return planTeardown(createReader(kube), discovery, { ...request, policy });
}

export async function makePlan(cluster: Cluster, targets: Targets, flags: PlanFlags, runsHere: boolean): Promise<Plan> {
  const request = { options: planOptions(flags, cluster), includeDependants: flags.includeDependants ?? false };
  const plan = await planObjects(cluster, { ...request, targets: targets.found }, runsHere);
  const unknown = describeReadFailures(targets.unreadable.map(({ readFailure }) => readFailure)).map(
    ({ what, why }): Refusal => ({
      guard: 'unreadable',
      message: `A target could not be read, so it can be neither pinned nor taken as gone: ${what} (${why})`,
    }),
  );
  plan.refusals.unshift(...unknown);
  plan.warnings.unshift(...(targets.warnings ?? []));
  if (targets.missing.length > 0) plan.warnings.unshift(`Not found: ${listSome(targets.missing.map(describe), 5)}.`);
  return plan;
}

/** The worker acts with its own rights, so a caller must not get more done through it than they could do alone. */
export async function checkCallerRights(kube: Kube, plan: Pick<Plan, 'objects'> & Partial<Plan>): Promise<Refusal[]> {
  const asked = plan.objects.filter(({ via }) => via === 'target' || via === 'dependant');
  const typeOf = (object: PlannedObject): ResourceType =>
    (isNamespace(object) ? plan.lanes?.[object.lane]?.namespace?.deletedAs : undefined) ?? object.type;
  const limit = pLimit(CONCURRENCY);
  const may = (object: PlannedObject, name?: string): Promise<boolean> =>
    limit(() => callerMay(kube, { verb: 'delete', type: typeOf(object), namespace: homeOf(object), name }));
  const groups = groupBy(asked, (object) => `${resourceName(object.type)}/${homeOf(object) ?? ''}`);
  const refusals = [...groups.values()].map(async (group): Promise<Refusal[]> => {
    if (await may(group[0])) return [];
    // A role may name single objects. The first that it does not name settles the matter.
    for (const object of group) {
      if (!(await may(object, object.name))) {
        return [
          {
            guard: 'caller-forbidden',
            message: `You may not delete ${resourceName(typeOf(object))}: ${describe(object)}`,
            object: refOf(object),
          },
        ];
      }
    }
    return [];
  });
  return (await Promise.all(refusals)).flat();
}
