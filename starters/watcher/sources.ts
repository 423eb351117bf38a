import { groupBy } from '../../model/collections.js';
import { plainNamespaces } from '../../model/config/watcher.js';
import { messageOf } from '../../model/errors.js';
import { findType, type Discovery } from '../../model/kubernetes/discovery.js';
import { apiVersionOf, type ResourceType } from '../../model/kubernetes/objects.js';
import { SECOND } from '../../model/text/duration.js';
import { startInformer, type Informer, type Sink } from './informer.js';
import type { WatchContext } from './job.js';
import type { WorkQueue } from './work-queue.js';

/** One informer for each kind and place that a job needs, kept in line with what the cluster serves. */
export interface Informers {
  align(discovery: Discovery): void;
  /** What is out of sync. Empty means ready. */
  lagging(): string[];
  /** The age of the oldest of the informers' last good syncs. */
  stalenessMs(): number;
  /** Kinds of the config that the cluster does not serve. */
  unwatched(): number;
  stop(): Promise<void>;
}

const STALE_AFTER_MS = 90 * SECOND;

export function createSources({ kube, config, log }: WatchContext, queues: readonly WorkQueue[]): Informers {
  const running = new Map<string, { informer: Informer; sinks: Sink[]; users: string; controller: AbortController }>();
  const warned = new Set<string>();

  function typeOf(discovery: Discovery, kind: string): ResourceType[] {
    try {
      const type = findType(discovery, kind);
      warned.delete(kind);
      return [type];
    } catch (error) {
      if (!warned.has(kind))
        log.warn({ kind, error: messageOf(error) }, 'a kind cannot be watched yet, and is picked up when it appears');
      warned.add(kind);
      return [];
    }
  }

  return {
    align(discovery) {
      const needs = queues.flatMap((queue) =>
        [...new Set(queue.job.scope.kinds.flatMap((kind) => typeOf(discovery, kind)))].flatMap((type) => {
          const places = (type.namespaced ? plainNamespaces(queue.job.scope) : undefined) ?? [undefined];
          return places.map((namespace) => ({ queue, type, namespace }));
        }),
      );
      const wanted = groupBy(needs, ({ type, namespace }) =>
        [apiVersionOf(type), type.plural, namespace].filter(Boolean).join('/'),
      );
      const usersOf = (group: typeof needs = []): string => group.map(({ queue }) => queue.job.name).join();
      for (const [key, { controller, sinks, users }] of running) {
        if (usersOf(wanted.get(key)) === users) continue;
        controller.abort();
        for (const sink of sinks) sink.beginList()();
        running.delete(key);
      }
      for (const [key, group] of wanted) {
        if (running.has(key)) continue;
        const [{ type, namespace }] = group;
        const controller = new AbortController();
        const sinks = group.map(({ queue }) => queue.sinkFor(type));
        const surroundings = { kube, log, settings: config.watcher, signal: controller.signal };
        const informer = startInformer(surroundings, { type, namespace }, sinks);
        running.set(key, { informer, sinks, controller, users: usersOf(group) });
      }
    },
    lagging: () =>
      [...running]
        .filter(([, { informer }]) => Date.now() - (informer.syncedAt ?? 0) > STALE_AFTER_MS)
        .map(([key]) => key),
    stalenessMs: () => Math.max(0, ...[...running.values()].map(({ informer }) => Date.now() - informer.lastGoodAt)),
    unwatched: () => warned.size,
    async stop() {
      for (const { controller } of running.values()) controller.abort();
      await Promise.all([...running.values()].map(({ informer }) => informer.stopped));
    },
  };
}
