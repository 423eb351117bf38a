import pLimit from 'p-limit';
import { findRaw, isKindGone } from '../../clients/kubernetes/find.js';
import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import { listAll, listPage, PAGE_SIZE, type Collection } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { groupBy, unique } from '../../model/collections.js';
import { messageOf } from '../../model/errors.js';
import { servedAs, unavailableApi, type Discovery } from '../../model/kubernetes/discovery.js';
import { isWaiting, obstacleOf, RequestError, type ReadFailure } from '../../model/kubernetes/failures.js';
import { is, isExtension, TYPES } from '../../model/kubernetes/kinds.js';
import { resourceName, type Address, type LiveObject, type ResourceType } from '../../model/kubernetes/objects.js';

export const CONCURRENCY = 16;
const MANY_NAMESPACES = 6;

export interface Reading<Item> {
  items: Item[];
  readFailures: ReadFailure[];
}

export interface Query<Raw, Item> {
  type: ResourceType;
  keep: (raw: Raw) => Item;
  full?: boolean;
  labelSelector?: string;
}

/** Reads in which a lasting obstacle becomes a read failure. Passing trouble is thrown, to be retried. */
export interface Reader {
  /** `everywhere` lists all namespaces. If that is not possible, `namespaces` are still read one by one. */
  list<Raw extends RawObject, Item>(
    query: Query<Raw, Item>,
    namespaces: readonly string[],
    everywhere?: boolean,
  ): Promise<Reading<Item>>;
  get<Raw extends RawObject>(address: Address, full?: boolean): Promise<Reading<Raw>>;
}

async function readFailureFor(
  kube: Kube,
  error: unknown,
  { type, namespace }: Collection,
  verb: ReadFailure['verb'],
): Promise<ReadFailure[]> {
  const place = { resource: resourceName(type), verb, ...(namespace && { namespace }) };
  if (isWaiting(error, 'kind-not-served')) return (await isKindGone(kube, type)) ? [] : [{ why: 'unserved', ...place }];
  switch (obstacleOf(error)) {
    case 'forbidden':
      return [{ why: 'forbidden', ...place }];
    case 'conversion-unreachable':
      return [{ why: 'conversion', ...place, detail: messageOf(error) }];
    case 'invalid':
      return [{ why: 'unavailable', ...place, detail: messageOf(error) }];
    default: {
      if (!(error instanceof RequestError)) throw error;
      const where = namespace ? ` in namespace ${namespace}` : '';
      throw new RequestError(`Could not ${verb} ${place.resource}${where}. ${error.message}`, error.reply);
    }
  }
}

export function joinReadings<Item>(readings: readonly Reading<Item>[]): Reading<Item> {
  return {
    items: readings.flatMap(({ items }) => items),
    readFailures: readings.flatMap(({ readFailures }) => readFailures),
  };
}

