import { CancellationScope, continueAsNew } from '@temporalio/workflow';
import { refusalBlockers } from '../model/holdups.js';
import type { TeardownRequest, TeardownResult } from '../model/protocol.js';
import { outcomeOf, recordUnverified } from '../model/report.js';
import { acceptAmendments } from './amendments.js';
import { openDesk } from './desk.js';
import { forgetWatches, startState, takeStep } from './engine.js';
import type { TeardownState } from './run.js';
import { carryOutDecisions } from './unblocking.js';

/** Runs one confirmed plan: guard, act in waves, verify, and write the receipt. `carried` comes from the previous run. */
export async function teardown(request: TeardownRequest, carried?: TeardownState): Promise<TeardownResult> {
  const state = carried ?? { ...startState(request.subject, request.plan), permits: request.permits };
  if (!carried) recordUnverified(state.report.receipt, request.unverified ?? []);
  const desk = openDesk(state, request.timing);
  const run = { request, state, desk };
  acceptAmendments(run);

  // The desk turns a cancellation into an abort, which still verifies and writes a receipt.
  return CancellationScope.nonCancellable(async () => {
    while (state.stage !== 'ended') {
      await carryOutDecisions(run);
      if (desk.isAborted()) state.stage = 'verifying';
      if (desk.isTimeToHandOver()) return continueAsNew<typeof teardown>(request, forgetWatches(state));
      await takeStep(run);
    }
    const { report } = desk;
    if (report.refusals.length > 0) return desk.close('refused', refusalBlockers(report.target, report.refusals));
    return { ...desk.close(outcomeOf(report.receipt, desk.isAborted())), fates: state.fates };
  });
}
