import { condition, workflowInfo } from '@temporalio/workflow';
import { approvalBlocker, outageBlocker } from '../model/holdups.js';
import { shortDigest, type SealedPlan } from '../model/plan.js';
import { standstillSince, startLanes } from '../model/progress.js';
import { newReport, recordUnverified, type Subject } from '../model/report.js';
import { call, reading } from './calls.js';
import type { Run, TeardownState } from './run.js';
import { whyTooLate } from './lateness.js';
import { callOrPark } from './outages.js';
import { workOnWaves } from './waves.js';

/** Where a plan stands before anything has been done about it. */
export function engineState(
  plan?: SealedPlan,
): Pick<TeardownState, 'stage' | 'lanes' | 'exclusions' | 'basis' | 'arrivals'> {
  return {
    stage: 'checking',
    lanes: plan ? startLanes(plan, Date.now()) : [],
    exclusions: { skipped: [], skippedWaves: [], spared: [] },
    basis: { holds: {}, blocked: [], newestDeletion: '' },
    arrivals: undefined,
  };
}

export function startState(subject: Subject, plan?: SealedPlan): TeardownState {
  const { workflowId, startTime } = workflowInfo();
  const report = newReport(workflowId, subject, shortDigest(plan?.digest ?? ''), plan?.total ?? 0);
  return { ...engineState(plan), report, rechecks: 0, requestedAt: startTime.getTime(), permits: [] };
}

/** Before a new run. What is being watched is only a sample, and the next round takes a new one. */
export function forgetWatches<State extends TeardownState>(state: State): State {
  for (const lane of state.lanes.filter(({ watch }) => watch.length > 0))
    Object.assign(lane, { watch: [], lookAt: Date.now() });
  return state;
}

/** Takes a plan one step further: guard, wait for approval, act in waves, verify. */
export async function takeStep(run: Run): Promise<void> {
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
  const checked = await callOrPark(desk, () => reading('check the guards').checkPlan(plan, options));
  if (!checked || desk.isAborted()) return;

  const { refusals, temporalFlags } = checked;
  const approved = desk.report.receipt.decisions.some(({ action }) => action === 'approve');
  const why = whyTooLate(state.requestedAt, timing) ?? request.approval;
  desk.report.refusals = refusals;
  if (refusals.length > 0) {
    state.stage = 'ended';
  } else if (why !== undefined && !approved) {
    state.stage = 'awaiting-approval';
    desk.showBlockers([approvalBlocker(desk.report, why, temporalFlags)]);
    desk.publish();
  } else {
    state.stage = 'deleting';
    // An approval is for the plan as it was made, and not for what has arrived while it waited.
    if (approved)
      for (const lane of state.lanes) lane.stillSince = standstillSince(state.requestedAt, Date.now(), timing);
  }
}

async function verify({ request, state, desk }: Run): Promise<void> {
  const { receipt } = desk.report;
  const aborted = desk.isAborted();
  desk.showBlockers([]);
  const skipping = receipt.decisions.some(({ action }) => action === 'skip');
  const question = {
    skipped: state.exclusions.skipped,
    aborted,
    skipping,
    takingAccess: state.lanes.flatMap(({ takesAccess }, lane) => (takesAccess ? [lane] : [])),
    unmarked: !!request.options.pruning && !aborted && !skipping,
  };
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
