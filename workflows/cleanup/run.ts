import type { TeardownRequest } from '../../model/protocol.js';
import type { OwnResources } from '../../model/prune/protocol.js';
import type { DecisionRecord } from '../../model/report.js';
import type { CleanupJob, CleanupRequest, Tally } from '../../model/rules/protocol.js';
import type { Desk } from '../desk.js';
import type { Pruning } from '../prune/run.js';
import type { Basis, TeardownState } from '../run.js';

/** A cleanup may have a plan of dependants to run, so it holds all that a teardown does. */
export interface CleanupState extends TeardownState {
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

export interface CleanupRun {
  request: CleanupRequest;
  state: CleanupState;
  desk: Desk<Basis>;
}
