import { isNamespace } from '../kubernetes/kinds.js';
import type { LiveObject } from '../kubernetes/objects.js';
import { takenAlong, type World } from '../kubernetes/snapshot.js';
import { findCasualties } from './guards.js';
import type { Inclusion } from './plan.js';

/** Everything that deleting `targets` covers, by UID, with the reason for each. */
export function findScope(
  targets: readonly LiveObject[],
  world: World,
  includeDependants: boolean,
): Map<string, Inclusion> {
  const named = new Map<string, Inclusion>(targets.map(({ uid }) => [uid, 'target']));
  let going = takenAlong(named.keys(), world, 'certain');
  while (includeDependants) {
    const casualties = findCasualties(going, world);
    if (casualties.length === 0) break;
    for (const { subject } of casualties) named.set(subject.uid, 'dependant');
    going = takenAlong(named.keys(), world, 'certain');
  }

  const scope = new Map<string, Inclusion>();
  for (const uid of going) {
    const object = world.find(uid);
    if (!object) continue;
    const home = world.namespace(object.namespace);
    scope.set(uid, named.get(uid) ?? (home && going.has(home.uid) ? 'content' : 'owned'));
  }
  return scope;
}

/** A cluster-scoped object can own, or define, objects in any namespace. */
export function spreadsClusterWide(object: Pick<LiveObject, 'type'>): boolean {
  return !object.type.namespaced && !isNamespace(object);
}
