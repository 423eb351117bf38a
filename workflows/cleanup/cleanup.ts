import { outageBlocker } from '../../model/diagnosis/workflow-blockers.js';
import { recordDecision } from '../../model/report/decision-record.js';
import { recordUnverified, type Report } from '../../model/report/report.js';
import { emptyTally, type CleanupRequest } from '../../model/rules/protocol.js';
import { writeTally } from '../../model/rules/receipt.js';
import { formatDuration, SECOND } from '../../model/text/duration.js';
import { call, reading, writing } from '../runtime/calls.js';
import { runWorkflow, type WorkflowDefinition } from '../runtime/runner.js';
import { newState } from '../runtime/state.js';
import { clean } from './cleaning.js';
import { deleteDependants } from './dependants.js';
import { pruneForRule } from './pruning.js';
import { isByRule, type CleanupRun, type CleanupState } from './run.js';
import { endReleased, followTriggerChange } from './trigger-change.js';

const definition: WorkflowDefinition<CleanupRequest, CleanupState> = {
  start: ({ subject, rule, object, trigger }) => ({
    ...newState(subject),
    step: rule.headStart ? 'head-start' : 'cleaning',
    job: { rule, object, trigger },
    tally: emptyTally(),
    budget: 'whole',
    passes: 0,
    forced: false,
    gaveUp: false,
  }),
  applySignals(run) {
    if (run.state.step !== 'deleting-dependants' && run.state.step !== 'pruning') applySignals(run);
    return undefined;
  },
  async step(run) {
    const { state, control } = run;
    await takeStep(run);
    if (state.step !== 'ended') return undefined;
    writeTally(control.report.receipt, state.job, state.tally, state.gaveUp);
    return { unfinished: state.gaveUp, forced: state.forced };
  },
};

/** Applies one rule to one object: let its operator go first, clean up, and only then release the finalizer. */
export function cleanup(request: CleanupRequest, carried?: CleanupState): Promise<Report> {
  return runWorkflow(definition, request, carried);
}

/**
 * Time has passed, so a cleanup that succeeded, or that its rule gave up on, is judged again before its release.
 * A person's decision stands, and so does one that may have been carried out already.
 */
function resume(state: CleanupState): void {
  if (state.forcedBy && isByRule(state.job, state.forcedBy) && !state.releaseInDoubt) state.forcedBy = undefined;
  state.step = state.forcedBy ? 'releasing' : 'cleaning';
}

function applySignals({ state, control }: CleanupRun): void {
  for (const { action, by, user, at, reason } of control.takeDecisions()) {
    const isParked = state.step === 'failing' || state.step === 'release-refused';
    if (action === 'retry' && (isParked || state.step === 'cleaning')) {
      resume(state);
      Object.assign(state, { budget: 'whole', passes: 0 });
      state.tally.refused = undefined;
    } else if (action === 'skip' && (state.step === 'release-refused' || state.tally.verdict?.release === 'never')) {
      recordDecision(control.report.receipt, { action, by, user, at, reason, uids: [state.job.object.uid], count: 1 });
      state.step = 'giving-up';
    } else if (action === 'skip' || action === 'release') {
      if (state.tally.failures === 0) control.reject(action, 'The cleanup succeeded before this was carried out.');
      else if (state.tally.verdict?.release === 'never') control.reject(action, 'This object may not be released.');
      else Object.assign(state, { step: 'releasing', forcedBy: { action, by, user, at, reason } });
    }
  }
  if (control.isAborted()) state.step = 'giving-up';
}

async function takeStep(run: CleanupRun): Promise<void> {
  const { state, control } = run;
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
        Date.now() + ((state.step === 'failing' && state.tally.verdict?.recheckMs) || control.nextRecheckMs());
      await control.park(state.recheckAt - Date.now());
      if (!control.needsAttention()) resume(state);
      return;
    case 'giving-up':
      if (state.releaseInDoubt) {
        const what = `whether ${state.job.rule.finalizer} is still in place`;
        recordUnverified(control.report.receipt, [{ what, why: 'its release got no answer' }]);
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
  const { state, control } = run;
  const waited = Date.now() - state.requestedAt;
  const remaining = (state.job.rule.headStart ?? 0) - waited;
  if (remaining <= 0) {
    state.step = 'cleaning';
    return;
  }
  await control.sleep(
    Math.min(remaining, Math.max(SECOND, waited)),
    `let the operator go first, for ${formatDuration(remaining)} more`,
  );
  const read = await call(
    () => reading('see whether the operator has finished').readTrigger(state.job),
    () => control.isAborted(),
  );
  if (read.status === 'done' && read.value !== state.job.trigger && read.value !== 'namesake')
    followTriggerChange(run, read.value);
}

async function release(run: CleanupRun): Promise<void> {
  const { state, control } = run;
  const { job, forcedBy } = state;
  // It is never cancelled: the receipt has to learn what it did.
  const called = await call(() => writing(`release ${job.rule.finalizer}`).releaseForRule(job, forcedBy !== undefined));
  if (called.status === 'interrupted') return;
  if (called.status === 'failed') state.releaseInDoubt = true;
  // A refusal is the answer to a write, which is sent only while the finalizer is in place.
  else if ('blocker' in called.value) state.releaseInDoubt = undefined;
  const result = called.status === 'failed' ? { blocker: outageBlocker(control.report, called) } : called.value;
  if ('blocker' in result) {
    control.showBlockers([result.blocker]);
    state.step = 'release-refused';
  } else if ('found' in result) {
    followTriggerChange(run, result.found);
  } else {
    endReleased(run);
  }
}
