import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { cancellationDetails, cancelled } from '@temporalio/activity';
import { SECOND } from '../model/text/duration.js';

const LAST_CALLS_MS = 2 * SECOND;
const current = new AsyncLocalStorage<AbortSignal>();

/** Runs an activity so that it can tell when its worker begins to stop. The SDK says so only once the time is up. */
export async function withDrainNotice<Result>(draining: AbortSignal, run: () => Promise<Result>): Promise<Result> {
  // Signals that are derived from one as old as the process are never freed, so each activity gets its own.
  const own = new AbortController();
  const tell = (): void => {
    own.abort();
  };
  if (draining.aborted) tell();
  draining.addEventListener('abort', tell);
  try {
    return await current.run(own.signal, run);
  } finally {
    draining.removeEventListener('abort', tell);
  }
}

/** Aborted when this activity's worker stops taking work. In a worker that gives no notice, it never is. */
export function drainSignal(): AbortSignal {
  return current.getStore() ?? new AbortController().signal;
}

/** Whether an activity that was cut short was so because its worker is stopping, and by no fault of the work. */
export function isWorkerStopping(): boolean {
  return drainSignal().aborted || cancellationDetails()?.workerShutdown === true;
}

/**
 * For work under a rule's retry policy, where going silent would use up an attempt. If the drain ends while a call is
 * still unanswered, the activity says `soFar` before the process exits.
 */
export function withLastWords<Result, Last>(work: Promise<Result>, soFar: Last): Promise<Result | Last> {
  const abandoned = cancelled().catch(async () => {
    if (!cancellationDetails()?.workerShutdown) return work;
    await sleep(LAST_CALLS_MS);
    return soFar;
  });
  return Promise.race([work, abandoned]);
}
