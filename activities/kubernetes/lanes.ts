import { groupBy, reachable } from '../../model/collections.js';
import { isWorthNoting, placeOf } from '../../model/execution/arrivals.js';
import { findMembers, mayBeHurried, type Member } from '../../model/execution/membership.js';
import { decideNextAction, NO_ACTION, type NextAction } from '../../model/execution/next-action.js';
import type { RoundPosition, RoundRequest } from '../../model/execution/rounds.js';
import { findWaits } from '../../model/execution/waits.js';
import { unservedIn, type Discovery } from '../../model/kubernetes/discovery.js';
import type { ReadFailure } from '../../model/kubernetes/failures.js';
import { hasThirdPartyFinalizer } from '../../model/kubernetes/finalizers.js';
import { isNamespace } from '../../model/kubernetes/kinds.js';
import type { LiveObject } from '../../model/kubernetes/objects.js';
import { cascadeOf, cascadeParents } from '../../model/kubernetes/snapshot.js';
import { isNeed, type Edge } from '../../model/order/edge.js';
import { viewCluster } from '../../model/order/facts.js';
import { buildGraph } from '../../model/order/graph.js';
import type { WaveOf } from '../../model/order/holding.js';
import { findViolations, type GuardPolicy } from '../../model/plan/guards.js';
import type { Lane, PlannedObject } from '../../model/plan/plan.js';
import { isAwaited } from '../../model/plan/scope.js';
import { WAVES } from '../../model/plan/waves.js';
import { findDisowned } from '../../model/prune/objects.js';
import { readArrivals, type Arrivals } from './arrivals.js';
import { holdToPatterns } from './check-plan.js';
import { readFacts } from './facts.js';
import type { RememberingReader } from './memory.js';
import { recheckUsers } from './recheck-users.js';
import { readSnapshot, type SnapshotReading } from './snapshot.js';

export interface LaneReading {
  lane: Lane;
  position: RoundPosition;
  members: readonly Member[];
  action: NextAction;
  held: ReadonlySet<LiveObject>;
  /** The teardown has deleted its own access, so the lane ends unseen. */
  lostAccess: boolean;
}

export interface RoundReading {
  read: SnapshotReading<PlannedObject>;
  /** The resources that were listed, where that was not all of them. */
  kinds?: ReadonlySet<string>;
  scope: ReadonlySet<string>;
  arrivals: Arrivals;
  /** All that could not be read, whether or not it holds anything back. */
  readFailures: ReadFailure[];
  /** Where users could not be looked for. */
  unsearched: ReadFailure[];
  lanes: LaneReading[];
  edges: readonly Edge[];
  waveOf: WaveOf;
  membersOf: (lane: number) => Member[];
  /** Whether all was read that these may need or be needed by, and no guard or approval stands in the way. */
  isClear(members: readonly Member[]): boolean;
}

function bearsOn({ why, namespace }: ReadFailure, lane: Lane): boolean {
  if (!lane.namespace) return true;
  return namespace === lane.namespace.name || (namespace === undefined && why !== 'conversion');
}

/** The lanes that a round reads. Others may hold what its own need, also through an arrival or a skipped object. */
function lanesInView({ plan, positions, unfinished, exclusions }: RoundRequest): Set<number> {
  const own = positions.map(({ lane }) => lane);
  if (!unfinished) return new Set([...own, ...own.flatMap((lane) => plan.lanes[lane]?.after ?? [])]);
  return new Set(exclusions.skipped.length > 0 ? plan.lanes.keys() : [...own, ...unfinished.map(([lane]) => lane)]);
}

/** While all goes as planned the waves keep the order, and no round has to read more than metadata. */
function needsFacts(request: RoundRequest, planned: readonly PlannedObject[], live: readonly LiveObject[]): boolean {
  const { plan, positions, exclusions, options } = request;
  if (options.observeOnly) return false;
  if (exclusions.skipped.length > 0 || positions.some(({ lane, yields }) => yields ?? plan.lanes[lane]?.checksEdges))
    return true;
  const waves = new Map(planned.map(({ uid, wave }) => [uid, wave]));
  const furthest = Math.max(...positions.map(({ wave }) => wave));
  return live.filter(isWorthNoting).some((object) => {
    const wave = waves.get(object.uid);
    return wave === undefined || wave < furthest || mayBeHurried(object, wave);
  });
}

