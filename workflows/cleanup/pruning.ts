import { patched } from '@temporalio/workflow';
import { uniqueBy } from '../../model/collections.js';
import { refOf } from '../../model/kubernetes/objects.js';
import { firstOf } from '../../model/prune/protocol.js';
import type { Leftover } from '../../model/report/report.js';
import { plural } from '../../model/text/text.js';
import { isStopping, stopDeletion } from '../deletion/deletion.js';
import { outcomeOfPruning, type PruneOutcome } from '../prune/outcome.js';
import { startPruning, type PruneRun, type Pruning } from '../prune/run.js';
import { takePruneStep } from '../prune/steps.js';
import { giveUpForNow, MOST_PASSES, releaseAfterSkip, retryPolicy, succeed, type CleanupRun } from './run.js';
import { followTriggerChange, readTriggerChange } from './trigger-change.js';

/** Runs a prune as a rule's cleanup. The finalizer goes only once the object's own resources are accounted for. */
export async function pruneForRule(run: CleanupRun): Promise<void> {
  const { request, state, control } = run;
  const { rule, object } = state.job;
  if (rule.cleanup.type !== 'prune') throw new Error(`Rule ${rule.name} does not prune`);
  const { provider, threshold } = rule.cleanup;
  const behind = { object, finalizer: rule.finalizer };
  state.pruning ??= startPruning({ provider, threshold, trigger: { uid: object.uid, own: state.own }, behind });
  await stopIfReleased(run, state.pruning);
  const pruneRun = { request, state, control, pruning: state.pruning, retry: retryPolicy(run) };
  if (state.pruning.stage !== 'ended') return takePruneStep(pruneRun);

  const { plan, progress, inconclusive, lapsed } = state.pruning;
  const outcome = outcomeOfPruning(pruneRun);
  const holds = findHolds(run, pruneRun, outcome);
  addToTally(run, outcome, holds);
  Object.assign(state, { pruning: undefined, own: progress?.own ?? plan?.own ?? state.own, step: 'cleaning' });
  control.report.progress = [];
  if (control.isAborted()) return;

  const skip = control.report.receipt.decisions.findLast(({ action }) => action === 'skip');
  if (lapsed) {
    followTriggerChange(run, 'released');
  } else if (holds.length === 0) {
    succeed(run);
  } else if (skip && plan && 'sealed' in plan.work && outcome.failed.length > 0) {
    releaseAfterSkip(run, skip);
  } else if (!progress?.holds?.some(({ unplanned }) => unplanned) || ++state.passes >= MOST_PASSES) {
    await giveUpUnlessReleased(run, inconclusive ?? progress?.throttled);
  }
}

/** A prune can wait for days, and someone else may release its object meanwhile. */
async function stopIfReleased(run: CleanupRun, pruning: Pruning): Promise<void> {
  const { state, control } = run;
  const isOver = pruning.stage === 'ended' || (!!pruning.engine && isStopping(state));
  if (isOver || pruning.stage === 'planning' || control.isAborted() || !(await readTriggerChange(run))) return;
  pruning.lapsed = true;
  if (pruning.engine) stopDeletion(state);
  else pruning.stage = 'ended';
}

function findHolds(
  { state }: CleanupRun,
  { pruning }: PruneRun,
  { refusals, failed, counts }: PruneOutcome,
): Leftover[] {
  const { plan, engine, progress, failure, lapsed } = pruning;
  const self = refOf(state.job.object);
  const stoppedBy = (why: string): Leftover => ({ object: self, why: `its cleanup could not go on: ${why}` });
  if (refusals.length > 0)
    return refusals.map(({ object, message }) => (object ? { object, why: message } : stoppedBy(message)));
  if (engine && failed.length === 0 && counts.unverified > 0 && patched('hold-behind-unverified-prune'))
    return [stoppedBy(`${plural(counts.unverified, 'object')} could not be seen to be gone`)];
  // Manifests do not say which objects were the trigger's, so all of the prune has to succeed.
  if (plan && 'sealed' in plan.work && (engine ?? plan.work.sealed.total === 0)) return failed;
  if (!progress?.holds)
    return [stoppedBy(failure ?? progress?.stopped ?? (lapsed ? 'its finalizer had gone' : 'a decision came first'))];
  return progress.holds.map(({ object, why }) => (object ? { object, why } : stoppedBy(why)));
}

function addToTally({ state: { tally } }: CleanupRun, outcome: PruneOutcome, holds: Leftover[]): void {
  const { counts, changes, kept, failed, unverified } = outcome;
  const holding = new Set(holds.map(({ object }) => object.uid));
  // What other objects left behind is reported, and does not hold this one.
  const others = uniqueBy([...failed, ...kept], ({ object }) => object.uid).filter(
    ({ object }) => !holding.has(object.uid),
  );
  Object.assign(tally, {
    deleted: tally.deleted + counts.deleted + counts.replaced,
    changes: firstOf(tally.changes, changes),
    kept: firstOf(others),
    failed: firstOf(holds),
    failures: holds.length,
    unverified,
  });
}

/** A prune also fails when its object has gone from among the sources, because someone else released it. */
async function giveUpUnlessReleased(run: CleanupRun, inconclusive?: boolean): Promise<void> {
  const found = await readTriggerChange(run);
  if (found) followTriggerChange(run, found);
  else await giveUpForNow(run, inconclusive);
}
