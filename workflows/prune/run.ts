import type { RetryPolicy } from '@temporalio/workflow';
import type { TeardownRequest } from '../../model/execution/protocol.js';
import type { Progress, PruneJob, PrunePlan, PruneRequest } from '../../model/prune/protocol.js';
import type { DeletionResult } from '../deletion/stage.js';
import type { Run } from '../runtime/control.js';

/** Where one prune stands. It lives in the state of the workflow that runs it: `prune`, or a rule's `cleanup`. */
export interface Pruning {
  stage: 'planning' | 'awaiting-approval' | 'deleting' | 'ended';
  job: PruneJob;
  plan?: PrunePlan;
  /** A person saw the plan, so it is the only one. */
  confirmed?: boolean;
  /** Why the plan waits, if it is too large. */
  approval?: string;
  /** Set once the deletion of a plan of Kubernetes objects has begun. */
  engine?: TeardownRequest;
  result?: DeletionResult;
  /** Unset while deletes may have been sent that nobody has reported. */
  progress?: Progress;
  /** Why there is no plan, or no report of the deletes. */
  failure?: string;
  /** That failure was a 429, or a worker's death. */
  inconclusive?: true;
  /** The finalizer that it ran behind has gone, so it stopped early. */
  lapsed?: true;
}

export interface PruneRun extends Run<Pick<PruneRequest, 'subject' | 'timing' | 'temporalFlags'>> {
  pruning: Pruning;
  retry: RetryPolicy;
}

export function startPruning(job: PruneJob): Pruning {
  return { stage: 'planning', job, progress: { fates: {}, deleted: 0 } };
}
