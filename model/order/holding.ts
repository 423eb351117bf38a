import type { LiveObject } from '../kubernetes/objects.js';
import { holds, type Edge } from './edge.js';

/** The wave of an object that is still to be deleted. Any other only passes on the needs of those that need it. */
export type WaveOf = (object: LiveObject) => number | undefined;

/**
 * Says whether an object has to wait for another. A need of a later wave does not count: the confirmed plan has
 * decided against it, and waiting for it would never end.
 */
export function findHeld(edges: readonly Edge[], waveOf: WaveOf): (object: LiveObject, wave: number) => boolean {
  const earliest = new Map<LiveObject, number>();
  for (const { from, to } of edges.filter(holds)) {
    const wave = from.reduce((low, one) => Math.min(low, waveOf(one) ?? earliest.get(one) ?? low), Infinity);
    if (wave < Infinity) for (const one of to) earliest.set(one, Math.min(wave, earliest.get(one) ?? wave));
  }
  return (object, wave) => (earliest.get(object) ?? Infinity) <= wave;
}

/** All that `objects` need, however indirectly. */
export function needsOf(edges: readonly Edge[], objects: Iterable<LiveObject>): Set<LiveObject> {
  const [start, found] = [new Set(objects), new Set<LiveObject>()];
  for (const { from, to } of edges.filter(holds))
    if (from.some((one) => start.has(one) || found.has(one))) for (const one of to) found.add(one);
  return found;
}

/** All that need `objects`, however indirectly, and go no later than `wave`. */
export function holdersOf(
  edges: readonly Edge[],
  objects: Iterable<LiveObject>,
  waveOf: WaveOf,
  wave: number,
): Set<LiveObject> {
  const [start, found] = [new Set(objects), new Set<LiveObject>()];
  for (const { from, to } of start.size > 0 ? edges.filter(holds).reverse() : []) {
    if (!to.some((one) => start.has(one) || found.has(one))) continue;
    for (const one of from) if ((waveOf(one) ?? wave) <= wave) found.add(one);
  }
  return found;
}
