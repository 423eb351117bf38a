import { CancellationScope, condition, continueAsNew, workflowInfo } from '@temporalio/workflow';
import { approvalBlocker, refusalBlockers } from '../../model/holdups.js';
import { describe, refOf } from '../../model/objects.js';
import type { ReplaceRequest } from '../../model/replace/protocol.js';
import { describeOnlyCopy, firstReport, isUnderWay, isWritten } from '../../model/replace/records.js';
import { MOST_LISTED, outcomeOf, recordDecision, type Report } from '../../model/report.js';
import { acceptAmendments } from '../amendments.js';
import { call, reading, writing } from '../calls.js';
import { openDesk } from '../desk.js';
import { forgetWatches, startState } from '../engine.js';
import { awaitRollouts, beginRollouts } from './rollouts.js';
import { entryAt, record, type ReplaceRun, type ReplaceState } from './run.js';
import { whyTooLate } from '../lateness.js';
import { callOrPark } from '../outages.js';
import { deleteOld, giveUp, recheckSurvivors, write } from './turns.js';

/** Brings objects to their manifests one by one: update where the server allows it, and otherwise delete and create. */
export async function replace(request: ReplaceRequest, carried?: ReplaceState): Promise<Report> {
  const state = carried ?? startReplacing(request);
  const desk = openDesk(state, request.timing);
  const run = { request, state, desk };
  acceptAmendments(run);

  return CancellationScope.nonCancellable(async () => {
    while (state.step !== 'ended') {
      if (state.step !== 'deleting') await carryOutDecisions(run);
      if (desk.isTimeToHandOver()) return continueAsNew<typeof replace>(request, forgetWatches(state));
      await (desk.isAborted() && state.step !== 'deleting' ? abort(run) : takeStep(run));
    }
    await discardManifests(run);
    return close(run);
  });
}

function startReplacing(request: ReplaceRequest): ReplaceState {
  return {
    ...startState(request.subject),
    report: firstReport(workflowInfo().workflowId, request),
    permits: request.permits,
    step: 'checking',
    index: 0,
    awaited: [],
    temporalFlags: [],
  };
}

async function takeStep(run: ReplaceRun): Promise<void> {
  const { request, state, desk } = run;
  switch (state.step) {
    case 'checking':
      return checkGuards(run);
    case 'awaiting-approval':
      return condition(() => desk.needsAttention());
    case 'writing':
      if (state.index < request.replacements.length) return write(run);
      await recheckSurvivors(run);
      beginRollouts(run);
      return;
    case 'deleting':
      return deleteOld(run);
    case 'rolling-out':
      if (state.awaited.length > 0) return awaitRollouts(run);
      state.step = 'ended';
      return;
    case 'ended':
      return;
  }
}

async function carryOutDecisions(run: ReplaceRun): Promise<void> {
  const { state, desk } = run;
  for (const decision of desk.takeDecisions()) {
    if (decision.action === 'approve') state.step = 'checking';
    if (decision.action !== 'skip') continue;
    const { action, by, at, reason, blockers, narrowed } = decision;
    const isMeant = (index: number): boolean =>
      blockers.some(({ object }) => describe(object) === describe(entryAt(run, index)[0].address));
    const uids = blockers.flatMap(({ object }) => object.uid || []);
    const turnIsMeant =
      state.step === 'writing' && state.index < run.request.replacements.length && isMeant(state.index);
    // A plain skip also reaches the stuck rollouts that the report had no room for.
    const rollouts = state.awaited.filter(
      ({ index, progressAt }) =>
        blockers.some(({ cause }) => cause === 'not-ready') &&
        (isMeant(index) || (!narrowed && Date.parse(at) - progressAt >= run.request.timing.stuckAfterMs)),
    );
    if (!turnIsMeant && rollouts.length === 0) {
      desk.reject(action, 'What it was meant for had been resolved meanwhile.');
      continue;
    }
    recordDecision(desk.report.receipt, { action, by, at, reason, uids, count: rollouts.length || 1 });
    state.awaited = state.awaited.filter((one) => !rollouts.includes(one));
    if (turnIsMeant) await giveUp(run, 'It was skipped.');
  }
}

