import { patched } from '@temporalio/workflow';
import { unique } from '../../model/collections.js';
import { blockerKey } from '../../model/diagnosis/blockers.js';
import { laneOutageBlocker, outageBlocker } from '../../model/diagnosis/workflow-blockers.js';
import {
  applyRound,
  applyWatch,
  duePositions,
  readyLanes,
  staleSince,
  startLanes,
  summariseWaves,
  wakeParked,
  type LaneState,
} from '../../model/execution/progress.js';
import { MOST_BLOCKERS, type Hold, type RoundRequest, type RoundResult } from '../../model/execution/rounds.js';
import type { Unverified } from '../../model/kubernetes/failures.js';
import { describeWork } from '../../model/report/dashboard.js';
import { recordUnverified, type Receipt } from '../../model/report/report.js';
import { call, reading, writing } from '../runtime/calls.js';
import { autoRelease } from './apply-signals.js';
import { noteArrivals, roundRequest } from './arrivals.js';
import { hasSkipped, type DeletionRun, type Stage } from './stage.js';

const AFTER_FAILURE_MS = 1_000;
const LONGEST_WATCH_MS = 300_000;

export const waves: Stage = {
  name: 'deleting',
  async run(deletion) {
    if (deletion.state.lanes.every(({ finished }) => finished)) return 'next';
    await deleteInWaves(deletion);
    return 'again';
  },
};

/** Goes through the lanes once more, for what was held back until all else had gone. */
export const lastWaves: Stage = {
  name: 'deleting-last',
  applies: ({ request, state }) => !!request.last && !hasSkipped(state),
  run(deletion) {
    const { request, state } = deletion;
    if (!state.isLast) Object.assign(state, { isLast: true, lanes: startLanes(request.plan, Date.now()) });
    return waves.run(deletion);
  },
};

/** Deletes what is due if anything is, and otherwise waits. */
async function deleteInWaves(run: DeletionRun): Promise<void> {
  const { request, state, control } = run;
  const { plan, timing } = request;
  const now = Date.now();
  if (state.recheckAt !== undefined && state.recheckAt <= now) {
    wakeParked(state.lanes, now, 1);
    state.recheckAt = undefined;
  }
  const { report } = control;
  report.progress = summariseWaves(
    plan,
    readyLanes(plan, state.lanes).map(([, lane]) => lane),
  );
  report.waves.push(...report.progress.filter(({ name }) => !report.waves.some((begun) => begun.name === name)));
  control.publish();
  const positions = duePositions(plan, state.lanes, now, timing);
  await (positions.length > 0 ? deleteDue(run, positions) : waitForChange(run));
}

function summaryOf({ request }: DeletionRun, verb: string, lanes: readonly LaneState[]): string {
  return describeWork(verb, summariseWaves(request.plan, lanes));
}

async function deleteDue(run: DeletionRun, positions: RoundRequest['positions']): Promise<void> {
  const { request, state, control, prune } = run;
  const lanes = positions.flatMap(({ lane }) => state.lanes[lane] ?? []);
  const round = { ...roundRequest(run, positions), prune, kinds: state.kinds, probes: state.probes };
  const summary = summaryOf(run, lanes.every(({ revisit }) => revisit) ? 'check on' : 'delete', lanes);
  const calledAt = Date.now();
  const called = await call(
    () => writing(summary).deleteWave(round),
    () => control.isInterrupted(),
  );
  state.probes = called.status === 'done' ? called.value.probes : undefined;
  if (called.status === 'done' && called.value.unchanged) {
    for (const lane of lanes) lane.lookAt = undefined;
    await autoRelease(run);
  } else if (called.status === 'done') {
    state.kinds = unique([...(state.kinds ?? []), ...(called.value.kinds ?? [])]);
    const { arrivals = [], failing = [] } = called.value;
    // Such a round has only reported arrivals. Its lanes are still due.
    const deferred = arrivals.length > 0 && called.value.lanes.length + failing.length === 0;
    noteArrivals(state, called.value, deferred);
    if (deferred) return;
    noteRound(run, called.value, calledAt);
    await autoRelease(run);
  } else if (called.status === 'failed') {
    state.failingSince ??= Math.min(calledAt, ...lanes.map(({ failingSince = calledAt }) => failingSince));
    const givenUp = called.type === 'unauthorized' || Date.now() - state.failingSince >= request.timing.stuckAfterMs;
    if (givenUp) control.showBlockers([outageBlocker(control.report, called)]);
    for (const lane of lanes) putOff(lane, givenUp);
  } else for (const lane of lanes) lane.fullRead = undefined;
}

function putOff(lane: LaneState, givenUp: boolean): void {
  const lookAt = givenUp ? undefined : Date.now() + AFTER_FAILURE_MS;
  Object.assign(lane, { watch: [], parked: givenUp || lane.parked, lookAt });
}

