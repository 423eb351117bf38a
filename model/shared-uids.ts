import { groupBy } from './collections.js';
import { isCustom } from './kinds.js';
import { qualifiedUid, serverUid, slotOf, type LiveObject, type Pinned } from './objects.js';

// An aggregated API can serve several objects under one UID. On OpenShift every tag has its ImageStream's, and a
// Project has its Namespace's. Plans and rounds tell objects apart by UID, so each has to get its own first.

/** The built-in object itself, seen through another API. Deleting the one deletes the other. */
function mirrors(object: Pinned, original: Pinned): boolean {
  const isNamesake = object.name === original.name && object.namespace === original.namespace;
  return isNamesake && serverUid(object) === original.uid && isCustom(object) && !isCustom(original);
}

/** Who keeps a shared UID as it is: a built-in object, the one that a plan has it for, or else the whole of the parts. */
function slotOfKeeper(sharing: readonly [Pinned, ...Pinned[]], planned: readonly Pinned[]): string | undefined {
  const keeper = sharing.find((one) => !isCustom(one)) ?? planned.find((one) => one.uid === serverUid(one));
  if (keeper) return slotOf(keeper);
  const whole = sharing.reduce((best, one) => (one.name.length < best.name.length ? one : best));
  return planned.some(({ uid }) => uid === qualifiedUid(whole)) ? undefined : slotOf(whole);
}

/** Each object once, under a UID of its own, and under the same one that `planned` has for it. */
export function separateUids(read: readonly LiveObject[], planned: readonly Pinned[] = []): LiveObject[] {
  const sharers = groupBy(read, serverUid);
  const plannedByUid = groupBy(planned.filter(isCustom), serverUid);
  const byUid = new Map<string, LiveObject>();
  const keeperNames = new Map<string, string | undefined>();
  for (const [uid, sharing] of sharers) {
    const anchors = plannedByUid.get(uid) ?? [];
    if (sharing.length === 1 && anchors.length === 0) {
      byUid.set(uid, sharing[0]);
      continue;
    }
    const keeper = slotOfKeeper(sharing, anchors);
    const original = sharing.find((one) => !isCustom(one));
    for (const object of sharing.filter((one) => !original || !mirrors(one, original))) {
      const own = slotOf(object) === keeper ? uid : qualifiedUid(object);
      byUid.set(own, own === object.uid ? object : { ...object, uid: own });
      if (own !== uid) keeperNames.set(uid, keeper?.split('/').at(-1));
    }
  }

  // An owner reference has a name too, which says which of them it means.
  const isMisled = ({ uid, name }: LiveObject['owners'][number]): boolean =>
    keeperNames.has(uid) && keeperNames.get(uid) !== name;
  const redirect = (owner: LiveObject['owners'][number]): LiveObject['owners'][number] => {
    const meant = isMisled(owner) ? sharers.get(owner.uid)?.find(({ name }) => name === owner.name) : undefined;
    return meant ? { ...owner, uid: qualifiedUid(meant) } : owner;
  };
  return [...byUid.values()].map((object) =>
    object.owners.some(isMisled) ? { ...object, owners: object.owners.map(redirect) } : object,
  );
}
