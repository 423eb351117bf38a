import { CancellationScope, condition, continueAsNew, workflowInfo } from '@temporalio/workflow';
import { formatDuration } from '../model/duration.js';
import { approvalBlocker, outageBlocker, refusalBlockers } from '../model/holdups.js';
import { shortDigest } from '../model/plan.js';
import { startLanes } from '../model/progress.js';
import type { TeardownRequest, TeardownResult } from '../model/protocol.js';
import { newReport, outcomeOf, recordUnverified } from '../model/report.js';
import { acceptAmendments } from './amendments.js';
import { call, reading } from './calls.js';
import { openDesk } from './desk.js';
import type { Run, TeardownState } from './run.js';
import { carryOutDecisions } from './unblocking.js';
import { workOnWaves } from './waves.js';

/** Runs one confirmed plan: guard, act in waves, verify, and write the receipt. `carried` comes from the previous run. */
export async function teardown(request: TeardownRequest, carried?: TeardownState): Promise<TeardownResult> {
  const state = carried ?? startState(request);
  const desk = openDesk(state, request.timing);
  const run = { request, state, desk };
  acceptAmendments(run);

  // The desk turns a cancellation into an abort, which still verifies and writes a receipt.
  return CancellationScope.nonCancellable(async () => {
    while (state.stage !== 'ended') {
      await carryOutDecisions(run);
      if (desk.isAborted()) state.stage = 'verifying';
      if (desk.isTimeToHandOver()) return handOver(run);
      await takeStep(run);
    }
    const { report } = desk;
    if (report.refusals.length > 0) return desk.close('refused', refusalBlockers(report.target, report.refusals));
    return { ...desk.close(outcomeOf(report.receipt, desk.isAborted())), fates: state.fates };
  });
}

function startState({ subject, plan, permits }: TeardownRequest): TeardownState {
  const { workflowId, startTime } = workflowInfo();
  return {
    report: newReport(workflowId, subject, shortDigest(plan.digest), plan.total),
    rechecks: 0,
    stage: 'checking',
    requestedAt: startTime.getTime(),
    lanes: startLanes(plan, Date.now()),
    exclusions: { skipped: [], skippedWaves: [], spared: [] },
    permits,
    basis: { holds: {}, blocked: [], newestDeletion: '' },
    outOfSight: [],
  };
}

function handOver({ request, state }: Run): Promise<never> {
  // What is being watched is only a sample, and the next round takes a new one.
  for (const lane of state.lanes.filter(({ watch }) => watch.length > 0))
    Object.assign(lane, { watch: [], lookAt: Date.now() });
  return continueAsNew<typeof teardown>(request, state);
}

async function takeStep(run: Run): Promise<void> {
  const { state, desk } = run;
  switch (state.stage) {
    case 'checking':
      return checkGuards(run);
    case 'awaiting-approval':
      return condition(() => desk.needsAttention());
    case 'deleting':
      if (state.lanes.some(({ finished }) => !finished)) return workOnWaves(run);
      state.stage = 'verifying';
      return;
    case 'verifying':
      return verify(run);
    case 'ended':
      return;
  }
}

/** The worker's guards have the last word, and speak before anything is deleted. */
async function checkGuards({ request, state, desk }: Run): Promise<void> {
  const { plan, options, timing } = request;
  const checked = await call(
    () => reading('check the guards').checkPlan(plan, options),
    () => desk.isAborted(),
  );
  if (checked.status === 'interrupted' || desk.isAborted()) return;
  desk.showBlockers(checked.status === 'failed' ? [outageBlocker(desk.report, checked)] : []);
  if (checked.status === 'failed') return desk.park();

  const { refusals, temporalFlags } = checked.value;
  const waited = Date.now() - state.requestedAt;
  const approved = desk.report.receipt.decisions.some(({ action }) => action === 'approve');
  desk.report.refusals = refusals;
  if (refusals.length > 0) {
    state.stage = 'ended';
  } else if (waited > (timing.approveAfterMs ?? Infinity) && !approved) {
    state.stage = 'awaiting-approval';
    desk.showBlockers([
      approvalBlocker(
        desk.report,
        `it was confirmed ${formatDuration(waited)} before a worker could start it`,
        temporalFlags,
      ),
    ]);
    desk.publish();
  } else {
    state.stage = 'deleting';
  }
}

async function verify({ request, state, desk }: Run): Promise<void> {
  const { receipt } = desk.report;
  const aborted = desk.isAborted();
  desk.showBlockers([]);
  const question = { skipped: state.exclusions.skipped, aborted, outOfSight: state.outOfSight };
  const verified = await call(() => reading('verify what is gone').verifyPlan(request.plan, question));
  if (verified.status === 'done') {
    const { counts, leftovers, replaced, unverified, fates } = verified.value;
    Object.assign(receipt, { counts: { ...receipt.counts, ...counts }, leftovers, replaced });
    recordUnverified(receipt, unverified);
    Object.assign(state, { fates, stage: 'ended' });
  } else if (verified.status === 'failed' && aborted) {
    // An abort has to end even while the cluster is down.
    receipt.counts.unverified = receipt.counts.planned;
    recordUnverified(receipt, [{ what: 'which of the planned objects are gone', why: verified.message }]);
    state.stage = 'ended';
  } else if (verified.status === 'failed') {
    desk.showBlockers([outageBlocker(desk.report, verified)]);
    await desk.park();
  }
}
