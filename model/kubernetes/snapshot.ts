import { groupBy, reachable } from '../collections.js';
import type { ReadFailure } from './failures.js';
import { indexInventories, type Inventories } from './inventories.js';
import { is, isNamespace, isSnapshot, isSnapshotContent, TYPES } from './kinds.js';
import { isTerminating, resourceName, type LiveObject, type ObjectIdentity } from './objects.js';
import { separateUids } from './shared-uids.js';

/** One reading of part of a cluster, indexed by the ways in which a deletion spreads. */
export interface ClusterSnapshot extends Inventories {
  objects: readonly LiveObject[];
  readFailures: readonly ReadFailure[];
  find(uid: string): LiveObject | undefined;
  namespace(name: string | undefined): LiveObject | undefined;
  crdOf(object: LiveObject): LiveObject | undefined;
  ownersOf(object: LiveObject): LiveObject[];
  ownedBy(uid: string): readonly LiveObject[];
  contentsOf(namespace: string): readonly LiveObject[];
  instancesOf(object: LiveObject): readonly LiveObject[];
  /** The UID of the claim or snapshot that a volume or snapshot content is, or was, bound to. */
  holderUidOf(object: LiveObject): string | undefined;
  boundTo(holder: LiveObject): readonly LiveObject[];
  /** The volumes and snapshot contents that are destroyed with a claim, a snapshot or the namespace of one. */
  reclaimedWith(uid: string): readonly LiveObject[];
}

/** Its provisioner or snapshot controller deletes it, once what it is bound to has gone. */
export function isReclaimed(object: LiveObject): boolean {
  const { reclaimedWith, storage } = object.traits ?? {};
  const isBound = reclaimedWith !== undefined || (isSnapshotContent(object) && !!storage?.boundTo);
  return isBound && (storage?.policy ?? 'Delete') === 'Delete';
}

export function indexSnapshot(
  read: readonly LiveObject[],
  readFailures: readonly ReadFailure[] = [],
  planned?: readonly ObjectIdentity[],
): ClusterSnapshot {
  const objects = separateUids(read, planned);
  const byUid = new Map(objects.map((object) => [object.uid, object]));
  const byName = (members: LiveObject[]): Map<string | undefined, LiveObject> =>
    new Map(members.map((object) => [object.name, object]));
  const namespaces = byName(objects.filter(isNamespace));
  const crds = byName(objects.filter((object) => is(object, TYPES.crd)));
  const contents = groupBy(objects, (object) => object.namespace);
  const instances = groupBy(objects, (object) => resourceName(object.type));
  function holderUidOf(object: LiveObject): string | undefined {
    const { reclaimedWith, storage: { boundTo } = {} } = object.traits ?? {};
    const namesakes = boundTo && isSnapshotContent(object) ? contents.get(boundTo.namespace) : undefined;
    return (
      reclaimedWith ?? boundTo?.uid ?? namesakes?.find((one) => isSnapshot(one) && one.name === boundTo?.name)?.uid
    );
  }
  const stores = objects.filter(({ traits }) => traits?.storage ?? traits?.reclaimedWith);
  const bound = groupBy(stores, holderUidOf);
  // One that is older than the namespace was left by an earlier one of that name.
  const released = groupBy(stores.filter(isReclaimed), ({ traits, createdAt }) => {
    const home = namespaces.get(traits?.storage?.boundTo?.namespace);
    return home && createdAt >= home.createdAt ? home.uid : undefined;
  });
  const owned = new Map<string, LiveObject[]>();
  for (const object of objects) {
    for (const { uid } of object.owners) {
      if (!owned.get(uid)?.push(object)) owned.set(uid, [object]);
    }
  }
  return {
    objects,
    readFailures,
    find: (uid) => byUid.get(uid),
    namespace: (name) => namespaces.get(name),
    crdOf: (object) => crds.get(resourceName(object.type)),
    ownersOf: (object) => object.owners.flatMap((owner) => byUid.get(owner.uid) ?? []),
    ownedBy: (uid) => owned.get(uid) ?? [],
    contentsOf: (namespace) => contents.get(namespace) ?? [],
    instancesOf: (object) => (is(object, TYPES.crd) ? (instances.get(object.name) ?? []) : []),
    holderUidOf,
    boundTo: ({ uid }) => bound.get(uid) ?? [],
    reclaimedWith: (uid) =>
      (bound.get(uid) ?? released.get(uid) ?? []).filter(({ traits }) => traits?.storage?.policy !== 'Retain'),
    ...indexInventories(objects),
  };
}

/**
 * The UIDs that go when `uids` go: the contents of namespaces, the volumes of claims, and objects that lose their last
 * owner. An owner that was not read may or may not exist. `certain` assumes that it does, which suits deciding what to
 * delete. `possible` assumes that it does not, and adds the instances of CRDs, inventories and volumes that are only
 * wiped, which suits guards.
 */
export function cascadeOf(
  uids: Iterable<string>,
  snapshot: ClusterSnapshot,
  reach: 'certain' | 'possible',
): Set<string> {
  const going = new Set(uids);
  const ownerGoes = (uid: string): boolean => {
    const owner = snapshot.find(uid);
    return going.has(uid) || (reach === 'possible' && (!owner || isTerminating(owner)));
  };
  const take = (followers: readonly LiveObject[]): void => {
    for (const { uid } of followers) going.add(uid);
  };
  for (const uid of going) {
    const object = snapshot.find(uid);
    const orphans = snapshot
      .ownedBy(uid)
      .filter((dependant) => dependant.owners.every((owner) => ownerGoes(owner.uid)));
    if (object && isNamespace(object)) take(snapshot.contentsOf(object.name));
    if (object && reach === 'possible') {
      take(snapshot.instancesOf(object));
      take(snapshot.prunedWith(object));
    }
    take(snapshot.reclaimedWith(uid).filter((store) => reach === 'possible' || isReclaimed(store)));
    take(orphans);
  }
  return going;
}

/** The objects whose deletion would take this one along, given all that is `going`. */
export function cascadeParents(
  object: LiveObject,
  snapshot: ClusterSnapshot,
  going: ReadonlySet<string>,
): LiveObject[] {
  const owners = snapshot.ownersOf(object);
  const anOwnerStays = owners.some((owner) => !going.has(owner.uid) && !isTerminating(owner));
  const claim = object.traits?.storage?.policy === 'Retain' ? undefined : snapshot.holderUidOf(object);
  return [
    snapshot.namespace(object.namespace),
    snapshot.crdOf(object),
    claim === undefined ? undefined : snapshot.find(claim),
    ...snapshot.prunersOf(object),
    ...(anOwnerStays ? [] : owners),
  ].filter((parent) => parent !== undefined);
}

export function ancestorsOf(object: LiveObject, snapshot: ClusterSnapshot): Set<LiveObject> {
  return reachable(snapshot.ownersOf(object), (owner) => snapshot.ownersOf(owner));
}
