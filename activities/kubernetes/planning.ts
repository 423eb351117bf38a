import type { Catalog } from '../../model/catalog.js';
import { unique } from '../../model/collections.js';
import type { GuardPolicy } from '../../model/guards.js';
import { homeOf, isWorkload } from '../../model/kinds.js';
import type { LiveObject } from '../../model/objects.js';
import { needsController } from '../../model/order.js';
import type { PlanOptions } from '../../model/plan.js';
import { buildPlan, type Plan } from '../../model/planner.js';
import { findScope } from '../../model/scope.js';
import { indexWorld } from '../../model/world.js';
import { readControllers } from './controllers.js';
import type { Reader } from './reader.js';
import { survey } from './survey.js';

export interface PlanningRequest {
  targets: readonly LiveObject[];
  policy: Omit<GuardPolicy, 'overrideKeep'>;
  options: PlanOptions;
  includeDependants: boolean;
}

/** Reads what the targets would take along, and orders and guards it. Changes nothing. */
export async function planTeardown(reader: Reader, catalog: Catalog, request: PlanningRequest): Promise<Plan> {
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
      ? indexWorld([...surveyed.world.objects, ...listedOnly], surveyed.world.gaps)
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
