import { groupBy, reachable } from '../collections.js';
import { hasThirdPartyFinalizer } from '../kubernetes/finalizers.js';
import { grantsAccess, homeOf, isAutoRecreated, isNamespace, isWorkload } from '../kubernetes/kinds.js';
import { isTerminating, type LiveObject } from '../kubernetes/objects.js';
import { cascadeParents, cascadeOf, type ClusterSnapshot } from '../kubernetes/snapshot.js';
import { annotatedWave, assignWaves } from '../plan/order.js';
import type { Lane, PlannedObject } from '../plan/plan.js';
import { WAVES } from '../plan/waves.js';

/** A live object that a confirmed plan covers. */
export interface Member {
  object: LiveObject;
  lane: number;
  wave: number;
  /** It appeared after planning, in a planned namespace or under a planned owner. */
  arrived: boolean;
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

export interface Membership {
  /** Live and planned UIDs alike. */
  scope: Set<string>;
  /** Per lane, the members that are still to go. */
  toGo: Map<number, Member[]>;
}

export function isLeftToNamespace(object: LiveObject, wave: number): boolean {
  const unhurried =
    wave === WAVES.configuration && annotatedWave(object) === undefined && object.finalizers.length === 0;
  return unhurried && (grantsAccess(object) || isAutoRecreated(object));
}

/** Matches a fresh reading against a plan. A name proves nothing here: only UIDs, ownership and containment do. */
export function findMembers(
  lanes: readonly Lane[],
  planned: readonly PlannedObject[],
  snapshot: ClusterSnapshot,
  exclusions: Exclusions,
): Membership {
  const plannedByUid = new Map(planned.map((object) => [object.uid, object]));
  const scope = cascadeOf(plannedByUid.keys(), snapshot, 'certain');
  const live = snapshot.objects.filter(({ uid }) => scope.has(uid));
  const liveWaves = assignWaves(live, snapshot);
  const laneByNamespace = new Map<string | undefined, number>(
    lanes.flatMap(({ namespace }, index) => (namespace ? [[namespace.name, index] as const] : [])),
  );

  const members = live.map((object): Member => {
    const entry = plannedByUid.get(object.uid);
    const liveWave = liveWaves.get(object.uid) ?? WAVES.configuration;
    if (!entry) {
      const lane = laneByNamespace.get(homeOf(object)) ?? lanes.findIndex(({ namespace }) => !namespace);
      // Outside a planned namespace it is only waited for, which is in vain until all that holds it has gone.
      const ownerWaves = holdersOf(object, snapshot, !lanes[lane]?.namespace)
        .flatMap((uid) => plannedByUid.get(uid) ?? [])
        .filter((holder) => !isNamespace(holder) || !lanes[lane]?.namespace)
        .map(({ wave }) => wave);
      return { object, lane, wave: Math.max(liveWave, ...ownerWaves), arrived: true };
    }
    // A finalizer added since planning needs its controller just as much.
    const hurried = entry.wave >= WAVES.workloads && hasThirdPartyFinalizer(object);
    return { object, lane: entry.lane, wave: hurried ? Math.min(entry.wave, liveWave) : entry.wave, arrived: false };
  });

  const adopted = live.filter(({ uid, owners }) => {
    return (
      plannedByUid.get(uid)?.via === 'owned' && (owners.length === 0 || owners.some((owner) => !scope.has(owner.uid)))
    );
  });
  const skipped = exclusions.skipped.flatMap((uid) => snapshot.find(uid) ?? []);
  const unseen = planned.filter(({ uid }) => exclusions.skipped.includes(uid) && !snapshot.find(uid));
  const staying = findStaying(
    [...adopted, ...skipped, ...findExcluded(members, unseen, lanes, exclusions)],
    snapshot,
    scope,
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
  return { scope, toGo: groupBy(toGo, ({ lane }) => lane) };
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
): Set<LiveObject> {
  const whole = reachable(kept, (object) => [
    ...snapshot.ownedBy(object.uid),
    ...(isNamespace(object) ? snapshot.contentsOf(object.name) : []),
  ]);
  const endangered = kept.length > 0 ? cascadeOf(scope, snapshot, 'possible') : scope;
  const parents = reachable(whole, (object) => cascadeParents(object, snapshot, endangered));
  return reachable(parents, (object) => (scope.has(object.uid) ? snapshot.ownedBy(object.uid) : []));
}
