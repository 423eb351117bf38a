import { groupBy, unique } from '../../collections.js';
import { hasThirdPartyFinalizer } from '../../kubernetes/finalizers.js';
import { isCustom, isWorkload } from '../../kubernetes/kinds.js';
import type { LiveObject } from '../../kubernetes/objects.js';
import { cascadeOf } from '../../kubernetes/snapshot.js';
import { cluesFor, covers, mentionsAny } from '../../kubernetes/workloads.js';
import type { Edge } from '../edge.js';
import type { Cluster } from '../facts.js';
import { programsOf } from './controllers.js';

const LABEL = 'app.kubernetes.io/';

/** A Flux or Argo CD object goes before what it applies, which it would otherwise apply again. */
export function inventories({ planned, snapshot, isPlanned, isAwaited }: Cluster): Edge[] {
  return planned
    .filter(({ traits }) => traits?.inventory)
    .flatMap((applier): Edge[] => {
      const pruned = new Set(snapshot.prunedWith(applier));
      const applied = snapshot.appliedBy(applier).filter(isPlanned);
      const uids = [...pruned].filter(isAwaited).map(({ uid }) => uid);
      const along = [...cascadeOf(uids, snapshot, 'certain')].flatMap((uid) => snapshot.find(uid) ?? []);
      const edge = { from: [applier], evidence: 'owner', reason: 'applies', made: 'cascades' } as const;
      return [
        { ...edge, to: applied.filter((one) => pruned.has(one) && !isAwaited(one)) },
        { ...edge, to: applied.filter((one) => !pruned.has(one)), made: 'orphans' },
        { ...edge, to: along.filter(isAwaited), evidence: 'cascade', reason: 'takes along' },
      ];
    });
}

/** Some operators mark what a resource installs with labels alone. */
export function installations(cluster: Cluster): Edge[] {
  const customs = cluster.planned.filter(isCustom);
  const byKind = groupBy(customs, ({ type }) => type.kind.toLowerCase());
  const programs = groupBy(programsOf(cluster), ({ object }) => object.name);
  const singletons = [...byKind.values()]
    .flatMap((all) => (all.length === 1 ? all : []))
    .filter(hasThirdPartyFinalizer);
  return cluster.planned.flatMap((workload): Edge[] => {
    const { labels, namespace } = workload;
    const manager = labels[`${LABEL}managed-by`];
    if (!isWorkload(workload) || workload.owners.length > 0 || !manager || /^(helm|kustomize)$/i.test(manager))
      return [];
    const values = ['part-of', 'instance', 'component', 'name'].flatMap((key) => labels[`${LABEL}${key}`] ?? []);
    const isManaged = (one: LiveObject): boolean => isCustom(one) && mentionsAny([manager], cluesFor(one.type, []));
    const ofKind = [manager.replace(/-(operator|controller)$/, ''), ...values]
      .map((value) => byKind.get(value.toLowerCase().replaceAll('-', '')) ?? [])
      .filter(({ length }) => length === 1);
    const ofName = values.flatMap((name) => [...cluster.named(name, namespace), ...cluster.named(name, undefined)]);
    const grants = (programs.get(manager) ?? []).flatMap((program) => program.grants);
    const ofManager = singletons.filter(
      (one) => (one.namespace ?? namespace) === namespace && grants.some((grant) => covers(grant, one.type, 'exact')),
    );
    const from = unique([...ofKind.flat(), ...ofManager, ...ofName.filter(isManaged)]).filter(cluster.isPlanned);
    return [{ from, to: [workload], evidence: 'guess', reason: 'installs, by its labels,', made: 'cascades' }];
  });
}
