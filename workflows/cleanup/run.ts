import type { RetryPolicy } from '@temporalio/workflow';
import type { TeardownRequest } from '../../model/execution/protocol.js';
import { refOf } from '../../model/kubernetes/objects.js';
import type { OwnResources } from '../../model/prune/provider.js';
import type { Claim, DecisionRecord } from '../../model/report/decision-record.js';
import type { CleanupJob, CleanupRequest, Tally } from '../../model/rules/protocol.js';
import { failingBlocker, writeTally } from '../../model/rules/receipt.js';
import { clip } from '../../model/text/text.js';
import type { Pruning } from '../prune/run.js';
import { call, writing } from '../runtime/calls.js';
import type { Run } from '../runtime/control.js';
import type { WorkflowState } from '../runtime/state.js';

export interface CleanupState extends WorkflowState {
  step:
    | 'head-start'
    | 'cleaning'
    | 'deleting-dependants'
    | 'pruning'
    | 'failing'
    | 'releasing'
    | 'release-refused'
    | 'giving-up'
    | 'ended';
  job: CleanupJob;
  tally: Tally;
  /** Once the retries have run out, each recheck tries once. Only `retry` gives the rule's whole policy again. */
  budget: 'whole' | 'once';
  dependants?: TeardownRequest;
  pruning?: Pruning;
  /** What earlier prunes have learnt to be this object's own. */
  own?: OwnResources;
  /** Plans that have been run on this budget, or failed runs of a user's workflow. */
  passes: number;
  /** When the first of those runs began. */
  passesSince?: number;
  /** A namesake stopped the plan of dependants, so what it left is nobody's choice. */
  metNamesake?: boolean;
  /** Who chose to release without the cleanup. It is recorded when the release has happened. */
  forcedBy?: Omit<DecisionRecord, 'uids' | 'count'>;
  /** A release ended without an answer, and may have taken effect: no read has shown the finalizer since. */
  releaseInDoubt?: boolean;
  /** What the object was last told about being blocked. */
  announced?: string;
  forced: boolean;
  gaveUp: boolean;
}

export type CleanupRun = Run<CleanupRequest, CleanupState>;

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

function byRule({ rule }: CleanupJob): { action: 'release'; by: string; at: string } {
  return { action: 'release', by: `rule ${rule.name}`, at: new Date().toISOString() };
}

export function isByRule(job: CleanupJob, { by }: { by: string }): boolean {
  return by === byRule(job).by;
}

/** A person has left behind what the cleanup could not delete, so the finalizer goes in their name. */
export function releaseAfterSkip({ state }: CleanupRun, { by, user, at, reason }: Claim): void {
  Object.assign(state, { step: 'releasing', forcedBy: { action: 'release', by, user, at, reason } });
}

export function succeed({ state, control }: CleanupRun): void {
  Object.assign(state.tally, { failed: [], failures: 0 });
  const { forced } = state.tally.verdict ?? {};
  if (forced) state.forcedBy = { ...byRule(state.job), ...forced };
  control.showBlockers([]);
  state.step = 'releasing';
}

/**
 * The retries have run out. Only the rule can say that this is a reason to release, and not even the rule if they
 * were `inconclusive`: one was throttled, or the last never got to an answer. The next recheck then has the same budget.
 * A `retry` that came during the last attempt goes before a release too.
 */
export async function giveUpForNow({ request, state, control }: CleanupRun, inconclusive = false): Promise<void> {
  const { job, tally } = state;
  writeTally(control.report.receipt, job, tally);
  // An account is released by its rule only when the attempt itself says so: any other failure may hide an IAM error.
  const byDefault =
    job.rule.onExhausted === 'release' && job.rule.cleanup.type !== 'aws-account' ? 'by-rule' : 'by-hand';
  const { release = byDefault, condition, final } = tally.verdict ?? {};
  const isPutOff = (inconclusive || control.hasRetryPending()) && release === 'by-rule';
  // An attempt that could not begin has spent nothing.
  if (!final && !isPutOff) state.budget = 'once';
  if (release === 'by-rule' && !isPutOff) {
    state.forcedBy = { ...byRule(job), reason: 'its retries ran out' };
    state.step = 'releasing';
    return;
  }
  const blocker = failingBlocker(job, tally, control.report.id, request.temporalFlags);
  const news = `${blocker.cause}/${condition ?? ''}`;
  control.showBlockers([blocker]);
  control.publish();
  state.step = 'failing';
  if (news === state.announced) return;
  const message = `${blocker.evidence[0] ?? blocker.message}.`;
  const told = await call(() => writing('tell the object that it is blocked').announceBlocked(job, message, condition));
  if (told.status === 'done') state.announced = news;
}
