import { recordUnverified } from '../../model/report.js';
import type { Lapse, Trigger } from '../../model/rules/triggers.js';
import type { CleanupRun } from './run.js';

/** The object no longer calls for the job that was begun. */
export function changeCourse({ state, desk }: CleanupRun, found: Trigger | Lapse): void {
  const { report } = desk;
  const wasForced = state.forcedBy !== undefined;
  state.forcedBy = undefined;
  desk.showBlockers([]);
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
