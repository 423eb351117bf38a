import { groupBy } from '../collections.js';
import type { ObjectIdentity } from '../kubernetes/objects.js';
import { waveNumber, type NextWave, type SealedPlan } from '../plan/plan.js';
import { waveName, WAVES } from '../plan/waves.js';
import type { WaveProgress } from '../report/report.js';
import { HOUR } from '../text/duration.js';
import type { KindCounts } from '../text/text.js';
import type { Timing } from './protocol.js';
import type { FullRead, LaneResult, RoundRequest, WatchResult } from './rounds.js';

/** How far one lane has come. The workflow holds these, and the functions here are all that change them. */
export interface LaneState extends Omit<NextWave, 'repeat'> {
  finished: boolean;
  revisit: boolean;
  accepted: boolean;
  sweepsLeft: number;
  /** Something was deleted in this wave. */
  acted: boolean;
  /** When the next round is due. A parked lane has none of its own, and follows the shared recheck timer. */
  lookAt?: number;
  progressAt: number;
  weight?: number;
  waiting: number;
  watch: ObjectIdentity[];
  next?: NextWave;
  parked: boolean;
  /** It was found stuck in this wave, so every further round says why. */
  stuck: boolean;
  /** Since when the server has failed this lane's requests while it served others. */
  failingSince?: number;
  /** The start of a standstill that ended after the lane's last round, and in which anything may have arrived. */
  stillSince?: number;
  takesAccess?: boolean;
  yields?: boolean;
  /** Without one, the next round reads everything. */
  fullRead?: FullRead;
}

export const SWEEPS = 3;
const SHORTEST_REWAIT_MS = 5_000;

function entering({ wave, counts }: NextWave, now: number): Omit<LaneState, 'finished' | 'accepted' | 'sweepsLeft'> {
  const calm = { revisit: false, acted: false, parked: false, stuck: false };
  return {
    wave,
    counts,
    ...calm,
    lookAt: now,
    progressAt: now,
    weight: undefined,
    waiting: 0,
    watch: [],
    next: undefined,
    yields: undefined,
  };
}

export function startLanes(plan: SealedPlan, now: number): LaneState[] {
  return plan.lanes.map(({ first }) => ({
    ...entering(first, now),
    finished: false,
    accepted: false,
    sweepsLeft: SWEEPS,
  }));
}

/** The unfinished lanes that no other lane holds back. The lane with the lowest wave is always one of them. */
export function readyLanes(plan: SealedPlan, lanes: readonly LaneState[]): [number, LaneState][] {
  const hasReached = (other: LaneState | undefined, wave: number): boolean =>
    !other || other.finished || other.wave >= wave;
  return [...lanes.entries()].filter(
    ([index, lane]) =>
      !lane.finished &&
      (lane.revisit || plan.lanes[index]?.after.every((other) => hasReached(lanes[other], lane.wave))),
  );
}

export function isQuiet(lane: LaneState, now: number, timing: Timing): boolean {
  return lane.revisit && now - lane.progressAt >= timing.stuckAfterMs;
}

export function positionOf(index: number, lane: LaneState, diagnose: boolean): RoundRequest['positions'][number] {
  const { wave, revisit, accepted, parked, sweepsLeft, failingSince, weight, progressAt, stillSince, takesAccess } =
    lane;
  const failing = failingSince !== undefined && { failing: true };
  const past = { weight, progressAt, stillSince, takesAccess, yields: lane.yields, fullRead: lane.fullRead };
  return { lane: index, wave, revisit, accepted, parked, diagnose, maySweep: sweepsLeft > 0, ...past, ...failing };
}

/** The lanes whose time has come. Parked lanes ride along, so that one report covers all that is blocked. */
export function duePositions(
  plan: SealedPlan,
  lanes: readonly LaneState[],
  now: number,
  timing: Timing,
): RoundRequest['positions'] {
  const ready = readyLanes(plan, lanes);
  if (!ready.some(([, { lookAt }]) => lookAt !== undefined && lookAt <= now)) return [];
  return ready
    .filter(([, { lookAt = now }]) => lookAt <= now)
    .map(([index, lane]) => positionOf(index, lane, lane.stuck || isQuiet(lane, now, timing)));
}

