import { compareText, groupBy, unique } from '../collections.js';
import type { Unverified } from '../kubernetes/failures.js';
import type { ObjectRef } from '../kubernetes/objects.js';
import { listSome, plural } from '../text/text.js';
import { desiredBy, type Wanted } from './desired.js';
import type { FinalizerHold } from './protocol.js';
import type { Listing, OwnResources, Resource } from './provider.js';
import type { Threshold } from './settings.js';

export type View<Owned extends Resource> = { group: string } & ({ listing: Listing<Owned> } | { failure: string });

/** One owned resource, however many groups see it. */
export interface Item<Owned extends Resource> {
  resource: Owned;
  /** All that any group knows it by. */
  keys: string[];
  sightings: { group: string; realm: string; resource: Owned }[];
  /** It belongs to the object that triggered the prune. */
  own: boolean;
}

/** What is desired and what is owned, at one time. */
export interface Inventory<Owned extends Resource> {
  wanted: Wanted;
  views: View<Owned>[];
  /** In the order of deletion. */
  items: Item<Owned>[];
  own?: OwnResources;
}

export function refOfResource({ apiVersion, kind, namespace, name, uid }: ObjectRef): ObjectRef {
  return { apiVersion, kind, ...(namespace && { namespace }), name, uid };
}

function realmOf(views: readonly View<Resource>[], group: string | undefined): string | undefined {
  const view = views.find((candidate) => candidate.group === group);
  return view && 'listing' in view ? view.listing.realm : undefined;
}

export function buildInventory<Owned extends Resource>(
  wanted: Wanted,
  views: View<Owned>[],
  known: OwnResources = {},
): Inventory<Owned> {
  const { leaver } = wanted;
  const home = realmOf(views, leaver?.group);
  const all = views.flatMap(({ group, ...view }) =>
    'listing' in view ? view.listing.resources.map((resource) => ({ group, realm: view.listing.realm, resource })) : [],
  );
  const items = [...groupBy(all, ({ resource }) => resource.uid).values()]
    .map((sightings): Item<Owned> => {
      const [{ resource }] = sightings;
      const keys = unique(sightings.flatMap((sighting) => sighting.resource.keys));
      // A namesake in another cloud is not the leaving object's.
      const matches = sightings.some(({ realm }) => realm === home) && keys.some((key) => leaver?.keys.includes(key));
      return { resource, keys, sightings, own: matches || Object.hasOwn(known, resource.uid) };
    })
    .sort(({ resource: a }, { resource: b }) => (a.stage ?? 0) - (b.stage ?? 0) || compareText(a.uid, b.uid));
  const mine = items
    .filter(({ own }) => own)
    .map(({ resource: { uid }, keys }) => [uid, { keys: unique([...(known[uid]?.keys ?? []), ...keys]) }] as const);
  const own = leaver && { ...known, ...Object.fromEntries(mine) };
  return { wanted, views, items, own };
}

/** The one place that says whether a resource may be deleted. */
export function whySpared(wanted: Wanted, { keys, own }: Pick<Item<Resource>, 'keys' | 'own'>): string | undefined {
  const groups = desiredBy(wanted, keys);
  if (groups.length > 0) return `it is desired by ${listSome(groups, 3)}`;
  return wanted.onlyOwn && !own ? "only the resources of a group's last object may go with it" : undefined;
}

/** Says so where a resource is spared although nothing in its own cloud desires it. */
export function whyMayLeak(
  { wanted, views }: Inventory<Resource>,
  { keys, sightings, own }: Item<Resource>,
): string | undefined {
  const groups = desiredBy(wanted, keys);
  const isHere = (group: string): boolean => sightings.some(({ realm }) => realm === realmOf(views, group));
  if (groups.length === 0) {
    const why = whySpared(wanted, { keys, own });
    return why && `possible leak: nothing desires it, but ${why}`;
  }
  if (groups.some(isHere)) return undefined;
  const where = groups.every((group) => realmOf(views, group) !== undefined)
    ? 'in another cloud'
    : 'whose cloud is unknown';
  return `possible leak: it is in ${sightings[0]?.realm ?? ''}, and kept only because its name is desired by ${listSome(groups, 3)}, ${where}`;
}

function isSeenWhole(views: readonly View<Resource>[], realm: string): boolean {
  return views.some((view) => 'listing' in view && view.listing.realm === realm && view.listing.doubt === undefined);
}

/** Why a resource may exist and yet be in no listing: a group failed, or no listing of some realm is beyond doubt. */
export function whyPartial({ views }: Inventory<Resource>): string | undefined {
  return views.flatMap((view) => {
    if ('failure' in view) return `${view.group}: ${view.failure}`;
    const { realm, doubt = '' } = view.listing;
    return isSeenWhole(views, realm) ? [] : `${view.group}: ${doubt}`;
  })[0];
}

/** Groups come from the sources, so a cloud's last group can vanish while a prune runs, and its resources stay. */
export function whyOutOfSight({ views }: Inventory<Resource>, realms: readonly string[] = []): string | undefined {
  const lost = realms.filter((realm) => !views.some((view) => 'listing' in view && view.listing.realm === realm));
  return lost.length > 0 ? `No group reaches ${listSome(lost, 3)} any more` : undefined;
}

export function unverifiedIn({ views }: Inventory<Resource>): Unverified[] {
  return views.flatMap(({ group, ...view }) => {
    const why = 'failure' in view ? view.failure : view.listing.doubt;
    return why === undefined ? [] : [{ what: `what ${group} owns`, why: `${group}: ${why}` }];
  });
}

export function whyExcessive(doomed: number, owned: number, { percent, count }: Threshold): string | undefined {
  if (doomed <= count || doomed * 100 <= owned * percent) return undefined;
  return `it removes ${doomed} of ${plural(owned, 'owned resource')}, which is more than ${percent}% and more than ${count}`;
}

/**
 * Why the trigger's finalizer has to stay. Empty when each of its resources is gone or desired by another object.
 * `whyLeft` tells what became of a resource that is still there.
 */
export function findHolds<Owned extends Resource>(
  { wanted, views, items, own }: Inventory<Owned>,
  whyLeft: (item: Item<Owned>) => Omit<FinalizerHold, 'object'> | undefined,
): FinalizerHold[] {
  const { leaver } = wanted;
  if (!leaver) return [];
  const holds = items
    .filter((item) => item.own && whySpared(wanted, item) === undefined)
    .flatMap((item) => {
      const hold = whyLeft(item);
      return hold ? [{ ...hold, object: refOfResource(item.resource) }] : [];
    });
  const undesired = leaver.keys.filter((key) => !wanted.byKey.has(key));
  const view = views.find(({ group }) => group === leaver.group);
  if (undesired.length === 0 || !view) return holds;
  if ('failure' in view) return [...holds, { why: `${leaver.group} cannot list what it owns: ${view.failure}` }];

  const { realm, doubt = '' } = view.listing;
  if (isSeenWhole(views, realm)) return holds;

  // What drops out of a listing in doubt may only be hidden. Nothing but its delete proves that it has gone.
  const listed = new Set(items.map(({ resource }) => resource.uid));
  const isAccountedFor = (key: string): boolean => {
    const bearers = Object.entries(own ?? {}).filter(([, { keys }]) => keys.includes(key));
    return bearers.length > 0 && bearers.every(([uid, { deleted }]) => deleted === true || listed.has(uid));
  };
  const unseen = undesired.filter((key) => !isAccountedFor(key));
  if (unseen.length === 0) return holds;
  return [...holds, { why: `${leaver.group} cannot prove that ${listSome(unseen, 3)} is gone: ${doubt}` }];
}
