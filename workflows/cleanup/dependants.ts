import { shortDigest, type SealedPlan } from '../../model/plan.js';
import type { CleanupOf } from '../../model/rules/cleanups.js';
import { dependantsSelector, isByNameAlone } from '../../model/rules/triggers.js';
import { engineState, takeStep } from '../engine.js';
import { carryOutDecisions } from '../unblocking.js';
import { failWith, giveUpForNow, MOST_PASSES } from './attempts.js';
import { readChange } from './course.js';
import type { CleanupRun } from './run.js';

export async function takeOnDependants(
  run: CleanupRun,
  plan: SealedPlan,
  cleanup: CleanupOf<'dependants'>,
): Promise<void> {
  const { request, state, desk } = run;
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
  Object.assign(state, engineState(plan), { step: 'deleting-dependants', passes: state.passes + 1 });
  Object.assign(desk.report, { plan: shortDigest(plan.digest), waves: [] });
  // The tally has the earlier passes, and is added to from these counts even if this pass cannot be verified.
  Object.assign(desk.report.receipt.counts, { deleted: 0, replaced: 0 });
  desk.showBlockers([]);
}

/** Dependants go through the same engine as any teardown: its order, guards, diagnosis and signals. */
export async function deleteDependants(run: CleanupRun): Promise<void> {
  const { state, desk } = run;
  if (state.dependants && state.stage !== 'ended') {
    const engine = { request: state.dependants, state, desk };
    await carryOutDecisions(engine);
    const wasAborted = desk.isAborted();
    const change = !wasAborted && state.stage === 'deleting' && (await readChange(run, true));
    if (change === 'namesake') state.metNamesake = true;
    if (wasAborted || change) state.stage = 'verifying';
    return takeStep(engine);
  }
  const { report } = desk;
  const { counts, leftovers, decisions } = report.receipt;
  const [refusal] = report.refusals.splice(0);
  const { metNamesake } = state;
  Object.assign(state, { dependants: undefined, metNamesake: undefined, step: 'cleaning' });
  report.progress = [];
  if (refusal) {
    failWith(run, `was refused: ${refusal.message}`);
    return giveUpForNow(run);
  }
  state.tally.deleted += counts.deleted + counts.replaced;
  // Unless something was left on purpose, the next turn looks for dependants that have appeared since.
  const { skipped, skippedWaves } = state.exclusions;
  const skip = skipped.length + skippedWaves.length > 0 && decisions.findLast(({ action }) => action === 'skip');
  Object.assign(state.tally, { failed: leftovers, failures: counts.left });
  if (counts.left > 0 && skip && !metNamesake)
    Object.assign(state, {
      step: 'releasing',
      forcedBy: { action: 'release', by: skip.by, at: skip.at, reason: skip.reason },
    });
}
