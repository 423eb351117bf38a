import { outageBlocker } from '../../model/diagnosis/workflow-blockers.js';
import type { Work } from '../../model/prune/protocol.js';
import { applySignals } from '../deletion/apply-signals.js';
import { advanceDeletion, isRoundDue, noteFindings, spare, startDeletion } from '../deletion/deletion.js';
import type { DeletionRun } from '../deletion/stage.js';
import { call, reading } from '../runtime/calls.js';
import type { PruneRun } from './run.js';

/** Kubernetes objects are deleted as in any teardown: with its order, guards, diagnosis and signals. */
export async function deleteObjects(run: PruneRun, work: Extract<Work, { sealed: unknown }>): Promise<void> {
  const { request, state, control, pruning } = run;
  const { subject, timing } = request;
  if (!pruning.engine) {
    pruning.engine = { subject, timing, plan: work.sealed, options: work.options, permits: [] };
    startDeletion(run, work.sealed);
  }
  const deletion = { request: { ...pruning.engine, timing }, state, control, prune: pruning.job };
  await applySignals(deletion);
  if (!control.isAborted() && isRoundDue(deletion) && !(await recheck(run, deletion))) return;
  const result = await advanceDeletion(deletion);
  if (!result) return;
  noteFindings(control.report.receipt, result);
  Object.assign(pruning, { stage: 'ended', result });
}

/** A wave can wait for days, so the sources are read again before every round. Says whether the round may go on. */
async function recheck({ pruning }: PruneRun, { request, state, control }: DeletionRun): Promise<boolean> {
  // A round that finds something to spare is interrupted, and its lanes then have no full read to go by.
  const quick = state.lanes.every(({ finished, fullRead }) => finished || fullRead);
  const called = await call(
    () => reading('check desire and ownership again').recheckObjects(pruning.job, request.plan, quick),
    () => control.isInterrupted(),
  );
  if (called.status === 'failed') {
    const message = 'What is desired or owned cannot be read again, so nothing more is deleted.';
    control.showBlockers([{ ...outageBlocker(control.report, called), message }]);
    await control.park();
  }
  if (called.status !== 'done') return false;
  spare(state, called.value);
  return !control.isInterrupted();
}