/** Like an outage, a lane that fails is tried again for `--stuck-after` before it is reported. */
function noteFailing({ request, state, control }: DeletionRun, { failing = [] }: RoundResult): Hold[] {
  return failing.flatMap(({ lane: index, message }) => {
    const lane = state.lanes[index];
    if (!lane) return [];
    lane.failingSince ??= state.failingSince ?? Date.now();
    const givenUp = lane.parked || Date.now() - lane.failingSince >= request.timing.stuckAfterMs;
    putOff(lane, givenUp);
    const blocker = laneOutageBlocker(control.report, request.plan.lanes[index]?.namespace?.name, message);
    return givenUp ? [{ blocker, lanes: [index], holdsUp: [] }] : [];
  });
}

function noteUnverified(receipt: Receipt, entries: readonly Unverified[]): void {
  if (entries.length === 0) return;
  if (patched('distinct-unverified')) {
    recordUnverified(receipt, entries);
    return;
  }
  // The histories of 0.1.0 update the memo only for a new reason, or for a longer list under a known one.
  for (const entry of entries) {
    const known = receipt.unverified.find(({ why, namespace }) => why === entry.why && namespace === entry.namespace);
    if (!known) recordUnverified(receipt, [entry]);
    else if ((entry.resources?.length ?? 0) > (known.resources?.length ?? 0)) Object.assign(known, entry);
  }
}

function noteRound(run: DeletionRun, round: RoundResult, calledAt: number): void {
  const { request, state, control } = run;
  const outages = noteFailing(run, round);
  const now = Date.now();
  for (const result of round.lanes) {
    const lane = state.lanes[result.lane];
    if (!lane) continue;
    // A blocked round ends no standstill, and the teardown may have been paused since any round's reading.
    lane.stillSince = staleSince(result.blocked ? (lane.stillSince ?? lane.progressAt) : calledAt, now, request.timing);
    // Controllers could not work during an outage either, so that time does not count against them.
    if ((state.failingSince ?? lane.failingSince) !== undefined) lane.progressAt = now;
    lane.failingSince = undefined;
    const wasParked = lane.parked;
    applyRound(lane, result, !!request.plan.lanes[result.lane]?.namespace, now, request.timing);
    if (lane.parked && !result.swept && (!wasParked || lane.progressAt === now))
      Object.assign(state, { rechecks: 0, recheckAt: undefined });
  }
  state.failingSince = undefined;
  noteUnverified(control.report.receipt, round.unverified);

  const looked = new Set([...round.lanes, ...(round.failing ?? [])].map(({ lane }) => lane));
  const standing = control.report.blockers.flatMap((blocker) => {
    const hold = state.basis.holds[blockerKey(blocker)];
    return hold?.lanes.every((lane) => !looked.has(lane) && state.lanes[lane]?.parked) ? [{ ...hold, blocker }] : [];
  });
  const holds = [...outages, ...round.holds, ...standing].slice(0, MOST_BLOCKERS);
  state.basis = {
    holds: Object.fromEntries(holds.map(({ blocker, ...hold }) => [blockerKey(blocker), hold])),
    blocked: [
      ...round.lanes
        .filter(({ blocked }) => blocked)
        .map(({ lane, overflows }) => ({ lane, overflows, wave: state.lanes[lane]?.wave ?? 0 })),
      ...state.basis.blocked.filter(({ lane }) => !looked.has(lane)),
    ],
    newestDeletion: round.newestDeletion,
  };
  control.showBlockers(
    holds.map(({ blocker }) => blocker),
    round.moreBlockers,
  );
  // A cause that comes back after real progress is a new hold-up.
  if (holds.length === 0 && state.lanes.some(({ progressAt }) => progressAt === now))
    control.report.blockedSince = undefined;
}

/** Watches inside an activity while a lane is moving. With only parked lanes left, a durable timer does the waiting. */
async function waitForChange(run: DeletionRun): Promise<void> {
  const { request, state, control } = run;
  const ready = readyLanes(request.plan, state.lanes);
  const parked = ready.some(([, lane]) => lane.parked && lane.lookAt === undefined);
  state.recheckAt = parked ? (state.recheckAt ?? Date.now() + control.nextRecheckMs()) : undefined;
  const waitMs =
    Math.min(state.recheckAt ?? Infinity, ...ready.map(([, { lookAt = Infinity }]) => lookAt)) - Date.now();
  const watched = ready.filter(([, { watch }]) => watch.length > 0);
  if (watched.length === 0)
    return parked ? control.park(waitMs) : control.sleep(waitMs, 'pause, to see whether anything comes back');

  const question = {
    lanes: watched.map(([lane, { watch }]) => ({ lane, objects: watch })),
    timeoutMs: Math.min(waitMs, LONGEST_WATCH_MS),
  };
  const summary = summaryOf(
    run,
    'wait for',
    watched.map(([, lane]) => lane),
  );
  const called = await call(
    () => reading(summary).waitUntilGone(question),
    () => control.needsAttention(),
  );
  if (called.status === 'failed') {
    if (called.type === 'transient') state.failingSince ??= Date.now();
    for (const [, lane] of watched) Object.assign(lane, { watch: [], lookAt: Date.now() + AFTER_FAILURE_MS });
  }
  for (const result of called.status === 'done' ? called.value : []) {
    const lane = state.lanes[result.lane];
    if (lane) applyWatch(lane, result, !!request.plan.lanes[result.lane]?.namespace, Date.now(), request.timing);
  }
}
