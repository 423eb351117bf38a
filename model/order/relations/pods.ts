import { groupBy } from '../../collections.js';
import { selects } from '../../kubernetes/admission.js';
import { is, isCustom, isWorkload, TYPES } from '../../kubernetes/kinds.js';
import type { LiveObject } from '../../kubernetes/objects.js';
import { mergeEdges, type Edge } from '../edge.js';
import type { Cluster } from '../facts.js';
import { resolve } from '../resolve.js';

/** The claims that a StatefulSet has made, which it keeps for the pods that it does not run now. */
export function claimsOfSet({ snapshot, facts }: Cluster, set: LiveObject): LiveObject[] {
  const prefixes = (facts.specs.get(set)?.claimTemplates ?? []).map((template) => `${template}-${set.name}-`);
  return (prefixes.length > 0 ? snapshot.contentsOf(set.namespace ?? '') : []).filter(
    (one) => is(one, TYPES.claim) && prefixes.includes(one.name.replace(/\d+$/, '')),
  );
}

/** What a pod uses, or would use: ConfigMaps, Secrets, claims, its account and its nodes. */
export function pods(cluster: Cluster): Edge[] {
  const workloads = [...cluster.facts.specs].filter(([object]) => isWorkload(object));
  function* uses(): Iterable<Edge> {
    for (const [workload, { references }] of workloads) {
      const from = [workload];
      yield { from, to: claimsOfSet(cluster, workload), evidence: 'reference', reason: 'keeps its data in' };
      for (const reference of references.filter(({ form }) => form !== 'host')) {
        // A node selector may name the pool that nodes are made from. No other field means a custom kind.
        const mayBeCustom = reference.field.includes('nodeSelector');
        for (const target of resolve(cluster, workload, reference).targets) {
          if (isWorkload(target) || (isCustom(target) && !mayBeCustom)) continue;
          if (is(target, TYPES.claim)) yield { from, to: [target], evidence: 'kubernetes', reason: 'mounts' };
          else yield { from, to: [target], evidence: 'reference', reason: is(target, TYPES.node) ? 'runs on' : 'uses' };
        }
      }
    }
  }

  const nodes = cluster.planned.filter((one) => is(one, TYPES.node));
  const placed = workloads.flatMap(([object, { selectors }]) =>
    selectors.filter(({ noun }) => noun === 'node').map(({ selector }) => ({ object, selector })),
  );
  const placements = [...groupBy(placed, ({ selector }) => JSON.stringify(selector)).values()].map((same): Edge => ({
    from: same.map(({ object }) => object),
    to: nodes.filter(({ labels }) => selects(same[0].selector, labels)),
    evidence: 'reference',
    reason: 'may run on',
    isBroad: true,
  }));
  return [...mergeEdges(uses()), ...placements];
}
