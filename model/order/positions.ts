import { reachable, unique } from '../collections.js';
import { isCustom, isNamespace, isWorkload } from '../kubernetes/kinds.js';
import type { LiveObject } from '../kubernetes/objects.js';
import type { ClusterSnapshot } from '../kubernetes/snapshot.js';
import { annotatedWave, LAST_WAVES, waveAfter, WAVES } from '../plan/waves.js';
import { holds, isCertain, isOwnership, type Edge } from './edge.js';
import type { Graph } from './graph.js';

export type Positions = ReadonlyMap<LiveObject, number>;

function lowest(objects: readonly LiveObject[], positions: Positions): number {
  return objects.reduce((low, one) => Math.min(low, positions.get(one) ?? Infinity), Infinity);
}

/** How early a need may make an object go. Otherwise what it needs would have to outlive all workloads. */
function earliestFor(object: LiveObject, edge: Edge, graph: Graph): number {
  if (isWorkload(object)) return edge.made && edge.to.some(isWorkload) ? -Infinity : Infinity;
  const isDrawn = isCertain(edge) && edge.evidence !== 'kubernetes';
  return isDrawn && graph.classes.get(object) === 'configuration' ? WAVES.providers : Infinity;
}

/**
 * The wave of each object: its default, or just after all that needs it. An annotation stands, and so do the
 * `confirmed` waves of a running plan, between which later arrivals find their place.
 */
export function assignPositions(graph: Graph, confirmed?: (object: LiveObject) => number | undefined): Positions {
  const positions = new Map<LiveObject, number>();
  const fixed = new Set<LiveObject>();
  const latest = new Map<LiveObject, number>();
  for (const [object, name] of graph.classes) {
    const given = confirmed?.(object);
    const stated = given ?? (graph.isAwaited(object) ? undefined : annotatedWave(object));
    if (stated !== undefined) fixed.add(object);
    if (given !== undefined) latest.set(object, given);
    positions.set(object, stated ?? WAVES[name === 'copies' ? 'configuration' : name]);
  }

  for (const edge of graph.edges.filter(holds).reverse()) {
    const [needed, limit] = [lowest(edge.to, positions), lowest(edge.to, latest)];
    for (const object of edge.from.filter((one) => !fixed.has(one) && !isNamespace(one))) {
      if (limit < (latest.get(object) ?? Infinity)) latest.set(object, limit);
      const own = positions.get(object);
      if (own !== undefined)
        positions.set(object, Math.min(own, limit, Math.max(needed, earliestFor(object, edge, graph))));
    }
  }

  // An object that stays only passes on the wave of what needs it.
  const passed = new Map<LiveObject, number>();
  for (const edge of graph.edges) {
    const last = edge.from.reduce(
      (high, one) => Math.max(high, positions.get(one) ?? passed.get(one) ?? high),
      -Infinity,
    );
    // What is owned follows its owner within one wave.
    const next = isOwnership(edge) ? last : waveAfter(last);
    for (const object of edge.to.filter((one) => !fixed.has(one) && last > -Infinity)) {
      const own = positions.get(object);
      const limit = Math.max(last, latest.get(object) ?? Infinity);
      if (own === undefined) passed.set(object, Math.max(last, passed.get(object) ?? last));
      else positions.set(object, Math.max(own, Math.min(next, limit)));
    }
  }
  return positions;
}

/** Moves Helm's records, and node pools with all that they own, behind everything else. Pools keep their own order. */
export function withLast(positions: Positions, last: readonly string[], snapshot: ClusterSnapshot): Positions {
  if (last.length === 0) return positions;
  const objects = last.flatMap((uid) => snapshot.find(uid) ?? []);
  const pools = [...reachable(objects.filter(isCustom), ({ uid }) => snapshot.ownedBy(uid))].filter((one) =>
    positions.has(one),
  );
  const steps = unique(pools.map((one) => positions.get(one) ?? 0)).sort((a, b) => a - b);
  return new Map([
    ...positions,
    ...objects.map((one) => [one, LAST_WAVES.records] as const),
    ...pools.map((one) => [one, LAST_WAVES.nodes + steps.indexOf(positions.get(one) ?? 0) / 100] as const),
  ]);
}
