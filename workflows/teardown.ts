import { CancellationScope, continueAsNew } from '@temporalio/workflow';
import { refusalBlockers } from '../model/holdups.js';
import type { TeardownRequest, TeardownResult } from '../model/protocol.js';
import { outcomeOf, recordUnverified } from '../model/report.js';
import { acceptAmendments } from './deletion/amendments.js';
import { applySignals } from './deletion/apply-signals.js';
import { forgetWatches, startState, takeStep } from './deletion/deletion.js';
import { openControl } from './runtime/control.js';
import type { WorkflowState } from './runtime/state.js';

/** Runs one confirmed plan: guard, act in waves, verify, and write the receipt. `carried` comes from the previous run. */
export async function teardown(request: TeardownRequest, carried?: WorkflowState): Promise<TeardownResult> {
  const state = carried ?? { ...startState(request.subject, request.plan), permits: request.permits };
  if (!carried) recordUnverified(state.report.receipt, request.unverified ?? []);
  const control = openControl(state, request.timing);
  const run = { request, state, control };
  acceptAmendments(run);

  // The control turns a cancellation into an abort, which still verifies and writes a receipt.
  return CancellationScope.nonCancellable(async () => {
    while (state.stage !== 'ended') {
      await applySignals(run);
      if (control.isAborted()) state.stage = 'verifying';
      if (control.shouldContinueAsNew()) return continueAsNew<typeof teardown>(request, forgetWatches(state));
      await takeStep(run);
    }
    const { report } = control;
    if (report.refusals.length > 0) return control.close('refused', refusalBlockers(report.target, report.refusals));
    return { ...control.close(outcomeOf(report.receipt, control.isAborted())), fates: state.fates };
  });
}
