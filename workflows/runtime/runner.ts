import { CancellationScope, continueAsNew } from '@temporalio/workflow';
import { refusalBlockers } from '../../model/diagnosis/workflow-blockers.js';
import type { TeardownResult, Timing } from '../../model/execution/protocol.js';
import { outcomeOf, type Ending } from '../../model/report/report.js';
import { acceptAmendments, type AmendableOptions } from '../deletion/amendments.js';
import { forgetWatches } from '../deletion/deletion.js';
import { openControl, type Run } from './control.js';
import type { WorkflowState } from './state.js';

/** What sets one workflow type apart from the others. */
export interface WorkflowDefinition<Request, State extends WorkflowState> {
  start(request: Request): State;
  /** Runs once, before the first step of the first run. */
  begin?(run: Run<Request, State>): void;
  /** What the `amend` update changes. Without it the workflow has no such update. */
  options?(run: Run<Request, State>): AmendableOptions;
  applySignals?(run: Run<Request, State>): Promise<void> | undefined;
  /** Does one short piece of work, or waits until something needs attention. The last step says how it ended. */
  step(run: Run<Request, State>): Promise<Ending | undefined>;
  /** The request for the next run, where part of it is needed only once. */
  carry?(request: Request): Request;
}

/** The main loop of every workflow that has a report. `carried` comes from the previous run. */
export function runWorkflow<Request extends { timing: Timing }, State extends WorkflowState>(
  definition: WorkflowDefinition<Request, State>,
  request: Request,
  carried: State | undefined,
): Promise<TeardownResult> {
  const state = carried ?? definition.start(request);
  const control = openControl(state, request.timing);
  const run = { request, state, control };
  if (!carried) definition.begin?.(run);
  if (definition.options) acceptAmendments(run, definition.options(run));

  // A cancellation has become an abort, which still verifies and writes a receipt.
  return CancellationScope.nonCancellable(async () => {
    for (;;) {
      // Even an empty await would put a waiting signal's memo update ahead of the first activity, against stored histories.
      const applying = definition.applySignals?.(run);
      if (applying) await applying;
      if (control.shouldContinueAsNew())
        return continueAsNew(definition.carry?.(request) ?? request, forgetWatches(state));
      const ending = await definition.step(run);
      if (!ending) continue;

      const { report } = control;
      const { refusals = [], fates } = ending;
      report.refusals = refusals;
      report.receipt.leftovers.push(...(state.remnants ?? []));
      return { ...control.close(outcomeOf(report.receipt, ending), refusalBlockers(report.target, refusals)), fates };
    }
  });
}
