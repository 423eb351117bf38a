import type { Arrival, ArrivalLog } from '../model/arrivals.js';
import { unique } from '../model/collections.js';
import type { RoundPosition, RoundRequest } from '../model/rounds.js';
import type { Run, TeardownState } from './run.js';

function logOf(state: TeardownState): ArrivalLog {
  return (state.arrivals ??= { found: [], approved: [] });
}

/** What a round is told, including all that it needs to judge arrivals. */
export function roundRequest({ request, state }: Run, positions: RoundPosition[]): RoundRequest {
  const { plan, options, timing, unverified = [] } = request;
  const unlisted = unique(unverified.flatMap(({ resources = [] }) => resources));
  const arrivals = { ...logOf(state), unlisted, requestedAt: state.requestedAt };
  return { plan, options, timing, positions, exclusions: state.exclusions, arrivals };
}

export function noteArrivals(state: TeardownState, arrivals: readonly Arrival[], deferred: boolean): void {
  const log = logOf(state);
  const { counts } = state.report.receipt;
  for (const { uid, status } of arrivals) log.found.push([uid, status]);
  log.deferred = deferred;
  if (arrivals.length > 0) counts.arrived = (counts.arrived ?? 0) + arrivals.length;
}

/** Returns the UIDs that were not approved before. */
export function approveArrivals(state: TeardownState, uids: readonly string[]): string[] {
  const log = logOf(state);
  const known = new Set(log.approved);
  const fresh = unique(uids).filter((uid) => !known.has(uid));
  log.approved.push(...fresh);
  return fresh;
}
