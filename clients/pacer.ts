import { setTimeout as sleep } from 'node:timers/promises';

export interface Pacer {
  /** Resolves when the next request may be sent. */
  turn(): Promise<void>;
  /** Holds every request back, as a 429 asks. */
  holdFor(milliseconds: number): void;
}

const BURST_MS = 100;

export function createPacer(requestsPerSecond: number): Pacer {
  const interval = 1000 / requestsPerSecond;
  let nextTurn = 0;
  let heldUntil = 0;
  return {
    async turn(): Promise<void> {
      let mine;
      // A hold that begins while a request waits sends it to the back of the queue.
      do {
        const now = performance.now();
        mine = Math.max(nextTurn, now - BURST_MS, heldUntil);
        nextTurn = mine + interval;
        if (mine > now) await sleep(mine - now);
      } while (mine < heldUntil);
    },
    holdFor(milliseconds): void {
      heldUntil = Math.max(heldUntil, performance.now() + milliseconds);
    },
  };
}
