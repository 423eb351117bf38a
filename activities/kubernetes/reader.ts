import pLimit from 'p-limit';
import { callerMay } from '../../clients/kubernetes/access-review.js';
import { findRaw, isKindGone } from '../../clients/kubernetes/find.js';
import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import type { Collection } from '../../clients/kubernetes/read.js';
import { hasTraits } from '../../clients/kubernetes/traits.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { groupBy, unique } from '../../model/collections.js';
import { messageOf } from '../../model/errors.js';
import { servedAs, unavailableApi, type Discovery } from '../../model/kubernetes/discovery.js';
import { isWaiting, obstacleOf, RequestError, type ReadFailure } from '../../model/kubernetes/failures.js';
import { isExtension } from '../../model/kubernetes/kinds.js';
import {
  parseResourceName,
  resourceName,
  type Address,
  type LiveObject,
  type ResourceType,
} from '../../model/kubernetes/objects.js';
import { CONCURRENCY } from './batch.js';
import { listAcross, listShared, type Query } from './lists.js';

export interface Reading<Item> {
  items: Item[];
  readFailures: ReadFailure[];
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
  /**
   * For a guard that goes on without what it may not read. A restarting API server answers 403 too, so this throws
   * for one that an access review does not confirm.
   */
  confirmDenied(readFailures: readonly ReadFailure[]): Promise<void>;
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

  async function read<Item>(
    collection: Collection,
    list: () => Promise<Item[] | undefined>,
  ): Promise<Reading<Item> | undefined> {
    try {
      const items = await list();
      return items && { items, readFailures: [] };
    } catch (error) {
      return { items: [], readFailures: await readFailureFor(kube, error, collection, 'list') };
    }
  }

  return {
    async list(query, namespaces, everywhere = false) {
      const { type } = query;
      if (type.namespaced && !everywhere && namespaces.length === 0) return joinReadings([]);
      const whole = await read({ type }, () =>
        everywhere || !type.namespaced ? listShared(kube, query) : listAcross(kube, query, namespaces),
      );
      if (whole && (whole.readFailures.length === 0 || !type.namespaced)) return whole;
      const parts = namespaces.map((namespace) => read({ type, namespace }, () => listShared(kube, query, namespace)));
      return joinReadings([whole, ...(await Promise.all(parts))].filter((part) => part !== undefined));
    },
    async get<Raw extends RawObject>(address: Address, full = true): Promise<Reading<Raw>> {
      try {
        const raw = await limit(() => findRaw<Raw>(kube, address, full));
        return { items: raw ? [raw] : [], readFailures: [] };
      } catch (error) {
        return { items: [], readFailures: await readFailureFor(kube, error, address, 'get') };
      }
    },
    async confirmDenied(readFailures) {
      const forbidden = readFailures.filter(({ why }) => why === 'forbidden');
      await limit.map(forbidden, async ({ resource, verb, namespace }) => {
        if (await callerMay(kube, { verb, namespace, type: parseResourceName(resource) }))
          throw new Error(`The API server refused to ${verb} ${resource}, although it says that this is allowed`);
      });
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

type LiveQuery = Query<RawObject, LiveObject> & { isLive: true };

/** Reads metadata, or whole objects for the few kinds whose traits matter. */
export function liveQuery(type: ResourceType, withBackends = false): LiveQuery {
  const full = hasTraits(type) || (withBackends && isExtension({ type }));
  return { type, full, isLive: true, keep: (raw) => toLive(type, raw) };
}

async function lookUpKind<Wanted extends Address>(
  reader: Reader,
  query: Query<RawObject, LiveObject>,
  wanted: readonly Wanted[],
  few: number,
): Promise<Lookup<Wanted>> {
  const { type } = query;
  const namespaces = unique(wanted.flatMap(({ namespace }) => namespace ?? []));
  const listed = wanted.length > few ? await reader.list(query, namespaces) : undefined;
  // RBAC may allow reading an object by name where it forbids a list.
  const isUnlisted = ({ namespace, name }: Wanted): boolean =>
    !listed ||
    listed.readFailures.some((readFailure) => readFailure.namespace === namespace) ||
    // Multi-tenant clusters filter the list of namespaces.
    (wanted.length <= FEW && !listed.items.some((one) => one.name === name));
  const unlisted = wanted.filter(isUnlisted);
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

/**
 * Finds objects by name, at whatever version their kind is served now. A kind whose CRD is gone has no objects. More
 * than `few` of a kind are found by a list.
 */
export async function lookUp<Wanted extends Address>(
  reader: Reader,
  discovery: Discovery,
  wanted: readonly Wanted[],
  queryFor: (type: ResourceType) => Query<RawObject, LiveObject> = liveQuery,
  few = FEW,
): Promise<Lookup<Wanted>> {
  const kinds = [...groupBy(wanted, ({ type }) => resourceName(type)).values()];
  const lookups = await Promise.all(
    kinds.map(async (members): Promise<Lookup<Wanted>> => {
      const [{ type: planned }] = members;
      const type = servedAs(discovery, planned);
      const api = type ? undefined : unavailableApi(discovery, planned.group);
      // Where discovery is silent, the kind's own path still has to say that it is not served.
      if (api === undefined) return lookUpKind(reader, queryFor(type ?? planned), members, few);
      const readFailure: ReadFailure = { why: 'unavailable', resource: api, verb: 'list' };
      return { found: [], unknown: members.map((one) => ({ wanted: one, readFailure })) };
    }),
  );
  return { found: lookups.flatMap(({ found }) => found), unknown: lookups.flatMap(({ unknown }) => unknown) };
}
