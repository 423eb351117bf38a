import pLimit from 'p-limit';
import { MINUTE, SECOND } from '../../model/text/duration.js';
import { inSlot } from '../slots.js';

/** Limits the requests in flight to what the API server answers without queueing. The rate follows from that. */
export interface CongestionWindow {
  size(): number;
  run<Value>(request: () => Promise<Value>): Promise<Value>;
  /** `kind` is the same for requests that should take equally long. */
  noteLatency(kind: string, milliseconds: number): void;
  noteThrottled(): void;
}

/** A server may be slow because of others. That alone must not bring every teardown of a worker to a crawl. */
const SIZES = { least: 2, leastWhenSlow: 8, first: 32, most: 64 };
const INTERVAL_MS = 250;
const TOLERATED_DELAY_MS = 50;
const CALM_AFTER_429_MS = 5 * SECOND;

export function createCongestionWindow(now: () => number = () => performance.now()): CongestionWindow {
  const limit = pLimit(SIZES.first);
  const fastest = new Map<string, { milliseconds: number; at: number }>();
  let interval = { start: now(), replies: 0, hadQuickReply: false, wasFull: false };
  let throttledAt = -Infinity;
  const resize = (size: number): void => {
    limit.concurrency = Math.min(SIZES.most, Math.max(SIZES.least, Math.floor(size)));
  };

  return {
    size: () => limit.concurrency,
    run(request) {
      if (limit.activeCount >= limit.concurrency) interval.wasFull = true;
      return inSlot(limit, request);
    },
    noteLatency(kind, milliseconds) {
      const at = now();
      const known = fastest.get(kind);
      // An old best is forgotten, since the way to the server may have become longer for good.
      const best = known && known.milliseconds < milliseconds && at - known.at < MINUTE ? known : { milliseconds, at };
      fastest.set(kind, best);
      interval.replies++;
      interval.hadQuickReply ||= milliseconds <= 2 * best.milliseconds + TOLERATED_DELAY_MS;
      if (at - interval.start < INTERVAL_MS || interval.replies < limit.concurrency) return;
      // A queue delays every reply. A pause of this process, or one slow object, delays only some.
      if (!interval.hadQuickReply && limit.concurrency >= SIZES.leastWhenSlow)
        resize(Math.max(limit.concurrency * 0.7, SIZES.leastWhenSlow));
      else if (interval.wasFull && at - throttledAt > CALM_AFTER_429_MS) resize(limit.concurrency + 1);
      interval = { start: at, replies: 0, hadQuickReply: false, wasFull: false };
    },
    noteThrottled() {
      // The requests that were in flight together tell of one overload.
      if (now() - throttledAt > INTERVAL_MS) resize(limit.concurrency / 2);
      throttledAt = now();
    },
  };
}
