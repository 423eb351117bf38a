import { unique } from '../../model/collections.js';
import { outageBlocker } from '../../model/holdups.js';
import { duePositions } from '../../model/progress.js';
import type { Work } from '../../model/prune/protocol.js';
import { call, reading } from '../calls.js';
import { engineState, takeStep } from '../engine.js';
import type { Run } from '../run.js';
import { carryOutDecisions } from '../unblocking.js';
import type { PruneRun } from './run.js';

/** Kubernetes objects go through the same engine as any teardown: its order, guards, diagnosis and signals. */
export async function deleteObjects(run: PruneRun, work: Extract<Work, { sealed: unknown }>): Promise<void> {
  const { request, state, desk, pruning } = run;
  if (!pruning.engine) {
    const { subject, timing } = request;
    pruning.engine = { subject, timing, plan: work.sealed, options: work.options, permits: [] };
    Object.assign(state, engineState(work.sealed));
    desk.report.waves = [];
    desk.showBlockers([]);
  }
  // Amendments change the request's timing, of which a new run's engine holds only a copy.
  const engine = { request: { ...pruning.engine, timing: request.timing }, state, desk, prune: pruning.job };
  await carryOutDecisions(engine);
  if (desk.isAborted()) state.stage = 'verifying';
  if (!isAboutToDelete(engine) || (await recheck(run, engine))) await takeStep(engine);
  if (state.stage === 'ended') pruning.stage = 'ended';
}

function isAboutToDelete({ request, state }: Run): boolean {
  if (state.stage !== 'deleting' || state.lanes.every(({ finished }) => finished)) return false;
  const now = Date.now();
  return (
    (state.recheckAt ?? Infinity) <= now || duePositions(request.plan, state.lanes, now, request.timing).length > 0
  );
}

/** A wave can wait for days, so the sources are read again before every round. Says whether the round may go on. */
async function recheck({ pruning }: PruneRun, { request, state, desk }: Run): Promise<boolean> {
  const called = await call(
    () => reading('check desire and ownership again').recheckObjects(pruning.job, request.plan),
    () => desk.isInterrupted(),
  );
  if (called.status === 'failed') {
    const message = 'What is desired or owned cannot be read again, so nothing more is deleted.';
    desk.showBlockers([{ ...outageBlocker(desk.report, called), message }]);
    await desk.park();
  }
  if (called.status !== 'done') return false;
  state.exclusions.skipped = unique([...state.exclusions.skipped, ...called.value]);
  return !desk.isInterrupted();
}
