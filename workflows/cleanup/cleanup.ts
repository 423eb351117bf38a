import { CancellationScope, continueAsNew } from '@temporalio/workflow';
import { formatDuration, SECOND } from '../../model/duration.js';
import { outageBlocker } from '../../model/holdups.js';
import { recordDecision, recordUnverified, type Report } from '../../model/report.js';
import { emptyTally, type CleanupRequest } from '../../model/rules/protocol.js';
import { writeTally } from '../../model/rules/receipt.js';
import { call, reading, writing } from '../calls.js';
import { openDesk } from '../desk.js';
import { forgetWatches, startState } from '../engine.js';
import { isByRule } from './attempts.js';
import { clean } from './cleaning.js';
import { deleteDependants } from './dependants.js';
import { changeCourse, endReleased } from './course.js';
import { pruneForRule } from './pruning.js';
import type { CleanupRun, CleanupState } from './run.js';

/** Applies one rule to one object: let its operator go first, clean up, and only then release the finalizer. */
export async function cleanup(request: CleanupRequest, carried?: CleanupState): Promise<Report> {
  const state = carried ?? startCleanup(request);
  const desk = openDesk(state, request.timing);
  const run = { request, state, desk };

  return CancellationScope.nonCancellable(async () => {
    while (state.step !== 'ended') {
      if (state.step !== 'deleting-dependants' && state.step !== 'pruning') carryOutDecisions(run);
      if (desk.isTimeToHandOver()) return continueAsNew<typeof cleanup>(request, forgetWatches(state));
      await takeStep(run);
    }
    writeTally(desk.report.receipt, state.job, state.tally, state.gaveUp);
    const forced = state.forced || desk.report.receipt.counts.released > 0;
    return desk.close(state.gaveUp ? 'incomplete' : forced ? 'forced' : 'clean');
  });
}

function startCleanup({ subject, rule, object, trigger }: CleanupRequest): CleanupState {
  const step = rule.headStart ? 'head-start' : 'cleaning';
  const job = { rule, object, trigger };
  return {
    ...startState(subject),
    step,
    job,
    tally: emptyTally(),
    budget: 'whole',
    passes: 0,
    forced: false,
    gaveUp: false,
  };
}

/**
 * Time has passed, so a cleanup that succeeded, or that its rule gave up on, is judged again before its release.
 * A person's decision stands, and so does one that may have been carried out already.
 */
function resume(state: CleanupState): void {
  if (state.forcedBy && isByRule(state.job, state.forcedBy) && !state.releaseInDoubt) state.forcedBy = undefined;
  state.step = state.forcedBy ? 'releasing' : 'cleaning';
}

function carryOutDecisions({ state, desk }: CleanupRun): void {
  for (const { action, by, at, reason } of desk.takeDecisions()) {
    const isParked = state.step === 'failing' || state.step === 'release-refused';
    if (action === 'retry' && (isParked || state.step === 'cleaning')) {
      resume(state);
      Object.assign(state, { budget: 'whole', passes: 0 });
    } else if (action === 'skip' && (state.step === 'release-refused' || state.tally.verdict?.release === 'never')) {
      recordDecision(desk.report.receipt, { action, by, at, reason, uids: [state.job.object.uid], count: 1 });
      state.step = 'giving-up';
    } else if (action === 'skip' || action === 'release') {
      if (state.tally.failures === 0) desk.reject(action, 'The cleanup succeeded before this was carried out.');
      else if (state.tally.verdict?.release === 'never') desk.reject(action, 'This object may not be released.');
      else Object.assign(state, { step: 'releasing', forcedBy: { action, by, at, reason } });
    }
  }
  if (desk.isAborted()) state.step = 'giving-up';
}

async function takeStep(run: CleanupRun): Promise<void> {
  const { state, desk } = run;
  if (state.step === 'cleaning' || state.step === 'releasing') state.recheckAt = undefined;
  switch (state.step) {
    case 'head-start':
      return letOperatorGoFirst(run);
    case 'cleaning':
      return clean(run);
    case 'deleting-dependants':
      return deleteDependants(run);
    case 'pruning':
      return pruneForRule(run);
    case 'releasing':
      return release(run);
    case 'failing':
    case 'release-refused':
      state.recheckAt ??=
        Date.now() + ((state.step === 'failing' && state.tally.verdict?.recheckMs) || desk.nextRecheckMs());
      await desk.park(state.recheckAt - Date.now());
      if (!desk.needsAttention()) resume(state);
      return;
    case 'giving-up':
      if (state.releaseInDoubt) {
        const what = `whether ${state.job.rule.finalizer} is still in place`;
        recordUnverified(desk.report.receipt, [{ what, why: 'its release got no answer' }]);
      }
      // If this fails, the watcher marks the object when it finds the workflow ended.
      await call(() => writing('mark the object, so that no watcher starts this again').markAborted(state.job));
      Object.assign(state, { step: 'ended', gaveUp: true });
      return;
    case 'ended':
      return;
  }
}

async function letOperatorGoFirst(run: CleanupRun): Promise<void> {
  const { state, desk } = run;
  const waited = Date.now() - state.requestedAt;
  const remaining = (state.job.rule.headStart ?? 0) - waited;
  if (remaining <= 0) {
    state.step = 'cleaning';
    return;
  }
  await desk.sleep(
    Math.min(remaining, Math.max(SECOND, waited)),
    `let the operator go first, for ${formatDuration(remaining)} more`,
  );
  const read = await call(
    () => reading('see whether the operator has finished').readTrigger(state.job),
    () => desk.isAborted(),
  );
  if (read.status === 'done' && read.value !== state.job.trigger && read.value !== 'namesake')
    changeCourse(run, read.value);
}

async function release(run: CleanupRun): Promise<void> {
  const { state, desk } = run;
  const { job, forcedBy } = state;
  // It is never cancelled: the receipt has to learn what it did.
  const called = await call(() => writing(`release ${job.rule.finalizer}`).releaseForRule(job, forcedBy !== undefined));
  if (called.status === 'interrupted') return;
  if (called.status === 'failed') state.releaseInDoubt = true;
  // A refusal is the answer to a write, which is sent only while the finalizer is in place.
  else if ('blocker' in called.value) state.releaseInDoubt = undefined;
  const result = called.status === 'failed' ? { blocker: outageBlocker(desk.report, called) } : called.value;
  if ('blocker' in result) {
    desk.showBlockers([result.blocker]);
    state.step = 'release-refused';
  } else if ('found' in result) {
    changeCourse(run, result.found);
  } else {
    endReleased(run);
  }
}
