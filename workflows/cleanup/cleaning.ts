import { ActivityFailure, ApplicationFailure, TimeoutFailure, workflowInfo } from '@temporalio/workflow';
import { awsQueue } from '../../model/execution/protocol.js';
import type { SealedPlan } from '../../model/plan/plan.js';
import type { Cleanup, CleanupOf } from '../../model/rules/cleanups.js';
import { noteCutShort, type Tally } from '../../model/rules/protocol.js';
import { withdrawSettled } from '../../model/rules/receipt.js';
import { call, isInconclusive, writing } from '../runtime/calls.js';
import { takeOnDependants } from './dependants.js';
import { failWith, giveUpForNow, retryPolicy, succeed, type CleanupRun } from './run.js';
import { followTriggerChange } from './trigger-change.js';
import { runUserWorkflow } from './user-workflow.js';

interface Steps<Settings extends Cleanup> {
  /** The task queue of its activity, where that is not the workflow's own. */
  queue?(taskQueue: string): string;
  /** The work that follows its activity. Without any, the cleanup has succeeded. */
  next?(run: CleanupRun, cleanup: Settings, plan?: SealedPlan): (() => Promise<void> | void) | undefined;
}

const STEPS: { [Type in Cleanup['type']]?: Steps<CleanupOf<Type>> } = {
  dependants: { next: (run, cleanup, plan) => plan && (() => takeOnDependants(run, plan, cleanup)) },
  prune: {
    next: (run) => () => {
      run.state.step = 'pruning';
    },
  },
  workflow: { next: (run, cleanup) => () => runUserWorkflow(run, cleanup) },
  'aws-account': { queue: awsQueue },
};

/** Runs the cleanup under the rule's retry policy. */
export async function clean(run: CleanupRun): Promise<void> {
  const { state, control } = run;
  const { job } = state;
  const { cleanup } = job.rule;
  const steps: Steps<Cleanup> = STEPS[cleanup.type] ?? {};
  let lastTally: Tally | undefined;
  let lastHeartbeat: Tally | undefined;
  const { taskQueue } = workflowInfo();
  const attempt = writing(`clean up: ${cleanup.type}`, {
    retry: retryPolicy(run),
    taskQueue: steps.queue?.(taskQueue) ?? taskQueue,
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
  const next = steps.next?.(run, cleanup, plan);
  if (found !== job.trigger) followTriggerChange(run, found);
  else if (!next) succeed(run);
  // A decision on the blocker that is still showing belongs to the cleanup, not to the work that would follow.
  else if (!control.hasDecisionPending()) await next();
}
