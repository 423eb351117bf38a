import { is, isNamespace, TYPES } from '../kubernetes/kinds.js';
import { isTerminating, type LiveObject } from '../kubernetes/objects.js';
import { cascadeOf, isReclaimed, type ClusterSnapshot } from '../kubernetes/snapshot.js';
import { findExternalDependants } from './guards.js';
import type { Inclusion } from './plan.js';

/** Everything that deleting `targets` covers, by UID, with the reason for each. `users` join as dependants. */
export function findScope(
  targets: readonly LiveObject[],
  snapshot: ClusterSnapshot,
  includeDependants: boolean,
  users: readonly LiveObject[] = [],
): Map<string, Inclusion> {
  const named = new Map<string, Inclusion>([
    ...users.map(({ uid }) => [uid, 'dependant'] as const),
    ...targets.map(({ uid }) => [uid, 'target'] as const),
  ]);
  const pruned = new Set<string>();
  let direct: Set<string>, going: Set<string>;
  for (let known = -1; ;) {
    direct = cascadeOf(named.keys(), snapshot, 'certain');
    going = pruned.size > 0 ? cascadeOf([...direct, ...pruned], snapshot, 'certain') : direct;
    if (known === named.size + pruned.size) break;
    known = named.size + pruned.size;
    for (const uid of going) {
      const applier = snapshot.find(uid);
      if (applier && includeDependants && !named.has(uid) && direct.has(uid) && prunesElsewhere(applier))
        named.set(uid, 'dependant');
      if (applier && (includeDependants || named.has(uid) || !direct.has(uid)))
        for (const object of snapshot.prunedWith(applier)) pruned.add(object.uid);
    }
    for (const { subject, guard } of includeDependants ? findExternalDependants(going, snapshot) : [])
      if (guard !== 'outside-inventory') named.set(subject.uid, 'dependant');
  }

  const scope = new Map<string, Inclusion>();
  for (const uid of going) {
    const object = snapshot.find(uid);
    if (!object) continue;
    const home = snapshot.namespace(object.namespace);
    const inherited = home && going.has(home.uid) ? 'content' : 'owned';
    scope.set(uid, named.get(uid) ?? (isReclaimed(object) ? 'reclaimed' : direct.has(uid) ? inherited : 'inventory'));
  }
  return scope;
}

/**
 * Whether an object is left to its controller, and only waited for. Whoever writes an inventory chooses what is in it,
 * so the worker's rights never act on one. A volume that is deleted before its provisioner has seen it leaks its disk.
 */
export function isAwaited(object: LiveObject, via: Inclusion | undefined): boolean {
  if (via === 'inventory' || via === 'reclaimed') return true;
  return isReclaimed(object) && (via === undefined || is(object, TYPES.volume));
}

/** A cluster-scoped object can own, or define, objects in any namespace. */
export function spreadsClusterWide(object: Pick<LiveObject, 'type'>): boolean {
  return !object.type.namespaced && !isNamespace(object);
}

/** Its deletion would begin a cascade in another cluster. */
export function prunesElsewhere(object: LiveObject): boolean {
  const { cascades, isRemote, entries } = object.traits?.inventory ?? {};
  return !!cascades && !!isRemote && entries?.length !== 0 && !isTerminating(object);
}