/** The worker's guards have the last word, and speak for every object before the first is changed. */
async function checkGuards({ request, state, desk }: ReplaceRun): Promise<void> {
  const { replacements, cascade, options, timing } = request;
  const olds = replacements.flatMap(({ action, address, uid }) =>
    action === 'recreate' && uid ? [{ ...address, uid }] : [],
  );
  const checked = await callOrPark(desk, () =>
    reading('check the guards').checkReplacements(olds, { cascade, options }),
  );
  if (!checked || desk.isAborted()) return;

  const { refusals, temporalFlags } = checked;
  const why = whyTooLate(state.requestedAt, timing);
  const approved = desk.report.receipt.decisions.some(({ action }) => action === 'approve');
  desk.report.refusals = refusals;
  Object.assign(state, { temporalFlags, step: refusals.length > 0 ? 'ended' : 'writing' });
  if (refusals.length === 0 && !approved && why !== undefined) {
    state.step = 'awaiting-approval';
    desk.showBlockers([approvalBlocker(desk.report, why, temporalFlags)]);
    desk.publish();
  }
}

async function abort(run: ReplaceRun): Promise<void> {
  const { request, state, desk } = run;
  if (state.step === 'writing' && state.index < request.replacements.length)
    await giveUp(run, 'The replacement was aborted.');
  for (const [index, entry] of (desk.report.replacements ?? []).entries()) {
    if (isUnderWay(entry))
      record(run, index, { state: 'left', detail: 'The replacement was aborted before its turn.' });
  }
  state.step = 'ended';
}

const THROUGH_AN_OUTAGE = { initialInterval: '250ms', maximumInterval: '30s', maximumAttempts: 120 } as const;

async function discardManifests({ request, desk }: ReplaceRun): Promise<void> {
  const stored = request.replacements.flatMap(({ manifest }) =>
    manifest && !('inline' in manifest) ? [manifest] : [],
  );
  if (stored.length === 0) return;
  const replacements = request.replacements.filter(({ manifest }, index) => {
    const entry = desk.report.replacements?.[index];
    return manifest && 'staged' in manifest && entry && !isWritten(entry);
  });
  const spent = stored.filter((one) => !replacements.some(({ manifest }) => manifest === one));
  const wasAborted = desk.isAborted();
  // Nothing else would ever remove a copy of a Secret, so an outage is sat out. An abort has to end even during one.
  const called = await call(
    () =>
      writing('remove the stored manifests', wasAborted ? {} : { retry: THROUGH_AN_OUTAGE }).discardManifests(spent, {
        replacements,
        token: request.token,
      }),
    () => !wasAborted && desk.isAborted(),
  );
  if (called.status === 'done') {
    for (const { copy, secret } of called.value ?? [])
      desk.report.receipt.leftovers.push({ object: refOf(copy), why: describeOnlyCopy(secret) });
    return;
  }
  const trouble = called.status === 'failed' ? called.message : 'the replacement was aborted';
  const why = `it holds a copy of a Secret's manifest, and could not be deleted: ${trouble}`;
  for (const one of stored) if ('staged' in one) desk.report.receipt.leftovers.push({ object: refOf(one.staged), why });
}

function close({ desk }: ReplaceRun): Report {
  const { report } = desk;
  const { receipt, refusals, replacements = [] } = report;
  if (refusals.length > 0) return desk.close('refused', refusalBlockers(report.target, refusals));
  const unfinished = replacements
    .filter((entry) => !isWritten(entry) || entry.ready === false)
    .map(({ object, detail }) => ({ object, why: detail ?? 'Its rollout was not waited for.' }));
  const others = receipt.leftovers.filter(({ object }) => !unfinished.some((one) => one.object.uid === object.uid));
  receipt.leftovers = [...unfinished, ...others].slice(0, MOST_LISTED);
  return desk.close(receipt.leftovers.length > 0 ? 'incomplete' : outcomeOf(receipt, desk.isAborted()));
}
