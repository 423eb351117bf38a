import { groupBy, reachable } from '../collections.js';
import { hasThirdPartyFinalizer } from '../kubernetes/finalizers.js';
import { grantsAccess, isAutoRecreated, isNamespace, isWorkload } from '../kubernetes/kinds.js';
import { isTerminating, type LiveObject } from '../kubernetes/objects.js';
import { cascadeParents, cascadeOf, isReclaimed, type ClusterSnapshot } from '../kubernetes/snapshot.js';
import { holds, isNeed } from '../order/edge.js';
import type { Graph } from '../order/graph.js';
import { needsOf } from '../order/holding.js';
import { assignPositions } from '../order/positions.js';
import { laneHomeOf } from '../plan/lanes.js';
import type { Lane, PlannedObject } from '../plan/plan.js';
import { annotatedWave, WAVES } from '../plan/waves.js';

/** A live object that a confirmed plan covers. */
export interface Member {
  object: LiveObject;
  lane: number;
  wave: number;
  /** It appeared after planning, in a planned namespace or under a planned owner. */
  arrived: boolean;
  /** The namespace controller deletes it, and nothing waits for it. */
  left: boolean;
  /** Its controller deletes it, and the lane only waits. */
  awaited: boolean;
}

/** What people decided to leave behind. */
export interface Exclusions {
  skipped: string[];
  /** Whole waves, for when more was blocked than one report can list. */
  skippedWaves: [lane: number, wave: number][];
  /** The running controllers of skipped objects. They stay, with all that they may need. */
  spared: string[];
  /** Lanes with a skipped object whose controller is unknown. Each workload that may be it is spared. */
  unattributed?: number[];
}

/** Says whether an object in a planned namespace needs no turn of its own. */
export function findLeftToNamespace({ edges, classes }: Graph): (object: LiveObject, wave: number) => boolean {
  const needing = new Set(edges.filter((edge) => holds(edge) && !edge.made).flatMap(({ from }) => from));
  return (object, wave) => {
    if (wave !== WAVES.configuration || annotatedWave(object) !== undefined) return false;
    if (classes.get(object) === 'copies') return true;
    return (
      object.finalizers.length === 0 && (isAutoRecreated(object) || (grantsAccess(object) && !needing.has(object)))
    );
  };
}

/** A finalizer added since planning needs its controller just as much. A wave between others was no default. */
export function mayBeHurried(object: LiveObject, wave: number): boolean {
  return wave >= WAVES.workloads && wave < WAVES.namespace && Number.isInteger(wave) && hasThirdPartyFinalizer(object);
}

/**
 * Per lane, the members that are still to go. `graph` is that of all live objects in `scope`. A name proves nothing
 * here: only UIDs, ownership and containment do.
 */
export function findMembers(
  lanes: readonly Lane[],
  planned: readonly PlannedObject[],
  { snapshot, scope, graph }: { snapshot: ClusterSnapshot; scope: ReadonlySet<string>; graph: Graph },
  exclusions: Exclusions,
): Map<number, Member[]> {
  const plannedByUid = new Map(planned.map((object) => [object.uid, object]));
  const live = snapshot.objects.filter(({ uid }) => scope.has(uid));
  const liveWaves = assignPositions(graph, (object) => {
    const wave = plannedByUid.get(object.uid)?.wave;
    return wave === undefined || (mayBeHurried(object, wave) && !graph.isAwaited(object)) ? undefined : wave;
  });
  const isLeftToNamespace = findLeftToNamespace(graph);
  const laneByNamespace = new Map<string | undefined, number>(
    lanes.flatMap(({ namespace }, index) => (namespace ? [[namespace.name, index] as const] : [])),
  );

  const place = (object: LiveObject): Omit<Member, 'left' | 'awaited'> => {
    const entry = plannedByUid.get(object.uid);
    const liveWave = liveWaves.get(object) ?? WAVES.configuration;
    if (!entry) {
      const lane = laneByNamespace.get(laneHomeOf(object)) ?? lanes.findIndex(({ namespace }) => !namespace);
      // Outside a planned namespace it is only waited for, which is in vain until all that holds it has gone.
      const ownerWaves = holdersOf(object, snapshot, !lanes[lane]?.namespace)
        .flatMap((uid) => plannedByUid.get(uid) ?? [])
        .filter((holder) => !isNamespace(holder) || !lanes[lane]?.namespace)
        .map(({ wave }) => wave);
      return { object, lane, wave: Math.max(liveWave, ...ownerWaves), arrived: true };
    }
    return { object, lane: entry.lane, wave: Math.min(entry.wave, liveWave), arrived: false };
  };
  const members = live.map(place).map((one): Member =>
    Object.assign(one, {
      left: !!lanes[one.lane]?.namespace && isLeftToNamespace(one.object, one.wave),
      awaited: graph.isAwaited(one.object),
    }),
  );

  const adopted = live.filter((object) => {
    const { uid, owners } = object;
    const via = plannedByUid.get(uid)?.via;
    if (via === 'reclaimed') return !isReclaimed(object);
    return via === 'owned' && (owners.length === 0 || owners.some((owner) => !scope.has(owner.uid)));
  });
  const skipped = exclusions.skipped.flatMap((uid) => snapshot.find(uid) ?? []);
  const unseen = planned.filter(({ uid }) => exclusions.skipped.includes(uid) && !snapshot.find(uid));
  const needed = skipped.length > 0 ? needsOf(graph.edges.filter(isNeed), skipped) : [];
  const staying = findStaying(
    [...adopted, ...skipped, ...needed, ...findExcluded(members, unseen, lanes, exclusions)],
    snapshot,
    scope,
    graph.isAwaited,
  );
  const leaving = [...plannedByUid.keys()].filter((uid) => {
    const object = snapshot.find(uid);
    return !object || !staying.has(object);
  });
  // Nothing will collect an arrival that only came into scope through something that stays.
  const going = staying.size > 0 ? cascadeOf(leaving, snapshot, 'certain') : scope;
  const toGo = members.filter(
    ({ object, lane }) => !staying.has(object) && (lanes[lane]?.namespace ?? going.has(object.uid)),
  );
  return groupBy(toGo, ({ lane }) => lane);
}

