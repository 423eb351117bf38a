import { recordDecision } from '../../model/report/decision-record.js';
import { recordUnverified } from '../../model/report/report.js';
import { leakOfCleanup } from '../../model/rules/receipt.js';
import type { Trigger, TriggerEnd } from '../../model/rules/triggers.js';
import { call, reading } from '../runtime/calls.js';
import { isByRule, type CleanupRun } from './run.js';

/** Why the job cannot go on as it began, if it cannot. A read that fails proves nothing. */
export async function readChange(
  { state: { job } }: CleanupRun,
  beforeDependants: boolean,
): Promise<Trigger | TriggerEnd | 'namesake' | undefined> {
  const read = await call(() =>
    reading('see whether the object still needs its cleanup').readTrigger(job, beforeDependants),
  );
  return read.status === 'done' && read.value !== job.trigger ? read.value : undefined;
}

/** What the object calls for now, if that is no longer the job. */
export async function readTriggerChange(run: CleanupRun): Promise<Trigger | TriggerEnd | undefined> {
  const found = await readChange(run, false);
  return found === 'namesake' ? undefined : found;
}

/** The finalizer is off by our own doing. If that was forced, the receipt says by whom. */
export function endReleased({ state, control }: CleanupRun): void {
  const { job, forcedBy, tally } = state;
  const { receipt } = control.report;
  if (forcedBy) {
    recordDecision(receipt, {
      mayLeak: leakOfCleanup(job, tally),
      ...forcedBy,
      finalizer: job.rule.finalizer,
      uids: [job.object.uid],
      count: 1,
    });
    receipt.counts.released += 1;
  }
  state.step = 'ended';
}

/** The object no longer calls for the job that was begun. */
export function followTriggerChange(run: CleanupRun, found: Trigger | TriggerEnd): void {
  const { state, control } = run;
  const { report } = control;
  control.showBlockers([]);
  if (found === 'released' && state.releaseInDoubt) {
    // The cleanup had succeeded. What has failed since then is only the reading of its object.
    if (!state.forcedBy) Object.assign(state.tally, { failed: [], failures: 0 });
    endReleased(run);
    return;
  }
  const wasForced = state.forcedBy !== undefined;
  if (state.forcedBy && !isByRule(state.job, state.forcedBy))
    control.reject(state.forcedBy.action, 'Nothing was forced: the object had changed or gone meanwhile.');
  state.forcedBy = undefined;
  state.releaseInDoubt = undefined;
  switch (found) {
    case 'deleted':
    case 'opted-out':
      // A deletion asks for more than an opt-out does. The same workflow takes it on, so that two never run at once.
      Object.assign(state, {
        job: { ...state.job, trigger: found },
        budget: 'whole',
        step: state.step === 'head-start' ? 'head-start' : 'cleaning',
      });
      state.tally.kept = [];
      report.trigger = found;
      return;
    case 'opted-in':
      Object.assign(state.tally, { failed: [], failures: 0, kept: [] });
      report.note = 'The object opted back in, so the cleanup stopped and the finalizer stays.';
      state.step = 'ended';
      return;
    case 'released':
      report.note = `Something else released ${state.job.rule.finalizer} first, so the cleanup stopped.`;
      // With our own attempts failing, there is no reason to think that whoever did so had cleaned up.
      state.forced = wasForced || state.tally.failures > 0;
      if (state.step !== 'releasing')
        recordUnverified(report.receipt, [{ what: 'the cleanup', why: 'something else released the finalizer first' }]);
      state.step = 'ended';
  }
}
