import pLimit from 'p-limit';
import type { RawObject } from '../../clients/kubernetes/raw.js';
import { listAll, pathOf, type Collection } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { inSlot } from '../../clients/slots.js';
import { groupBy } from '../../model/collections.js';
import { classify } from '../../model/kubernetes/failures.js';
import type { ResourceType } from '../../model/kubernetes/objects.js';
import { CONCURRENCY } from './batch.js';
import { onePer, shareReads } from './shared-reads.js';

export interface Query<Raw, Item> {
  type: ResourceType;
  keep: (raw: Raw) => Item;
  full?: boolean;
  labelSelector?: string;
  fieldSelector?: string;
}

/** One caller's part in a list. */
interface Ask {
  keep: (raw: never) => unknown;
  /** Unset for all that is listed. */
  namespaces?: readonly string[];
  items: unknown[];
}

/** Callers with a namespace each make it worth listing the cluster only from this many on. */
const MANY_NAMESPACES = 6;
const MOST_PAGES = 20;

const sharing = onePer(() => {
  const limit = pLimit(CONCURRENCY);
  return shareReads<boolean, Ask>({ queue: (read) => inSlot(limit, read) });
});

async function listFor(
  kube: Kube,
  collection: Collection,
  asks: readonly Ask[],
  options: { full?: boolean; mostPages?: number },
): Promise<true> {
  const places = asks.flatMap((ask) => (ask.namespaces ?? ['']).map((namespace) => ({ ask, namespace })));
  const askers = groupBy(places, ({ namespace }) => namespace);
  const keep = (raw: RawObject): void => {
    for (const { ask } of askers.get('') ?? askers.get(raw.metadata.namespace ?? '') ?? [])
      ask.items.push(ask.keep(raw as never));
  };
  const onRestart = (): void => {
    for (const { items } of asks) items.length = 0;
  };
  await listAll(kube, collection, keep, { ...options, onRestart });
  return true;
}

function keyOf(collection: Collection, full = false): string {
  return `${pathOf(collection)} ${String(full)} ${collection.labelSelector ?? ''} ${collection.fieldSelector ?? ''}`;
}

/** A whole list, in one namespace or in all. Those in this process who want the same list at once share it. */
export async function listShared<Raw extends RawObject, Item>(
  kube: Kube,
  { type, keep, full, labelSelector, fieldSelector }: Query<Raw, Item>,
  namespace?: string,
): Promise<Item[]> {
  const collection = { type, namespace, labelSelector, fieldSelector };
  const items: Item[] = [];
  await sharing(kube)(keyOf(collection, full), (asks) => listFor(kube, collection, asks, { full }), { keep, items });
  return items;
}

/**
 * The objects in some namespaces, from one list of the cluster that serves other namespaces' callers too. Undefined
 * where that cannot be had, or would cost more than a list for each namespace.
 */
export async function listAcross<Raw extends RawObject, Item>(
  kube: Kube,
  { type, keep, full, labelSelector, fieldSelector }: Query<Raw, Item>,
  namespaces: readonly string[],
): Promise<Item[] | undefined> {
  const collection = { type, labelSelector, fieldSelector };
  const isSingle = namespaces.length === 1;
  async function read(asks: readonly Ask[]): Promise<boolean> {
    const { size } = new Set(asks.flatMap((ask) => ask.namespaces ?? []));
    if (isSingle && size < MANY_NAMESPACES) return false;
    return listFor(kube, collection, asks, { full, mostPages: Math.min(size, MOST_PAGES) }).catch((error: unknown) => {
      if (classify(error).class === 'throttled') throw error;
      return false;
    });
  }
  const items: Item[] = [];
  const isListed = await sharing(kube)(`across ${String(isSingle)} ${keyOf(collection, full)}`, read, {
    keep,
    namespaces,
    items,
  });
  return isListed ? items : undefined;
}
