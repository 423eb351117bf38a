import type { RawObject } from './raw.js';
import { listPage, METADATA, pathOf, type Collection } from './read.js';
import type { Kube } from './transport.js';

export interface WatchEvent {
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
