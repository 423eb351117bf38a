import { groupBy, unique, uniqueByUid } from '../../model/collections.js';
import { blockerKey } from '../../model/diagnosis/blockers.js';
import { messageOf } from '../../model/errors.js';
import { MOST_BLOCKERS, type RoundRequest, type RoundResult } from '../../model/execution/rounds.js';
import { isServerError } from '../../model/kubernetes/failures.js';

type Positions = RoundRequest['positions'];

/** More lanes than this that fail are an outage, and looking for each would only add to it. */
const MOST_FAILING = 8;

function joinRounds(rounds: readonly RoundResult[]): RoundResult {
  // One cause can hold lanes of several rounds.
  const alike = groupBy(
    rounds.flatMap((round) => round.holds),
    ({ blocker }) => blockerKey(blocker),
  );
  const holds = [...alike.values()].map((same) => ({
    ...same[0],
    lanes: same.flatMap(({ lanes }) => lanes),
    // An empty list stands for one that was too long.
    holdsUp: same.some(({ holdsUp }) => holdsUp.length === 0) ? [] : unique(same.flatMap(({ holdsUp }) => holdsUp)),
  }));
  const unlisted = new Set(holds.slice(MOST_BLOCKERS).flatMap(({ lanes }) => lanes));
  return {
    lanes: rounds
      .flatMap(({ lanes }) => lanes)
      .map((result) => ({ ...result, overflows: result.overflows || unlisted.has(result.lane) })),
    holds: holds.slice(0, MOST_BLOCKERS),
    moreBlockers: rounds.reduce((sum, round) => sum + round.moreBlockers, Math.max(0, holds.length - MOST_BLOCKERS)),
    newestDeletion: rounds.reduce(
      (newest, round) => (round.newestDeletion > newest ? round.newestDeletion : newest),
      '',
    ),
    unverified: rounds.flatMap(({ unverified }) => unverified),
    kinds: rounds.flatMap(({ kinds = [] }) => kinds),
    sighted: rounds.flatMap(({ sighted = [] }) => sighted),
    arrivals: uniqueByUid(rounds.flatMap(({ arrivals = [] }) => arrivals)),
  };
}

/** Halves a round that meets server errors until it knows which lanes they belong to, so that the others go on. */
export async function isolateFailures(
  positions: Positions,
  run: (positions: Positions) => Promise<RoundResult>,
): Promise<RoundResult> {
  const rounds: RoundResult[] = [];
  const failing: NonNullable<RoundResult['failing']> = [];
  async function take(part: Positions): Promise<void> {
    try {
      rounds.push(await run(part));
    } catch (error) {
      if (!isServerError(error)) throw error;
      if (part.length > 1) {
        await take(part.slice(0, part.length >> 1));
        return take(part.slice(part.length >> 1));
      }
      failing.push(...part.map(({ lane }) => ({ lane, message: messageOf(error) })));
      // If all fail, and some did not before, the trouble is the server's.
      const isOutage = failing.length === positions.length && positions.some((position) => !position.failing);
      if (isOutage || failing.length > MOST_FAILING) throw error;
    }
  }
  await take(positions);
  return { ...joinRounds(rounds), failing };
}
