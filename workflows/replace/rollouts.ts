import { workflowInfo } from '@temporalio/workflow';
import type { Blocker } from '../../model/diagnosis/blockers.js';
import { inspect, toBlocker } from '../../model/diagnosis/remedies.js';
import { outageBlocker } from '../../model/diagnosis/workflow-blockers.js';
import { MOST_BLOCKERS } from '../../model/execution/rounds.js';
import { describe, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import { howToCreate, isWritten, takenBy, type Rollout } from '../../model/replace/protocol.js';
import { hasRollout } from '../../model/replace/rollout.js';
import { countKinds, describeCounts } from '../../model/text/text.js';
import { call, reading } from '../runtime/calls.js';
import { entryAt, record, type ReplaceRun } from './run.js';

const LONGEST_WATCH_MS = 300_000;

function pinnedAt(run: ReplaceRun, index: number): ObjectIdentity {
  const [{ address }, { object }] = entryAt(run, index);
  return { ...address, uid: object.uid };
}

/** Rollouts are awaited once all is written: a workload may need an object that comes later in its file. */
export function beginRollouts(run: ReplaceRun): void {
  const { request, state, control } = run;
  const written = (control.report.replacements ?? []).flatMap((entry, index) => (isWritten(entry) ? [index] : []));
  state.awaited = written
    .filter((index) => request.waitReady && hasRollout(pinnedAt(run, index)))
    .map((index) => ({ index, progressAt: Date.now() }));
  for (const { index } of state.awaited) record(run, index, { ready: false });
  state.step = 'rolling-out';
}

function notReady(
  { state }: ReplaceRun,
  subject: ObjectIdentity,
  rollout: Extract<Rollout, { state: 'waiting' }>,
): Blocker {
  const message = `${describe(subject)} matches its manifest, and its rollout is not moving: ${rollout.progress}.`;
  const { evidence } = rollout;
  return toBlocker(
    {
      cause: 'not-ready',
      subject,
      message,
      evidence,
      root: 'rollout',
      remedies: [inspect(subject)],
      holdsUp: [subject],
    },
    { teardownId: workflowInfo().workflowId, temporalFlags: state.temporalFlags },
  );
}

/** Watches inside an activity while any rollout moves, and parks when none has for `--stuck-after`. */
export async function awaitRollouts(run: ReplaceRun): Promise<void> {
  const { request, state, control } = run;
  const stuckIn = (progressAt: number): number => progressAt + request.timing.stuckAfterMs - Date.now();
  const moving = state.awaited.map(({ progressAt }) => stuckIn(progressAt)).filter((left) => left > 0);
  const objects = state.awaited.map(({ index, progress }) => ({ object: pinnedAt(run, index), progress }));
  const summary = `wait for the rollout of ${describeCounts(countKinds(objects.map(({ object }) => object)))}`;
  const timeoutMs = moving.length > 0 ? Math.min(LONGEST_WATCH_MS, ...moving) : 0;
  control.publish();
  const called = await call(
    () => reading(summary).watchRollouts({ objects, timeoutMs }),
    () => control.needsAttention(),
  );
  if (called.status === 'interrupted') return;
  if (called.status === 'failed') {
    control.showBlockers([outageBlocker(control.report, called)]);
    return control.park();
  }

  const blockers: Blocker[] = [];
  state.awaited = state.awaited.filter((awaited, position) => {
    const { index } = awaited;
    const rollout = called.value[position];
    if (rollout?.state === 'waiting') {
      if (rollout.progress !== awaited.progress) {
        Object.assign(awaited, { progress: rollout.progress, progressAt: Date.now() });
        state.rechecks = 0;
      }
      record(run, index, { detail: `Waiting: ${rollout.progress}.` });
      if (stuckIn(awaited.progressAt) <= 0) blockers.push(notReady(run, pinnedAt(run, index), rollout));
      return true;
    }
    if (rollout?.state === 'ready') record(run, index, { ready: true, detail: undefined });
    else noteLoss(run, index, rollout?.takenBy);
    return false;
  });
  control.showBlockers(blockers.slice(0, MOST_BLOCKERS), Math.max(0, blockers.length - MOST_BLOCKERS));
  if (blockers.length > 0 && blockers.length === state.awaited.length) await control.park();
}

function noteLoss(run: ReplaceRun, index: number, newUid: string | undefined): void {
  const missing = `Something deleted it during its rollout. ${howToCreate(entryAt(run, index)[0])}`;
  const [state, detail] = newUid ? (['taken', takenBy(newUid)] as const) : (['missing', missing] as const);
  record(run, index, { state, detail, ready: undefined, uid: newUid ?? '' });
}
