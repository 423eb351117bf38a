import { patched } from '@temporalio/workflow';
import { unique, uniqueBy } from '../../model/collections.js';
import { blockerKey, subjectOf, type Blocker } from '../../model/diagnosis/blockers.js';
import { joinLeaks, leakOf } from '../../model/diagnosis/well-known.js';
import { isReleasable, type Decision } from '../../model/execution/decisions.js';
import { isQuiet, positionOf, SWEEPS, wakeParked } from '../../model/execution/progress.js';
import { guardedOutside } from '../../model/kubernetes/finalizers.js';
import type { ObjectIdentity } from '../../model/kubernetes/objects.js';
import { WAVES } from '../../model/plan/waves.js';
import { recordDecision, type Claim } from '../../model/report/decision-record.js';
import type { Receipt } from '../../model/report/report.js';
import { plural } from '../../model/text/text.js';
import { call, reading, writing } from '../runtime/calls.js';
import type { BlockerSnapshot } from '../runtime/state.js';
import { approveArrivals, roundRequest } from './arrivals.js';
import type { DeletionRun } from './stage.js';

interface Release extends Claim {
  /** Unset to force-delete pods. */
  finalizer?: string;
  blockers: readonly Blocker[];
  basis: BlockerSnapshot;
  /** Set once a rejection says why it was not carried out in full. */
  troubled?: boolean;
}

/** The receipt travels in the memo. This has room for several hundred addresses or disks. */
const MOST_LEAK_TEXT = 60_000;

export async function applySignals(run: DeletionRun): Promise<void> {
  const { state, control } = run;
  for (const decision of control.takeDecisions()) {
    if (decision.action === 'skip') skip(run, decision);
    if (decision.action === 'release') await releaseAsDecided(run, decision);
    if (decision.action === 'approve') approve(run, decision.plan, decision.basis);
    // Whoever sends `retry` knows of a change, which may be one that no probe shows.
    if (decision.action === 'retry') for (const lane of state.lanes) lane.fullRead = undefined;
    wakeParked(state.lanes, Date.now(), decision.action === 'retry' ? SWEEPS : 0);
  }
}

/** The approval of a plan needs nothing here: its blocker has gone, so the guards are checked again. */
function approve({ state }: DeletionRun, plan: string, { holds }: BlockerSnapshot): void {
  const approvals = Object.values(holds).flatMap(({ approval }) => (approval?.plan === plan ? [approval] : []));
  const uids = approveArrivals(
    state,
    approvals.flatMap((approval) => approval.uids),
  );
  const record = state.report.receipt.decisions.findLast((one) => one.action === 'approve' && one.plan === plan);
  if (record) record.count += uids.length;
}

/** An accepted release always leaves a trace: in the receipt, or among the rejections. */
async function releaseAsDecided(run: DeletionRun, decision: Release & { narrowed: boolean }): Promise<void> {
  const order = { ...decision, troubled: false };
  const released = await release(run, order, decision.narrowed ? [] : decision.basis.blocked);
  if (!released && !order.troubled)
    run.control.reject('release', 'Nothing was forced: it had gone by itself meanwhile.');
}

/** The objects beside which all workloads and credentials stay, so that what is skipped can still be cleaned up. */
function sparedFor(blocker: Blocker, { holds, blocked }: BlockerSnapshot): string[] {
  const { controller } = blocker;
  if (controller) return controller.workload && controller.state !== 'gone' ? [controller.workload.uid] : [];
  // Its deletion never began, so nobody looked for its controller. An early wave says that it has one.
  const { lanes = [], holdsUp = [] } = holds[blockerKey(blocker)] ?? {};
  const isEarly = blocked.some(({ lane, wave }) => lanes.includes(lane) && wave <= WAVES.providers);
  return isEarly ? [blocker.object.uid, ...holdsUp] : [];
}

/** Kubernetes and our own rules are named with certainty, and are no workload of the plan. */
function isUnattributed({ controller }: Blocker): boolean {
  return controller?.state === 'unknown' && controller.confidence !== 'certain';
}

function skip(
  { state, control }: DeletionRun,
  decision: Extract<Decision, { action: 'skip' }> & { basis: BlockerSnapshot },
): void {
  const { by, user, at, reason, blockers, basis, narrowed } = decision;
  const holds = blockers.flatMap((blocker) => basis.holds[blockerKey(blocker)] ?? []);
  const uids = unique([...blockers.map(({ object }) => object.uid), ...holds.flatMap(({ holdsUp }) => holdsUp)]).filter(
    Boolean,
  );
  const controllers = blockers.flatMap((blocker) => sparedFor(blocker, basis));
  const unlisted = new Set(holds.flatMap(({ holdsUp, lanes }) => (holdsUp.length === 0 ? lanes : [])));
  const waves = basis.blocked.filter(({ lane, overflows }) => unlisted.has(lane) || (overflows && !narrowed));

  const { exclusions } = state;
  exclusions.skipped = unique([...exclusions.skipped, ...uids]);
  exclusions.spared = unique([...exclusions.spared, ...controllers]);
  const unattributed = blockers.filter(isUnattributed).flatMap((one) => basis.holds[blockerKey(one)]?.lanes ?? []);
  exclusions.unattributed = unique([...(exclusions.unattributed ?? []), ...unattributed]);
  exclusions.skippedWaves.push(...waves.map(({ lane, wave }): [number, number] => [lane, wave]));
  const mayLeak = 'The skipped objects stay, with all that they hold outside the cluster.';
  recordDecision(control.report.receipt, { action: 'skip', by, user, at, reason, uids, count: uids.length, mayLeak });
}

