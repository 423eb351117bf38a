import { groupBy } from '../collections.js';
import { isProtective } from '../kubernetes/finalizers.js';
import { is, isSnapshot, isSnapshotContent, TYPES } from '../kubernetes/kinds.js';
import { refOf, type LiveObject, type ObjectRef } from '../kubernetes/objects.js';
import { isLoadBalancer } from '../order/defaults.js';
import type { Cluster } from '../order/facts.js';
import { knownFinalizer } from '../diagnosis/well-known.js';
import { isToBeKept } from './kept-volumes.js';

/** A volume or a snapshot. `forgotten`: it is retained, and the plan deletes the cluster's last record of it. */
export interface Stored {
  fate: 'destroyed' | 'retained' | 'forgotten' | 'unknown';
  /** The PersistentVolume or VolumeSnapshotContent. Unset where it could not be read. */
  object?: ObjectRef;
  /** The claim or VolumeSnapshot. */
  boundTo?: Pick<ObjectRef, 'namespace' | 'name'>;
  size?: string;
  handle?: string;
  driver?: string;
  /** It is retained because of --keep-data. */
  kept?: true;
}

/** What a plan does beyond deleting objects. */
export interface Impact {
  volumes: Stored[];
  snapshots: Stored[];
  loadBalancers: { object: ObjectRef; addresses: string[] }[];
  /** By finalizer. `unknown`: nothing says what it cleans up. */
  external: {
    fate: 'deleted' | 'orphaned' | 'unknown';
    finalizer: string;
    what?: string;
    objects: (ObjectRef & { id?: string })[];
  }[];
  inventories: { fate: 'deleted' | 'orphaned'; object: ObjectRef; isRemote: boolean; count?: number }[];
}

function storedIn(
  { planned, snapshot, isPlanned, facts }: Cluster,
  isHolder: (one: LiveObject) => boolean,
  isStore: (one: LiveObject) => boolean,
): Stored[] {
  const holders = planned.filter(isHolder);
  const stores = new Set([...holders.flatMap((one) => snapshot.boundTo(one)), ...planned.filter(isStore)]);
  const known = [...stores].map((store): Stored => {
    const { policy, boundTo, ...details } = store.traits?.storage ?? {};
    const isDestroyed = policy !== 'Retain' && (!!snapshot.holderUidOf(store) || isSnapshotContent(store));
    const fate = isDestroyed ? 'destroyed' : isPlanned(store) ? 'forgotten' : 'retained';
    return {
      fate,
      object: refOf(store),
      boundTo: boundTo && { namespace: boundTo.namespace, name: boundTo.name },
      ...details,
      ...(isToBeKept(store) && { kept: true }),
    };
  });
  const isBlind = snapshot.readFailures.some(({ resource }) => /^persistentvolumes$|snapshotcontents\./.test(resource));
  const unknown = (isBlind ? holders : [])
    .filter((one) => snapshot.boundTo(one).length === 0)
    .map((one): Stored => ({
      fate: 'unknown',
      boundTo: { namespace: one.namespace, name: one.name },
      size: facts.specs.get(one)?.size,
    }));
  return [...known, ...unknown];
}

function externalIn({ planned, facts }: Cluster): Impact['external'] {
  const cleanups = planned
    .filter((object) => !object.traits?.inventory && !object.traits?.storage && !isSnapshot(object))
    .flatMap((object) =>
      object.finalizers
        .filter((finalizer) => !isProtective(finalizer))
        .map((finalizer) => {
          const what = knownFinalizer(finalizer, object.type.group)?.guards;
          const fate = facts.specs.get(object)?.external ?? (what ? 'deleted' : 'unknown');
          return { object, finalizer, what, fate } as const;
        }),
    );
  return [...groupBy(cleanups, ({ fate, finalizer }) => `${fate} ${finalizer}`).values()]
    .map((same) => ({
      fate: same[0].fate,
      finalizer: same[0].finalizer,
      what: same[0].what,
      objects: same.map(({ object }) => ({ ...refOf(object), id: facts.specs.get(object)?.cloudId })),
    }))
    .sort((a, b) => a.fate.localeCompare(b.fate));
}

export function impactOf(cluster: Cluster): Impact {
  const { planned, snapshot, facts } = cluster;
  const addressesOf = (object: LiveObject): string[] =>
    object.traits?.addresses ?? facts.specs.get(object)?.addresses ?? [];
  return {
    volumes: storedIn(
      cluster,
      (one) => is(one, TYPES.claim),
      (one) => is(one, TYPES.volume),
    ),
    snapshots: storedIn(cluster, isSnapshot, isSnapshotContent),
    loadBalancers: planned
      .filter((one) => isLoadBalancer(one) || addressesOf(one).length > 0)
      .map((object) => ({ object: refOf(object), addresses: addressesOf(object) })),
    external: externalIn(cluster),
    inventories: planned.flatMap((object) => {
      const { cascades, isRemote = false, entries } = object.traits?.inventory ?? {};
      if (cascades === undefined) return [];
      const count = cascades && !isRemote ? snapshot.prunedWith(object).length : entries?.length;
      return [{ fate: cascades ? 'deleted' : 'orphaned', object: refOf(object), isRemote, count } as const];
    }),
  };
}

export function joinImpacts(impacts: readonly Impact[]): Impact {
  return {
    volumes: impacts.flatMap(({ volumes }) => volumes),
    snapshots: impacts.flatMap(({ snapshots }) => snapshots),
    loadBalancers: impacts.flatMap(({ loadBalancers }) => loadBalancers),
    external: impacts.flatMap(({ external }) => external),
    inventories: impacts.flatMap(({ inventories }) => inventories),
  };
}
