import type { Refusal } from '../../model/plan/guards.js';
import { accountFor, firstOf, type ResourceOutcomes } from '../../model/prune/protocol.js';
import type { Counts } from '../../model/report/report.js';
import { resultLeftIn } from '../deletion/deletion.js';
import { NO_RESULT } from '../deletion/stage.js';
import type { PruneRun } from './run.js';

/** What an ended prune did, in the same terms for every provider. */
export interface PruneOutcome extends ResourceOutcomes {
  refusals: Refusal[];
  counts: Omit<Counts, 'released'>;
}

const SPARED = 'it was desired again, had another owner, or may have been in use when its turn came';
const NOTHING = { ...NO_RESULT.counts, planned: 0 };

export function outcomeOfPruning({ pruning, control }: PruneRun): PruneOutcome {
  const { plan, engine, progress, failure } = pruning;
  const { receipt } = control.report;
  const { refusals, counts, leftovers } = engine ? (pruning.result ?? resultLeftIn(control.report)) : NO_RESULT;
  const none = { refusals: [], counts: NOTHING, changes: [], kept: [], failed: [], unverified: [] };
  if (!plan)
    return { ...none, refusals: failure === undefined ? [] : [{ guard: 'unreadable-source', message: failure }] };
  const found = { ...none, kept: plan.kept, unverified: plan.unverified };
  if (plan.refusals.length + refusals.length > 0) return { ...found, refusals: [...plan.refusals, ...refusals] };

  if ('resources' in plan.work) {
    const { changes, kept, failed, unverified } = accountFor(plan.work.resources, progress);
    return {
      refusals: [],
      counts: {
        ...NOTHING,
        planned: plan.work.resources.length,
        deleted: changes.length,
        left: kept.length + failed.length,
        unverified: unverified.length,
      },
      changes: firstOf(changes),
      kept: firstOf(kept, plan.kept),
      failed: firstOf(failed),
      unverified: firstOf(plan.unverified, unverified),
    };
  }
  const { total } = plan.work.sealed;
  if (!engine) return { ...found, counts: { ...NOTHING, planned: total, left: total } };
  // Unless it was stopped or a person stepped in, a deletion ends only when all is gone that no recheck has spared.
  const byChoice = control.isAborted() || !!pruning.lapsed || receipt.decisions.some(({ action }) => action === 'skip');
  const spared = byChoice ? [] : leftovers.map((leftover) => ({ ...leftover, why: SPARED }));
  return {
    ...found,
    counts: { ...counts, planned: total },
    kept: firstOf(spared, plan.kept),
    failed: byChoice ? leftovers : [],
  };
}
