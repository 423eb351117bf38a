import { workflowInfo } from '@temporalio/workflow';
import type { ArrivalLog } from '../../model/execution/arrivals.js';
import type { Exclusions } from '../../model/execution/membership.js';
import { startLanes, type LaneState } from '../../model/execution/progress.js';
import type { AutoRelease } from '../../model/execution/protocol.js';
import type { Hold, Probes } from '../../model/execution/rounds.js';
import type { ObjectIdentity } from '../../model/kubernetes/objects.js';
import type { Told } from '../../model/monitoring/events.js';
import { shortDigest, type SealedPlan } from '../../model/plan/plan.js';
import { newReport, type Leftover, type Report, type Subject } from '../../model/report/report.js';

/** What lies behind the reported blockers. It is replaced, never changed, and each decision keeps the one it was made on. */
export interface BlockerSnapshot {
  /** For each blocker, by its key: the lanes and objects that it holds up. */
  holds: Record<string, Omit<Hold, 'blocker'>>;
  /** Each blocked lane, at the wave in which it is blocked. */
  blocked: { lane: number; wave: number; overflows: boolean }[];
  newestDeletion: string;
}

/** Where the hooks of one event stand. */
export interface HookProgress {
  index: number;
  /** How often a person has had the current one run again. */
  reruns: number;
  startedAt?: number;
  uid?: string;
  hasFailed?: true;
  /** What is deleted once all have run. */
  succeeded: ObjectIdentity[];
}

/** Where the deletion of one plan stands. Only `deletion/` changes it. */
export interface DeletionState {
  /** The name of a stage. Any other means the first. */
  stage: string;
  lanes: LaneState[];
  exclusions: Exclusions;
  /** What the reported blockers hold up. */
  basis: BlockerSnapshot;
  arrivals?: ArrivalLog;
  /** The resources in which full reads have found anything. */
  kinds?: string[];
  probes?: Probes;
  hooks?: HookProgress;
  /** The worker that checked the guards has a directory for backups. */
  backsUp?: true;
  /** What goes last is no longer held back. */
  isLast?: true;
  /** When external-dns has had its cycle. */
  settledAt?: number;
  /** Since when activities have been failing. */
  failingSince?: number;
}

/** All that a workflow has learnt. Continue-as-new passes it on whole, so its keys are stored data. */
export interface WorkflowState extends DeletionState {
  report: Report;
  requestedAt: number;
  told?: Told;
  /** What its deletions left that was never planned. It joins the receipt last, since it changes no outcome. */
  remnants?: Leftover[];
  /** A hook was skipped. */
  isForced?: true;
  /** A cluster that was to be emptied still holds something that would leak, or could not be read. */
  isUnfinished?: true;
  /** The finalizers to remove once they are stuck: the request's, and those of later commands. */
  permits: AutoRelease[];
  /** Rechecks since the last signal or progress. */
  rechecks: number;
  /** Set by a workflow that has other things to wait for while part of it is parked. */
  recheckAt?: number;
}

export function newDeletionState(plan?: SealedPlan): DeletionState {
  return {
    stage: 'new',
    lanes: plan ? startLanes(plan, Date.now()) : [],
    exclusions: { skipped: [], skippedWaves: [], spared: [] },
    basis: { holds: {}, blocked: [], newestDeletion: '' },
    arrivals: undefined,
    kinds: undefined,
    probes: undefined,
  };
}

export function newState(subject: Subject, permits: AutoRelease[] = [], plan?: SealedPlan): WorkflowState {
  const { workflowId, startTime } = workflowInfo();
  const report = newReport(workflowId, subject, shortDigest(plan?.digest ?? ''), plan?.total ?? 0);
  const claimed = permits.map((permit) => ({ ...permit, user: report.receipt.startedBy }));
  return { ...newDeletionState(plan), report, rechecks: 0, requestedAt: startTime.getTime(), permits: claimed };
}
