import { shortDigest, type SealedPlan } from '../../model/plan/plan.js';
import type { CleanupOf } from '../../model/rules/cleanups.js';
import { dependantsSelector, isByNameAlone } from '../../model/rules/triggers.js';
import { applySignals } from '../deletion/apply-signals.js';
import { advanceDeletion, isDeleting, noteFindings, startDeletion, stopDeletion } from '../deletion/deletion.js';
import { hasSkipped } from '../deletion/stage.js';
import { failWith, giveUpForNow, MOST_PASSES, releaseAfterSkip, type CleanupRun } from './run.js';
import { readChange } from './trigger-change.js';

export async function takeOnDependants(
  run: CleanupRun,
  plan: SealedPlan,
  cleanup: CleanupOf<'dependants'>,
): Promise<void> {
  const { request, state, control } = run;
  // The plan's pages find no teardown with their digest, and expire.
  if (state.passes >= MOST_PASSES) {
    state.passes--;
    failWith(run, 'keeps finding new dependants. Stop what makes them');
    return giveUpForNow(run);
  }
  const { subject, timing } = request;
  const { object, rule } = state.job;
  const options = {
    overrideKeep: false,
    allowUnverified: cleanup.allowUnverified,
    pruning: { selector: dependantsSelector(cleanup, object), mayHaveOwners: true },
    behind: { object, finalizer: rule.finalizer, byNameAlone: isByNameAlone(rule, object) },
  };
  state.dependants = { subject, plan, timing, permits: [], options };
  Object.assign(state.tally, { failed: [], failures: 0 });
  Object.assign(state, { step: 'deleting-dependants', passes: state.passes + 1 });
  control.report.plan = shortDigest(plan.digest);
  startDeletion(run, plan);
}

/** Dependants are deleted as in any teardown: with its order, guards, diagnosis and signals. */
export async function deleteDependants(run: CleanupRun): Promise<void> {
  const { state, control } = run;
  if (!state.dependants) throw new RangeError('No deletion is under way');
  const deletion = { request: state.dependants, state, control };
  await applySignals(deletion);
  const change = !control.isAborted() && isDeleting(state) && (await readChange(run, true));
  if (change === 'namesake') state.metNamesake = true;
  if (change) stopDeletion(state);
  const skipped = hasSkipped(state);
  const result = await advanceDeletion(deletion);
  if (!result) return;

  const { receipt } = control.report;
  const { counts, leftovers } = result;
  const [refusal] = result.refusals;
  const { metNamesake } = state;
  Object.assign(state, { dependants: undefined, metNamesake: undefined, step: 'cleaning' });
  noteFindings(receipt, result);
  if (refusal) {
    failWith(run, `was refused: ${refusal.message}`);
    return giveUpForNow(run);
  }
  state.tally.deleted += counts.deleted + counts.replaced;
  // Unless something was left on purpose, the next turn looks for dependants that have appeared since.
  const skip = skipped && receipt.decisions.findLast(({ action }) => action === 'skip');
  Object.assign(state.tally, { failed: leftovers, failures: counts.left });
  if (counts.left > 0 && skip && !metNamesake) releaseAfterSkip(run, skip);
}
