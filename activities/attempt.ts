import { activityInfo, ApplicationFailure, cancellationSignal, heartbeat } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { ApplicationFailureCategory } from '@temporalio/common';
import { pauseAfter } from '../clients/kubernetes/retry-after.js';
import type { Destination } from '../clients/temporal/start.js';
import { messageOf } from '../model/errors.js';
import { INTERRUPTED_QUERY } from '../model/execution/protocol.js';
import { classify } from '../model/kubernetes/failures.js';
import { drainSignal } from './drain.js';

const HEARTBEAT_MS = 250;
const TICKS_PER_SLOW_BEAT = 8;

/** Tells Temporal's retry policy what kind of error this is. Only the message goes into the history. */
function toFailure(error: unknown): ApplicationFailure {
  if (error instanceof ApplicationFailure) return error;
  const failure = classify(error);
  return ApplicationFailure.create({
    message: messageOf(error),
    type: failure.class === 'permanent' ? failure.obstacle : failure.class,
    nonRetryable: failure.class === 'permanent',
    nextRetryDelay: pauseAfter(error),
    category: failure.class === 'permanent' ? undefined : ApplicationFailureCategory.BENIGN,
  });
}

/**
 * Runs one attempt of an activity. Its heartbeats reveal a dead worker, bring cancellation, and carry `heartbeatDetails`.
 * Each is a write to Temporal's database, so work that comes in bursts can slow them while no cancellation could
 * prevent anything.
 */
export async function attempt<Result>(
  work: (signal: AbortSignal) => Promise<Result>,
  heartbeatDetails?: object,
  beatsQuickly: () => boolean = () => true,
): Promise<Result> {
  const signal = cancellationSignal();
  const beat = (): void => {
    heartbeat(heartbeatDetails);
  };
  let ticks = 0;
  const timer = setInterval(() => {
    if (++ticks % TICKS_PER_SLOW_BEAT === 0 || beatsQuickly()) beat();
  }, HEARTBEAT_MS);
  try {
    return await work(signal);
  } catch (error) {
    beat();
    signal.throwIfAborted();
    throw toFailure(error);
  } finally {
    clearInterval(timer);
  }
}

/** Ends an activity before it has written anything, because the work is no longer wanted. */
export function interruption(why: string): ApplicationFailure {
  return ApplicationFailure.nonRetryable(why, 'interrupted');
}

/** The workflow asks again at once, of another worker, and with no retry used. */
function workerStopping(): ApplicationFailure {
  const category = ApplicationFailureCategory.BENIGN;
  return ApplicationFailure.create({
    message: 'The worker is stopping',
    type: 'interrupted',
    nonRetryable: true,
    category,
  });
}

/** An attempt that only waits. There is nothing to finish, so a worker that stops hands it over at once. */
export function waiting<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const draining = drainSignal();
  return attempt((signal) =>
    work(AbortSignal.any([signal, draining])).catch((error: unknown) => {
      throw draining.aborted ? workerStopping() : error;
    }),
  );
}

/** Cancellation arrives only with a later heartbeat. A query is answered after every signal that was sent before it. */
export async function confirmWanted(temporal: Client): Promise<void> {
  // A worker that is stopping answers no queries, and may be the only one. Nothing has been written yet.
  const draining = drainSignal();
  if (draining.aborted) throw workerStopping();
  const isInterrupted = await temporal
    .withAbortSignal(draining, () => temporal.workflow.getHandle(callingWorkflowId()).query<boolean>(INTERRUPTED_QUERY))
    .catch((error: unknown) => {
      throw draining.aborted ? workerStopping() : error;
    });
  if (isInterrupted) throw interruption('An abort, skip or release came first');
}

export function callingWorkflowId(): string {
  return activityInfo().workflowExecution?.workflowId ?? '';
}

/** Where the pages of a plan go that an activity makes for its own workflow. */
export function callingWorkflow(): Destination {
  return { id: callingWorkflowId(), taskQueue: activityInfo().taskQueue };
}