function moveOn(lane: LaneState, isNamespace: boolean, now: number, timing: Timing): void {
  const { next } = lane;
  if (!next) {
    Object.assign(lane, entering({ wave: lane.wave, counts: {} }, now), { finished: true });
    return;
  }
  const stays = next.wave === lane.wave;
  const endsDefaultWave = lane.wave < WAVES.configuration && Math.floor(next.wave) > lane.wave;
  const settle = stays || (isNamespace && lane.acted && endsDefaultWave) ? timing.settleMs : 0;
  const kept = next.repeat && { progressAt: lane.progressAt, weight: lane.weight, stuck: lane.stuck };
  Object.assign(lane, entering(next, now), kept, {
    lookAt: now + settle,
    revisit: stays,
    parked: stays && lane.parked,
  });
}

export function applyRound(
  lane: LaneState,
  result: LaneResult,
  isNamespace: boolean,
  now: number,
  timing: Timing,
): void {
  const wasQuiet = isQuiet(lane, now, timing);
  if (result.acted || !lane.revisit || result.weight < (lane.weight ?? 0)) lane.progressAt = now;
  const { accepted, waiting, weight, next, blocked } = result;
  Object.assign(lane, result.at, { accepted, waiting, weight, next, revisit: true, acted: lane.acted || result.acted });
  lane.takesAccess = result.takesAccess;
  lane.fullRead = result.fullRead;
  if (result.swept) lane.sweepsLeft -= 1;

  const progressed = lane.progressAt === now;
  lane.stuck = blocked && !result.acted && (lane.stuck || wasQuiet);
  lane.parked = blocked;
  lane.watch = blocked && !result.swept ? [] : result.watch;
  lane.yields = result.yields;
  if (result.ahead) {
    lane.watch = result.ahead;
    lane.lookAt = now + (result.ahead.length > 0 ? Math.max(timing.stuckAfterMs, timing.settleMs) : timing.settleMs);
  } else if (blocked && !result.swept) lane.lookAt = undefined;
  else if (waiting === 0) moveOn(lane, isNamespace, now, timing);
  // Quiet with nothing wrong, such as a pod within its grace period: keep watching without asking too often.
  else if (wasQuiet && !progressed) lane.lookAt = now + Math.max(timing.stuckAfterMs, SHORTEST_REWAIT_MS);
  else lane.lookAt = lane.progressAt + timing.stuckAfterMs;
}

export function applyWatch(
  lane: LaneState,
  result: WatchResult,
  isNamespace: boolean,
  now: number,
  timing: Timing,
): void {
  const sawAll = !lane.yields && lane.watch.length === lane.waiting;
  lane.stillSince ??= staleSince(lane.progressAt, now, timing);
  if (result.gone && sawAll) {
    lane.progressAt = now;
    moveOn(lane, isNamespace, now, timing);
  } else if (result.gone) {
    Object.assign(lane, { watch: [], progressAt: now, lookAt: now });
  } else if (result.changedAgoMs !== undefined) {
    lane.progressAt = now - result.changedAgoMs;
    lane.lookAt = lane.progressAt + timing.stuckAfterMs;
    // Neither the next round nor the next wait may count the same change again.
    if (sawAll) lane.weight = undefined;
    const went = new Set(result.went);
    lane.watch = lane.watch.filter(({ uid }) => !went.has(uid));
    if (!lane.yields) lane.waiting -= went.size;
  }
}

/** `since`, if the time from then until now is long enough for what was confirmed to be out of date. */
export function staleSince(since: number, now: number, { standstillMs = HOUR }: Timing): number | undefined {
  return now - since >= standstillMs ? since : undefined;
}

/** Brings parked lanes into the next round. */
export function wakeParked(lanes: readonly LaneState[], now: number, sweeps: number): void {
  for (const lane of lanes.filter(({ parked, lookAt, yields }) => parked && (lookAt === undefined || yields))) {
    lane.lookAt = now;
    lane.sweepsLeft = Math.max(lane.sweepsLeft, sweeps);
  }
}

export function summariseWaves(plan: SealedPlan, lanes: readonly LaneState[]): WaveProgress[] {
  const byWave = groupBy(
    lanes.filter(({ finished }) => !finished),
    ({ wave }) => wave,
  );
  return [...byWave]
    .sort(([a], [b]) => a - b)
    .map(([wave, members]) => {
      const counts: KindCounts = {};
      for (const [kind, count] of members.flatMap((lane) => Object.entries(lane.counts)))
        counts[kind] = (counts[kind] ?? 0) + count;
      const waiting = members.reduce((sum, lane) => sum + lane.waiting, 0);
      return { number: waveNumber(plan, wave), of: plan.waves.length, name: waveName(wave), counts, waiting };
    });
}
