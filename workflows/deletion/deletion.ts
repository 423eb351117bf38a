import { unique } from '../../model/collections.js';
import { duePositions } from '../../model/execution/progress.js';
import { FATES, type Fate } from '../../model/execution/protocol.js';
import type { SealedPlan } from '../../model/plan/plan.js';
import { MOST_LISTED, recordUnverified, type Receipt, type Report } from '../../model/report/report.js';
import type { Run } from '../runtime/control.js';
import { newDeletionState, type DeletionState } from '../runtime/state.js';
import { guards } from './guards.js';
import { hooksStage } from './hooks.js';
import type { DeletionRun, DeletionResult, Stage } from './stage.js';
import { verification } from './verification.js';
import { lastWaves, waves } from './waves.js';
import { backUp, keepData } from './way-back.js';
import { awaitDns, findLeaks, stopGitOps } from './whole-cluster.js';

/** Every deletion goes through these, whichever workflow it is a step of. The last one always has a result. */
const STAGES: readonly [Stage, ...Stage[]] = [
  guards,
  backUp,
  keepData,
  hooksStage('pre-delete'),
  stopGitOps,
  waves,
  hooksStage('post-delete'),
  awaitDns,
  lastWaves,
  findLeaks,
  verification,
];

/** Without `deletion`, only the stages that every deletion has count. */
function stageAfter(stage: Stage, deletion?: DeletionRun): Stage {
  const later = STAGES.slice(STAGES.indexOf(stage) + 1);
  return later.find((one) => !one.applies || (deletion && one.applies(deletion))) ?? verification;
}

export function leavesSignalsToStage({ stage }: DeletionState): boolean {
  return STAGES.some(({ name, takesSignals }) => name === stage && takesSignals);
}

/** `guardsChecked`: the activity that made the plan has just checked them. Each round checks them again anyway. */
export function startDeletion({ state, control }: Run<unknown>, plan: SealedPlan, guardsChecked = false): void {
  // The guards are passed over only if they come first, so that no other stage is.
  const first = guardsChecked && STAGES[0] === guards ? stageAfter(guards) : STAGES[0];
  Object.assign(state, newDeletionState(plan), { stage: first.name });
  control.report.waves = [];
  control.showBlockers([]);
}

/** Takes a deletion one step further, and at its end returns the result for the caller to merge. */
export async function advanceDeletion(deletion: DeletionRun): Promise<DeletionResult | undefined> {
  const { state, control } = deletion;
  if (state.stage === 'ended') return resultLeftIn(control.report);
  if (control.isAborted()) stopDeletion(state);
  const stage = STAGES.find(({ name }) => name === state.stage) ?? STAGES[0];
  const result = await stage.run(deletion);
  if (result === 'next') state.stage = stageAfter(stage, deletion).name;
  if (typeof result === 'string') return undefined;
  Object.assign(state, newDeletionState());
  control.report.progress = [];
  return result;
}

/** Deletes nothing more, and goes straight to finding out what is gone. */
export function stopDeletion(state: DeletionState): void {
  state.stage = verification.name;
}

export function isStopping(state: DeletionState): boolean {
  return state.stage === verification.name;
}

export function isDeleting(state: DeletionState): boolean {
  return state.stage === waves.name;
}

export function isRoundDue({ request, state }: DeletionRun): boolean {
  if (!isDeleting(state) || state.lanes.every(({ finished }) => finished)) return false;
  const now = Date.now();
  return (
    (state.recheckAt ?? Infinity) <= now || duePositions(request.plan, state.lanes, now, request.timing).length > 0
  );
}

/** Leaves planned objects behind, with all that would take them along. */
export function spare({ exclusions }: DeletionState, uids: readonly string[]): void {
  exclusions.skipped = unique([...exclusions.skipped, ...uids]);
}

/** Before a new run. What is being watched is only a sample, and the next round takes a new one. */
export function forgetWatches<State extends DeletionState>(state: State): State {
  for (const lane of state.lanes.filter(({ watch }) => watch.length > 0))
    Object.assign(lane, { watch: [], lookAt: Date.now() });
  return state;
}

export function mergeResult(receipt: Receipt, result: DeletionResult): void {
  for (const fate of Object.keys(FATES) as Fate[]) receipt.counts[fate] += result.counts[fate];
  receipt.leftovers = [...receipt.leftovers, ...result.leftovers].slice(0, MOST_LISTED);
  noteFindings(receipt, result);
}

/** For a workflow that does its own counting. */
export function noteFindings(receipt: Receipt, { replaced, unverified }: DeletionResult): void {
  receipt.replaced = [...receipt.replaced, ...replaced].slice(0, MOST_LISTED);
  recordUnverified(receipt, unverified);
}

/** A run of 0.1.0 wrote the result into the report, and could continue as new before its caller had read it. */
export function resultLeftIn({ receipt, refusals }: Report): DeletionResult {
  const { deleted, replaced, left, unverified } = receipt.counts;
  const counts = { deleted, replaced, left, unverified };
  return { refusals: refusals.splice(0), counts, leftovers: receipt.leftovers, replaced: [], unverified: [] };
}
