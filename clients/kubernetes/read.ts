import { messageOf } from '../../model/errors.js';
import { classify, isWaiting, RequestError } from '../../model/kubernetes/failures.js';
import { TYPES } from '../../model/kubernetes/kinds.js';
import { apiVersionOf, type Address, type LiveObject, type ResourceType } from '../../model/kubernetes/objects.js';
import { toLive, type RawObject } from './raw.js';
import type { Kube } from './transport.js';

export interface Collection {
  type: ResourceType;
  /** Unset for a cluster-scoped kind, or for all namespaces. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export type Keep<Raw, Item> = (raw: Raw) => Item;

export interface ListOptions {
  /** Whole objects in place of their metadata. */
  full?: boolean;
  pageSize?: number;
  /** The list fails as soon as it is known to be longer. */
  mostPages?: number;
  /** What was kept so far will come again. */
  onRestart?: () => void;
}

interface RawList<Raw> {
  metadata: { continue?: string; resourceVersion?: string; remainingItemCount?: number };
  items: Raw[] | null;
}

export const METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';
const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';
const PAGE_SIZE = 1000;
const FULL_PAGE_SIZE = 200;
const LIST_RESTARTS = 3;

export function pathOf({ type, namespace, name }: Pick<Collection, 'type' | 'namespace'> & { name?: string }): string {
  const root = `/${type.group === '' ? 'api' : 'apis'}/${apiVersionOf(type)}`;
  const place = type.namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${root}${place}/${type.plural}${name === undefined ? '' : `/${encodeURIComponent(name)}`}`;
}

export async function listPage<Raw extends RawObject>(
  kube: Kube,
  collection: Collection,
  { full, pageSize = full ? FULL_PAGE_SIZE : PAGE_SIZE }: ListOptions,
  token?: string,
): Promise<RawList<Raw>> {
  const { labelSelector, fieldSelector } = collection;
  const page = await kube.request<Partial<RawList<Raw>>>({
    path: pathOf(collection),
    query: { labelSelector, fieldSelector, limit: String(pageSize), continue: token },
    accept: full ? undefined : METADATA_LIST,
  });
  if (!page.metadata || page.items === undefined)
    throw new RequestError('The API server sent something other than a list');
  return { metadata: page.metadata, items: page.items };
}

/** The whole list or an error, never a part of it. `keep` reduces each object, so that pages do not pile up. */
export async function listAll<Item, Raw extends RawObject = RawObject>(
  kube: Kube,
  collection: Collection,
  keep: Keep<Raw, Item>,
  options: ListOptions = {},
): Promise<Item[]> {
  for (let restarts = 0; ; restarts++) {
    const items: Item[] = [];
    let token: string | undefined;
    let pages = 0;
    try {
      // Only the token marks the end: a page can be short, or empty, with more to come.
      do {
        const page = await listPage<Raw>(kube, collection, options, token);
        const { continue: next, remainingItemCount = 1 } = page.metadata;
        const pagesLeft = next ? remainingItemCount / (options.full ? FULL_PAGE_SIZE : PAGE_SIZE) : 0;
        if (++pages + pagesLeft > (options.mostPages ?? Infinity)) throw new RequestError('The list is too long');
        for (const raw of page.items ?? []) items.push(keep(raw));
        if (token && token === next) throw new RequestError('The API server repeats a page');
        token = next;
      } while (token);
      return items;
    } catch (error) {
      // Callers take a kind that is not served for an empty one, which only a first page can show.
      const brokeOff = isWaiting(error, 'expired') || (token !== undefined && isWaiting(error, 'kind-not-served'));
      if (!brokeOff) throw error;
      if (restarts === LIST_RESTARTS) throw new RequestError(`The list keeps breaking off: ${messageOf(error)}`);
      options.onRestart?.();
    }
  }
}

export function listLive(kube: Kube, collection: Collection): Promise<LiveObject[]> {
  return listAll(kube, collection, (raw) => toLive(collection.type, raw));
}

export function listCrdNames(kube: Kube): Promise<string[]> {
  return listAll(kube, { type: TYPES.crd }, ({ metadata }) => metadata.name);
}

/** Undefined only when the server says that this very object does not exist. */
export async function getRaw<Raw extends RawObject>(
  kube: Kube,
  address: Address,
  full = true,
): Promise<Raw | undefined> {
  try {
    return await kube.request<Raw>({ path: pathOf(address), accept: full ? undefined : METADATA });
  } catch (error) {
    if (classify(error).class === 'done') return undefined;
    throw error;
  }
}

export async function getLive(kube: Kube, address: Address): Promise<LiveObject | undefined> {
  const raw = await getRaw(kube, address, false);
  return raw && toLive(address.type, raw);
}

interface WatchEvent {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK' | 'ERROR';
  object: RawObject;
}

// The server ends a quiet watch before the transport would take it for a dead connection.
const WATCH_SECONDS = 35;

/** Changes to a collection's metadata after the version `from`, or from now on. A watch is only ever a hint. */
export async function watchCollection(
  kube: Kube,
  collection: Collection,
  signal: AbortSignal,
  { from: resourceVersion, seconds = WATCH_SECONDS }: { from?: string; seconds?: number } = {},
): Promise<AsyncIterable<WatchEvent>> {
  const from = resourceVersion ?? (await listPage(kube, collection, { pageSize: 1 })).metadata.resourceVersion;
  const { labelSelector, fieldSelector } = collection;
  return kube.stream<WatchEvent>({
    path: pathOf(collection),
    query: {
      watch: 'true',
      allowWatchBookmarks: 'true',
      timeoutSeconds: String(seconds),
      resourceVersion: from,
      labelSelector,
      fieldSelector,
    },
    accept: METADATA,
    signal,
  });
}
