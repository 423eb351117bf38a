import type { TeardownRequest } from '../../model/execution/protocol.js';
import type { OwnResources } from '../../model/prune/provider.js';
import type { DecisionRecord } from '../../model/report/report.js';
import type { CleanupJob, CleanupRequest, Tally } from '../../model/rules/protocol.js';
import type { Pruning } from '../prune/run.js';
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
