import { patched, workflowInfo } from '@temporalio/workflow';
import { outageBlocker } from '../../model/diagnosis/workflow-blockers.js';
import { describe, refOf } from '../../model/kubernetes/objects.js';
import {
  copiesOf,
  describeOnlyCopy,
  firstReport,
  isUnderWay,
  isWritten,
  type ReplaceRequest,
} from '../../model/replace/protocol.js';
import { recordDecision } from '../../model/report/decision-record.js';
import { MOST_LISTED, type Ending, type Report } from '../../model/report/report.js';
import { checkGuards } from '../runtime/approval.js';
import { call, reading, writing } from '../runtime/calls.js';
import { runWorkflow, type WorkflowDefinition } from '../runtime/runner.js';
import { newState } from '../runtime/state.js';
import { awaitRollouts, beginRollouts } from './rollouts.js';
import { entryAt, record, type ReplaceRun, type ReplaceState } from './run.js';
import { deleteOld, giveUp, recheckSurvivors, write } from './turns.js';

const definition: WorkflowDefinition<ReplaceRequest, ReplaceState> = {
  start: (request) => ({
    ...newState(request.subject, request.permits),
    report: firstReport(workflowInfo().workflowId, request),
    step: 'checking',
    index: 0,
    awaited: [],
    temporalFlags: [],
  }),
  options: ({ request }) => request.options,
  applySignals: (run) => (run.state.step === 'deleting' ? undefined : applySignals(run)),
  async step(run) {
    const { state, control } = run;
    await (control.isAborted() && state.step !== 'deleting' ? abort(run) : takeStep(run));
    return state.step === 'ended' && (await discardManifests(run)) ? end(run) : undefined;
  },
};

/** Brings objects to their manifests one by one: update where the server allows it, and otherwise delete and create. */
export function replace(request: ReplaceRequest, carried?: ReplaceState): Promise<Report> {
  return runWorkflow(definition, request, carried);
}

async function takeStep(run: ReplaceRun): Promise<void> {
  const { request, state } = run;
  switch (state.step) {
    case 'checking':
    case 'awaiting-approval':
      return checkEveryObject(run);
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

async function applySignals(run: ReplaceRun): Promise<void> {
  const { state, control } = run;
  for (const decision of control.takeDecisions()) {
    if (decision.action !== 'skip') continue;
    const { action, by, user, at, reason, blockers, narrowed } = decision;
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
      control.reject(action, 'What it was meant for had been resolved meanwhile.');
      continue;
    }
    recordDecision(control.report.receipt, { action, by, user, at, reason, uids, count: rollouts.length || 1 });
    state.awaited = state.awaited.filter((one) => !rollouts.includes(one));
    if (turnIsMeant) await giveUp(run, 'It was skipped.');
  }
}

/** The guards speak for every object before the first is changed. */
async function checkEveryObject(run: ReplaceRun): Promise<void> {
  const { replacements, cascade, options } = run.request;
  const olds = replacements.flatMap(({ action, address, uid }) =>
    action === 'recreate' && uid ? [{ ...address, uid }] : [],
  );
  const checked = await checkGuards(run, () =>
    reading('check the guards').checkReplacements(olds, { cascade, options }, copiesOf(replacements)),
  );
  if (!checked) return;
  const { refusals, temporalFlags } = checked;
  run.control.report.refusals = refusals;
  Object.assign(run.state, { temporalFlags, step: refusals.length > 0 ? 'ended' : 'writing' });
}

async function abort(run: ReplaceRun): Promise<void> {
  const { request, state, control } = run;
  if (state.step === 'writing' && state.index < request.replacements.length)
    await giveUp(run, 'The replacement was aborted.');
  for (const [index, entry] of (control.report.replacements ?? []).entries()) {
    if (isUnderWay(entry))
      record(run, index, { state: 'left', detail: 'The replacement was aborted before its turn.' });
  }
  state.step = 'ended';
}

const THROUGH_AN_OUTAGE = { initialInterval: '250ms', maximumInterval: '30s', maximumAttempts: 120 } as const;

/** Says whether the replacement may end. */
async function discardManifests({ request, control }: ReplaceRun): Promise<boolean> {
  const stored = request.replacements.flatMap(({ manifest }) =>
    manifest && !('inline' in manifest) ? [manifest] : [],
  );
  if (stored.length === 0) return true;
  const replacements = request.replacements.filter(({ manifest }, index) => {
    const entry = control.report.replacements?.[index];
    return manifest && 'staged' in manifest && entry && !isWritten(entry);
  });
  const spent = stored.filter((one) => !replacements.some(({ manifest }) => manifest === one));
  const wasAborted = control.isAborted();
  // Nothing else would ever remove a copy of a Secret, so an outage is sat out. An abort has to end even during one.
  const called = await call(
    () =>
      writing('remove the stored manifests', wasAborted ? {} : { retry: THROUGH_AN_OUTAGE }).discardManifests(spent, {
        replacements,
        token: request.token,
      }),
    () => !wasAborted && control.isAborted(),
  );
  if (called.status === 'done') {
    for (const { copy, secret } of called.value ?? [])
      control.report.receipt.leftovers.push({ object: refOf(copy), why: describeOnlyCopy(secret) });
    return true;
  }
  const isDenied = called.status === 'failed' && (called.type === 'forbidden' || called.type === 'unauthorized');
  if (isDenied && !wasAborted && patched('block-on-denied-discard')) {
    control.showBlockers([outageBlocker(control.report, called)]);
    await control.park();
    return false;
  }
  const trouble = called.status === 'failed' ? called.message : 'the replacement was aborted';
  const why = `it holds a copy of a Secret's manifest, and could not be deleted: ${trouble}`;
  for (const one of stored)
    if ('staged' in one) control.report.receipt.leftovers.push({ object: refOf(one.staged), why });
  return true;
}

function end({ control }: ReplaceRun): Ending {
  const { receipt, refusals, replacements = [] } = control.report;
  if (refusals.length > 0) return { refusals };
  const unfinished = replacements
    .filter((entry) => !isWritten(entry) || entry.ready === false)
    .map(({ object, detail }) => ({ object, why: detail ?? 'Its rollout was not waited for.' }));
  const others = receipt.leftovers.filter(({ object }) => !unfinished.some((one) => one.object.uid === object.uid));
  receipt.leftovers = [...unfinished, ...others].slice(0, MOST_LISTED);
  return { unfinished: receipt.leftovers.length > 0 || control.isAborted() };
}
