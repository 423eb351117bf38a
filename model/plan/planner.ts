import type { Drain, Staying } from '../cluster/drain.js';
import { groupBy, unique } from '../collections.js';
import { findLeftToNamespace } from '../execution/membership.js';
import type { Hook } from '../helm/release.js';
import { findLostProvisioners } from '../impact/disks.js';
import { impactOf, type Impact } from '../impact/impact.js';
import type { BlindSpot } from '../impact/blind-spots.js';
import { findRemnants, type Remnant } from '../impact/remnants.js';
import { judgeUses, type Use } from '../impact/users.js';
import { describeReadFailures, type Unverified } from '../kubernetes/failures.js';
import { homeOf, is, isNamespace, TYPES } from '../kubernetes/kinds.js';
import { gitOpsSourceOf, NEEDS, WAVE } from '../kubernetes/markers.js';
import { describe, isTerminating, pin, refOf, type LiveObject } from '../kubernetes/objects.js';
import { cascadeOf, type ClusterSnapshot } from '../kubernetes/snapshot.js';
import type { Rights } from '../kubernetes/workloads.js';
import { isOwnership } from '../order/edge.js';
import type { Cluster } from '../order/facts.js';
import { buildGraph, type Graph } from '../order/graph.js';
import { statedNeedsOf } from '../order/needs.js';
import { assignPositions, withLast } from '../order/positions.js';
import { orderWarnings } from '../order/warnings.js';
import type { Order } from '../order/why.js';
import type { DecisionRecord } from '../report/decision-record.js';
import { clip, countKinds } from '../text/text.js';
import {
  checkObjectCount,
  findViolations,
  refusalOf,
  type GuardPolicy,
  type GuardViolation,
  type OutsideNeeds,
  type Refusal,
} from './guards.js';
import { layOutLanes } from './lanes.js';
import {
  MOST_IN_CLUSTER,
  MOST_NAMESPACES,
  type Inclusion,
  type Lane,
  type PlannedObject,
  type PlanOptions,
} from './plan.js';
import { prunesElsewhere } from './scope.js';
import { annotatedWave, WAVE_NAMES, WAVES } from './waves.js';

export interface Plan {
  lanes: Lane[];
  /** In the order in which they go. */
  objects: PlannedObject[];
  order: Order;
  impact: Impact;
  remnants: Remnant[];
  /** What --allow-outside-users has accepted. */
  accepted?: DecisionRecord;
  /** The UIDs that the namespace controller deletes. */
  leftToNamespace: Set<string>;
  refusals: Refusal[];
  warnings: string[];
  unverified: Unverified[];
  /** A GitOps tool applies part of the plan from outside it. */
  reapplied: boolean;
  hooks?: Hook[];
  /** The UIDs that go only once all else has gone. */
  last?: string[];
  drain?: Drain;
  /** What a whole cluster keeps, and why. */
  stays?: Staying[];
}

interface PlanRequest {
  scope: ReadonlyMap<string, Inclusion>;
  cluster: Cluster;
  uses?: readonly Use[];
  blindSpots?: readonly BlindSpot[];
  bindings?: Rights['bindings'];
  policy: GuardPolicy;
  options: PlanOptions;
  last?: string[];
}

/** How many owners are above each object. */
function depthsOf({ edges }: Graph): Map<LiveObject, number> {
  const depths = new Map<LiveObject, number>();
  for (const { from, to } of edges.filter(isOwnership)) {
    const depth = 1 + Math.max(...from.map((owner) => depths.get(owner) ?? 0));
    for (const object of to) depths.set(object, Math.max(depth, depths.get(object) ?? 0));
  }
  return depths;
}

export function buildPlan(request: PlanRequest): Plan {
  const { scope, cluster, uses = [], blindSpots, bindings = [], policy, options, last } = request;
  const { planned: live, snapshot } = cluster;
  const graph = buildGraph(cluster);
  const order = { graph, positions: withLast(assignPositions(graph), last ?? [], snapshot) };
  const layout = layOutLanes(live, scope, order, snapshot);

  const depths = depthsOf(graph);
  const entries = live
    .map((object) => ({ object, wave: order.positions.get(object) ?? 0, depth: depths.get(object) ?? 0 }))
    .sort((a, b) => a.wave - b.wave || a.depth - b.depth);
  // A spread is much slower here, which shows in a large plan.
  const objects = entries.map(({ object, wave }) =>
    Object.assign(pin(object), { wave, lane: layout.laneOf(object), via: scope.get(object.uid) ?? 'target' }),
  );
  const byLane = groupBy(objects, ({ lane }) => lane);
  const obscured = new Set(snapshot.readFailures.map(({ namespace }) => namespace));
  const lanes = layout.lanes.map((lane, index) => {
    const members = byLane.get(index) ?? [];
    const planned = members[0]?.wave ?? 0;
    // The worker may see what the caller could not, and that must get its turn too.
    const wave = lane.namespace && obscured.has(lane.namespace.name) ? Math.min(planned, WAVES.resources) : planned;
    return { ...lane, first: { wave, counts: countKinds(members.filter((member) => member.wave === wave)) } };
  });
  const isLeftToNamespace = findLeftToNamespace(graph);
  const leftToNamespace = entries
    .filter(({ object, wave }) => lanes[layout.laneOf(object)]?.namespace && isLeftToNamespace(object, wave))
    .map(({ object }) => object.uid);

  const { breaking, warnings, accepted } = judgeUses(uses, (object) => scope.get(object.uid), options);
  const verdict = checkScope(new Set(scope.keys()), snapshot, policy, options, { breaking, blindSpots });
  const gitOps = gitOpsWarnings(live);
  return {
    lanes,
    objects,
    order,
    impact: impactOf(cluster),
    // What is recreated will have a use for them again.
    remnants: options.cascade ? [] : findRemnants(cluster, cascadeOf(scope.keys(), snapshot, 'possible'), bindings),
    accepted,
    leftToNamespace: new Set(leftToNamespace),
    refusals: [
      ...verdict.refusals,
      ...findLostProvisioners(cluster, (uid) => scope.get(uid)),
      ...live
        .filter((one) => prunesElsewhere(one) && ['content', 'owned'].includes(scope.get(one.uid) ?? ''))
        .map(remoteRefusal),
      ...verdict.unreadable,
    ],
    warnings: [...verdict.warnings, ...warnings, ...orderWarnings(cluster, order), ...gitOps],
    unverified: describeReadFailures(snapshot.readFailures),
    reapplied: gitOps.length > 0,
    last,
  };
}

