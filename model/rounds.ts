import type { Blocker } from './blockers.js';
import type { Unverified } from './gaps.js';
import type { Exclusions } from './membership.js';
import type { LanePosition } from './moves.js';
import type { Pinned } from './objects.js';
import type { NextWave, PlanOptions, SealedPlan } from './plan.js';
import type { PruneJob } from './prune/protocol.js';

/** What the workflow asks of one round of deletion, and what it hears back. Histories store these. */
export interface RoundRequest {
  plan: SealedPlan;
  options: PlanOptions;
  exclusions: Exclusions;
  positions: (LanePosition & { diagnose: boolean; parked: boolean; failing?: boolean })[];
  /** The prune that the round belongs to. Each attempt reads its sources just before it deletes. */
  prune?: PruneJob;
}

export interface LaneResult {
  lane: number;
  next?: NextWave;
  /** Where a lane stands whose namespace is on its way out. */
  at?: NextWave;
  /** Its namespace was on its way out, and can no longer be read. */
  lostAccess?: boolean;
  /** The server accepted at least one deletion. */
  acted: boolean;
  swept: boolean;
  accepted: boolean;
  /** How many objects the lane waits for, and some of them to watch. */
  waiting: number;
  watch: Pinned[];
  /** Objects and finalizers that remain. A fall is progress. */
  weight: number;
  blocked: boolean;
  /** More is blocked here than the round's blockers list. */
  overflows: boolean;
}

/** A reported blocker, with what skipping it would leave behind. */
export interface Hold {
  blocker: Blocker;
  lanes: number[];
  holdsUp: string[];
}

export interface RoundResult {
  lanes: LaneResult[];
  holds: Hold[];
  moreBlockers: number;
  /** By the cluster's clock. A decision on this report never reaches an object deleted after it. */
  newestDeletion: string;
  unverified: Unverified[];
  /** The lanes that have no result, because the server fails their requests. */
  failing?: { lane: number; message: string }[];
}

export interface WatchResult {
  lane: number;
  gone: boolean;
  /** Set if something went, or lost a finalizer. */
  changedAgoMs?: number;
}

export const MOST_BLOCKERS = 50;
