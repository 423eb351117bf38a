import { unique } from '../../model/collections.js';
import { asKept } from '../../model/impact/kept-volumes.js';
import {
  storedTypes,
  unavailableFailures,
  withEffectiveOwners,
  type Discovery,
} from '../../model/kubernetes/discovery.js';
import type { ReadFailure } from '../../model/kubernetes/failures.js';
import {
  homeOf,
  is,
  isExtension,
  isNamespace,
  isSnapshot,
  isSnapshotContent,
  TYPES,
} from '../../model/kubernetes/kinds.js';
import {
  isTerminating,
  resourceName,
  type LiveObject,
  type ObjectIdentity,
  type ResourceType,
} from '../../model/kubernetes/objects.js';
import { cascadeOf, indexSnapshot, type ClusterSnapshot } from '../../model/kubernetes/snapshot.js';
import type { Cascade, PlanOptions } from '../../model/plan/plan.js';
import { spreadsClusterWide } from '../../model/plan/scope.js';
import type { RememberingReader } from './memory.js';
import { joinReadings, liveQuery, lookUp, type Lookup } from './reader.js';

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
  /** Reads Flux and Argo CD objects, and volumes, as they will be once these options have been acted on. */
  prepared?: Pick<PlanOptions, 'wholeCluster' | 'keepData'>;
  /** The resources to list, where that is not all of them. */
  kinds?: ReadonlySet<string>;
}

export interface SnapshotReading<Expected> {
  snapshot: ClusterSnapshot;
  unknown: Lookup<Expected>['unknown'];
  /** Whether the kinds were listed in a namespace or, without one, in the whole cluster. */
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

function reachOf(
  subjects: readonly (ObjectIdentity & Pick<LiveObject, 'traits'>)[],
  { beyondNamespaces, kinds }: Pick<SnapshotRequest<never>, 'beyondNamespaces' | 'kinds'>,
): Reach {
  const whole = new Set<string | undefined>(subjects.filter(isNamespace).map(({ name }) => name));
  const inventories = subjects.flatMap(({ traits: { inventory } = {} }) =>
    inventory && !inventory.isRemote ? [inventory] : [],
  );
  // Where only labels say what is in an inventory, it may be anywhere.
  const places = inventories.flatMap(({ cascades, entries }) =>
    cascades ? (entries?.map(({ namespace }) => namespace) ?? [undefined]) : [],
  );
  // Many plans hold a volume, and hardly a volume owns anything. A full read finds what one does.
  const isStore = (object: ObjectIdentity): boolean => is(object, TYPES.volume) || isSnapshotContent(object);
  const everywhere =
    subjects.some((one) => spreadsClusterWide(one) && !(kinds && isStore(one))) ||
    places.some((namespace) => !namespace);
  const outside = beyondNamespaces && whole.size > 0;
  const services = subjects.filter((object) => is(object, TYPES.service));
  return {
    namespaces: unique([...subjects.map(homeOf), ...places].filter((name) => name !== undefined)),
    everywhere,
    clusterScoped: everywhere || outside,
    backends: outside || services.length > 0,
    converters: outside || services.some(({ namespace }) => !whole.has(namespace)),
    volumes: subjects.some((object) => is(object, TYPES.claim) || isSnapshot(object) || isStore(object)),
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
  return wantsBackends(type, reach) || (reach.volumes && (is({ type }, TYPES.volume) || isSnapshotContent({ type })));
}

function asOrphaned(objects: LiveObject[], cascade: Cascade | undefined): LiveObject[] {
  if (cascade?.policy !== 'orphan') return objects;
  return objects.map((object) => ({ ...object, owners: object.owners.filter(({ uid }) => uid !== cascade.uid) }));
}

function asPrepared(
  read: LiveObject[],
  { around, prepared }: Pick<SnapshotRequest<never>, 'around' | 'prepared'>,
): LiveObject[] {
  const objects = prepared?.keepData ? read.map(asKept) : read;
  if (!prepared?.wholeCluster) return objects;
  const uids = new Set(around.map(({ uid }) => uid));
  return objects.map((object) => {
    const inventory = uids.has(object.uid) && object.traits?.inventory;
    return inventory ? { ...object, traits: { inventory: { ...inventory, cascades: false } } } : object;
  });
}

export async function readSnapshot<Expected extends ObjectIdentity>(
  reader: RememberingReader,
  discovery: Discovery,
  request: SnapshotRequest<Expected>,
): Promise<SnapshotReading<Expected>> {
  const {
    around,
    expected,
    kinds,
    scopeOf = (snapshot: ClusterSnapshot) =>
      cascadeOf(
        around.map(({ uid }) => uid),
        snapshot,
        'possible',
      ),
  } = request;
  const types = storedTypes(discovery).filter((type) => !isNamespace({ type }));
  let reach = reachOf(around, request);

  for (;;) {
    const { namespaces, everywhere } = reach;
    const readings = await Promise.all(
      types
        .filter((type) => isInReach(type, reach) && (kinds?.has(resourceName(type)) ?? true))
        .map(async (type) => ({
          resource: resourceName(type),
          ...(await reader.list(liveQuery(type, wantsBackends(type, reach)), namespaces, everywhere)),
        })),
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
    const owned = reach.clusterScoped
      ? await reader.list(liveQuery(TYPES.namespace), [])
      : { items: [], readFailures: [] };
    const seen = new Set(owned.items.map(({ name }) => name));
    const homes = await lookUp(
      reader,
      discovery,
      expected.filter((one) => isNamespace(one) && !seen.has(one.name)),
    );
    const objects = [...owned.items, ...homes.found, ...rest.found, ...listed.items].map((object) =>
      withEffectiveOwners(discovery, object),
    );
    const readFailures = [...unavailableFailures(discovery), ...listed.readFailures, ...owned.readFailures];
    const snapshot = indexSnapshot(asPrepared(asOrphaned(objects, request.cascade), request), readFailures, [
      ...around,
      ...expected,
    ]);

    const subjects = [...scopeOf(snapshot)].flatMap((uid) => snapshot.find(uid) ?? []);
    const merged = widen(reach, reachOf([...around, ...subjects], request));
    if (extentOf(merged) === extentOf(reach)) {
      return {
        snapshot: { ...snapshot, readFailures: [...snapshot.readFailures, ...unservedFailures(types, subjects)] },
        unknown: [...rest.unknown, ...homes.unknown],
        covers: (namespace) => everywhere || inReach.has(namespace),
      };
    }
    reach = merged;
  }
}