export function createReader(kube: Kube): Reader {
  const limit = pLimit(CONCURRENCY);

  async function listIn<Raw extends RawObject, Item>(
    query: Query<Raw, Item>,
    namespace?: string,
    only?: Set<string | undefined>,
  ): Promise<Reading<Item>> {
    const collection = { type: query.type, namespace, labelSelector: query.labelSelector };
    const keep = (raw: Raw): Item[] => (!only || only.has(raw.metadata.namespace) ? [query.keep(raw)] : []);
    try {
      return { items: (await limit(() => listAll(kube, collection, keep, query))).flat(), readFailures: [] };
    } catch (error) {
      return { items: [], readFailures: await readFailureFor(kube, error, collection, 'list') };
    }
  }

  /** One list of the whole cluster beats a list per namespace, unless the rest of the cluster is much larger. */
  async function isCheaperClusterWide(type: ResourceType, namespaces: number): Promise<boolean> {
    if (namespaces < MANY_NAMESPACES) return false;
    const probe = await limit(() => listPage(kube, { type }, { pageSize: 1 })).catch(() => undefined);
    return probe !== undefined && (probe.metadata.remainingItemCount ?? 0) < (namespaces * PAGE_SIZE) / 4;
  }

  return {
    async list(query, namespaces, everywhere = false) {
      if (!query.type.namespaced) return listIn(query);
      const wide = everywhere || (await isCheaperClusterWide(query.type, namespaces.length));
      const whole = wide ? await listIn(query, undefined, everywhere ? undefined : new Set(namespaces)) : undefined;
      if (whole?.readFailures.length === 0) return whole;
      const parts = await Promise.all(namespaces.map((namespace) => listIn(query, namespace)));
      return joinReadings(everywhere && whole ? [whole, ...parts] : parts);
    },
    async get<Raw extends RawObject>(address: Address, full = true): Promise<Reading<Raw>> {
      try {
        const raw = await limit(() => findRaw<Raw>(kube, address, full));
        return { items: raw ? [raw] : [], readFailures: [] };
      } catch (error) {
        return { items: [], readFailures: await readFailureFor(kube, error, address, 'get') };
      }
    },
  };
}

export interface Lookup<Wanted> {
  /** What has these names now. It may hold other objects too. */
  found: LiveObject[];
  /** Neither seen nor known to be absent. */
  unknown: { wanted: Wanted; readFailure: ReadFailure }[];
}

const FEW = 8;

/** Reads metadata, or whole objects for the few kinds whose traits matter. */
export function liveQuery(type: ResourceType, withBackends = false): Query<RawObject, LiveObject> {
  const full = is({ type }, TYPES.service) || is({ type }, TYPES.volume) || (withBackends && isExtension({ type }));
  return { type, full, keep: (raw) => toLive(type, raw) };
}

async function lookUpKind<Wanted extends Address>(
  reader: Reader,
  type: ResourceType,
  wanted: readonly Wanted[],
): Promise<Lookup<Wanted>> {
  const query = liveQuery(type);
  const namespaces = unique(wanted.flatMap(({ namespace }) => namespace ?? []));
  const listed = wanted.length > FEW ? await reader.list(query, namespaces) : undefined;
  // RBAC may allow reading an object by name where it forbids a list.
  const unlisted = wanted.filter(
    ({ namespace }) => listed?.readFailures.some((readFailure) => readFailure.namespace === namespace) ?? true,
  );
  const singles = await Promise.all(
    unlisted.map(async (one) => ({ one, ...(await reader.get({ ...one, type }, query.full ?? false)) })),
  );
  return {
    found: [...(listed?.items ?? []), ...singles.flatMap(({ items }) => items.map(query.keep))],
    unknown: singles.flatMap(({ one, readFailures }) =>
      readFailures.map((readFailure) => ({ wanted: one, readFailure })),
    ),
  };
}

/** Finds objects by name, at whatever version their kind is served now. A kind whose CRD is gone has no objects. */
export async function lookUp<Wanted extends Address>(
  reader: Reader,
  discovery: Discovery,
  wanted: readonly Wanted[],
): Promise<Lookup<Wanted>> {
  const kinds = [...groupBy(wanted, ({ type }) => resourceName(type)).values()];
  const lookups = await Promise.all(
    kinds.map(async (members): Promise<Lookup<Wanted>> => {
      const [{ type: planned }] = members;
      const type = servedAs(discovery, planned);
      const api = type ? undefined : unavailableApi(discovery, planned.group);
      // Where discovery is silent, the kind's own path still has to say that it is not served.
      if (api === undefined) return lookUpKind(reader, type ?? planned, members);
      const readFailure: ReadFailure = { why: 'unavailable', resource: api, verb: 'list' };
      return { found: [], unknown: members.map((one) => ({ wanted: one, readFailure })) };
    }),
  );
  return { found: lookups.flatMap(({ found }) => found), unknown: lookups.flatMap(({ unknown }) => unknown) };
}
