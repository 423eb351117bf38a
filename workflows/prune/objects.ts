import { unique } from '../../model/collections.js';
import { outageBlocker } from '../../model/holdups.js';
import { duePositions } from '../../model/progress.js';
import type { Work } from '../../model/prune/protocol.js';
import { applySignals } from '../deletion/apply-signals.js';
import { engineState, takeStep } from '../deletion/deletion.js';
import { call, reading } from '../runtime/calls.js';
import type { Deletion } from '../runtime/state.js';
import type { PruneRun } from './run.js';

/** Kubernetes objects go through the same engine as any teardown: its order, guards, diagnosis and signals. */
export async function deleteObjects(run: PruneRun, work: Extract<Work, { sealed: unknown }>): Promise<void> {
  const { request, state, control, pruning } = run;
  if (!pruning.engine) {
    const { subject, timing } = request;
    pruning.engine = { subject, timing, plan: work.sealed, options: work.options, permits: [] };
    Object.assign(state, engineState(work.sealed));
    control.report.waves = [];
    control.showBlockers([]);
  }
  // Amendments change the request's timing, of which a new run's engine holds only a copy.
  const engine = { request: { ...pruning.engine, timing: request.timing }, state, control, prune: pruning.job };
  await applySignals(engine);
  if (control.isAborted()) state.stage = 'verifying';
  if (!isAboutToDelete(engine) || (await recheck(run, engine))) await takeStep(engine);
  if (state.stage === 'ended') pruning.stage = 'ended';
}

function isAboutToDelete({ request, state }: Deletion): boolean {
  if (state.stage !== 'deleting' || state.lanes.every(({ finished }) => finished)) return false;
  const now = Date.now();
  return (
    (state.recheckAt ?? Infinity) <= now || duePositions(request.plan, state.lanes, now, request.timing).length > 0
  );
}

/** A wave can wait for days, so the sources are read again before every round. Says whether the round may go on. */
async function recheck({ pruning }: PruneRun, { request, state, control }: Deletion): Promise<boolean> {
  const called = await call(
    () => reading('check desire and ownership again').recheckObjects(pruning.job, request.plan),
    () => control.isInterrupted(),
  );
  if (called.status === 'failed') {
    const message = 'What is desired or owned cannot be read again, so nothing more is deleted.';
    control.showBlockers([{ ...outageBlocker(control.report, called), message }]);
    await control.park();
  }
  if (called.status !== 'done') return false;
  state.exclusions.skipped = unique([...state.exclusions.skipped, ...called.value]);
  return !control.isInterrupted();
}
