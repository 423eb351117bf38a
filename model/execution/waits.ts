import { hasThirdPartyFinalizer } from '../kubernetes/finalizers.js';
import { isNamespace } from '../kubernetes/kinds.js';
import type { LiveObject } from '../kubernetes/objects.js';
import { isOwnership, type Edge } from '../order/edge.js';
import { findHeld, holdersOf, type WaveOf } from '../order/holding.js';
import { WAVES } from '../plan/waves.js';
import type { Member } from './membership.js';
import type { LanePosition, LaneView } from './next-action.js';
import type { RoundRequest } from './rounds.js';

export interface Waits {
  waveOf: WaveOf;
  viewOf(position: LanePosition, own: readonly Member[]): Pick<LaneView, 'members' | 'held' | 'holders' | 'isNeeded'>;
}

/** Who waits for whom among the members of all lanes. `isStopped`: a guard or an approval keeps it from being deleted. */
export function findWaits(
  { plan, positions, unfinished = [] }: RoundRequest,
  edges: readonly Edge[],
  all: readonly Member[],
  isStopped: (object: LiveObject) => boolean,
): Waits {
  const byObject = new Map(all.filter(({ left }) => !left).map((member) => [member.object, member]));
  const waveOf: WaveOf = (object) => byObject.get(object)?.wave;
  const isHeld = findHeld(edges, waveOf);
  const isNeeded = findHeld(
    edges.filter((edge) => !isOwnership(edge)),
    waveOf,
  );
  const reachedBy = new Map([...unfinished, ...positions.map(({ lane, wave }) => [lane, wave] as const)]);
  // Its own lane has moved on, and may be waiting for the very lane that it holds.
  const overdue = [...byObject.values()].filter(
    ({ object, lane, wave }) =>
      wave < (reachedBy.get(lane) ?? Infinity) &&
      plan.lanes[lane]?.namespace &&
      !isNamespace(object) &&
      !isStopped(object),
  );

  return {
    waveOf,
    viewOf(position, own) {
      const { after = [], namespace } = plan.lanes[position.lane] ?? {};
      const held = own.filter(({ object, wave }) => wave <= position.wave && isHeld(object, wave));
      const waiting = held.filter(({ object, wave, arrived }) => !arrived || isNeeded(object, wave));
      const found = holdersOf(
        edges,
        waiting.map(({ object }) => object),
        waveOf,
        position.wave,
      );
      const holders = new Set([...found].filter((object) => byObject.has(object)));
      const mayNeedController = ({ object, lane, wave }: Member): boolean =>
        wave < position.wave &&
        position.wave <= WAVES.workloads &&
        after.includes(lane) &&
        hasThirdPartyFinalizer(object);
      const taken = overdue
        .filter((member) => member.lane !== position.lane && (holders.has(member.object) || mayNeedController(member)))
        // All that is in a planned namespace was confirmed, which a lane without a namespace could not tell.
        .map((member) => ({ ...member, lane: position.lane, arrived: member.arrived && !!namespace }));
      const members = [...own, ...taken];
      return {
        members,
        held: new Set(
          [...held, ...taken.filter(({ object, wave }) => isHeld(object, wave))].map(({ object }) => object),
        ),
        holders,
        isNeeded: own.some(({ object, wave }) => isNeeded(object, wave)),
      };
    },
  };
}
