import type { LiveObject } from '../kubernetes/objects.js';

/** What an edge rests on, weakest first. A cycle loses its weakest edge. */
const EVIDENCE = [
  /** Nothing is known, and this is the usual order. */
  'default',
  'guess',
  'reference',
  'sync-wave',
  'owner',
  'controller',
  'known-project',
  'statement',
  /** Kubernetes itself enforces it. */
  'kubernetes',
  /** Nothing else will delete `to`. */
  'cascade',
  'namespace',
] as const;

export type Evidence = (typeof EVIDENCE)[number];

/** Each object in `from` goes before each in `to`. Edges run between groups, so that a plan stays linear. */
export interface Edge {
  from: readonly LiveObject[];
  to: readonly LiveObject[];
  evidence: Evidence;
  /** Completes "A … B", as in "mounts". It may name a field, and never quotes a value. */
  reason: string;
  /** `from` made `to`, and might make it again. `cascades`: its deletion takes `to` along. */
  made?: 'cascades' | 'orphans';
  /** `to` acts on `from`, and so needs its own rights and configuration until then. */
  serves?: boolean;
  /** One of `to` may be needed. An object that a cycle speaks against is not that one. */
  anyOf?: boolean;
  /** It holds back `to` alone, and not what would take `to` along. */
  isLocal?: boolean;
  /** It has exceptions, so losing it to a cycle is no news. */
  isBroad?: boolean;
}

export function rankOf(evidence: Evidence): number {
  return EVIDENCE.indexOf(evidence);
}

/** Whether a stuck `from` holds `to` back. A namespace may be deleted with contents, and a default only sorts. */
export function holds({ evidence }: Edge): boolean {
  return evidence !== 'default' && evidence !== 'namespace';
}

export function isCertain(edge: Edge): boolean {
  return holds(edge) && edge.evidence !== 'guess';
}

/** `from` surely needs `to`, and did not merely make it. */
export function isNeed(edge: Edge): boolean {
  return isCertain(edge) && !edge.made;
}

/** Makes one edge of all that say the same about the same object. */
export function mergeEdges(edges: Iterable<Edge>): Edge[] {
  const merged = new Map<LiveObject, Map<string, Edge & { from: LiveObject[] }>>();
  for (const edge of edges) {
    for (const target of edge.to) {
      const byReason = merged.get(target) ?? new Map<string, Edge & { from: LiveObject[] }>();
      const key = `${edge.evidence} ${edge.reason}`;
      const shared = byReason.get(key) ?? { ...edge, from: [], to: [target] };
      for (const object of edge.from) if (shared.from.at(-1) !== object) shared.from.push(object);
      merged.set(target, byReason.set(key, shared));
    }
  }
  return [...merged.values()].flatMap((byReason) => [...byReason.values()]);
}

export const OWNS = 'owns';

export function isOwnership({ reason }: Edge): boolean {
  return reason === OWNS;
}
