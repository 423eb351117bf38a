import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import {
  ChildWorkflowCancellationType,
  ChildWorkflowFailure,
  condition,
  executeChild,
  ParentClosePolicy,
  TimeoutFailure,
  workflowInfo,
} from '@temporalio/workflow';
import { formatDuration } from '../../model/duration.js';
import { refOf } from '../../model/objects.js';
import type { CleanupOf } from '../../model/rules/cleanups.js';
import type { UserCleanupInput } from '../../model/rules/protocol.js';
import { failingBlocker } from '../../model/rules/receipt.js';
import { call } from '../calls.js';
import { failWith, giveUpForNow, retryPolicy, succeed } from './attempts.js';
import type { CleanupRun } from './run.js';

interface Failure {
  why: string;
  /** The workflow may not have run at all. */
  inconclusive?: true;
}

function describeFailure(error: unknown, taskQueue: string): Failure {
  const hint = `Does a worker poll the task queue ${taskQueue}?`;
  if (error instanceof WorkflowExecutionAlreadyStartedError)
    return { why: `cannot start while its earlier run ${error.workflowId} is open. ${hint}`, inconclusive: true };
  const cause = error instanceof ChildWorkflowFailure ? error.cause : error;
  if (cause instanceof TimeoutFailure) return { why: `timed out. ${hint}`, inconclusive: true };
  return { why: `failed: ${cause instanceof Error ? cause.message : 'no reason was given'}` };
}

export async function runUserWorkflow(
  run: CleanupRun,
  { workflowType, taskQueue, timeout, parameters }: CleanupOf<'workflow'>,
): Promise<void> {
  const { request, state, desk } = run;
  const { rule, object } = state.job;
  const input: UserCleanupInput = {
    object: refOf(object),
    cluster: request.subject.cluster,
    rule: rule.name,
    finalizer: rule.finalizer,
    parameters,
  };
  const child = async (): Promise<Failure | undefined> => {
    try {
      await executeChild(workflowType, {
        workflowId: workflowInfo().workflowId.replace(/^cleanup/, 'custom'),
        taskQueue,
        args: [input],
        retry: retryPolicy(run),
        workflowRunTimeout: timeout,
        // With no worker on the user's queue, a cancellation would never complete. WAIT_CANCELLATION_REQUESTED waits for that too.
        cancellationType: ChildWorkflowCancellationType.TRY_CANCEL,
        parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
      });
      return undefined;
    } catch (error) {
      return describeFailure(error, taskQueue);
    }
  };
  const isOverruled = (): boolean => desk.isAborted() || desk.hasDecisionPending();
  let ended = false;
  const running = call(child, isOverruled).finally(() => (ended = true));
  const { stuckAfterMs } = request.timing;
  if (
    !(await condition(() => ended, stuckAfterMs, { summary: 'wait for the cleanup workflow' })) &&
    desk.report.outcome !== 'blocked'
  ) {
    failWith(
      run,
      `workflow ${workflowType} has run for ${formatDuration(stuckAfterMs)}. Does a worker poll the task queue ${taskQueue}?`,
    );
    desk.showBlockers([
      failingBlocker(state.job, state.tally, desk.report.id, request.temporalFlags, 'has not finished'),
    ]);
    desk.publish();
  }
  const called = await running;
  if (called.status !== 'done') return;
  if (called.value === undefined) {
    succeed(run);
    return;
  }
  if (isOverruled()) return;
  failWith(run, `workflow ${workflowType} ${called.value.why}`);
  await giveUpForNow(run, called.value.inconclusive);
}
