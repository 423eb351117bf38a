import type { TeardownRequest, TeardownResult } from '../model/execution/protocol.js';
import { recordUnverified } from '../model/report/report.js';
import { applySignals } from './deletion/apply-signals.js';
import { advanceDeletion, leavesSignalsToStage, mergeResult } from './deletion/deletion.js';
import { runWorkflow, type WorkflowDefinition } from './runtime/runner.js';
import { newState, type WorkflowState } from './runtime/state.js';

const definition: WorkflowDefinition<TeardownRequest, WorkflowState> = {
  start({ subject, permits, plan, unverified = [] }) {
    const state = newState(subject, permits, plan);
    recordUnverified(state.report.receipt, unverified);
    return state;
  },
  options: ({ request }) => request.options,
  applySignals: (run) => (leavesSignalsToStage(run.state) ? undefined : applySignals(run)),
  async step(deletion) {
    const result = await advanceDeletion(deletion);
    if (!result) return undefined;
    const { control, state } = deletion;
    mergeResult(control.report.receipt, result);
    const unfinished = control.isAborted() || result.counts.left > 0 || state.isUnfinished;
    return { ...result, unfinished, forced: state.isForced };
  },
};

/** Deletes one confirmed plan, and does nothing else. */
export function teardown(request: TeardownRequest, carried?: WorkflowState): Promise<TeardownResult> {
  return runWorkflow(definition, request, carried);
}
