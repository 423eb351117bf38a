import { firstOf, type PruneRequest } from '../../model/prune/protocol.js';
import { recordUnverified, type Ending, type Report } from '../../model/report/report.js';
import type { Run } from '../runtime/control.js';
import { runWorkflow, type WorkflowDefinition } from '../runtime/runner.js';
import { newState, type WorkflowState } from '../runtime/state.js';
import { outcomeOfPruning } from './outcome.js';
import { startPruning, type PruneRun, type Pruning } from './run.js';
import { adoptPlan, takePruneStep } from './steps.js';

type PruneState = WorkflowState & { pruning: Pruning };

const RETRY = { initialInterval: '250ms', backoffCoefficient: 2, maximumAttempts: 5 } as const;

function pruneRunOf(run: Run<PruneRequest, PruneState>): PruneRun {
  return { ...run, pruning: run.state.pruning, retry: RETRY };
}

const definition: WorkflowDefinition<PruneRequest, PruneState> = {
  start: ({ subject, permits, job, confirmed }) => ({
    ...newState(subject, permits),
    pruning: { ...startPruning(job), confirmed: !!confirmed },
  }),
  begin(run) {
    if (run.request.confirmed) adoptPlan(pruneRunOf(run), run.request.confirmed);
  },
  options({ state: { pruning } }) {
    const work = pruning.plan?.work;
    return pruning.engine?.options ?? (work && 'options' in work ? work.options : { allowUnverified: true });
  },
  async step(run) {
    const { pruning } = run.state;
    if (pruning.stage !== 'ended') await takePruneStep(pruneRunOf(run));
    return pruning.stage === 'ended' ? end(pruneRunOf(run)) : undefined;
  },
  carry: (request) => ({ ...request, confirmed: undefined }),
};

/** Deletes what is owned and that no group desires: plan, approve if it is much, recheck, delete, write the receipt. */
export function prune(request: PruneRequest, carried?: PruneState): Promise<Report> {
  return runWorkflow(definition, request, carried);
}

function end(run: PruneRun): Ending {
  const { pruning, control } = run;
  const { receipt } = control.report;
  const { plan, failure } = pruning;
  const { refusals, counts, changes, kept, failed, unverified } = outcomeOfPruning(run);
  Object.assign(receipt.counts, counts, { kept: plan?.keptCount ?? 0 });
  Object.assign(receipt, { changes, leftovers: firstOf(failed, kept), ignored: plan?.ignored });
  recordUnverified(receipt, unverified);
  if (refusals.length === 0 && failure !== undefined)
    recordUnverified(receipt, [{ what: 'how far the deletes came', why: failure }]);
  return { refusals, unfinished: control.isAborted() || failed.length > 0 || !!plan?.partial || failure !== undefined };
}
