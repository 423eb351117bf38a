import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import {
  ApplicationFailure,
  CancelledFailure,
  ChildWorkflowCancellationType,
  ChildWorkflowFailure,
  condition,
  executeChild,
  ParentClosePolicy,
  patched,
  sleep,
  TerminatedFailure,
  TimeoutFailure,
  workflowInfo,
} from '@temporalio/workflow';
import { refOf } from '../../model/kubernetes/objects.js';
import type { CleanupOf } from '../../model/rules/cleanups.js';
import type { UserCleanupInput } from '../../model/rules/protocol.js';
import { failingBlocker } from '../../model/rules/receipt.js';
import type { Trigger, TriggerEnd } from '../../model/rules/triggers.js';
import { formatDuration, SECOND } from '../../model/text/duration.js';
import { call } from '../runtime/calls.js';
import { failWith, giveUpForNow, retryPolicy, succeed, type CleanupRun } from './run.js';
import { followTriggerChange, readTriggerChange } from './trigger-change.js';

interface Failure {
  why: string;
  /** The workflow may not have run at all. */
  inconclusive?: true;
  /** The rule's retries have not run out, and the pause before the next is over. */
  runsAgain?: true;
}

function describeFailure(error: unknown, taskQueue: string): Failure {
  const hint = `Does a worker poll the task queue ${taskQueue}?`;
  if (error instanceof WorkflowExecutionAlreadyStartedError)
    return { why: `cannot start while its earlier run ${error.workflowId} is open. ${hint}`, inconclusive: true };
  const cause = error instanceof ChildWorkflowFailure ? error.cause : error;
  if (cause instanceof TimeoutFailure) return { why: `timed out. ${hint}`, inconclusive: true };
  return { why: `failed: ${cause instanceof Error ? cause.message : 'no reason was given'}` };
}

/** What Temporal's retry policy would do after this failure: the pause before the next run, if there is one. */
function pauseAfter(error: unknown, { state }: CleanupRun): number | undefined {
  const { attempts, interval, backoff, maxInterval } = state.job.rule.retry;
  if (!(error instanceof ChildWorkflowFailure) || state.budget === 'once' || state.passes + 1 >= attempts)
    return undefined;
  const { cause } = error;
  if (cause instanceof TerminatedFailure || cause instanceof CancelledFailure) return undefined;
  const pause = Math.min(interval * backoff ** state.passes, Math.max(interval, maxInterval));
  if (!(cause instanceof ApplicationFailure)) return pause;
  if (cause.nonRetryable) return undefined;
  // The SDK sends this field, and does not read it back.
  const asked = cause.failure?.applicationFailureInfo?.nextRetryDelay;
  return asked ? Number(asked.seconds ?? 0) * SECOND + Math.ceil((asked.nanos ?? 0) / 1e6) : pause;
}

/** `retriesItself`: the workflow decides on the next run, and not Temporal, which would not read the object first. */
async function runChild(
  run: CleanupRun,
  { workflowType, taskQueue, timeout, parameters }: CleanupOf<'workflow'>,
  retriesItself: boolean,
): Promise<Failure | undefined> {
  const { rule, object } = run.state.job;
  const input: UserCleanupInput = {
    object: refOf(object),
    cluster: run.request.subject.cluster,
    rule: rule.name,
    finalizer: rule.finalizer,
    parameters,
  };
  try {
    await executeChild(workflowType, {
      workflowId: workflowInfo().workflowId.replace(/^cleanup/, 'custom'),
      taskQueue,
      args: [input],
      retry: retriesItself ? undefined : retryPolicy(run),
      workflowRunTimeout: timeout,
      // With no worker on the user's queue, a cancellation would never complete. WAIT_CANCELLATION_REQUESTED waits for that too.
      cancellationType: ChildWorkflowCancellationType.TRY_CANCEL,
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
    });
    return undefined;
  } catch (error) {
    const failure = describeFailure(error, taskQueue);
    const pause = retriesItself ? pauseAfter(error, run) : undefined;
    if (pause === undefined) return failure;
    await sleep(pause, { summary: 'pause before the cleanup workflow runs again' });
    return { ...failure, runsAgain: true };
  }
}

/** A child can wait long for its worker, and must not begin its work on an object that has been released meanwhile. */
async function watchTrigger(run: CleanupRun, hasEnded: () => boolean): Promise<Trigger | TriggerEnd | undefined> {
  const { firstRecheckMs, longestRecheckMs } = run.request.timing;
  for (let pause = firstRecheckMs; ; pause = Math.min(2 * pause, longestRecheckMs)) {
    if (await condition(hasEnded, pause, { summary: 'read the object again' })) return undefined;
    const found = await readTriggerChange(run);
    if (found) return found;
  }
}

/** One run of a user's workflow. Every run comes after the cleanup's step has read the object. */
export async function runUserWorkflow(run: CleanupRun, cleanup: CleanupOf<'workflow'>): Promise<void> {
  const { request, state, control } = run;
  const { workflowType, taskQueue } = cleanup;
  const retriesItself = patched('read-object-before-each-user-workflow');
  if (state.passes === 0) state.passesSince = Date.now();
  const isOverruled = (): boolean => control.isAborted() || control.hasDecisionPending();
  const seen: { ended?: true; change?: Trigger | TriggerEnd } = {};
  const hasEnded = (): boolean => !!seen.ended;
  const running = call(
    () => runChild(run, cleanup, retriesItself),
    () => isOverruled() || !!seen.change,
  ).finally(() => (seen.ended = true));
  const watching = retriesItself && watchTrigger(run, hasEnded).then((found) => (seen.change = found));

  const { stuckAfterMs } = request.timing;
  const patience = Math.max(1, stuckAfterMs - (Date.now() - (state.passesSince ?? Date.now())));
  if (
    !(await condition(hasEnded, patience, { summary: 'wait for the cleanup workflow' })) &&
    control.report.outcome !== 'blocked'
  ) {
    failWith(
      run,
      `workflow ${workflowType} has run for ${formatDuration(stuckAfterMs)}. Does a worker poll the task queue ${taskQueue}?`,
    );
    control.showBlockers([
      failingBlocker(state.job, state.tally, control.report.id, request.temporalFlags, 'has not finished'),
    ]);
    control.publish();
  }
  const called = await running;
  if (watching) await watching;
  const failure = called.status === 'done' ? called.value : undefined;
  state.passes = failure?.runsAgain ? state.passes + 1 : 0;
  if (called.status === 'done' && !failure) {
    succeed(run);
  } else if (seen.change && !isOverruled()) {
    // A child that was cut short has not cleaned up.
    failWith(run, `workflow ${workflowType} had not finished`);
    followTriggerChange(run, seen.change);
  } else if (failure && !isOverruled()) {
    failWith(run, `workflow ${workflowType} ${failure.why}`);
    if (!failure.runsAgain) await giveUpForNow(run, failure.inconclusive);
  }
}
