import { claimsOf, type RawPod } from '../../clients/kubernetes/raw.js';
import { unique } from '../../model/collections.js';
import {
  storedTypes,
  unavailableFailures,
  withEffectiveOwners,
  type Discovery,
} from '../../model/kubernetes/discovery.js';
import type { ReadFailure } from '../../model/kubernetes/failures.js';
import { hasThirdPartyFinalizer } from '../../model/kubernetes/finalizers.js';
import { homeOf, is, isExtension, isNamespace, TYPES } from '../../model/kubernetes/kinds.js';
import {
  isTerminating,
  resourceName,
  type LiveObject,
  type ObjectIdentity,
  type ResourceType,
} from '../../model/kubernetes/objects.js';
import { cascadeOf, indexSnapshot, type ClusterSnapshot } from '../../model/kubernetes/snapshot.js';
import type { Cascade } from '../../model/plan/plan.js';
import { spreadsClusterWide } from '../../model/plan/scope.js';
import { joinReadings, liveQuery, lookUp, type Lookup, type Reader, type Reading } from './reader.js';

export interface SnapshotRequest<Expected extends ObjectIdentity> {
  /** The objects about to be deleted. All that they could take along or break is read. */
  around: readonly ObjectIdentity[];
  /** Further objects whose own state is needed. */
  expected: readonly Expected[];
  /** Whether to look outside a namespace too. That matters only when the namespace itself is about to go. */
  beyondNamespaces: boolean;
  /** The UIDs in scope, given what has been read so far. The reading widens until it covers them. */
  scopeOf?: (snapshot: ClusterSnapshot) => Iterable<string>;
  /** An owner that orphans what it owns takes nothing along, so the reading leaves out all references to it. */
  cascade?: Cascade;
}

export interface SnapshotReading<Expected> {
  snapshot: ClusterSnapshot;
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

function reachOf(subjects: readonly ObjectIdentity[], beyondNamespaces: boolean): Reach {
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
function unservedFailures(types: readonly ResourceType[], subjects: readonly LiveObject[]): ReadFailure[] {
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
  const { items, readFailures } = await reader.list(
    { type: TYPES.pod, full: true, keep },
    unique(claims.flatMap(({ namespace }) => namespace ?? [])),
  );
  const mounted = new Set(items.flat());
  if (readFailures.length === 0)
    for (const claim of claims) claim.traits = { mounted: mounted.has(`${claim.namespace ?? ''}/${claim.name}`) };
}

function asOrphaned(objects: LiveObject[], cascade: Cascade | undefined): LiveObject[] {
  if (cascade?.policy !== 'orphan') return objects;
  return objects.map((object) => ({ ...object, owners: object.owners.filter(({ uid }) => uid !== cascade.uid) }));
}

export async function readSnapshot<Expected extends ObjectIdentity>(
  reader: Reader,
  discovery: Discovery,
  request: SnapshotRequest<Expected>,
): Promise<SnapshotReading<Expected>> {
  const {
    around,
    expected,
    beyondNamespaces,
    scopeOf = (snapshot: ClusterSnapshot) =>
      cascadeOf(
        around.map(({ uid }) => uid),
        snapshot,
        'possible',
      ),
  } = request;
  const types = storedTypes(discovery).filter((type) => !isNamespace({ type }));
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
    const complete = new Set(
      readings.filter(({ readFailures }) => readFailures.length === 0).map(({ resource }) => resource),
    );
    const wasListed = ({ type, namespace }: ObjectIdentity): boolean =>
      complete.has(resourceName(type)) && (everywhere || !type.namespaced || inReach.has(namespace));

    const rest = await lookUp(
      reader,
      discovery,
      expected.filter((object) => !isNamespace(object) && !wasListed(object)),
    );
    // Namespaces are read last. If one still has its planned UID now, all that was listed under its name was its own.
    const homes = await lookUp(reader, discovery, expected.filter(isNamespace));
    const owned = reach.clusterScoped
      ? await reader.list(liveQuery(TYPES.namespace), [])
      : { items: [], readFailures: [] };
    const objects = [...owned.items, ...homes.found, ...rest.found, ...listed.items].map((object) =>
      withEffectiveOwners(discovery, object),
    );
    const readFailures = [...unavailableFailures(discovery), ...listed.readFailures, ...owned.readFailures];
    const snapshot = indexSnapshot(asOrphaned(objects, request.cascade), readFailures, [...around, ...expected]);

    const subjects = [...scopeOf(snapshot)].flatMap((uid) => snapshot.find(uid) ?? []);
    const merged = widen(reach, reachOf([...around, ...subjects], beyondNamespaces));
    if (extentOf(merged) === extentOf(reach)) {
      await markMounted(reader, subjects);
      return {
        snapshot: { ...snapshot, readFailures: [...snapshot.readFailures, ...unservedFailures(types, subjects)] },
        unknown: [...rest.unknown, ...homes.unknown],
        covers: (namespace) => everywhere || inReach.has(namespace),
      };
    }
    reach = merged;
  }
}
