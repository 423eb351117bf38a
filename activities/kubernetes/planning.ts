import type { Catalog } from '../../model/catalog.js';
import { unique } from '../../model/collections.js';
import type { GuardPolicy, Refusal } from '../../model/guards.js';
import { homeOf, isCustom, isWorkload, TYPES } from '../../model/kinds.js';
import { describe, refOf, resourceName, type LiveObject } from '../../model/objects.js';
import { needsController } from '../../model/order.js';
import type { PlanOptions } from '../../model/plan.js';
import { buildPlan, type Plan } from '../../model/planner.js';
import { findScope } from '../../model/scope.js';
import { separateUids } from '../../model/shared-uids.js';
import { indexWorld } from '../../model/world.js';
import { readControllers } from './controllers.js';
import { lookUp } from './lookup.js';
import type { Reader } from './reader.js';
import { survey } from './survey.js';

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
export async function planTeardown(reader: Reader, catalog: Catalog, request: PlanningRequest): Promise<Plan> {
  // A target that mirrors a namespace is planned as that namespace, with all its contents and guards.
  const suspects = request.targets.filter((target) => isCustom(target) && !target.type.namespaced);
  const namesakes = suspects.map(({ name }) => ({ type: TYPES.namespace, name }));
  const namespaces = new Map((await lookUp(reader, catalog, namesakes)).found.map((one) => [one.uid, one]));
  const mirrored = suspects.flatMap(({ uid }) => namespaces.get(uid) ?? []);
  const targets = separateUids([...request.targets, ...mirrored]);

  const plan = await planTargets(reader, catalog, { ...request, targets });
  for (const { uid, type } of suspects.filter((suspect) => namespaces.has(suspect.uid))) {
    const home = plan.lanes.find(({ namespace }) => namespace?.uid === uid)?.namespace;
    if (home) home.deletedAs = type;
  }
  plan.refusals.push(...targets.filter(({ type }) => resourceName(type) === PROJECTS).map(unreadableNamespace));
  return plan;
}

async function planTargets(reader: Reader, catalog: Catalog, request: PlanningRequest): Promise<Plan> {
  const { targets, options, includeDependants } = request;
  const surveyed =
    targets.length === 0
      ? { world: indexWorld([]), unknown: [] }
      : await survey(reader, catalog, {
          around: targets,
          expected: targets,
          beyondNamespaces: true,
          cascade: options.cascade,
          scopeOf: (world) => findScope(targets, world, includeDependants).keys(),
        });
  // A caller who may list a target but not get it has still seen it.
  const listedOnly = surveyed.unknown.map(({ wanted }) => wanted);
  const world =
    listedOnly.length > 0
      ? indexWorld([...surveyed.world.objects, ...listedOnly], surveyed.world.gaps, targets)
      : surveyed.world;
  const scope = findScope(targets, world, includeDependants);
  const live = world.objects.filter(({ uid }) => scope.has(uid));
  const mayHoldOperator = live.some(isWorkload) && live.some(needsController);
  const { controllers } = mayHoldOperator
    ? await readControllers(reader, unique(live.flatMap((object) => homeOf(object) ?? [])), false)
    : { controllers: { workloads: [], grants: [] } };
  return buildPlan({
    scope,
    world,
    controllers,
    options,
    policy: { ...request.policy, overrideKeep: options.overrideKeep },
  });
}
