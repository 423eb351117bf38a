import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../../model/config/config.js';
import { formatDuration, SECOND } from '../../model/text/duration.js';
import type { Logger } from '../../workers/logging.js';

/** Aborted by the first SIGINT or SIGTERM, so that a command can end in good order. A second one ends it at once. */
export function watchForInterruption(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.on(signal, () => {
      if (controller.signal.aborted) process.exit(130);
      controller.abort(signal);
    });
  }
  return controller.signal;
}

/** What has been cancelled at the timeout gets this long to say so. */
const LAST_WORDS_MS = 5 * SECOND;

/** Waits until `stopped` settles, and once `stopping` is aborted, no longer than the config allows. */
export async function drain(
  stopped: Promise<unknown>,
  stopping: AbortSignal,
  { worker: { drainTimeout } }: Config,
  log: Logger,
): Promise<void> {
  const done = new AbortController();
  const { signal } = done;
  async function runOutOfTime(): Promise<void> {
    if (!stopping.aborted) await once(stopping, 'abort', { signal });
    log.info({ drainTimeout: formatDuration(drainTimeout) }, 'draining');
    await sleep(drainTimeout + LAST_WORDS_MS, undefined, { signal });
    log.warn('stopping with calls unanswered, which the next process makes again');
  }
  try {
    await Promise.race([stopped, runOutOfTime()]);
  } finally {
    done.abort();
  }
}
