import { groupBy } from '../../collections.js';
import { compileNameGlob } from '../../config/glob.js';
import { isNamespace, spellingsOf } from '../../kubernetes/kinds.js';
import { gitOpsSourceOf, SYNC_WAVE } from '../../kubernetes/markers.js';
import { describe, resourceName, type LiveObject, type ResourceType } from '../../kubernetes/objects.js';
import { mergeEdges, type Edge } from '../edge.js';
import type { Cluster } from '../facts.js';
import { statedNeedsOf, type StatedNeed } from '../needs.js';

export function findStated(cluster: Cluster, source: LiveObject, need: StatedNeed): LiveObject[] {
  const { name, namespace = source.namespace, kind, group } = need;
  const aliasesOf = (type: ResourceType): string[] =>
    cluster.discovery.types.find((served) => resourceName(served.type) === resourceName(type))?.aliases ?? [];
  return [...(namespace ? cluster.named(name, namespace) : []), ...cluster.named(name, undefined)].filter(
    ({ type }) =>
      (group ?? type.group) === type.group &&
      [...spellingsOf(type), ...aliasesOf(type)].some((word) => word.toLowerCase() === kind.toLowerCase()),
  );
}

export function statedNeeds(cluster: Cluster): Edge[] {
  return mergeEdges(
    cluster.planned.flatMap((source) =>
      statedNeedsOf(source).needs.map((need) => ({
        from: [source],
        to: findStated(cluster, source, need),
        evidence: 'statement' as const,
        reason: `refers, by ${need.annotation}, to`,
      })),
    ),
  );
}

/** Argo CD creates an Application's objects by rising sync wave, and deletes them by falling one. */
export function syncWaves({ planned }: Cluster): Edge[] {
  const synced = planned.flatMap((object) => {
    const source = gitOpsSourceOf(object);
    const application = source?.tool === 'Argo CD' ? describe(source) : undefined;
    const wave = object.annotations[SYNC_WAVE]?.trim();
    // What an owner made has inherited its annotations.
    if ((application ?? wave) === undefined || object.owners.length > 0 || isNamespace(object)) return [];
    return [
      { object, application: application ?? object.namespace, wave: /^[+-]?\d+$/.test(wave ?? '') ? Number(wave) : 0 },
    ];
  });
  return [...groupBy(synced, ({ application }) => application).values()].flatMap((members) => {
    const levels = [...groupBy(members, ({ wave }) => wave)]
      .sort(([a], [b]) => b - a)
      .map(([, level]) => level.map(({ object }) => object));
    return levels.map((from, index): Edge => ({
      from,
      to: levels[index + 1] ?? [],
      evidence: 'sync-wave',
      reason: 'has a later sync wave than',
      isLocal: true,
      isBroad: true,
    }));
  });
}

/** Edges from all planned objects of the kinds that one glob matches to all of another's. */
export function betweenKinds(
  { planned }: Cluster,
  { kind, needs, sameNamespace }: Cluster['rules']['kinds'][number],
): Pick<Edge, 'from' | 'to'>[] {
  const kinds = [...groupBy(planned, ({ type }) => type)];
  const [from = [], to = []] = [kind, needs].map((glob) => {
    const matches = compileNameGlob(glob);
    return kinds.flatMap(([type, objects]) => (spellingsOf(type).some(matches) ? objects : []));
  });
  if (!sameNamespace) return [{ from, to }];
  const homes = groupBy(to, ({ namespace }) => namespace);
  return [...groupBy(from, ({ namespace }) => namespace)].map(([home, local]) => ({
    from: local,
    to: homes.get(home) ?? [],
  }));
}

export function kindRules(cluster: Cluster): Edge[] {
  return cluster.rules.kinds
    .flatMap((rule) => betweenKinds(cluster, rule))
    .map((pair) => ({ ...pair, evidence: 'statement', reason: 'needs, as the config says,' }));
}
