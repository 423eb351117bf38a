import {
  ActivityFailure,
  ApplicationFailure,
  ChildWorkflowCancellationType,
  ChildWorkflowFailure,
  executeChild,
  ParentClosePolicy,
  TimeoutFailure,
  workflowInfo,
  type RetryPolicy,
} from '@temporalio/workflow';
import { refOf } from '../../model/objects.js';
import { shortDigest, type SealedPlan } from '../../model/plan.js';
import { awsQueue } from '../../model/protocol.js';
import type { CleanupOf } from '../../model/rules/cleanups.js';
import type { CleanupJob, Tally, UserCleanupInput } from '../../model/rules/protocol.js';
import { failingBlocker, writeTally } from '../../model/rules/receipt.js';
import { clip } from '../../model/text.js';
import { call, writing } from '../calls.js';
import { engineState, takeStep } from '../engine.js';
import { carryOutDecisions } from '../unblocking.js';
import { changeCourse } from './course.js';
import type { CleanupRun } from './run.js';

export const MOST_PASSES = 3;

export function retryPolicy({ state: { job, budget } }: CleanupRun): RetryPolicy {
  const { attempts, interval, backoff, maxInterval } = job.rule.retry;
  return {
    maximumAttempts: budget === 'whole' ? attempts : 1,
    initialInterval: interval,
    backoffCoefficient: backoff,
    maximumInterval: Math.max(interval, maxInterval),
  };
}

export function failWith({ state }: CleanupRun, why: string): void {
  Object.assign(state.tally, {
    failed: [{ object: refOf(state.job.object), why: `its cleanup ${clip(why, 400)}` }],
    failures: 1,
  });
}

/** Runs the cleanup under the rule's retry policy. */
export async function clean(run: CleanupRun): Promise<void> {
  const { state, desk } = run;
  const { job } = state;
  const { cleanup } = job.rule;
  let lastTally: Tally | undefined;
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
        throw error;
      }),
    () => desk.isAborted(),
  );
  state.tally = (called.status === 'done' ? called.value.tally : lastTally) ?? state.tally;
  if (called.status === 'interrupted') return;
  if (called.status === 'failed') {
    if (!lastTally) failWith(run, `did not finish: ${called.message}`);
    // What stopped it is unknown, and may have been an IAM error.
    if (!lastTally && cleanup.type === 'aws-account')
      state.tally.verdict = { release: 'by-hand', recheckMs: cleanup.recheckEvery };
    return giveUpForNow(run);
  }
  const { found, plan } = called.value;
  if (found !== job.trigger) changeCourse(run, found);
  else if (plan && cleanup.type === 'dependants') await takeOnDependants(run, plan, cleanup);
  else if (cleanup.type === 'workflow') await runUserWorkflow(run, cleanup);
  else if (cleanup.type === 'prune') state.step = 'pruning';
  else succeed(run);
}

function byRule({ rule }: CleanupJob): { action: 'release'; by: string; at: string } {
  return { action: 'release', by: `rule ${rule.name}`, at: new Date().toISOString() };
}

export function succeed({ state, desk }: CleanupRun): void {
  const { forced } = state.tally.verdict ?? {};
  if (forced) state.forcedBy = { ...byRule(state.job), ...forced };
  desk.showBlockers([]);
  state.step = 'releasing';
}

/** The retries have run out. Only the rule can say that this is a reason to release. */
export async function giveUpForNow({ request, state, desk }: CleanupRun): Promise<void> {
  const { job, tally } = state;
  writeTally(desk.report.receipt, job, tally);
  const { release = job.rule.onExhausted === 'release' ? 'by-rule' : 'by-hand', condition } = tally.verdict ?? {};
  if (release === 'by-rule') {
    state.forcedBy = { ...byRule(job), reason: 'its retries ran out' };
    state.step = 'releasing';
    return;
  }
  const blocker = failingBlocker(job, tally, desk.report.id, request.temporalFlags);
  const news = `${blocker.cause}/${condition ?? ''}`;
  desk.showBlockers([blocker]);
  desk.publish();
  state.step = 'failing';
  if (news === state.announced) return;
  const message = `${blocker.evidence[0] ?? blocker.message}.`;
  const told = await call(() => writing('tell the object that it is blocked').announceBlocked(job, message, condition));
  if (told.status === 'done') state.announced = news;
}

async function runUserWorkflow(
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
  const child = async (): Promise<string | undefined> => {
    try {
      await executeChild(workflowType, {
        workflowId: workflowInfo().workflowId.replace(/^cleanup/, 'custom'),
        taskQueue,
        args: [input],
        retry: retryPolicy(run),
        workflowRunTimeout: timeout,
        // With no worker on the user's queue, a cancellation would never complete.
        cancellationType: ChildWorkflowCancellationType.WAIT_CANCELLATION_REQUESTED,
        parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
      });
      return undefined;
    } catch (error) {
      const cause = error instanceof ChildWorkflowFailure ? error.cause : error;
      if (cause instanceof TimeoutFailure) return `timed out. Does a worker poll the task queue ${taskQueue}?`;
      return `failed: ${cause instanceof Error ? cause.message : 'no reason was given'}`;
    }
  };
  const called = await call(child, () => desk.isAborted());
  if (called.status !== 'done' || desk.isAborted()) return;
  if (called.value === undefined) {
    succeed(run);
    return;
  }
  failWith(run, `workflow ${workflowType} ${called.value}`);
  await giveUpForNow(run);
}

async function takeOnDependants(
  run: CleanupRun,
  plan: SealedPlan,
  { allowUnverified }: CleanupOf<'dependants'>,
): Promise<void> {
  const { request, state, desk } = run;
  // The plan's pages find no teardown with their digest, and expire.
  if (state.passes >= MOST_PASSES) {
    state.passes--;
    failWith(run, 'keeps finding new dependants. Stop what makes them');
    return giveUpForNow(run);
  }
  const { subject, timing } = request;
  state.dependants = { subject, plan, timing, permits: [], options: { overrideKeep: false, allowUnverified } };
  Object.assign(state, engineState(plan), { step: 'deleting-dependants', passes: state.passes + 1 });
  Object.assign(desk.report, { plan: shortDigest(plan.digest), waves: [] });
  desk.showBlockers([]);
}

/** Dependants go through the same engine as any teardown: its order, guards, diagnosis and signals. */
export async function deleteDependants(run: CleanupRun): Promise<void> {
  const { state, desk } = run;
  if (state.dependants && state.stage !== 'ended') {
    const engine = { request: state.dependants, state, desk };
    await carryOutDecisions(engine);
    if (desk.isAborted()) state.stage = 'verifying';
    return takeStep(engine);
  }
  const { report } = desk;
  const { counts, leftovers, decisions } = report.receipt;
  const [refusal] = report.refusals.splice(0);
  Object.assign(state, { dependants: undefined, step: 'cleaning' });
  report.progress = [];
  if (refusal) {
    failWith(run, `was refused: ${refusal.message}`);
    return giveUpForNow(run);
  }
  state.tally.deleted += counts.deleted + counts.replaced;
  // Unless something was left on purpose, the next turn looks for dependants that have appeared since.
  const skip = decisions.findLast(({ action }) => action === 'skip');
  if (counts.left > 0 && (skip ?? desk.isAborted()))
    Object.assign(state.tally, { failed: leftovers, failures: counts.left });
  if (counts.left > 0 && skip)
    Object.assign(state, {
      step: 'releasing',
      forcedBy: { action: 'release', by: skip.by, at: skip.at, reason: skip.reason },
    });
}
