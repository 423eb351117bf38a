import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../model/text/duration.js';

/** `read` is that of the first caller, and is given what each caller asked for. */
export type SharedRead<Value, Ask = void> = (
  key: string,
  read: (asks: readonly Ask[]) => Promise<Value>,
  ask: Ask,
) => Promise<Value>;

interface Sharing<Value> {
  /** Callers can still join a read that waits here. */
  queue?: (read: () => Promise<Value>) => Promise<Value>;
  /** How many callers of one read show that more are coming. */
  burst?: number;
}

/** After a read for a burst, the next with its key waits this many times as long as it took, and collects callers. */
const REST_FACTOR = 3;
const LONGEST_WAIT_MS = SECOND;

/**
 * Lets a burst of callers share their reads. This is no cache: nobody is given a read that began before they asked,
 * so each answer is as fresh as one of their own.
 */
export function shareReads<Value, Ask = void>({
  queue = (read) => Promise.resolve().then(read),
  burst = 6,
}: Sharing<Value> = {}): SharedRead<Value, Ask> {
  const upcoming = new Map<string, { asks: Ask[]; value: Promise<Value> }>();
  const resting = new Map<string, Promise<unknown>>();

  async function takeTurn(key: string, read: () => Promise<Value>, asks: readonly Ask[]): Promise<Value> {
    const rest = resting.get(key);
    if (rest) await Promise.race([rest, sleep(LONGEST_WAIT_MS, undefined, { ref: false })]);
    const queuedAt = performance.now();
    return queue(() => {
      upcoming.delete(key);
      const reading = read();
      const rested: Promise<unknown> = Promise.allSettled([reading])
        .then(async () => {
          if (asks.length >= burst)
            await sleep(Math.min(REST_FACTOR * (performance.now() - queuedAt), LONGEST_WAIT_MS));
        })
        .then(() => resting.get(key) === rested && resting.delete(key));
      resting.set(key, rested);
      return reading;
    });
  }

  return (key, read, ask) => {
    const asks: Ask[] = [];
    const turn = upcoming.get(key) ?? { asks, value: takeTurn(key, () => read(asks), asks) };
    turn.asks.push(ask);
    upcoming.set(key, turn);
    return turn.value;
  };
}

/** One `Value` for each connection, or for whatever else it belongs to. */
export function onePer<Value>(create: () => Value): (owner: object) => Value {
  const values = new WeakMap<object, Value>();
  return (owner) => {
    const value = values.get(owner) ?? create();
    values.set(owner, value);
    return value;
  };
}
