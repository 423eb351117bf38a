import { reachable } from '../../model/collections.js';
import type { Finding } from '../../model/diagnosis/blockers.js';
import { mayBePassed, mayGoAhead, nextAhead } from '../../model/execution/go-ahead.js';
import type { Member } from '../../model/execution/membership.js';
import type { LaneResult, RoundRequest } from '../../model/execution/rounds.js';
import { isTerminating, pin, type LiveObject } from '../../model/kubernetes/objects.js';
import { SECOND } from '../../model/text/duration.js';
import type { DeleteResult } from './delete.js';
import { followAll } from './diagnosis/chain.js';
import type { Inspector } from './diagnosis/inspector.js';
import type { LaneReading, RoundReading } from './lanes.js';

export interface Diagnosed {
  lane: LaneReading;
  result: LaneResult;
  findings: Finding[];
}

interface Means {
  deletions: ReadonlyMap<string, DeleteResult>;
  inspector: Inspector;
  remove(members: readonly Member[]): Promise<void>;
}

const MOST_WATCHED = 50;

/** What a lane is blocked by, if that is only custom resources that stall or may not be deleted. */
function findStalled({ lane: { action, position }, findings }: Diagnosed, { deletions }: Means): LiveObject[] {
  const { violations, recreated, unapproved, readFailures, swept, at } = action;
  const hasOtherCause = [violations, recreated, unapproved, readFailures, swept].some(({ length }) => length > 0);
  if (findings.length === 0 || at || hasOtherCause) return [];
  const stalled = action.awaited.filter(
    (one) => deletions.get(one.uid)?.result === 'refused' || (position.diagnose && isTerminating(one)),
  );
  return stalled.every(mayBePassed) ? stalled : [];
}

/**
 * Lets what stalled objects do not need go ahead of them, a wave each round, in their lanes and in those tied to these.
 * The first round only says that a lane yields, so that the next reads and guards the later waves too.
 */
export async function passStalled(
  { plan, timing, options }: RoundRequest,
  reading: RoundReading,
  diagnosed: readonly Diagnosed[],
  means: Means,
): Promise<void> {
  const blocked = options.observeOnly ? [] : diagnosed.map((one) => ({ ...one, own: findStalled(one, means) }));
  const stalled = new Set(blocked.flatMap(({ own }) => own));
  const resultOf = ({ uid }: LiveObject): DeleteResult['result'] | undefined => means.deletions.get(uid)?.result;
  // The timestamp is cut to whole seconds.
  const isOverdue = ({ deletedAt }: LiveObject): boolean =>
    deletedAt !== undefined && Date.now() - Date.parse(deletedAt) - SECOND >= (timing?.stuckAfterMs ?? 0);
  const covered = new Set<number>();

  for (const { lane, result, findings } of blocked.filter(({ own }) => own.length > 0)) {
    if (covered.has(result.lane)) continue;
    const tied = reachable([result.lane], (one) =>
      plan.lanes.flatMap(({ after }, other) => (other === one ? after : after.includes(one) ? [other] : [])),
    );
    for (const one of tied) covered.add(one);
    const members = [...tied].flatMap(reading.membersOf).filter(({ object }) => resultOf(object) !== 'gone');
    if (!members.some((one) => mayGoAhead(one) && !stalled.has(one.object))) continue;
    result.yields = true;
    if (!lane.position.yields) result.ahead = [];
    if (!lane.position.yields || !reading.isClear(members)) continue;

    const overdue = new Set<LiveObject>();
    for (let passed = true; passed && !result.ahead;) {
      const batch = nextAhead(members, stalled, reading.edges);
      const untried = batch.filter(({ object }) => !isTerminating(object) && !resultOf(object));
      if (untried.length > 0 && reading.kinds) {
        // The lane has been blocked, so the next round reads everything first.
        result.ahead = [];
        break;
      }
      if (untried.length > 0) await means.remove(untried);
      const objects = batch.map(({ object }) => object);
      const going = objects.filter((one) => resultOf(one) === 'accepted' || (isTerminating(one) && !isOverdue(one)));
      if (going.length > 0 || untried.some(({ object }) => resultOf(object) === 'gone'))
        result.ahead = going.slice(-MOST_WATCHED).map(pin);
      for (const object of objects.filter(isOverdue)) overdue.add(object);
      const stuck = objects.filter((one) => mayBePassed(one) && (isOverdue(one) || resultOf(one) === 'refused'));
      for (const object of stuck) stalled.add(object);
      passed = stuck.length > 0;
    }
    findings.push(...(await followAll(means.inspector, [...overdue])));
  }
}
