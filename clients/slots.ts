import type { LimitFunction } from 'p-limit';
import { SECOND } from '../model/text/duration.js';

/** Runs `work` in a slot of `limit`, and gives the slot up after a second: what hangs must not hold up all else. */
export function inSlot<Value>(limit: LimitFunction, work: () => Promise<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    void limit(
      () =>
        new Promise<void>((release) => {
          const timer = setTimeout(release, SECOND);
          void work()
            .then(resolve, reject)
            .finally(() => {
              clearTimeout(timer);
              release();
            });
        }),
    );
  });
}
