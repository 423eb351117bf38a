import pLimit from 'p-limit';
import { CONCURRENCY } from '../../activities/kubernetes/batch.js';
import { toLive } from '../../clients/kubernetes/raw.js';
import { getRaw } from '../../clients/kubernetes/read.js';
import { messageOf } from '../../model/errors.js';
import {
  describe,
  pin,
  type LiveObject,
  type ObjectIdentity,
  type ResourceType,
} from '../../model/kubernetes/objects.js';
import { MINUTE, SECOND } from '../../model/text/duration.js';
import type { Sink } from './informer.js';
import type { WatchJob, PendingWork, WatchContext } from './job.js';
import { LaunchFailure } from './launch.js';

interface Entry extends PendingWork {
  object: ObjectIdentity;
  /** The informer that reported it, and that informer's list at the time. */
  source: Sink;
  list: number;
  turns: number;
  busy: boolean;
}

/** The objects that one job has, or will have, something to do about. Nothing else is kept in memory. */
export interface WorkQueue {
  job: WatchJob;
  sinkFor(type: ResourceType): Sink;
  /** Starts on all that is due. */
  attend(): void;
  idle(): Promise<void>;
}

const FIRST_REPEAT_MS = 2 * SECOND;
const LONGEST_REPEAT_MS = 5 * MINUTE;
/** In a burst, looking at every object again after 2 s would slow the very workflows that are waited for. */
const REPEAT_MS_PER_ENTRY = 100;
const LONGEST_AFTER_FAILURE_MS = 10 * SECOND;

export function createWorkQueue({ kube, log }: WatchContext, job: WatchJob, stopping: AbortSignal): WorkQueue {
  const entries = new Map<string, Entry>();
  const limit = pLimit(CONCURRENCY);
  const turns = new Set<Promise<void>>();

  /** The event that made an entry due may be old. Only a direct read decides. */
  async function readIfDue({ object }: Entry): Promise<LiveObject[]> {
    const raw = await getRaw(kube, object, false);
    const fresh = raw?.metadata.uid === object.uid ? toLive(object.type, raw, job.annotations) : undefined;
    if (!fresh) entries.delete(object.uid);
    return fresh && (job.needOf(fresh)?.at ?? Infinity) <= Date.now() ? [fresh] : [];
  }

  async function takeTurn(due: Entry[]): Promise<void> {
    // A turn may have queued behind many others. The next watcher's list finds its objects again.
    if (stopping.aborted) return;
    const states = due.map(({ state }) => state);
    let longest = LONGEST_REPEAT_MS;
    try {
      const objects = (job.batched ? await limit.map(due, readIfDue) : await Promise.all(due.map(readIfDue))).flat();
      if (objects.length > 0) await job.act(objects);
    } catch (error) {
      longest = LONGEST_AFTER_FAILURE_MS;
      const workflowId = error instanceof LaunchFailure ? error.workflowId : undefined;
      log.warn(
        { workflowId, job: job.name, object: due[0] && describe(due[0].object), error: messageOf(error) },
        'cannot act yet, and will try again',
      );
    }
    const shortest = job.batched ? 0 : entries.size * REPEAT_MS_PER_ENTRY;
    for (const [index, entry] of due.entries()) {
      entry.busy = false;
      if (entry.state !== states[index]) continue;
      const backoff = FIRST_REPEAT_MS * 2 ** Math.min(entry.turns++, 10);
      entry.at = Date.now() + Math.min(Math.max(backoff, shortest), longest);
    }
  }

  function start(due: Entry[]): void {
    for (const entry of due) entry.busy = true;
    const turn = (job.batched ? takeTurn(due) : limit(() => takeTurn(due))).finally(() => turns.delete(turn));
    turns.add(turn);
  }

  const isDue = (entry: Entry): boolean => !entry.busy && entry.at <= Date.now();

  function sinkFor(type: ResourceType): Sink {
    let list = 0;
    const source: Sink = {
      seen(raw) {
        const object = toLive(type, raw, job.annotations);
        const need = job.needOf(object);
        if (!need) return void entries.delete(object.uid);
        const entry = entries.get(object.uid) ?? { ...need, object: pin(object), source, list, turns: 0, busy: false };
        Object.assign(entry, { source, list }, entry.state !== need.state && { ...need, turns: 0 });
        entries.set(object.uid, entry);
        if (!job.batched && isDue(entry)) start([entry]);
      },
      gone: (uid) => void entries.delete(uid),
      beginList() {
        list++;
        return () => {
          for (const [uid, entry] of entries) if (entry.source === source && entry.list < list) entries.delete(uid);
        };
      },
    };
    return source;
  }

  return {
    job,
    sinkFor,
    attend() {
      const due = [...entries.values()].filter(isDue);
      if (!job.batched) for (const entry of due) start([entry]);
      else if (due.length > 0 && turns.size === 0) start(due);
    },
    async idle() {
      await Promise.all(turns);
    },
  };
}
