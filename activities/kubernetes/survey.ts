import { claimsOf, type RawPod } from '../../clients/kubernetes/raw.js';
import { storedTypes, unavailableGaps, withEffectiveOwners, type Catalog } from '../../model/catalog.js';
import { unique } from '../../model/collections.js';
import { hasThirdPartyFinalizer } from '../../model/finalizers.js';
import type { Gap } from '../../model/gaps.js';
import { homeOf, is, isExtension, isNamespace, TYPES } from '../../model/kinds.js';
import { isTerminating, resourceName, type LiveObject, type Pinned, type ResourceType } from '../../model/objects.js';
import type { Cascade } from '../../model/plan.js';
import { spreadsClusterWide } from '../../model/scope.js';
import { indexWorld, takenAlong, type World } from '../../model/world.js';
import { liveQuery, lookUp, type Lookup } from './lookup.js';
import { joinReadings, type Reader, type Reading } from './reader.js';

export interface SurveyRequest<Expected extends Pinned> {
  /** The objects about to be deleted. All that they could take along or break is read. */
  around: readonly Pinned[];
  /** Further objects whose own state is needed. */
  expected: readonly Expected[];
  /** Whether to look outside a namespace too. That matters only when the namespace itself is about to go. */
  beyondNamespaces: boolean;
  /** The UIDs in scope, given what has been read so far. The survey widens until it covers them. */
  scopeOf?: (world: World) => Iterable<string>;
  /** An owner that orphans what it owns takes nothing along, so the reading leaves out all references to it. */
  cascade?: Cascade;
}

export interface Survey<Expected> {
  world: World;
  unknown: Lookup<Expected>['unknown'];
  /** Whether all kinds were listed in a namespace or, without one, in the whole cluster. */
  covers(namespace: string | undefined): boolean;
}

interface Reach {
  namespaces: string[];
  everywhere: boolean;
  clusterScoped: boolean;
  /** Webhook configurations and APIServices. */
  backends: boolean;
  /** The conversion webhooks of CRDs, which cost far more to read. */
  converters: boolean;
  volumes: boolean;
}

function reachOf(subjects: readonly Pinned[], beyondNamespaces: boolean): Reach {
  const whole = new Set<string | undefined>(subjects.filter(isNamespace).map(({ name }) => name));
  const everywhere = subjects.some(spreadsClusterWide);
  const outside = beyondNamespaces && whole.size > 0;
  const services = subjects.filter((object) => is(object, TYPES.service));
  return {
    namespaces: unique(subjects.flatMap((object) => homeOf(object) ?? [])),
    everywhere,
    clusterScoped: everywhere || outside,
    backends: outside || services.length > 0,
    converters: outside || services.some(({ namespace }) => !whole.has(namespace)),
    volumes: subjects.some((object) => is(object, TYPES.claim)),
  };
}

function widen(one: Reach, other: Reach): Reach {
  return {
    namespaces: unique([...one.namespaces, ...other.namespaces]),
    everywhere: one.everywhere || other.everywhere,
    clusterScoped: one.clusterScoped || other.clusterScoped,
    backends: one.backends || other.backends,
    converters: one.converters || other.converters,
    volumes: one.volumes || other.volumes,
  };
}

/** The same for two reaches if they lead to the same requests. */
function extentOf({ namespaces, everywhere, clusterScoped, backends, converters, volumes }: Reach): string {
  return [everywhere || namespaces.length, clusterScoped, backends, converters, clusterScoped || volumes].join();
}

function wantsBackends(type: ResourceType, reach: Reach): boolean {
  return is({ type }, TYPES.crd) ? reach.converters : reach.backends && isExtension({ type });
}

/** A CRD that serves none of its versions keeps its instances, where no list shows them. */
function unservedGaps(types: readonly ResourceType[], subjects: readonly LiveObject[]): Gap[] {
  const served = new Set(types.map(resourceName));
  return subjects
    .filter((object) => is(object, TYPES.crd) && !isTerminating(object) && !served.has(object.name))
    .map(({ name }) => ({ why: 'unserved', resource: name, verb: 'list' }));
}

