import { groupBy } from '../collections.js';
import type { ReadFailure } from './failures.js';
import { is, isNamespace, TYPES } from './kinds.js';
import { isTerminating, resourceName, type LiveObject, type ObjectIdentity } from './objects.js';
import { separateUids } from './shared-uids.js';

/** One reading of part of a cluster, indexed by the ways in which a deletion spreads. */
export interface ClusterSnapshot {
  objects: readonly LiveObject[];
  readFailures: readonly ReadFailure[];
  find(uid: string): LiveObject | undefined;
  namespace(name: string | undefined): LiveObject | undefined;
  crdOf(object: LiveObject): LiveObject | undefined;
  ownersOf(object: LiveObject): LiveObject[];
  ownedBy(uid: string): readonly LiveObject[];
  contentsOf(namespace: string): readonly LiveObject[];
  instancesOf(object: LiveObject): readonly LiveObject[];
  /** The volumes that are destroyed with a claim. */
  reclaimedWith(uid: string): readonly LiveObject[];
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
  const volumes = groupBy(objects, (object) => object.traits?.reclaimedWith);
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
    reclaimedWith: (uid) => volumes.get(uid) ?? [],
  };
}

/**
 * The UIDs that go when `uids` go: the contents of namespaces, and objects that lose their last owner.
 * An owner that was not read may or may not exist. `certain` assumes that it does, which suits deciding what to
 * delete. `possible` assumes that it does not, and adds the instances of CRDs and the volumes of claims, which
 * suits guards.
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
      take(snapshot.reclaimedWith(uid));
    }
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
  const claim = object.traits?.reclaimedWith;
  return [
    snapshot.namespace(object.namespace),
    snapshot.crdOf(object),
    claim === undefined ? undefined : snapshot.find(claim),
    ...(anOwnerStays ? [] : owners),
  ].filter((parent) => parent !== undefined);
}
