import { setTimeout as sleep } from 'node:timers/promises';
import { classify, RequestError } from '../../model/kubernetes/failures.js';
import { MINUTE, SECOND } from '../../model/text/duration.js';

/** Remembers which requests a 429 has put off, so that Retry-After holds whoever asks again, and however soon. */
export interface RetryAfterTracker {
  record(request: string, milliseconds: number): void;
  /** Sits out a short pause. During a long one it fails as the server would, without asking it. */
  waitOut(request: string, signal?: AbortSignal): Promise<void>;
}

export const LONGEST_HOLD_MS = 10 * SECOND;
const LONGEST_PAUSE_MS = 10 * MINUTE;

/** How long a 429 keeps its request from being sent again. Undefined for any other error. */
export function pauseAfter(error: unknown): number | undefined {
  const failure = classify(error);
  return failure.class === 'throttled' ? Math.min(failure.retryAfterMs, LONGEST_PAUSE_MS) : undefined;
}

export function createRetryAfterTracker(): RetryAfterTracker {
  const ends = new Map<string, number>();
  return {
    record(request, milliseconds): void {
      const now = performance.now();
      for (const [other, end] of ends) if (end <= now) ends.delete(other);
      ends.set(request, now + Math.min(milliseconds, LONGEST_PAUSE_MS));
    },
    async waitOut(request, signal): Promise<void> {
      const retryAfterMs = Math.ceil((ends.get(request) ?? 0) - performance.now());
      if (retryAfterMs > LONGEST_HOLD_MS) {
        const message = `The API server has asked for a pause, with ${Math.ceil(retryAfterMs / SECOND)} s to go`;
        throw new RequestError(message, { status: 429, retryAfterMs });
      }
      if (retryAfterMs > 0) await sleep(retryAfterMs, undefined, { signal });
    },
  };
}
