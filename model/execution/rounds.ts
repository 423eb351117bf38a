import type { Blocker } from '../diagnosis/blockers.js';
import type { Unverified } from '../kubernetes/failures.js';
import type { ObjectIdentity } from '../kubernetes/objects.js';
import type { NextWave, PlanOptions, SealedPlan } from '../plan/plan.js';
import type { PruneJob } from '../prune/protocol.js';
import type { Arrival, ArrivalTerms } from './arrivals.js';
import type { Exclusions } from './membership.js';
import type { LanePosition } from './next-action.js';
import type { Timing } from './protocol.js';

export interface RoundPosition extends LanePosition {
  diagnose: boolean;
  parked: boolean;
  failing?: boolean;
  weight?: number;
  progressAt?: number;
  stillSince?: number;
  takesAccess?: boolean;
}

/** What the workflow asks of one round of deletion, and what it hears back. Histories store these. */
export interface RoundRequest {
  plan: SealedPlan;
  options: PlanOptions;
  exclusions: Exclusions;
  positions: RoundPosition[];
  timing?: Timing;
  arrivals?: ArrivalTerms;
  /** The prune that the round belongs to. Each attempt reads its sources just before it deletes. */
  prune?: PruneJob;
}

export interface LaneResult {
  lane: number;
  next?: NextWave;
  /** Where a lane stands whose namespace is on its way out. */
  at?: NextWave;
  /** Its last deletion takes the worker's own access along, nothing held that up, and --allow-unverified accepts it. */
  takesAccess?: boolean;
  /** The server accepted a deletion that counts as progress. */
  acted: boolean;
  swept: boolean;
  accepted: boolean;
  /** How many objects the lane waits for, and some of them to watch. */
  waiting: number;
  watch: ObjectIdentity[];
  /** Confirmed objects and their finalizers that remain. A fall is progress. */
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
  /** The arrivals that an `approve` with this digest lets go. */
  approval?: { plan: string; uids: string[] };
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
  /** What it found that no earlier round had. */
  arrivals?: Arrival[];
  sighted?: string[];
}

export interface WatchResult {
  lane: number;
  gone: boolean;
  /** Set if something went, or lost a finalizer. */
  changedAgoMs?: number;
  /** The UIDs that went, while others remain. */
  went?: string[];
}

export const MOST_BLOCKERS = 50;
