import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure } from '@temporalio/activity';
import { findRaw } from '../../clients/kubernetes/find.js';
import { listLive, watchCollection, type Collection } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { groupBy, unique } from '../../model/collections.js';
import type { WatchResult } from '../../model/execution/rounds.js';
import { isServerError, isWaiting } from '../../model/kubernetes/failures.js';
import { isNamespace } from '../../model/kubernetes/kinds.js';
import { resourceName, serverUid, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import { SECOND } from '../../model/text/duration.js';
import { forEachSettled } from './batch.js';

export interface WaitRequest {
  lanes: { lane: number; objects: ObjectIdentity[] }[];
  timeoutMs: number;
}

/** After one lane is done, others get this long to finish too, so that they share the next round. */
const LINGER_MS = 400;
/** A watch can go silent, so it is replaced, and the objects are read again, this often. */
const REREAD_MS = 10 * SECOND;
const POLL_MS = SECOND;
const MOST_READ_SINGLY = 10;

function collectionOf(objects: readonly [ObjectIdentity, ...ObjectIdentity[]]): Collection {
  const [{ type, namespace, name }] = objects;
  const shared = unique(objects.map((object) => object.namespace)).length === 1;
  return {
    type,
    namespace: shared ? namespace : undefined,
    fieldSelector: objects.length === 1 ? `metadata.name=${name}` : undefined,
  };
}

/** Returns the moment that the objects of a lane are gone, or at the timeout. */
export async function waitUntilGone(
  kube: Kube,
  { lanes, timeoutMs }: WaitRequest,
  cancelled: AbortSignal,
): Promise<WatchResult[]> {
  const states = lanes.map(({ lane, objects }) => ({
    lane,
    left: objects.length,
    went: [] as string[],
    changedAt: undefined as number | undefined,
  }));
  const pending = new Map<string, { state?: (typeof states)[number]; finalizers?: number }>(
    lanes.flatMap(({ objects }, index) => objects.map((object) => [object.uid, { state: states[index] }] as const)),
  );
  const done = new AbortController();
  const finish = (): void => {
    done.abort();
  };
  const timers = [setTimeout(finish, timeoutMs)];
  cancelled.addEventListener('abort', finish, { once: true });

  /** `finalizers` is undefined for an object that is gone. */
  function observe(uid: string, finalizers: number | undefined): void {
    const entry = pending.get(uid);
    if (!entry?.state) return;
    if (finalizers === undefined || finalizers < (entry.finalizers ?? 0)) entry.state.changedAt = Date.now();
    entry.finalizers = finalizers;
    if (finalizers !== undefined) return;
    pending.delete(uid);
    entry.state.went.push(uid);
    if (--entry.state.left === 0) timers.push(setTimeout(finish, pending.size === 0 ? 0 : LINGER_MS));
  }

  async function followOnce(
    objects: readonly [ObjectIdentity, ...ObjectIdentity[]],
    signal: AbortSignal,
  ): Promise<void> {
    // The watch opens before the reads, so that nothing can go unseen between them.
    const events = await watchCollection(kube, collectionOf(objects), signal).catch(() => undefined);
    const [{ type }] = objects;
    const isWorthAList = isNamespace({ type }) && objects.length > MOST_READ_SINGLY;
    const listed = new Map(
      (isWorthAList ? await listLive(kube, { type }).catch(() => []) : []).map((one) => [one.uid, one]),
    );
    await forEachSettled(objects, cancelled, async (object) => {
      const known = listed.get(object.uid);
      if (known) {
        observe(object.uid, known.finalizers.length);
        return;
      }
      try {
        const raw = await findRaw(kube, object, false);
        observe(
          object.uid,
          raw?.metadata.uid === serverUid(object) ? (raw.metadata.finalizers?.length ?? 0) : undefined,
        );
      } catch (error) {
        // The kind may be gone, served at another version, or hiding the object. A round can tell.
        if (isWaiting(error, 'kind-not-served'))
          throw ApplicationFailure.nonRetryable(`${resourceName(object.type)} is no longer served`, 'unserved');
        // A server that opens the watch has no outage, which would start the clock of --stuck-after again.
        if (!events || !isServerError(error)) throw error;
      }
    });
    try {
      for await (const { type, object } of events ?? []) {
        if (type === 'ERROR') break;
        const { uid, name, finalizers = [] } = object.metadata;
        const watched = objects.find((one) => one.name === name && serverUid(one) === uid);
        if (watched) observe(watched.uid, type === 'DELETED' ? undefined : finalizers.length);
      }
    } catch {
      // The next reading makes up for a broken watch.
    }
  }

  async function follow(objects: readonly ObjectIdentity[]): Promise<void> {
    do {
      const [first, ...rest] = objects.filter(({ uid }) => pending.has(uid));
      if (!first) return;
      const turn = new AbortController();
      const end = (): void => {
        turn.abort();
      };
      timers.push(setTimeout(end, REREAD_MS));
      done.signal.addEventListener('abort', end);
      await followOnce([first, ...rest], turn.signal).finally(end);
      done.signal.removeEventListener('abort', end);
      await sleep(POLL_MS, undefined, { signal: done.signal }).catch(() => undefined);
    } while (!done.signal.aborted);
  }

  setMaxListeners(0, done.signal);
  try {
    const kinds = groupBy(
      lanes.flatMap(({ objects }) => objects),
      ({ type }) => resourceName(type),
    );
    await Promise.all([...kinds.values()].map(follow));
  } finally {
    finish();
    for (const timer of timers) clearTimeout(timer);
  }
  cancelled.throwIfAborted();
  return states.map(({ lane, left, went, changedAt }) => ({
    lane,
    gone: left === 0,
    went: left === 0 ? undefined : went,
    changedAgoMs: changedAt && Date.now() - changedAt,
  }));
}
