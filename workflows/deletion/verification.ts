import { outageBlocker } from '../../model/diagnosis/workflow-blockers.js';
import { call, reading } from '../runtime/calls.js';
import { NO_RESULT, type Stage } from './stage.js';

export const verification: Stage = {
  name: 'verifying',
  async run({ request: { plan, options }, state, control }) {
    const aborted = control.isAborted();
    const skipping = control.report.receipt.decisions.some(({ action }) => action === 'skip');
    const question = {
      skipped: state.exclusions.skipped,
      aborted,
      skipping,
      takingAccess: state.lanes.flatMap(({ takesAccess }, lane) => (takesAccess ? [lane] : [])),
      unmarked: !!options.pruning && !aborted && !skipping,
    };
    control.showBlockers([]);
    const verified = await call(() => reading('verify what is gone').verifyPlan(plan, question));
    if (verified.status === 'done') return { ...verified.value, refusals: [] };
    if (verified.status === 'interrupted') return 'again';
    // An abort has to end even while the cluster is down.
    if (aborted) {
      const unverified = [{ what: 'which of the planned objects are gone', why: verified.message }];
      return { ...NO_RESULT, counts: { ...NO_RESULT.counts, unverified: plan.total }, unverified };
    }
    control.showBlockers([outageBlocker(control.report, verified)]);
    await control.park();
    return 'again';
  },
};
