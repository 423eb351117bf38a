import { setTimeout as sleep } from 'node:timers/promises';
import lockfile from 'proper-lockfile';
import { codeOf, fileErrorCause, UsageError } from '../../model/errors.js';
import { SECOND } from '../../model/text/duration.js';

/** How long a holder that was killed keeps the others waiting. */
const STALE_AFTER = 10 * SECOND;

/** Runs `work` while no other process holds `<path>.lock`. */
export async function withLock<Result>(
  path: string,
  patience: number,
  work: () => Result | Promise<Result>,
): Promise<Result> {
  const release = await acquire(path, patience);
  try {
    return await work();
  } finally {
    await release().catch(() => undefined);
  }
}

async function acquire(path: string, patience: number): Promise<() => Promise<void>> {
  const deadline = performance.now() + patience;
  // By default a lock that was lost, as after a laptop's sleep, throws from a timer and ends the process.
  const options = { realpath: false, stale: STALE_AFTER, update: SECOND, onCompromised: () => undefined };
  for (;;) {
    try {
      return await lockfile.lock(path, options);
    } catch (error) {
      if (codeOf(error) !== 'ELOCKED') throw new UsageError(`Cannot create ${path}.lock: ${fileErrorCause(error)}.`);
      if (performance.now() > deadline) throw new UsageError(`Another teardown command is still holding ${path}.lock.`);
      await sleep(20);
    }
  }
}
