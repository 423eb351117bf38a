import { unique } from '../../model/collections.js';
import { unservedIn, type Discovery } from '../../model/kubernetes/discovery.js';
import { describeReadFailures } from '../../model/kubernetes/failures.js';
import { homeOf, isCustom, isWorkload, TYPES } from '../../model/kubernetes/kinds.js';
import { describe, refOf, resourceName, type LiveObject } from '../../model/kubernetes/objects.js';
import { separateUids } from '../../model/kubernetes/shared-uids.js';
import { indexSnapshot } from '../../model/kubernetes/snapshot.js';
import type { GuardPolicy, Refusal } from '../../model/plan/guards.js';
import { needsController } from '../../model/plan/order.js';
import type { PlanOptions } from '../../model/plan/plan.js';
import { buildPlan, type Plan } from '../../model/plan/planner.js';
import { findScope } from '../../model/plan/scope.js';
import { readControllers } from './controllers.js';
import { lookUp, type Reader } from './reader.js';
import { readSnapshot } from './snapshot.js';

export interface PlanningRequest {
  targets: readonly LiveObject[];
  policy: Omit<GuardPolicy, 'overrideKeep'>;
  options: PlanOptions;
  includeDependants: boolean;
}

const PROJECTS = 'projects.project.openshift.io';

function unreadableNamespace(project: LiveObject): Refusal {
  const message = `${describe(project)} is the namespace ${project.name}, which cannot be read, so its guards cannot be checked`;
  return { guard: 'unreadable', message, object: refOf(project) };
}

/** Reads what the targets would take along, and orders and guards it. Changes nothing. */
export async function planTeardown(reader: Reader, discovery: Discovery, request: PlanningRequest): Promise<Plan> {
  // A target that mirrors a namespace is planned as that namespace, with all its contents and guards.
  const suspects = request.targets.filter((target) => isCustom(target) && !target.type.namespaced);
  const namesakes = suspects.map(({ name }) => ({ type: TYPES.namespace, name }));
  const namespaces = new Map((await lookUp(reader, discovery, namesakes)).found.map((one) => [one.uid, one]));
  const mirrored = suspects.flatMap(({ uid }) => namespaces.get(uid) ?? []);
  const targets = separateUids([...request.targets, ...mirrored]);

  const plan = await planTargets(reader, discovery, { ...request, targets });
  for (const { uid, type } of suspects.filter((suspect) => namespaces.has(suspect.uid))) {
    const home = plan.lanes.find(({ namespace }) => namespace?.uid === uid)?.namespace;
    if (home) home.deletedAs = type;
  }
  const whole = plan.lanes.flatMap(({ namespace }) => namespace?.name ?? []);
  plan.unverified.push(...describeReadFailures(unservedIn(discovery, whole)));
  plan.refusals.push(...targets.filter(({ type }) => resourceName(type) === PROJECTS).map(unreadableNamespace));
  return plan;
}

async function planTargets(reader: Reader, discovery: Discovery, request: PlanningRequest): Promise<Plan> {
  const { targets, options, includeDependants } = request;
  const read =
    targets.length === 0
      ? { snapshot: indexSnapshot([]), unknown: [] }
      : await readSnapshot(reader, discovery, {
          around: targets,
          expected: targets,
          beyondNamespaces: true,
          cascade: options.cascade,
          scopeOf: (snapshot) => findScope(targets, snapshot, includeDependants).keys(),
        });
  // A caller who may list a target but not get it has still seen it.
  const listedOnly = read.unknown.map(({ wanted }) => wanted);
  const snapshot =
    listedOnly.length > 0
      ? indexSnapshot([...read.snapshot.objects, ...listedOnly], read.snapshot.readFailures, targets)
      : read.snapshot;
  const scope = findScope(targets, snapshot, includeDependants);
  const live = snapshot.objects.filter(({ uid }) => scope.has(uid));
  const mayHoldOperator = live.some(isWorkload) && live.some(needsController);
  const { controllers } = mayHoldOperator
    ? await readControllers(reader, unique(live.flatMap((object) => homeOf(object) ?? [])), false)
    : { controllers: { workloads: [], grants: [] } };
  return buildPlan({
    scope,
    snapshot,
    controllers,
    options,
    policy: { ...request.policy, overrideKeep: options.overrideKeep },
  });
}