/** `--release-finalizer` acts only on lanes that have made no progress for the whole of `--stuck-after`. */
export async function autoRelease(run: DeletionRun): Promise<void> {
  const { request, state, control } = run;
  // A skip that has just come in may cover the very objects that a permit would reach.
  if (control.isInterrupted()) return;
  const { basis } = state;
  const now = Date.now();
  const quiet = basis.blocked.filter(
    ({ lane }) => state.lanes[lane]?.stuck && isQuiet(state.lanes[lane], now, request.timing),
  );
  const isQuietLane = (index: number): boolean => quiet.some(({ lane }) => lane === index);
  const stuck = control.report.blockers.filter((blocker) => basis.holds[blockerKey(blocker)]?.lanes.some(isQuietLane));
  for (const permit of quiet.length > 0 ? state.permits : []) {
    const blockers = stuck.filter((blocker) => isReleasable(blocker, permit.finalizer));
    const released = await release(run, { ...permit, at: new Date(now).toISOString(), blockers, basis }, quiet);
    if (released) wakeParked(state.lanes, Date.now(), 0);
  }
}

/** Releases the listed blockers, and in `lanes` also those that the report had no room for. */
async function release(run: DeletionRun, order: Release, lanes: BlockerSnapshot['blocked']): Promise<boolean> {
  const { state } = run;
  const { finalizer, blockers, basis } = order;
  const listed = await releaseBatch(
    run,
    order,
    uniqueBy(blockers.map(subjectOf), ({ uid }) => uid),
  );
  const positions = lanes.flatMap(({ lane, wave, overflows }) => {
    const current = state.lanes[lane];
    return overflows && current?.wave === wave ? [positionOf(lane, current, true)] : [];
  });
  if (finalizer === undefined || positions.length === 0) return listed;
  // Only a listed blocker names its address or disk. The others are listed next.
  if (guardedOutside(finalizer) && patched('release-only-named-leaks')) return listed;

  const round = roundRequest(run, positions);
  for (let any = listed; ; any = true) {
    const held = await call(() =>
      reading(`find what else ${finalizer} blocks`).findHeld(round, finalizer, basis.newestDeletion),
    );
    if (held.status === 'failed')
      noteTrouble(run.control, order, `Only the listed blockers were released: ${held.message}`);
    if (held.status !== 'done' || !(await releaseBatch(run, order, held.value))) return any;
  }
}

function noteTrouble(control: DeletionRun['control'], order: Release, why: string): void {
  order.troubled = true;
  control.reject('release', why);
}

/** Names each released address or disk in the record that lists these objects, which may be an earlier release's. */
function nameLeaks({ decisions }: Receipt, finalizer: string, uids: string[], blockers: readonly Blocker[]): void {
  const record = decisions.findLast((one) => one.action === 'release' && one.uids.some((uid) => uids.includes(uid)));
  if (!record || decisions.reduce((sum, { mayLeak = '' }) => sum + mayLeak.length, 0) > MOST_LEAK_TEXT) return;
  const earlier = record.mayLeak === leakOf(finalizer) ? undefined : record.mayLeak;
  const leaks = blockers.filter(({ object }) => uids.includes(object.uid)).map(({ mayLeak }) => mayLeak);
  record.mayLeak = joinLeaks(finalizer, [earlier, ...leaks]);
}

/** Never cancelled: the receipt has to learn what it did. Says whether it released anything. */
async function releaseBatch({ control }: DeletionRun, order: Release, objects: ObjectIdentity[]): Promise<boolean> {
  const { finalizer, blockers, by, user, at, reason } = order;
  if (objects.length === 0) return false;
  if (control.isAborted()) {
    noteTrouble(control, order, 'The teardown was aborted before this was carried out.');
    return false;
  }
  const called = await call(() =>
    finalizer === undefined
      ? writing(`force-delete ${plural(objects.length, 'pod')}`).forceDeletePods(objects)
      : writing(`remove ${finalizer} from ${plural(objects.length, 'object')}`).releaseFinalizer(finalizer, objects),
  );
  // Without an answer, any of the writes may have gone through.
  const uids = called.status === 'done' ? called.value.released : objects.map(({ uid }) => uid);
  const trouble =
    called.status === 'done'
      ? called.value.refused[0]
      : 'The API server did not confirm it, and it may have taken effect.';
  if (trouble !== undefined) noteTrouble(control, order, trouble);
  if (uids.length === 0) return false;
  const { receipt } = control.report;
  const mayLeak = finalizer === undefined ? blockers[0]?.mayLeak : leakOf(finalizer);
  recordDecision(receipt, { action: 'release', by, user, at, reason, finalizer, uids, count: uids.length, mayLeak });
  if (finalizer !== undefined && guardedOutside(finalizer)) nameLeaks(receipt, finalizer, uids, blockers);
  receipt.counts.released += uids.length;
  control.showBlockers(
    control.report.blockers.filter((one) => !uids.includes(one.object.uid) || one.finalizer !== finalizer),
    control.report.moreBlockers,
  );
  return called.status === 'done';
}