/** Reads the cluster afresh, checks the guards again, and decides what each lane does. Changes nothing. */
export async function readLanes(
  reader: RememberingReader,
  discovery: Discovery,
  request: RoundRequest,
  planned: readonly PlannedObject[],
  policy: GuardPolicy,
  kinds?: ReadonlySet<string>,
): Promise<RoundReading> {
  const { plan, positions, options, exclusions } = request;
  const waves = new Map(positions.map(({ lane, wave }) => [lane, wave]));
  const isLoose = (lane: number): boolean => !plan.lanes[lane]?.namespace;
  const inView = lanesInView(request);
  const yields = positions.some((position) => position.yields);
  const isAround = ({ lane, wave }: PlannedObject): boolean =>
    wave <= (waves.get(lane) ?? -Infinity) || (yields && wave < WAVES.configuration);
  const read = await readSnapshot(reader, discovery, {
    around: (options.observeOnly ? [] : planned).filter((one) =>
      isLoose(one.lane) ? isAround(one) : inView.has(one.lane) && isNamespace(one),
    ),
    // A cluster-scoped object in another lane may own something in this one.
    expected: planned.filter(({ lane, type }) => inView.has(lane) || !type.namespaced),
    beyondNamespaces: positions.some(({ wave, accepted }) => wave >= WAVES.configuration && !accepted),
    cascade: options.cascade,
    kinds,
  });
  const { snapshot } = read;
  await holdToPatterns(reader, snapshot, policy, options);
  const scope = cascadeOf(
    planned.map(({ uid }) => uid),
    snapshot,
    'certain',
  );
  const live = snapshot.objects.filter(({ uid }) => scope.has(uid));
  const facts = needsFacts(request, planned, live) ? await readFacts(reader, discovery, snapshot, live) : undefined;
  const vias = new Map(planned.map(({ uid, via }) => [uid, via]));
  const rules = options.order ?? policy.order;
  const view = {
    facts,
    rules,
    isAwaited: (object: LiveObject) => !options.observeOnly && isAwaited(object, vias.get(object.uid)),
  };
  const graph = buildGraph(viewCluster(scope, snapshot, discovery, view), !facts);
  const toGo = findMembers(
    plan.lanes,
    planned,
    { snapshot, scope, graph },
    {
      ...exclusions,
      skipped: [...exclusions.skipped, ...findDisowned(planned, snapshot, options)],
    },
  );
  const allToGo = options.observeOnly ? [] : [...toGo.values()].flat();
  const arrivals = await readArrivals({ reader, discovery, snapshot }, allToGo, request, planned, policy);
  const waiting = [...arrivals.unapproved.keys()].flatMap((uid) => snapshot.find(uid) ?? []);
  const unapproved = [...groupBy(waiting, ({ namespace }) => namespace).values()].map((objects) => ({
    arrivals: objects,
    stops: [...reachable(objects, (object) => cascadeParents(object, snapshot, scope))],
  }));
  const needing = new Set(graph.edges.filter(isNeed).flatMap(({ from }) => from));
  // A copy is put back for as long as its namespace lives, so it gets a turn only if it could not go later.
  const isIdleCopy = (object: LiveObject): boolean =>
    arrivals.copies.has(object.uid) && !(hasThirdPartyFinalizer(object) && needing.has(object));
  const byLane = new Map(
    [...toGo].map(([lane, members]) => [
      lane,
      members
        .filter(({ object }) => !isIdleCopy(object))
        .map((one) =>
          one.arrived && !isLoose(lane) && !arrivals.unconfirmed.has(one.object.uid) ? { ...one, arrived: false } : one,
        ),
    ]),
  );
  const membersOf = (lane: number): Member[] => byLane.get(lane) ?? [];
  const users = await recheckUsers({ reader, discovery, snapshot }, request, { scope, rules, kinds, vias, membersOf });
  const violations = findViolations(
    scope,
    snapshot,
    policy,
    users,
    // One that was provisioned since holds nothing that its claim did not when that was confirmed.
    ({ uid, createdAt }, holder) =>
      !!plan.showsData &&
      vias.has(holder.uid) &&
      !vias.has(uid) &&
      Date.parse(createdAt) <= (request.arrivals?.requestedAt ?? 0),
  );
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

  const stops = new Set(
    [...violations.filter(({ onlyWarns }) => !onlyWarns), ...unapproved].flatMap((one) => one.stops),
  );
  const isStopped = (object: LiveObject): boolean =>
    [object, snapshot.namespace(object.namespace)].some((one) => one && stops.has(one));
  const waits = findWaits(request, graph.edges, [...byLane.values()].flat(), isStopped);

  const lanes = positions.flatMap((position): LaneReading[] => {
    const lane = plan.lanes[position.lane];
    if (!lane) return [];
    const unknown = read.unknown.filter(({ wanted }) => wanted.lane === position.lane && !isExcluded(wanted));
    const unseen = unknown.find(({ wanted }) => isNamespace(wanted));
    const { members, ...holding } = waits.viewOf(position, membersOf(position.lane));
    if (options.observeOnly) {
      const awaited = members.filter(({ arrived }) => !arrived).map(({ object }) => object);
      return [
        {
          lane,
          position,
          members,
          action: { ...NO_ACTION, awaited, readFailures: unknown.map(({ readFailure }) => readFailure) },
          lostAccess: false,
          held: new Set(),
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
          ...holding,
          violations,
          unapproved,
          readFailures: readFailures.filter((readFailure) => bearsOn(readFailure, lane)),
          unknown: unknown.map(({ wanted, readFailure }) => ({ wave: wanted.wave, readFailure })),
        });
    return [{ lane, position, members, action, lostAccess, held: holding.held }];
  });
  const isKnown = !!facts?.complete && !!request.unfinished && snapshot.readFailures.length + read.unknown.length === 0;
  return {
    read,
    kinds,
    scope,
    arrivals,
    lanes,
    readFailures: [...snapshot.readFailures, ...unserved],
    unsearched: users.unsearched,
    edges: graph.edges,
    waveOf: waits.waveOf,
    membersOf,
    isClear: (members) => isKnown && !members.some(({ object }) => isStopped(object)),
  };
}
