import { compareText, groupBy } from '../collections.js';
import type { Discovery } from '../kubernetes/discovery.js';
import { slotOf, type LiveObject } from '../kubernetes/objects.js';
import type { ClusterSnapshot } from '../kubernetes/snapshot.js';
import type { Rights } from '../kubernetes/workloads.js';
import type { Spec } from './spec.js';

/** What the config says about order. */
export interface OrderRules {
  kinds: { kind: string; needs: string; sameNamespace?: boolean }[];
  controllers: { finalizer: string; namespace: string; name: string }[];
}

/** What was read beyond metadata. */
export interface Facts {
  /** Also those of objects that stay, where a planned one may need another through them. */
  specs: ReadonlyMap<LiveObject, Spec>;
  /** The objects among those that the snapshot lacks. */
  others: readonly LiveObject[];
  rights: Rights;
  /** Nothing was unreadable, so where there is no edge there is no evidence. */
  complete: boolean;
}

export interface Names {
  named(name: string, namespace: string | undefined): readonly LiveObject[];
  namedAnywhere(name: string): readonly LiveObject[];
}

/** All that a relation may look at. */
export interface Cluster extends Names {
  /** In a fixed order, so that a plan does not depend on the order of reading. */
  planned: readonly LiveObject[];
  isPlanned: (object: LiveObject) => boolean;
  /** Its controller deletes it, so the plan cannot choose when. */
  isAwaited: (object: LiveObject) => boolean;
  snapshot: ClusterSnapshot;
  discovery: Discovery;
  rules: OrderRules;
  facts: Facts;
}

export const NO_FACTS: Facts = { specs: new Map(), others: [], rights: { grants: [], bindings: [] }, complete: false };

export function indexNames(objects: readonly LiveObject[]): Names {
  let [bySlot, byName]: (Map<string, LiveObject[]> | undefined)[] = [];
  const keyOf = (name: string, namespace = ''): string => `${namespace}/${name}`;
  return {
    named: (name, namespace) =>
      (bySlot ??= groupBy(objects, (one) => keyOf(one.name, one.namespace))).get(keyOf(name, namespace)) ?? [],
    namedAnywhere: (name) => (byName ??= groupBy(objects, (one) => one.name)).get(name) ?? [],
  };
}

function sortBySlot(objects: Iterable<LiveObject>): LiveObject[] {
  return Array.from(objects, (object) => ({ object, slot: slotOf(object) }))
    .sort((a, b) => compareText(a.slot, b.slot))
    .map(({ object }) => object);
}

export function viewCluster(
  scope: ReadonlySet<string>,
  snapshot: ClusterSnapshot,
  discovery: Discovery,
  {
    facts = NO_FACTS,
    rules = { kinds: [], controllers: [] },
    isAwaited = () => false,
  }: Partial<Pick<Cluster, 'facts' | 'rules' | 'isAwaited'>>,
): Cluster {
  const isPlanned = (object: LiveObject): boolean => scope.has(object.uid) && snapshot.find(object.uid) === object;
  const specs = new Map(sortBySlot(facts.specs.keys()).map((object) => [object, facts.specs.get(object) as Spec]));
  return {
    ...indexNames([...snapshot.objects, ...facts.others]),
    planned: sortBySlot(snapshot.objects.filter(isPlanned)),
    isPlanned,
    isAwaited,
    snapshot,
    discovery,
    rules,
    facts: { ...facts, specs },
  };
}
