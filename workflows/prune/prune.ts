import { CancellationScope, continueAsNew } from '@temporalio/workflow';
import { refusalBlockers } from '../../model/holdups.js';
import type { PruneRequest } from '../../model/prune/protocol.js';
import { firstOf } from '../../model/prune/receipt.js';
import { isSkippedUnseen, recordUnverified, type Report } from '../../model/report.js';
import { acceptAmendments } from '../amendments.js';
import { openDesk } from '../desk.js';
import { forgetWatches, startState } from '../engine.js';
import type { TeardownState } from '../run.js';
import { outcomeOfPruning } from './outcome.js';
import { startPruning, type PruneRun, type Pruning } from './run.js';
import { adoptPlan, takePruneStep, whyLate } from './steps.js';

type PruneState = TeardownState & { pruning: Pruning };

const RETRY = { initialInterval: '250ms', backoffCoefficient: 2, maximumAttempts: 5 } as const;

/** Deletes what is owned and that no group desires: plan, approve if it is much, recheck, delete, write the receipt. */
export async function prune(request: PruneRequest, carried?: PruneState): Promise<Report> {
  const { subject, job, confirmed, permits, timing } = request;
  const state = carried ?? {
    ...startState(subject),
    permits,
    pruning: { ...startPruning(job), confirmed: !!confirmed },
  };
  const { pruning } = state;
  const desk = openDesk(state, timing);
  const run = { request, state, desk, pruning, retry: RETRY };
  if (confirmed && !carried) adoptPlan(run, confirmed, whyLate(run, confirmed));
  const work = pruning.plan?.work;
  const options = pruning.engine?.options ?? (work && 'options' in work ? work.options : { allowUnverified: true });
  acceptAmendments({ request: { timing, options }, state, desk });

  return CancellationScope.nonCancellable(async () => {
    while (pruning.stage !== 'ended') {
      await takePruneStep(run);
      if (desk.isTimeToHandOver())
        return continueAsNew<typeof prune>({ ...request, confirmed: undefined }, forgetWatches(state));
    }
    return close(run);
  });
}

function close(run: PruneRun): Report {
  const { pruning, desk } = run;
  const { report } = desk;
  const { receipt } = report;
  const { plan, failure } = pruning;
  const { refusals, counts, changes, kept, failed, unverified } = outcomeOfPruning(run);
  Object.assign(receipt.counts, counts, { kept: plan?.keptCount ?? 0 });
  Object.assign(receipt, { changes, leftovers: firstOf(failed, kept), ignored: plan?.ignored });
  recordUnverified(receipt, unverified);
  report.refusals = refusals;
  if (refusals.length > 0) return desk.close('refused', refusalBlockers(report.target, refusals));
  if (failure !== undefined) recordUnverified(receipt, [{ what: 'how far the deletes came', why: failure }]);
  const isUnfinished = failed.length > 0 || plan?.partial || failure !== undefined || isSkippedUnseen(receipt);
  if (desk.isAborted() || isUnfinished) return desk.close('incomplete');
  return desk.close(receipt.counts.released > 0 ? 'forced' : 'clean');
}
