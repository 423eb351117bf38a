import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../model/text/duration.js';

export type SharedRead<Value> = (key: string, read: () => Promise<Value>) => Promise<Value>;

/** After a read, the next with its key waits this many times as long as it took, and collects callers meanwhile. */
const REST_FACTOR = 3;
const LONGEST_WAIT_MS = SECOND;

/**
 * Lets a burst of callers share their reads. This is no cache: nobody is given a read that began before they asked,
 * so each answer is as fresh as one of their own.
 */
export function shareReads<Value>(): SharedRead<Value> {
  const upcoming = new Map<string, Promise<Value>>();
  const resting = new Map<string, Promise<unknown>>();

  async function takeTurn(key: string, read: () => Promise<Value>): Promise<Value> {
    const rest = resting.get(key);
    await (rest && Promise.race([rest, sleep(LONGEST_WAIT_MS)]));
    upcoming.delete(key);
    const startedAt = performance.now();
    const reading = read();
    const rested: Promise<unknown> = Promise.allSettled([reading])
      .then(() => sleep(Math.min(REST_FACTOR * (performance.now() - startedAt), LONGEST_WAIT_MS)))
      .then(() => resting.get(key) === rested && resting.delete(key));
    resting.set(key, rested);
    return reading;
  }

  return (key, read) => {
    const turn = upcoming.get(key) ?? takeTurn(key, read);
    upcoming.set(key, turn);
    return turn;
  };
}
