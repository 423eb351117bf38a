import { isWorkload } from '../../kubernetes/kinds.js';
import { mergeEdges, type Edge } from '../edge.js';
import type { Cluster } from '../facts.js';
import { resolve } from '../resolve.js';

/** An object needs what its spec names. That covers claims, volumes, snapshots and classes, and their Secrets. */
export function references(cluster: Cluster): Edge[] {
  function* edges(): Iterable<Edge> {
    for (const [source, spec] of cluster.facts.specs) {
      for (const reference of isWorkload(source) ? [] : spec.references.filter(({ form }) => form !== 'host')) {
        const { field, form, backwards } = reference;
        const { targets, isGuess } = resolve(cluster, source, reference);
        const evidence = form === 'depends-on' ? 'statement' : isGuess ? 'guess' : 'reference';
        yield backwards
          ? { from: targets, to: [source], evidence, reason: `is bound, by ${field}, to` }
          : { from: [source], to: targets, evidence, reason: `refers, by ${field}, to` };
      }
    }
  }
  return mergeEdges(edges());
}
