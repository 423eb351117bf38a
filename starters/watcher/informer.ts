import { setTimeout as sleep } from 'node:timers/promises';
import type { RawObject } from '../../clients/kubernetes/raw.js';
import { listPage, watchCollection, type Collection } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import type { WatcherSettings } from '../../model/config/watcher.js';
import { messageOf } from '../../model/errors.js';
import { isWaiting } from '../../model/kubernetes/failures.js';
import { resourceName } from '../../model/kubernetes/objects.js';
import { SECOND } from '../../model/text/duration.js';
import type { Logger } from '../../workers/logging.js';

/** Takes what an informer sees. The informer itself keeps no objects. */
export interface Sink {
  seen(raw: RawObject): void;
  gone(uid: string): void;
  /** Returns the function to call when the list has come to its end. What it did not show is gone. */
  beginList(): () => void;
}

export interface Informer {
  /** When it was last known to be up to date. Undefined before the first list, and while it is failing. */
  syncedAt: number | undefined;
  /** The same, but kept through failures. Before the first list it is when the informer started. */
  lastGoodAt: number;
  stopped: Promise<void>;
}

interface Surroundings {
  kube: Kube;
  settings: WatcherSettings;
  log: Logger;
  signal: AbortSignal;
}

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 10 * SECOND;

/** Lists, watches, and lists again whenever the watch cannot be trusted, until `signal` is aborted. */
export function startInformer(
  { kube, settings, log, signal }: Surroundings,
  collection: Collection,
  sinks: readonly Sink[],
): Informer {
  const about = { resource: resourceName(collection.type), namespace: collection.namespace };
  const isStopping = (): boolean => signal.aborted;
  const pause = (milliseconds: number): Promise<unknown> =>
    sleep(milliseconds, undefined, { signal }).catch(() => undefined);

  async function relist(): Promise<string | undefined> {
    const ends = sinks.map((sink) => sink.beginList());
    let page = await listPage(kube, collection, {});
    for (;;) {
      for (const raw of page.items ?? []) for (const sink of sinks) sink.seen(raw);
      if (!page.metadata.continue) break;
      page = await listPage(kube, collection, {}, page.metadata.continue);
    }
    for (const endList of ends) endList();
    return page.metadata.resourceVersion;
  }

  /** The version to go on from, or undefined if changes may have been missed. */
  async function watchOnce(from: string): Promise<string | undefined> {
    const connection = new AbortController();
    const hangUp = (): void => {
      connection.abort();
    };
    // The server ends every watch on time, so one that outlasts that by much is a dead connection.
    const timer = setTimeout(hangUp, settings.watchFor + Math.max(2 * SECOND, settings.watchFor / 3));
    signal.addEventListener('abort', hangUp);
    let version = from;
    try {
      const seconds = Math.ceil(settings.watchFor / SECOND);
      for await (const { type, object } of await watchCollection(kube, collection, connection.signal, {
        from,
        seconds,
      })) {
        if (type === 'ERROR') return undefined;
        if (type === 'DELETED') for (const sink of sinks) sink.gone(object.metadata.uid);
        else if (type !== 'BOOKMARK') for (const sink of sinks) sink.seen(object);
        version = object.metadata.resourceVersion;
      }
    } catch (error) {
      if (!connection.signal.aborted) throw error;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', hangUp);
    }
    if (connection.signal.aborted) throw new Error('The watch went silent');
    return version;
  }

  async function listAndWatch(): Promise<void> {
    let version = await relist();
    const listedAt = Date.now();
    if (informer.syncedAt === undefined) log.info(about, 'in sync');
    while (version !== undefined && Date.now() - listedAt < settings.relistEvery) {
      const startedAt = (informer.syncedAt = informer.lastGoodAt = Date.now());
      version = await watchOnce(version);
      // A server or proxy that ends every watch at once must not be asked in a tight loop.
      await pause(FIRST_PAUSE_MS - (Date.now() - startedAt));
      signal.throwIfAborted();
    }
  }

  async function run(): Promise<void> {
    for (let failures = 0; !isStopping();) {
      try {
        await listAndWatch();
      } catch (error) {
        if (isStopping()) return;
        failures = informer.syncedAt === undefined ? failures + 1 : 0;
        const expired = isWaiting(error, 'expired');
        if (!expired) {
          informer.syncedAt = undefined;
          log.warn({ ...about, error: messageOf(error) }, 'out of sync, and will list again');
        }
        await pause(Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS));
      }
    }
  }

  const informer: Informer = { syncedAt: undefined, lastGoodAt: Date.now(), stopped: Promise.resolve() };
  informer.stopped = run();
  return informer;
}
