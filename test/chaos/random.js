import { createHash } from 'node:crypto';

/** One stream of choices. Each part of a run has its own, so that the timing of one never shifts another's. */
export function createRandom(seed, stream) {
  let drawn = 0;
  const fraction = () => createHash('sha256').update(`${seed}/${stream}/${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  const below = (limit) => Math.floor(fraction() * limit);
  const shuffled = (items) =>
    items
      .map((item) => [fraction(), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  return {
    below,
    chance: (probability) => fraction() < probability,
    /** Deals without end from a deck of `{ weight }` cards. Every card comes once before any comes again, those marked `early` first. */
    *deal(cards) {
      const repeats = cards.flatMap((card) => Array(card.weight - 1).fill(card));
      yield* shuffled(cards).sort((a, b) => Number(!a.early) - Number(!b.early));
      yield* shuffled(repeats);
      for (;;) yield* shuffled([...cards, ...repeats]);
    },
  };
}
