import type { Catalog } from '../../model/catalog.js';
import { hasThirdPartyFinalizer } from '../../model/finalizers.js';
import type { Gap } from '../../model/gaps.js';
import { findObjections, type GuardPolicy } from '../../model/guards.js';
import { isNamespace } from '../../model/kinds.js';
import { findMembers, type Member } from '../../model/membership.js';
import { decideMove, STAND_STILL, type LanePosition, type Move } from '../../model/moves.js';
import type { Lane, PlannedObject, SealedPlan } from '../../model/plan.js';
import { findDisowned } from '../../model/prune/objects.js';
import type { RoundPosition, RoundRequest } from '../../model/rounds.js';
import { WAVES } from '../../model/waves.js';
import { readArrivals, type Arrivals } from './arrivals.js';
import type { Reader } from './reader.js';
import { survey, type Survey } from './survey.js';

export interface LaneReading {
  lane: Lane;
  position: RoundPosition;
  members: readonly Member[];
  move: Move;
  /** The teardown has deleted its own access, so the lane ends unseen. */
  lostAccess: boolean;
}

export interface RoundReading {
  surveyed: Survey<PlannedObject>;
  scope: ReadonlySet<string>;
  arrivals: Arrivals;
  lanes: LaneReading[];
}

function bearsOn({ why, namespace }: Gap, lane: Lane): boolean {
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
  catalog: Catalog,
  request: RoundRequest,
  planned: readonly PlannedObject[],
  policy: GuardPolicy,
): Promise<RoundReading> {
  const { plan, positions, options, exclusions } = request;
  const waves = new Map(positions.map(({ lane, wave }) => [lane, wave]));
  const isLoose = (lane: number): boolean => !plan.lanes[lane]?.namespace;
  const inView = new Set(positions.flatMap((position) => [position.lane, ...servedLanes(plan, position)]));
  const surveyed = await survey(reader, catalog, {
    around: (options.observeOnly ? [] : planned).filter((one) =>
      isLoose(one.lane) ? one.wave <= (waves.get(one.lane) ?? -Infinity) : inView.has(one.lane) && isNamespace(one),
    ),
    // A cluster-scoped object in another lane may own something in this one.
    expected: planned.filter(({ lane, type }) => waves.has(lane) || !type.namespaced),
    beyondNamespaces: positions.some(({ wave, accepted }) => wave >= WAVES.configuration && !accepted),
    cascade: options.cascade,
  });
  const { world } = surveyed;
  const { scope, toGo } = findMembers(plan.lanes, planned, world, {
    ...exclusions,
    skipped: [...exclusions.skipped, ...findDisowned(planned, world, options)],
  });
  const inViewToGo = options.observeOnly ? [] : [...inView].flatMap((lane) => toGo.get(lane) ?? []);
  const arrivals = await readArrivals({ reader, catalog, world }, inViewToGo, request, planned, policy);
  const membersOf = (lane: number): Member[] =>
    (toGo.get(lane) ?? [])
      // A copy is put back for as long as its namespace lives.
      .filter(({ object }) => !arrivals.copies.has(object.uid) || object.finalizers.length > 0)
      .map((member) =>
        member.arrived && !isLoose(lane) && !arrivals.unconfirmed.has(member.object.uid)
          ? { ...member, arrived: false }
          : member,
      );
  const objections = findObjections(scope, world, policy);
  const gaps = options.allowUnverified ? [] : world.gaps;
  const isExcluded = ({ uid, lane, wave }: PlannedObject): boolean =>
    exclusions.skipped.includes(uid) ||
    exclusions.skippedWaves.some((skipped) => skipped[0] === lane && skipped[1] === wave);

  const lanes = positions.flatMap((position): LaneReading[] => {
    const lane = plan.lanes[position.lane];
    if (!lane) return [];
    const unknown = surveyed.unknown.filter(({ wanted }) => wanted.lane === position.lane && !isExcluded(wanted));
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
          move: { ...STAND_STILL, awaited, gaps: unknown.map(({ gap }) => gap) },
          lostAccess: false,
        },
      ];
    }
    const lostAccess = !!unseen && !!position.takesAccess;
    const move = unseen
      ? { ...STAND_STILL, gaps: lostAccess ? [] : [unseen.gap] }
      : decideMove({
          lane,
          position,
          members,
          objections,
          unapproved: arrivals.unapproved,
          gaps: gaps.filter((gap) => bearsOn(gap, lane)),
          unknown: unknown.map(({ wanted, gap }) => ({ wave: wanted.wave, gap })),
        });
    return [{ lane, position, members, move, lostAccess }];
  });
  return { surveyed, scope, arrivals, lanes };
}
