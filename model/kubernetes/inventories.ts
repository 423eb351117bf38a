import { groupBy } from '../collections.js';
import { is, TYPES } from './kinds.js';
import { gitOpsSourceOf, HELM_RELEASE, isSparedBy } from './markers.js';
import type { LiveObject } from './objects.js';

export interface Inventories {
  /** All that a Flux or Argo CD object applies in this cluster. */
  appliedBy(applier: LiveObject): readonly LiveObject[];
  /** The part of that which its controller deletes with it. */
  prunedWith(applier: LiveObject): readonly LiveObject[];
  prunersOf(object: LiveObject): readonly LiveObject[];
}

function keyOf({ group = '', kind = '', namespace = '', name = '' }): string {
  return `${group}/${kind}/${namespace}/${name}`;
}

/** Flux leaves an object alone once another Kustomization has labelled it. */
function isPruned({ type, name, namespace }: LiveObject, object: LiveObject): boolean {
  if (isSparedBy(type.kind, object)) return false;
  // Helm deletes only the CRDs that it templates, and marks those as its own.
  if (is(object, TYPES.crd) && type.kind !== 'Kustomization')
    return type.kind === 'HelmRelease' && HELM_RELEASE in object.annotations;
  const source = gitOpsSourceOf(object);
  const isTaken =
    source?.kind === 'Kustomization' && (source.name !== name || (source.namespace ?? namespace) !== namespace);
  return type.kind !== 'Kustomization' || !isTaken;
}

export function indexInventories(objects: readonly LiveObject[]): Inventories {
  const appliers = objects.filter(({ traits }) => traits?.inventory && !traits.inventory.isRemote);
  const candidates = appliers.length > 0 ? objects : [];
  const byKey = groupBy(candidates, ({ type, namespace, name }) => keyOf({ ...type, namespace, name }));
  // What an owner made, and a Service's Endpoints, have only inherited their labels.
  const tracked = groupBy(
    candidates.filter(({ owners, type }) => owners.length === 0 && type.kind !== 'Endpoints'),
    (object) => keyOf(gitOpsSourceOf(object) ?? {}),
  );
  const applied = new Map(
    appliers.map((applier) => {
      const { type, name, namespace, traits } = applier;
      // An entry of a cluster-scoped object may name a namespace all the same.
      const listed = traits?.inventory?.entries?.flatMap(
        (entry) => byKey.get(keyOf(entry)) ?? byKey.get(keyOf({ ...entry, namespace: '' })) ?? [],
      );
      const labelled = (): LiveObject[] =>
        [namespace, ''].flatMap((home) => tracked.get(keyOf({ kind: type.kind, name, namespace: home })) ?? []);
      return [applier, (listed ?? labelled()).filter((object) => object !== applier)];
    }),
  );
  const pruned = new Map(
    appliers
      .filter(({ traits }) => traits?.inventory?.cascades)
      .map((applier) => [applier, (applied.get(applier) ?? []).filter((object) => isPruned(applier, object))]),
  );
  const pruners = groupBy(
    [...pruned].flatMap(([applier, all]) => all.map((object) => ({ applier, object }))),
    ({ object }) => object,
  );
  return {
    appliedBy: (applier) => applied.get(applier) ?? [],
    prunedWith: (applier) => pruned.get(applier) ?? [],
    prunersOf: (object) => pruners.get(object)?.map(({ applier }) => applier) ?? [],
  };
}
