import { condition } from '@temporalio/workflow';
import { outageBlocker } from '../../model/diagnosis/workflow-blockers.js';
import { hookBlocker, SKIPPED_HOOK } from '../../model/helm/blockers.js';
import type { Hook, HookEvent } from '../../model/helm/release.js';
import { leftoverOf } from '../../model/impact/remnants.js';
import { describe, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import { recordDecision } from '../../model/report/decision-record.js';
import { SECOND } from '../../model/text/duration.js';
import { call, writing } from '../runtime/calls.js';
import type { HookProgress } from '../runtime/state.js';
import { approveArrivals } from './arrivals.js';
import { hasSkipped, type DeletionRun, type Stage } from './stage.js';

const LONGEST_WAIT_MS = 10 * SECOND;

/** Runs the hooks of one event in turn, each once. After a skip the release stays, so its last hooks do not run. */
export function hooksStage(event: HookEvent): Stage {
  const hooksIn = ({ request }: DeletionRun): Hook[] => (request.hooks ?? []).filter((hook) => hook.event === event);
  return {
    name: `${event}-hooks`,
    takesSignals: true,
    applies: (deletion) => hooksIn(deletion).length > 0 && !hasSkipped(deletion.state),
    async run(deletion) {
      const { state, control } = deletion;
      const progress = (state.hooks ??= { index: 0, reruns: 0, succeeded: [] });
      applySignals(deletion, progress);
      const hook = hooksIn(deletion)[progress.index];
      if (!hook) {
        await deleteHooks(deletion, progress.succeeded);
        state.hooks = undefined;
        return 'next';
      }
      control.report.progress = [];
      control.publish();
      await (progress.hasFailed ? condition(() => control.needsAttention()) : advance(deletion, hook, progress));
      return 'again';
    },
  };
}

function turnTo({ state, control }: DeletionRun, progress: HookProgress, index: number, reruns: number): void {
  Object.assign(progress, { index, reruns, uid: undefined, startedAt: undefined, hasFailed: undefined });
  state.rechecks = 0;
  control.showBlockers([]);
}

function applySignals(deletion: DeletionRun, progress: HookProgress): void {
  const { state, control } = deletion;
  for (const decision of control.takeDecisions()) {
    if (decision.action === 'retry' && progress.hasFailed)
      turnTo(deletion, progress, progress.index, progress.reruns + 1);
    if (decision.action !== 'skip') continue;
    const { by, user, at, reason, blockers } = decision;
    const uids = blockers.map(({ object }) => object.uid).filter(Boolean);
    const mayLeak = `${blockers[0]?.message ?? ''} ${SKIPPED_HOOK}`;
    recordDecision(control.report.receipt, { action: 'skip', by, user, at, reason, uids, count: 1, mayLeak });
    state.isForced = true;
    turnTo(deletion, progress, progress.index + 1, 0);
  }
}

async function advance(deletion: DeletionRun, hook: Hook, progress: HookProgress): Promise<void> {
  const { request, state, control } = deletion;
  const { index, reruns, uid } = progress;
  const patienceMs = (progress.startedAt ??= Date.now()) + request.timing.stuckAfterMs - Date.now();
  const run = {
    hook,
    key: [state.requestedAt, hook.event, index, reruns].join('.'),
    uid,
    isRerun: reruns > 0,
    waitMs: Math.max(0, Math.min(patienceMs, LONGEST_WAIT_MS)),
  };
  // It is never cancelled: the receipt has to learn what it created.
  const called = await call(() =>
    writing(`${hook.event} hook: ${describe(hook.object)}`).runHook(run, request.options.allowUnverified),
  );
  if (called.status === 'interrupted') return;
  const status = called.status === 'done' ? called.value : undefined;
  const created = status?.uid === undefined ? undefined : { ...hook.object, uid: status.uid };
  if (created && uid === undefined) noteCreated(deletion, hook, created);
  progress.uid ??= created?.uid;
  // A skip that came meanwhile is meant for this hook, whatever has become of it.
  if (control.hasDecisionPending()) return;

  if (status?.state === 'succeeded') {
    if (created && hook.policies.includes('hook-succeeded')) progress.succeeded.push(created);
    turnTo(deletion, progress, index + 1, 0);
  } else if (status?.state === 'running' && (patienceMs > 0 || uid === undefined)) control.showBlockers([]);
  else {
    if (called.status === 'failed') control.showBlockers([outageBlocker(control.report, called)]);
    else control.showBlockers([hookBlocker(control.report.id, hook, called.value)]);
    if (status?.state !== 'failed') return control.park();
    progress.hasFailed = true;
    if (created && hook.policies.includes('hook-failed')) await deleteHooks(deletion, [created]);
  }
}

/** A hook's object goes with a planned namespace. Anywhere else it is left until its policy deletes it. */
function noteCreated({ request, state }: DeletionRun, { event, release }: Hook, object: ObjectIdentity): void {
  if (request.plan.lanes.some(({ namespace }) => namespace && namespace.name === object.namespace)) {
    approveArrivals(state, [object.uid]);
    return;
  }
  const left = leftoverOf({ object, why: `it is a ${event} hook of the Helm release ${release}` });
  const others = (state.remnants ?? []).filter((one) => describe(one.object) !== describe(object));
  state.remnants = [...others, left];
}

async function deleteHooks({ request, state }: DeletionRun, objects: ObjectIdentity[]): Promise<void> {
  if (objects.length === 0) return;
  const called = await call(() =>
    writing('delete hooks as their policies say').deleteHooks(objects, request.options.allowUnverified),
  );
  const gone = called.status === 'done' ? called.value : [];
  state.remnants = state.remnants?.filter(({ object }) => !gone.includes(object.uid));
}
