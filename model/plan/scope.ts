import { isNamespace } from '../kubernetes/kinds.js';
import type { LiveObject } from '../kubernetes/objects.js';
import { cascadeOf, type ClusterSnapshot } from '../kubernetes/snapshot.js';
import { findExternalDependants } from './guards.js';
import type { Inclusion } from './plan.js';

/** Everything that deleting `targets` covers, by UID, with the reason for each. */
export function findScope(
  targets: readonly LiveObject[],
  snapshot: ClusterSnapshot,
  includeDependants: boolean,
): Map<string, Inclusion> {
  const named = new Map<string, Inclusion>(targets.map(({ uid }) => [uid, 'target']));
  let going = cascadeOf(named.keys(), snapshot, 'certain');
  while (includeDependants) {
    const dependants = findExternalDependants(going, snapshot);
    if (dependants.length === 0) break;
    for (const { subject } of dependants) named.set(subject.uid, 'dependant');
    going = cascadeOf(named.keys(), snapshot, 'certain');
  }

  const scope = new Map<string, Inclusion>();
  for (const uid of going) {
    const object = snapshot.find(uid);
    if (!object) continue;
    const home = snapshot.namespace(object.namespace);
    scope.set(uid, named.get(uid) ?? (home && going.has(home.uid) ? 'content' : 'owned'));
  }
  return scope;
}

/** A cluster-scoped object can own, or define, objects in any namespace. */
export function spreadsClusterWide(object: Pick<LiveObject, 'type'>): boolean {
  return !object.type.namespaced && !isNamespace(object);
}