function isInReach(type: ResourceType, reach: Reach): boolean {
  if (type.namespaced || reach.clusterScoped) return true;
  return wantsBackends(type, reach) || (reach.volumes && is({ type }, TYPES.volume));
}

/** Only a claim that a third party holds could go early, so only then are pods read in full. */
async function markMounted(reader: Reader, objects: readonly LiveObject[]): Promise<void> {
  const claims = objects.filter((object) => is(object, TYPES.claim) && hasThirdPartyFinalizer(object));
  const keep = (pod: RawPod): string[] => claimsOf(pod).map((name) => `${pod.metadata.namespace ?? ''}/${name}`);
  const { items, gaps } = await reader.list(
    { type: TYPES.pod, full: true, keep },
    unique(claims.flatMap(({ namespace }) => namespace ?? [])),
  );
  const mounted = new Set(items.flat());
  if (gaps.length === 0)
    for (const claim of claims) claim.traits = { mounted: mounted.has(`${claim.namespace ?? ''}/${claim.name}`) };
}

function asOrphaned(objects: LiveObject[], cascade: Cascade | undefined): LiveObject[] {
  if (cascade?.policy !== 'orphan') return objects;
  return objects.map((object) => ({ ...object, owners: object.owners.filter(({ uid }) => uid !== cascade.uid) }));
}

export async function survey<Expected extends Pinned>(
  reader: Reader,
  catalog: Catalog,
  request: SurveyRequest<Expected>,
): Promise<Survey<Expected>> {
  const {
    around,
    expected,
    beyondNamespaces,
    scopeOf = (world: World) =>
      takenAlong(
        around.map(({ uid }) => uid),
        world,
        'possible',
      ),
  } = request;
  const types = storedTypes(catalog).filter((type) => !isNamespace({ type }));
  const lists = new Map<string, Reading<LiveObject>>();
  let reach = reachOf(around, beyondNamespaces);

  for (;;) {
    const { namespaces, everywhere } = reach;
    const place = everywhere ? '*' : String(namespaces.length);
    const readings = await Promise.all(
      types
        .filter((type) => isInReach(type, reach))
        .map(async (type) => {
          const query = liveQuery(type, wantsBackends(type, reach));
          const key = `${resourceName(type)}/${type.namespaced ? place : String(query.full)}`;
          const reading = lists.get(key) ?? (await reader.list(query, namespaces, everywhere));
          lists.set(key, reading);
          return { resource: resourceName(type), ...reading };
        }),
    );
    const listed = joinReadings(readings);
    const inReach = new Set<string | undefined>(namespaces);
    const complete = new Set(readings.filter(({ gaps }) => gaps.length === 0).map(({ resource }) => resource));
    const wasListed = ({ type, namespace }: Pinned): boolean =>
      complete.has(resourceName(type)) && (everywhere || !type.namespaced || inReach.has(namespace));

    const rest = await lookUp(
      reader,
      catalog,
      expected.filter((object) => !isNamespace(object) && !wasListed(object)),
    );
    // Namespaces are read last. If one still has its planned UID now, all that was listed under its name was its own.
    const homes = await lookUp(reader, catalog, expected.filter(isNamespace));
    const owned = reach.clusterScoped ? await reader.list(liveQuery(TYPES.namespace), []) : { items: [], gaps: [] };
    const objects = [...owned.items, ...homes.found, ...rest.found, ...listed.items].map((object) =>
      withEffectiveOwners(catalog, object),
    );
    const gaps = [...unavailableGaps(catalog), ...listed.gaps, ...owned.gaps];
    const world = indexWorld(asOrphaned(objects, request.cascade), gaps, [...around, ...expected]);

    const subjects = [...scopeOf(world)].flatMap((uid) => world.find(uid) ?? []);
    const merged = widen(reach, reachOf([...around, ...subjects], beyondNamespaces));
    if (extentOf(merged) === extentOf(reach)) {
      await markMounted(reader, subjects);
      return {
        world: { ...world, gaps: [...world.gaps, ...unservedGaps(types, subjects)] },
        unknown: [...rest.unknown, ...homes.unknown],
        covers: (namespace) => everywhere || inReach.has(namespace),
      };
    }
    reach = merged;
  }
}
