import { groupBy, unique } from '../collections.js';
import { hasThirdPartyFinalizer } from '../kubernetes/finalizers.js';
import { is, isCustom, isExtension, isNamespace, isWorkload, TYPES } from '../kubernetes/kinds.js';
import type { LiveObject } from '../kubernetes/objects.js';
import { annotatedWave, LAST_WAVES } from '../plan/waves.js';
import { listSome, plural } from '../text/text.js';
import type { Step } from './cycles.js';
import { isLoadBalancer } from './defaults.js';
import { holds, isNeed, isOwnership, rankOf } from './edge.js';
import type { Graph } from './graph.js';
import type { Positions } from './positions.js';

/** A plan's order, with all that explains it. */
export interface Order {
  graph: Graph;
  positions: Positions;
}

const CUSTOM_PHRASES: Record<string, string> = {
  hosts: "custom resources that own workloads or namespaces, or are their project's main one",
  suppliers: 'custom resources that supply a Secret',
  providers: 'provider configuration',
  operators: 'custom resources that may install an operator',
};

/** What an object is, in words that account for its default wave. */
export function phraseFor({ classes, isAwaited }: Graph, object: LiveObject): string {
  const name = classes.get(object) ?? '';
  if (isAwaited(object)) return 'objects that their controller deletes';
  if (annotatedWave(object) !== undefined) return 'objects with a wave annotation';
  if (name === 'copies') return 'copies that a cluster-wide controller keeps';
  if (isCustom(object)) return CUSTOM_PHRASES[name] ?? 'custom resources';
  if (isNamespace(object)) return 'namespaces, with whatever is left in them';
  if (isExtension(object)) return 'extensions of the API';
  if (isWorkload(object)) return 'pods and what runs them';
  if (is(object, TYPES.claim)) return 'claims to storage';
  if (name === 'volumes') return 'volumes and storage settings';
  if (isLoadBalancer(object)) return 'load balancers and Ingresses';
  return hasThirdPartyFinalizer(object) ? "objects with a controller's finalizer" : 'configuration and access';
}

/** By position: what each wave holds, and which kinds of earlier waves need some of it. */
export function captionsOf({ graph, positions }: Order): Map<number, string> {
  const needers = new Map<number, { kinds: Set<string>; needed: Set<LiveObject> }>();
  for (const edge of graph.edges.filter(isNeed)) {
    for (const [wave, targets] of groupBy(edge.to, (one) => positions.get(one) ?? -Infinity)) {
      const earlier = edge.from.filter((one) => (positions.get(one) ?? -Infinity) < wave);
      if (earlier.length === 0) continue;
      const entry = needers.get(wave) ?? { kinds: new Set(), needed: new Set() };
      for (const { type } of earlier) entry.kinds.add(type.kind);
      for (const target of targets) entry.needed.add(target);
      needers.set(wave, entry);
    }
  }
  const waves = groupBy(positions.keys(), (object) => positions.get(object) ?? 0);
  return new Map(
    [...waves].map(([wave, objects]) => {
      if (wave === LAST_WAVES.records) return [wave, "Helm's records, once all else is gone"];
      if (wave >= LAST_WAVES.nodes) return [wave, 'node pools and their nodes, once all else is gone'];
      const what = unique(objects.map((object) => phraseFor(graph, object)))
        .sort()
        .join('; ');
      const { kinds = [], needed } = needers.get(wave) ?? {};
      const users = listSome(
        [...kinds].sort().map((kind) => plural(2, kind).slice(2)),
        3,
      );
      const share = needed?.size === objects.length ? 'needed' : `${needed?.size ?? 0} of them needed`;
      return [wave, needed ? `${what}, ${share} by ${users}` : what];
    }),
  );
}

/** The needs that keep an object from going earlier, from the first object of the chain to this one. */
export function chainTo({ graph, positions }: Order, object: LiveObject): Step[] {
  const latest = new Map<LiveObject, Step & { wave: number }>();
  const waveOf = (one: LiveObject): number => positions.get(one) ?? latest.get(one)?.wave ?? -Infinity;
  for (const edge of graph.edges) {
    const from = edge.from.reduce((last, one) => (waveOf(one) > waveOf(last) ? one : last));
    // What is owned shares its owner's wave, so a need from that wave weighs more.
    const wave = waveOf(from) - (isOwnership(edge) ? 0.001 : 0);
    for (const to of edge.to.filter((one) => wave <= (positions.get(one) ?? Infinity))) {
      const best = latest.get(to);
      if (!best || wave > best.wave || (wave === best.wave && rankOf(edge.evidence) > rankOf(best.edge.evidence)))
        latest.set(to, { from, to, edge, wave });
    }
  }
  const chain: Step[] = [];
  for (let step = latest.get(object); step; step = latest.get(step.from)) chain.push(step);
  return chain.reverse();
}

/** What waits for an object. */
export function stepsFrom({ graph }: Order, from: LiveObject): Step[] {
  return graph.edges
    .filter((edge) => holds(edge) && edge.from.includes(from))
    .sort((a, b) => rankOf(b.evidence) - rankOf(a.evidence))
    .flatMap((edge) => edge.to.map((to) => ({ from, to, edge })));
}