function remoteRefusal(applier: LiveObject): Refusal {
  const message = `${describe(applier)} would go along, and delete what it applied in another cluster (--include-dependants accepts this)`;
  return { guard: 'outside-inventory', message, object: refOf(applier) };
}

interface Verdict {
  refusals: Refusal[];
  /** Refusals that only wider permissions, or accepting the read failure, can lift. */
  unreadable: Refusal[];
  warnings: string[];
}

/** All guards over a whole plan. The worker repeats this with its own policy before it deletes anything. */
export function checkScope(
  scope: ReadonlySet<string>,
  snapshot: ClusterSnapshot,
  policy: GuardPolicy,
  options: PlanOptions,
  needs?: OutsideNeeds,
): Verdict {
  const live = snapshot.objects.filter(({ uid }) => scope.has(uid));
  const namespaces = live.filter(isNamespace);
  const terminating = new Set<string | undefined>(namespaces.filter(isTerminating).map(({ name }) => name));
  const savable = live.filter((object) => !terminating.has(homeOf(object)));
  const violations = withoutEchoes(findViolations(scope, snapshot, policy, needs));
  const tooMany = checkObjectCount(savable.length, options.maxObjects);
  const most = options.wholeCluster ? MOST_IN_CLUSTER : MOST_NAMESPACES;
  if (namespaces.length > most) {
    tooMany.push({ guard: 'max-objects', message: `One teardown covers at most ${most} whole namespaces` });
  }

  const accepted = options.allowUnverified || savable.length === 0;
  // Other read failures can wait until their turn comes. A CRD would take its unseen instances along.
  const crds = new Set(live.filter((object) => is(object, TYPES.crd)).map(({ name }) => name));
  const blinding = snapshot.readFailures.filter(
    ({ why, resource, namespace }) => (why === 'forbidden' || crds.has(resource)) && !terminating.has(namespace),
  );
  const unreadable = describeReadFailures(accepted ? [] : blinding).map(({ what, why }): Refusal => ({
    guard: 'unreadable',
    message: `The guards cannot check ${what}: ${why} (--allow-unverified accepts this)`,
  }));
  const excused = [
    ...violations.filter(({ onlyWarns }) => onlyWarns),
    ...live.filter((object) => terminating.has(homeOf(object))).flatMap(checkAnnotation),
    ...(tooMany.length > 0 ? [] : checkObjectCount(live.length, options.maxObjects)),
  ];
  return {
    refusals: [
      ...violations.filter(({ onlyWarns }) => !onlyWarns).map(refusalOf),
      ...tooMany,
      ...savable.flatMap(checkAnnotation),
    ],
    unreadable,
    warnings: excused.map(({ message }) => `${message}. The namespace is already Terminating, so this only warns.`),
  };
}

/** A pattern for a namespace matches all that is in it, and saying so once is enough. */
function withoutEchoes(violations: readonly GuardViolation[]): GuardViolation[] {
  const configured = violations.filter(({ guard, subject }) => guard === 'configured' && isNamespace(subject));
  const names = new Set<string | undefined>(configured.map(({ subject }) => subject.name));
  return violations.filter(
    ({ guard, subject, stops }) =>
      guard !== 'configured' ||
      !names.has(subject.namespace) ||
      stops.some((stop) => homeOf(stop) !== subject.namespace),
  );
}

function checkAnnotation(object: LiveObject): Refusal[] {
  const refuse = (annotation: string, value: string, advice: string): Refusal => ({
    guard: 'bad-annotation',
    message: `${describe(object)} has ${annotation}: "${clip(value, 40)}". ${advice}`,
    object: refOf(object),
  });
  const refusals = (NEEDS in object.annotations ? statedNeedsOf(object).malformed : [])
    .filter(({ annotation }) => annotation === NEEDS)
    .map(({ text }) => refuse(NEEDS, text, 'Use KIND/NAME or KIND/NAMESPACE/NAME, with commas between several'));
  const wave = object.annotations[WAVE];
  if (wave === undefined || isNamespace(object) || annotatedWave(object) !== undefined) return refusals;
  return [refuse(WAVE, wave, `Use a whole number or one of ${WAVE_NAMES.join(', ')}`), ...refusals];
}

function gitOpsWarnings(live: readonly LiveObject[]): string[] {
  const appliers = live.flatMap((object) => gitOpsSourceOf(object) ?? []);
  if (appliers.length === 0) return [];
  const planned = new Set(
    live.flatMap(({ type: { kind }, namespace, name }) => [
      describe({ kind, name }),
      describe({ kind, namespace, name }),
    ]),
  );
  const sources = appliers.filter((source) => !planned.has(describe(source)));
  return unique(
    sources.map(
      (source) =>
        `${source.tool} applies objects in this plan from ${describe(source)}, which stays. Suspend it or remove them from its source, or they will come back.`,
    ),
  );
}
