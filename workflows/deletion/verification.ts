import { outageBlocker } from '../../model/diagnosis/workflow-blockers.js';
import { recordDecision } from '../../model/report/decision-record.js';
import { MOST_LISTED } from '../../model/report/report.js';
import { call, reading } from '../runtime/calls.js';
import { hasSkipped, NO_RESULT, type Stage } from './stage.js';

export const verification: Stage = {
  name: 'verifying',
  async run({ request: { plan, options, drain }, state, control }) {
    const aborted = control.isAborted();
    const { receipt } = control.report;
    // A skipped hook leaves no object behind.
    const skipping =
      receipt.decisions.some(({ action }) => action === 'skip') && (!state.isForced || hasSkipped(state));
    const question = {
      skipped: state.exclusions.skipped,
      aborted,
      skipping,
      takingAccess: state.lanes.flatMap(({ takesAccess }, lane) => (takesAccess ? [lane] : [])),
      unmarked: !!options.pruning && !aborted && !skipping,
      keepData: options.keepData,
      cloud: drain?.cloud,
      released: drain && receipt.decisions.flatMap(({ action, uids }) => (action === 'release' ? uids : [])),
    };
    control.showBlockers([]);
    const verified = await call(() => reading('verify what is gone').verifyPlan(plan, question));
    if (plan.accepted && (verified.status === 'done' || aborted))
      recordDecision(receipt, { ...plan.accepted, user: receipt.startedBy });
    if (verified.status === 'done') {
      const { remnants = [], cloud, kept, ...result } = verified.value;
      if (kept) receipt.kept = kept;
      if (cloud) receipt.cloud = cloud;
      if (remnants.length > 0) state.remnants = [...(state.remnants ?? []), ...remnants].slice(0, MOST_LISTED);
      return { ...result, refusals: [] };
    }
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
