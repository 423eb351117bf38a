import { unique } from '../../model/collections.js';
import type { ArrivalLog } from '../../model/execution/arrivals.js';
import type { RoundPosition, RoundRequest, RoundResult } from '../../model/execution/rounds.js';
import type { WorkflowState } from '../runtime/state.js';
import type { DeletionRun } from './stage.js';

function logOf(state: WorkflowState): ArrivalLog {
  return (state.arrivals ??= { found: [], approved: [], sighted: [] });
}

/** What a round is told, including all that it needs to judge arrivals. */
export function roundRequest({ request, state }: DeletionRun, positions: RoundPosition[]): RoundRequest {
  const { plan, options, timing, unverified = [] } = request;
  const unlisted = unique(unverified.flatMap(({ resources = [] }) => resources));
  const arrivals = { ...logOf(state), unlisted, requestedAt: state.requestedAt };
  const open = [...state.lanes.entries()].filter(([, { finished }]) => !finished);
  const unfinished = open.some(([, { failingSince }]) => failingSince !== undefined)
    ? undefined
    : open.map(([lane, { wave }]): [number, number] => [lane, wave]);
  const heldBack = state.isLast ? [] : (request.last ?? []);
  const exclusions = { ...state.exclusions, skipped: [...state.exclusions.skipped, ...heldBack] };
  return { plan, options, timing, positions, unfinished, exclusions, arrivals };
}

export function noteArrivals(state: WorkflowState, round: RoundResult, deferred: boolean): void {
  const { arrivals = [], sighted = [] } = round;
  const log = logOf(state);
  const { counts } = state.report.receipt;
  for (const { uid, status } of arrivals) log.found.push([uid, status]);
  Object.assign(log, { deferred, sighted: unique([...log.sighted, ...sighted]) });
  if (arrivals.length > 0) counts.arrived = (counts.arrived ?? 0) + arrivals.length;
}

/** Returns the UIDs that were not approved before. */
export function approveArrivals(state: WorkflowState, uids: readonly string[]): string[] {
  const log = logOf(state);
  const known = new Set(log.approved);
  const fresh = unique(uids).filter((uid) => !known.has(uid));
  log.approved.push(...fresh);
  return fresh;
}
