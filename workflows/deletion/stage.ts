import type { Fate, TeardownRequest } from '../../model/execution/protocol.js';
import type { Unverified } from '../../model/kubernetes/failures.js';
import type { ObjectRef } from '../../model/kubernetes/objects.js';
import type { Refusal } from '../../model/plan/guards.js';
import type { PruneJob } from '../../model/prune/protocol.js';
import type { Leftover } from '../../model/report/report.js';
import type { Run } from '../runtime/control.js';
import type { DeletionState } from '../runtime/state.js';

/** One confirmed plan, in the workflow that deletes it. */
export interface DeletionRun extends Run<TeardownRequest> {
  /** Set when the plan is a prune's. */
  prune?: PruneJob;
}

export interface DeletionResult {
  /** If there are any, nothing was deleted. */
  refusals: Refusal[];
  counts: Record<Fate, number>;
  leftovers: Leftover[];
  replaced: ObjectRef[];
  unverified: Unverified[];
  fates?: string;
}

export interface Stage {
  /** It is stored in a workflow's state, so it never changes. */
  name: string;
  /** Without it, every deletion has the stage. */
  applies?(deletion: DeletionRun): boolean;
  /** Decisions mean something else here than in the waves, so the stage takes them itself. */
  takesSignals?: true;
  /** Does one short piece of work. A result ends the whole deletion. */
  run(deletion: DeletionRun): Promise<'again' | 'next' | DeletionResult>;
}

export const NO_RESULT: DeletionResult = {
  refusals: [],
  counts: { deleted: 0, replaced: 0, left: 0, unverified: 0 },
  leftovers: [],
  replaced: [],
  unverified: [],
};

export function hasSkipped({ exclusions }: DeletionState): boolean {
  return exclusions.skipped.length + exclusions.skippedWaves.length > 0;
}
