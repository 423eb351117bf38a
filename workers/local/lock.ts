import lockfile from 'proper-lockfile';
import { codeOf, fileErrorCause, UsageError } from '../../model/errors.js';
import { SECOND } from '../../model/text/duration.js';

/** How long a holder that was killed keeps the others waiting. */
const STALE_AFTER = 10 * SECOND;
const RETRY_MS = 20;

/** Runs `work` while no other process holds `<path>.lock`. */
export async function withLock<Result>(
  path: string,
  patience: number,
  work: () => Result | Promise<Result>,
): Promise<Result> {
  // By default a lock that was lost, as after a laptop's sleep, throws from a timer and ends the process.
  const options = { realpath: false, stale: STALE_AFTER, update: SECOND, onCompromised: () => undefined };
  const retries = { retries: patience / RETRY_MS, factor: 1, minTimeout: RETRY_MS };
  const release = await lockfile
    .lock(path, options)
    // The library retries after any error, and only a lock that is held is worth the wait.
    .catch((error: unknown) => lockfile.lock(path, codeOf(error) === 'ELOCKED' ? { ...options, retries } : options))
    .catch((error: unknown) => {
      if (codeOf(error) === 'ELOCKED') throw new UsageError(`Another teardown command is still holding ${path}.lock.`);
      throw new UsageError(`Cannot create ${path}.lock: ${fileErrorCause(error)}.`);
    });
  try {
    return await work();
  } finally {
    await release().catch(() => undefined);
  }
}
