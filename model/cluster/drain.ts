import type { Impact } from '../impact/impact.js';
import { refOf, type LiveObject, type ObjectRef } from '../kubernetes/objects.js';

/** Something outside the cluster. `unknown`: its object is gone, but a person released it from its cleanup. */
export interface CloudResource {
  fate: 'removed' | 'retained' | 'unknown';
  id: string;
  object: ObjectRef;
}

export interface Staying {
  object: ObjectRef;
  why: string;
}

/** What the teardown of a whole cluster does besides deleting its plan. */
export interface Drain {
  /** Patterns of the namespaces that are left alone. */
  spared: string[];
  /** How long external-dns needs to notice what has gone. */
  dnsCycleMs: number;
  /** Each with the fate that the plan gives it. */
  cloud: CloudResource[];
}

const MOST_IDS = 1000;

/** `stores`: all volumes and snapshot contents of the cluster. What is retained comes first, so that no limit hides it. */
export function cloudResourcesOf(impact: Impact, stores: readonly LiveObject[]): CloudResource[] {
  const fates = new Map([...impact.volumes, ...impact.snapshots].map(({ object, fate }) => [object?.uid, fate]));
  const resource = (isRemoved: boolean, id: string | undefined, object: ObjectRef): CloudResource[] =>
    id ? [{ fate: isRemoved ? 'removed' : 'retained', id, object }] : [];
  return [
    ...stores.flatMap((one) => resource(fates.get(one.uid) === 'destroyed', one.traits?.storage?.handle, refOf(one))),
    ...impact.loadBalancers.flatMap(({ object, addresses }) => addresses.flatMap((id) => resource(true, id, object))),
    ...impact.external.flatMap(({ fate, objects }) =>
      objects.flatMap(({ id, ...object }) => resource(fate !== 'orphaned', id, object)),
    ),
  ]
    .sort((a, b) => b.fate.localeCompare(a.fate))
    .slice(0, MOST_IDS);
}

/** What has really become of each, given the UIDs that are gone. */
export function settleCloud(
  planned: readonly CloudResource[],
  gone: ReadonlySet<string>,
  released: readonly string[],
): CloudResource[] {
  return planned.map((one) => {
    if (one.fate === 'retained' || !gone.has(one.object.uid)) return { ...one, fate: 'retained' };
    return released.includes(one.object.uid) ? { ...one, fate: 'unknown' } : one;
  });
}
