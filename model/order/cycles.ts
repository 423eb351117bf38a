import type { LiveObject } from '../kubernetes/objects.js';
import { rankOf, type Edge } from './edge.js';

/** One pair of an edge. */
export interface Step {
  from: LiveObject;
  to: LiveObject;
  edge: Edge;
}

interface Link {
  edge: Edge;
  /** The targets that the search has not finished with, last first. */
  pending: LiveObject[];
  /** By source, the targets that it has lost. */
  lost: Map<LiveObject, Set<LiveObject>>;
  lostToAll: Set<LiveObject>;
}

/** Among equals, the step just before a stronger one, so that a dependant leaves its nearest owner. */
function weakestOf(cycle: readonly Step[]): number {
  const ranks = cycle.map(({ edge }) => rankOf(edge.evidence));
  const lowest = ranks.reduce((low, rank) => Math.min(low, rank));
  const beforeStronger = ranks.findIndex(
    (rank, index) => rank === lowest && ranks[(index + 1) % ranks.length] !== rank,
  );
  return beforeStronger < 0 ? cycle.length - 1 : beforeStronger;
}

function remainsOf({ edge, lost, lostToAll }: Link): Edge[] {
  if (lost.size + lostToAll.size === 0) return [edge];
  const to = edge.to.filter((target) => !lostToAll.has(target));
  return [
    { ...edge, from: edge.from.filter((source) => !lost.has(source)), to },
    ...[...lost].map(([source, targets]) => ({ ...edge, from: [source], to: to.filter((one) => !targets.has(one)) })),
  ].filter((one) => one.from.length > 0 && one.to.length > 0);
}

/**
 * Takes the weakest pair out of each cycle, which `onCycle` gets with that pair last. The result is sorted: all
 * edges into an object come before any edge out of it. The search keeps its own stack, since chains can be deep.
 */
export function breakCycles(edges: readonly Edge[], onCycle: (cycle: Step[]) => void): Edge[] {
  const links = edges.map((edge): Link => ({
    edge,
    pending: edge.to.toReversed(),
    lost: new Map(),
    lostToAll: new Set(),
  }));
  const unexplored = new Map<LiveObject, Link[]>();
  for (const link of links.toReversed())
    for (const source of link.edge.from) if (!unexplored.get(source)?.push(link)) unexplored.set(source, [link]);
  const finished = new Map<LiveObject, number>();

  function nextStep(from: LiveObject): (Step & { link: Link }) | undefined {
    const own = unexplored.get(from) ?? [];
    for (let link = own.at(-1); link; own.pop(), link = own.at(-1)) {
      for (let index = link.pending.length - 1; index >= 0; index--) {
        const to = link.pending[index] as LiveObject;
        if (finished.has(to) || !unexplored.has(to) || link.lostToAll.has(to)) link.pending.splice(index, 1);
        else if (!link.lost.get(from)?.has(to)) return { from, to, edge: link.edge, link };
      }
    }
    return undefined;
  }

  const path: (Step & { link: Link })[] = [];
  const depths = new Map<LiveObject, number>();
  for (const start of unexplored.keys()) {
    while (!finished.has(start)) {
      const at = path.at(-1)?.to ?? start;
      depths.set(at, path.length);
      const step = nextStep(at);
      if (!step) {
        finished.set(at, finished.size);
        depths.delete(at);
        path.pop();
        continue;
      }
      path.push(step);
      const depth = depths.get(step.to);
      if (depth === undefined) continue;
      const cycle = path.slice(depth);
      const weakest = weakestOf(cycle);
      const undone = path.splice(depth + weakest);
      const { from, to, link } = undone[0] as (typeof path)[number];
      if (link.edge.anyOf && link.edge.to.length > 1) link.lostToAll.add(to);
      else link.lost.set(from, (link.lost.get(from) ?? new Set<LiveObject>()).add(to));
      for (const one of undone) depths.delete(one.from);
      onCycle([...cycle.slice(weakest + 1), ...cycle.slice(0, weakest + 1)]);
    }
  }

  // A source finishes after all that it needs.
  const turnOf = ({ from }: Edge): number => from.reduce((low, one) => Math.min(low, finished.get(one) ?? 0), Infinity);
  return links
    .flatMap(remainsOf)
    .map((edge) => ({ edge, turn: turnOf(edge) }))
    .sort((a, b) => b.turn - a.turn)
    .map(({ edge }) => edge);
}
