import pLimit from 'p-limit';
import { findRaw, isKindGone } from '../../clients/kubernetes/find.js';
import type { RawObject } from '../../clients/kubernetes/raw.js';
import { listAll, listPage, PAGE_SIZE, type Collection } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { messageOf } from '../../model/errors.js';
import { isWaiting, obstacleOf, RequestError } from '../../model/kubernetes/failures.js';
import { resourceName, type Address, type ResourceType } from '../../model/kubernetes/objects.js';
import type { ReadFailure } from '../../model/kubernetes/read-failures.js';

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
