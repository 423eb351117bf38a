import { ActivityFailure, ApplicationFailure, TimeoutFailure, workflowInfo } from '@temporalio/workflow';
import { awsQueue } from '../../model/execution/protocol.js';
import { noteCutShort, type Tally } from '../../model/rules/protocol.js';
import { withdrawSettled } from '../../model/rules/receipt.js';
import { call, isInconclusive, writing } from '../runtime/calls.js';
import { failWith, giveUpForNow, retryPolicy, succeed } from './attempts.js';
import { takeOnDependants } from './dependants.js';
import type { CleanupRun } from './run.js';
import { followTriggerChange } from './trigger-change.js';
import { runUserWorkflow } from './user-workflow.js';

/** Runs the cleanup under the rule's retry policy. */
export async function clean(run: CleanupRun): Promise<void> {
  const { state, control } = run;
  const { job } = state;
  const { cleanup } = job.rule;
  let lastTally: Tally | undefined;
  let lastHeartbeat: Tally | undefined;
  const { taskQueue } = workflowInfo();
  const attempt = writing(`clean up: ${cleanup.type}`, {
    retry: retryPolicy(run),
    taskQueue: cleanup.type === 'aws-account' ? awsQueue(taskQueue) : taskQueue,
  });
  const called = await call(
    () =>
      attempt.runCleanup(job, state.tally).catch((error: unknown) => {
        const cause = error instanceof ActivityFailure ? error.cause : undefined;
        if (cause instanceof ApplicationFailure) lastTally = cause.details?.[0] as Tally | undefined;
        if (cause instanceof TimeoutFailure) lastHeartbeat = cause.lastHeartbeatDetails as Tally | undefined;
        throw error;
      }),
    () => control.isAborted() || control.hasDecisionPending(),
  );
  const reported = called.status === 'done' ? called.value.tally : lastTally;
  const latest = reported ?? lastHeartbeat;
  // So the release that got no answer did not happen, and whoever removes the finalizer now is someone else.
  if (latest?.sawFinalizer) state.releaseInDoubt = undefined;
  if (reported) withdrawSettled(control.report.receipt, state.tally, reported);
  if (lastTally) state.tally = lastTally;
  else if (called.status !== 'done') noteCutShort(state.tally);
  if (called.status === 'interrupted') return;
  if (called.status === 'failed') {
    if (!lastTally) failWith(run, `did not finish: ${called.message}`);
    return giveUpForNow(run, isInconclusive(called) || latest?.throttled);
  }
  const { found, plan, tally, handedOver } = called.value;
  // What failed before stands until the cleanup as a whole has succeeded.
  const { failed, failures, verdict } = state.tally;
  state.tally = { ...tally, failed, failures, ...(handedOver && { verdict }) };
  if (handedOver) return;
  const goesOn = plan !== undefined || cleanup.type === 'workflow' || cleanup.type === 'prune';
  if (found !== job.trigger) followTriggerChange(run, found);
  else if (!goesOn) succeed(run);
  // A decision on the blocker that is still showing belongs to the cleanup, not to the work that would follow.
  else if (control.hasDecisionPending()) return;
  else if (plan && cleanup.type === 'dependants') await takeOnDependants(run, plan, cleanup);
  else if (cleanup.type === 'workflow') await runUserWorkflow(run, cleanup);
  else state.step = 'pruning';
}