/** The UIDs of all owners above an object or its namespace, whether or not they still exist. */
function holdersOf(object: LiveObject, snapshot: ClusterSnapshot, viaNamespace: boolean): string[] {
  const above = reachable([object], (one) => {
    const home = snapshot.namespace(one.namespace);
    return [...snapshot.ownersOf(one), ...(home && viaNamespace ? [home] : [])];
  });
  return [...above].flatMap(({ owners }) => owners.map(({ uid }) => uid));
}

/** `unseen`: what was skipped and is not in the reading. It may be there all the same. */
function findExcluded(
  members: readonly Member[],
  unseen: readonly PlannedObject[],
  lanes: readonly Lane[],
  exclusions: Exclusions,
): LiveObject[] {
  const { spared, skipped, unattributed = [] } = exclusions;
  // A lane waits for another where it holds a workload that may serve it.
  const mayBeController = ({ object, lane }: Member): boolean =>
    unattributed.some((other) => other === lane || lanes[lane]?.after.includes(other)) &&
    isWorkload(object) &&
    !isTerminating(object) &&
    !skipped.includes(object.uid);
  const sparedLanes = new Set(
    [
      ...members.filter((member) => spared.includes(member.object.uid) || mayBeController(member)),
      ...unseen.filter(({ uid }) => spared.includes(uid)),
    ].map(({ lane }) => lane),
  );
  const isSpared = ({ lane, wave, object }: Member): boolean => {
    const tiedToSpared = !lanes[lane]?.namespace && lanes[lane]?.after.some((other) => sparedLanes.has(other));
    return (sparedLanes.has(lane) || tiedToSpared === true) && wave >= WAVES.providers && !isNamespace(object);
  };
  const inSkippedWave = ({ lane, wave }: Member): boolean =>
    exclusions.skippedWaves.some(([skippedLane, skippedWave]) => skippedLane === lane && skippedWave === wave);
  return members.filter((one) => inSkippedWave(one) || isSpared(one)).map(({ object }) => object);
}

/** What must stay so that `kept` does: all that is inside it, what would take it along, and what those own. */
function findStaying(
  kept: readonly LiveObject[],
  snapshot: ClusterSnapshot,
  scope: ReadonlySet<string>,
  isAwaited: Graph['isAwaited'],
): Set<LiveObject> {
  const whole = reachable(kept, (object) => [
    ...snapshot.ownedBy(object.uid),
    ...(isNamespace(object) ? snapshot.contentsOf(object.name) : []),
  ]);
  const endangered = kept.length > 0 ? cascadeOf(scope, snapshot, 'possible') : scope;
  const parents = reachable(whole, (object) => cascadeParents(object, snapshot, endangered));
  // No controller deletes what is bound to an object that stays, or applied by one.
  const followersOf = (object: LiveObject): LiveObject[] => [
    ...snapshot.ownedBy(object.uid),
    ...[
      ...snapshot.boundTo(object),
      ...snapshot.prunedWith(object),
      ...(isAwaited(object) && isNamespace(object) ? snapshot.contentsOf(object.name) : []),
    ].filter(isAwaited),
  ];
  return reachable(parents, (object) => (scope.has(object.uid) ? followersOf(object) : []));
}
