import { compareText, groupBy, unique } from '../collections.js';
import { isLeftToNamespace } from '../execution/membership.js';
import { describeReadFailures, type Unverified } from '../kubernetes/failures.js';
import { homeOf, is, isNamespace, TYPES } from '../kubernetes/kinds.js';
import { gitOpsSourceOf, WAVE } from '../kubernetes/markers.js';
import { describe, isTerminating, pin, refOf, slotOf, type LiveObject } from '../kubernetes/objects.js';
import type { ClusterSnapshot } from '../kubernetes/snapshot.js';
import type { Controllers } from '../kubernetes/workloads.js';
import { clip, countKinds } from '../text/text.js';
import {
  checkObjectCount,
  findViolations,
  refusalOf,
  type GuardPolicy,
  type GuardViolation,
  type Refusal,
} from './guards.js';
import { findOperatorDependencies, layOutLanes } from './lanes.js';
import { ancestorsOf, annotatedWave, assignWaves } from './order.js';
import { MOST_NAMESPACES, type Inclusion, type Lane, type PlannedObject, type PlanOptions } from './plan.js';
import { WAVE_NAMES, WAVES } from './waves.js';

export interface Plan {
  lanes: Lane[];
  /** In the order in which they go. */
  objects: PlannedObject[];
  /** The UIDs that the namespace controller deletes. */
  leftToNamespace: Set<string>;
  refusals: Refusal[];
  warnings: string[];
  unverified: Unverified[];
  /** A GitOps tool applies part of the plan from outside it. */
  reapplied: boolean;
}

interface PlanRequest {
  scope: ReadonlyMap<string, Inclusion>;
  snapshot: ClusterSnapshot;
  controllers: Controllers;
  policy: GuardPolicy;
  options: PlanOptions;
}

export function buildPlan({ scope, snapshot, controllers, policy, options }: PlanRequest): Plan {
  const live = snapshot.objects.filter(({ uid }) => scope.has(uid));
  const services = findOperatorDependencies(live, controllers);
  const waves = assignWaves(live, snapshot, new Set(services.map(({ operator }) => operator.uid)));
  const layout = layOutLanes(live, scope, services, snapshot);

  const entries = live
    .map((object) => ({
      object,
      wave: waves.get(object.uid) ?? 0,
      depth: ancestorsOf(object, snapshot).size,
      slot: slotOf(object),
    }))
    .sort((a, b) => a.wave - b.wave || a.depth - b.depth || compareText(a.slot, b.slot));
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
  const leftToNamespace = entries
    .filter(({ object, wave }) => lanes[layout.laneOf(object)]?.namespace && isLeftToNamespace(object, wave))
    .map(({ object }) => object.uid);

  const verdict = checkScope(new Set(scope.keys()), snapshot, policy, options);
  const gitOps = gitOpsWarnings(live);
  return {
    lanes,
    objects,
    leftToNamespace: new Set(leftToNamespace),
    refusals: [...verdict.refusals, ...verdict.unreadable],
    warnings: [...verdict.warnings, ...gitOps],
    unverified: describeReadFailures(snapshot.readFailures),
    reapplied: gitOps.length > 0,
  };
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
): Verdict {
  const live = snapshot.objects.filter(({ uid }) => scope.has(uid));
  const namespaces = live.filter(isNamespace);
  const terminating = new Set<string | undefined>(namespaces.filter(isTerminating).map(({ name }) => name));
  const savable = live.filter((object) => !terminating.has(homeOf(object)));
  const violations = withoutEchoes(findViolations(scope, snapshot, policy));
  const tooMany = checkObjectCount(savable.length, options.maxObjects);
  if (namespaces.length > MOST_NAMESPACES) {
    tooMany.push({ guard: 'max-objects', message: `One teardown covers at most ${MOST_NAMESPACES} whole namespaces` });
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
  const value = object.annotations[WAVE];
  if (value === undefined || isNamespace(object) || annotatedWave(object) !== undefined) return [];
  const message = `${describe(object)} has ${WAVE}: "${clip(value, 40)}". Use a whole number or one of ${WAVE_NAMES.join(', ')}`;
  return [{ guard: 'bad-annotation', message, object: refOf(object) }];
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
