import { groupBy, reachable } from '../../model/collections.js';
import { placeOf } from '../../model/execution/arrivals.js';
import { findMembers, type Member } from '../../model/execution/membership.js';
import { decideNextAction, NO_ACTION, type LanePosition, type NextAction } from '../../model/execution/next-action.js';
import type { RoundPosition, RoundRequest } from '../../model/execution/rounds.js';
import { unservedIn, type Discovery } from '../../model/kubernetes/discovery.js';
import type { ReadFailure } from '../../model/kubernetes/failures.js';
import { hasThirdPartyFinalizer } from '../../model/kubernetes/finalizers.js';
import { isNamespace } from '../../model/kubernetes/kinds.js';
import { cascadeParents } from '../../model/kubernetes/snapshot.js';
import { findViolations, type GuardPolicy } from '../../model/plan/guards.js';
import type { Lane, PlannedObject, SealedPlan } from '../../model/plan/plan.js';
import { WAVES } from '../../model/plan/waves.js';
import { findDisowned } from '../../model/prune/objects.js';
import { readArrivals, type Arrivals } from './arrivals.js';
import type { Reader } from './reader.js';
import { readSnapshot, type SnapshotReading } from './snapshot.js';

export interface LaneReading {
  lane: Lane;
  position: RoundPosition;
  members: readonly Member[];
  action: NextAction;
  /** The teardown has deleted its own access, so the lane ends unseen. */
  lostAccess: boolean;
}

export interface RoundReading {
  read: SnapshotReading<PlannedObject>;
  scope: ReadonlySet<string>;
  arrivals: Arrivals;
  /** All that could not be read, whether or not it holds anything back. */
  readFailures: ReadFailure[];
  lanes: LaneReading[];
}

function bearsOn({ why, namespace }: ReadFailure, lane: Lane): boolean {
  if (!lane.namespace) return true;
  return namespace === lane.namespace.name || (namespace === undefined && why !== 'conversion');
}

/**
 * The whole namespaces that a lane's controllers may still have to serve. Their own lanes have moved on, but without
 * looking again, so something may have arrived there since.
 */
function servedLanes({ lanes }: SealedPlan, { lane, wave }: LanePosition): number[] {
  return wave > WAVES.workloads ? [] : (lanes[lane]?.after ?? []).filter((other) => lanes[other]?.namespace);
}

/** Reads the cluster afresh, checks the guards again, and decides what each lane does. Changes nothing. */
export async function readLanes(
  reader: Reader,
  discovery: Discovery,
  request: RoundRequest,
  planned: readonly PlannedObject[],
  policy: GuardPolicy,
): Promise<RoundReading> {
  const { plan, positions, options, exclusions } = request;
  const waves = new Map(positions.map(({ lane, wave }) => [lane, wave]));
  const isLoose = (lane: number): boolean => !plan.lanes[lane]?.namespace;
  const inView = new Set(positions.flatMap((position) => [position.lane, ...servedLanes(plan, position)]));
  const read = await readSnapshot(reader, discovery, {
    around: (options.observeOnly ? [] : planned).filter((one) =>
      isLoose(one.lane) ? one.wave <= (waves.get(one.lane) ?? -Infinity) : inView.has(one.lane) && isNamespace(one),
    ),
    // A cluster-scoped object in another lane may own something in this one.
    expected: planned.filter(({ lane, type }) => waves.has(lane) || !type.namespaced),
    beyondNamespaces: positions.some(({ wave, accepted }) => wave >= WAVES.configuration && !accepted),
    cascade: options.cascade,
  });
  const { snapshot } = read;
  const { scope, toGo } = findMembers(plan.lanes, planned, snapshot, {
    ...exclusions,
    skipped: [...exclusions.skipped, ...findDisowned(planned, snapshot, options)],
  });
  const allToGo = options.observeOnly ? [] : [...toGo.values()].flat();
  const arrivals = await readArrivals({ reader, discovery, snapshot }, allToGo, request, planned, policy);
  const waiting = [...arrivals.unapproved.keys()].flatMap((uid) => snapshot.find(uid) ?? []);
  const unapproved = [...groupBy(waiting, ({ namespace }) => namespace).values()].map((objects) => ({
    arrivals: objects,
    stops: [...reachable(objects, (object) => cascadeParents(object, snapshot, scope))],
  }));
  const membersOf = (lane: number): Member[] =>
    (toGo.get(lane) ?? [])
      // A copy is put back for as long as its namespace lives.
      .filter(({ object }) => !arrivals.copies.has(object.uid) || object.finalizers.length > 0)
      .map((member) =>
        member.arrived && !isLoose(lane) && !arrivals.unconfirmed.has(member.object.uid)
          ? { ...member, arrived: false }
          : member,
      );
  const violations = findViolations(scope, snapshot, policy);
  const unserved = unservedIn(
    discovery,
    positions.flatMap(({ lane }) => plan.lanes[lane]?.namespace?.name ?? []),
  );
  const wasSighted = (readFailure: ReadFailure): boolean => !!request.arrivals?.sighted.includes(placeOf(readFailure));
  const readFailures = [
    ...snapshot.readFailures.filter((readFailure) => !options.allowUnverified || wasSighted(readFailure)),
    ...unserved.filter(wasSighted),
  ];
  const isExcluded = ({ uid, lane, wave }: PlannedObject): boolean =>
    exclusions.skipped.includes(uid) ||
    exclusions.skippedWaves.some((skipped) => skipped[0] === lane && skipped[1] === wave);

  const lanes = positions.flatMap((position): LaneReading[] => {
    const lane = plan.lanes[position.lane];
    if (!lane) return [];
    const unknown = read.unknown.filter(({ wanted }) => wanted.lane === position.lane && !isExcluded(wanted));
    const unseen = unknown.find(({ wanted }) => isNamespace(wanted));
    const served = servedLanes(plan, position)
      .flatMap(membersOf)
      .filter(({ object, wave }) => wave < position.wave && hasThirdPartyFinalizer(object))
      // All that is in a planned namespace was confirmed, which a lane without a namespace could not tell.
      .map((member) => ({ ...member, lane: position.lane, arrived: member.arrived && !!lane.namespace }));
    const members = [...membersOf(position.lane), ...served];
    if (options.observeOnly) {
      const awaited = members.filter(({ arrived }) => !arrived).map(({ object }) => object);
      return [
        {
          lane,
          position,
          members,
          action: { ...NO_ACTION, awaited, readFailures: unknown.map(({ readFailure }) => readFailure) },
          lostAccess: false,
        },
      ];
    }
    const lostAccess = !!unseen && !!position.takesAccess;
    const action = unseen
      ? { ...NO_ACTION, readFailures: lostAccess ? [] : [unseen.readFailure] }
      : decideNextAction({
          lane,
          position,
          members,
          violations,
          unapproved,
          readFailures: readFailures.filter((readFailure) => bearsOn(readFailure, lane)),
          unknown: unknown.map(({ wanted, readFailure }) => ({ wave: wanted.wave, readFailure })),
        });
    return [{ lane, position, members, action, lostAccess }];
  });
  return { read, scope, arrivals, lanes, readFailures: [...snapshot.readFailures, ...unserved] };
}
