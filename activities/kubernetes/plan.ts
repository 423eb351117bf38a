import { uniqueByUid } from '../../model/collections.js';
import { mayRefuse, topOf } from '../../model/impact/users.js';
import { unservedIn, type Discovery } from '../../model/kubernetes/discovery.js';
import { describeReadFailures, describeUnsearched } from '../../model/kubernetes/failures.js';
import { isCustom, TYPES } from '../../model/kubernetes/kinds.js';
import { describe, refOf, resourceName, type LiveObject } from '../../model/kubernetes/objects.js';
import { separateUids } from '../../model/kubernetes/shared-uids.js';
import { indexSnapshot } from '../../model/kubernetes/snapshot.js';
import { viewCluster } from '../../model/order/facts.js';
import type { GuardPolicy, Refusal } from '../../model/plan/guards.js';
import type { PlanOptions } from '../../model/plan/plan.js';
import { buildPlan, type Plan } from '../../model/plan/planner.js';
import { findScope, isAwaited } from '../../model/plan/scope.js';
import { listSome } from '../../model/text/text.js';
import { readFacts } from './facts.js';
import type { RememberingReader } from './memory.js';
import { lookUp } from './reader.js';
import { readSnapshot } from './snapshot.js';
import { readUsers } from './users.js';

export interface PlanningRequest {
  targets: readonly LiveObject[];
  policy: Omit<GuardPolicy, 'overrideKeep'>;
  options: PlanOptions;
  includeDependants: boolean;
  /** The UIDs that go only once all else has gone. */
  last?: string[];
  /** The UIDs among the targets that are only waited for: volumes that a claim which is gone has left. */
  released?: string[];
  /** Another process will delete, and may be able to look for users where this one cannot. */
  hasOtherWorker?: boolean;
  /** A user that may not be added to the plan. */
  isSpared?: (object: LiveObject) => boolean;
}

const PROJECTS = 'projects.project.openshift.io';

function unreadableNamespace(project: LiveObject): Refusal {
  const message = `${describe(project)} is the namespace ${project.name}, which cannot be read, so its guards cannot be checked`;
  return { guard: 'unreadable', message, object: refOf(project) };
}

/** Reads what the targets would take along, and orders and guards it. Changes nothing. */
export async function planTeardown(
  reader: RememberingReader,
  discovery: Discovery,
  request: PlanningRequest,
): Promise<Plan> {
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

/** `users` are those that --include-dependants has added so far. */
async function planTargets(
  reader: RememberingReader,
  discovery: Discovery,
  request: PlanningRequest,
  users: readonly LiveObject[] = [],
): Promise<Plan> {
  const { targets, options, includeDependants } = request;
  const read =
    targets.length === 0
      ? { snapshot: indexSnapshot([]), unknown: [] }
      : await readSnapshot(reader, discovery, {
          around: [...targets, ...users],
          expected: [...targets, ...users],
          beyondNamespaces: true,
          cascade: options.cascade,
          prepared: options,
          scopeOf: (snapshot) => findScope(targets, snapshot, includeDependants, users).keys(),
        });
  // A caller who may list a target but not get it has still seen it.
  const listedOnly = read.unknown.map(({ wanted }) => wanted);
  const snapshot =
    listedOnly.length > 0
      ? indexSnapshot([...read.snapshot.objects, ...listedOnly], read.snapshot.readFailures, targets)
      : read.snapshot;
  const scope = findScope(targets, snapshot, includeDependants, users);
  for (const uid of request.released ?? []) if (scope.has(uid)) scope.set(uid, 'reclaimed');
  const live = snapshot.objects.filter(({ uid }) => scope.has(uid));
  const rules = options.order ?? request.policy.order;
  const [facts, { uses, bindings, ...outside }] = await Promise.all([
    readFacts(reader, discovery, snapshot, live),
    readUsers(
      { reader, discovery, snapshot },
      { scope: scope.keys(), subjects: live, rules, behind: options.behind?.object.uid },
    ),
  ]);
  const breaking = uses.filter(
    ({ harm, needed }) => harm === 'breaks' && mayRefuse(needed, scope.get(needed.uid), options),
  );
  const added = includeDependants && !options.cascade ? breaking.map(({ user }) => topOf(user, outside.snapshot)) : [];
  const all = uniqueByUid([...users, ...added.filter((one) => !request.isSpared?.(one))]);
  if (all.length > users.length) return planTargets(reader, discovery, request, all);

  const view = { facts, rules, isAwaited: (object: LiveObject) => isAwaited(object, scope.get(object.uid)) };
  const cluster = viewCluster(new Set(scope.keys()), snapshot, discovery, view);
  const policy = { ...request.policy, overrideKeep: options.overrideKeep };
  const acceptsBlindSpots =
    request.hasOtherWorker || options.allowUnverified || options.allowOutsideUsers || options.cascade;
  const blindSpots = acceptsBlindSpots ? [] : outside.blindSpots;
  const plan = buildPlan({ scope, cluster, uses, blindSpots, bindings, options, policy, last: request.last });
  const unread = describeReadFailures(outside.readFailures).map(({ what }) => what);
  const mayMatter = !options.cascade || live.some((one) => mayRefuse(one, scope.get(one.uid), options));
  if (unread.length > 0 && mayMatter) {
    plan.warnings.push(`Users outside the plan may be missed, since this could not be read: ${listSome(unread, 3)}.`);
    for (const lane of plan.lanes) lane.checksUsers = true;
    // With that flag the worker does not look again.
    if (options.allowOutsideUsers) plan.unverified.push(...describeUnsearched(outside.readFailures));
  }
  return plan;
}
