import type { Blocker } from '../diagnosis/blockers.js';
import type { Unverified } from '../kubernetes/failures.js';
import type { Address, ObjectIdentity, ResourceType } from '../kubernetes/objects.js';
import type { NextWave, PlanOptions, SealedPlan } from '../plan/plan.js';
import type { PruneJob } from '../prune/protocol.js';
import type { Arrival, ArrivalTerms } from './arrivals.js';
import type { Exclusions } from './membership.js';
import type { LanePosition } from './next-action.js';
import type { Timing } from './protocol.js';

/** When all kinds were last read for a lane, and until when it may delete without that, by a worker's clock. */
export interface FullRead {
  at: number;
  goodUntil: number;
}

/** One request whose answer changes if a parked lane may be able to go on. */
export type Probe =
  | { ask: 'versions' | 'count'; type: ResourceType; namespace?: string; fieldSelector?: string }
  | { ask: 'version'; object: Address }
  | { ask: 'delete' | 'patch'; object: ObjectIdentity & { resourceVersion: string } }
  | { ask: 'discovery' };

/** What a recheck asks first, and the digest of the answers that the last round went by. */
export interface Probes {
  probes: Probe[];
  digest: string;
}

export interface RoundPosition extends LanePosition {
  diagnose: boolean;
  parked: boolean;
  failing?: boolean;
  weight?: number;
  progressAt?: number;
  stillSince?: number;
  takesAccess?: boolean;
  yields?: boolean;
  fullRead?: FullRead;
}

/** What the workflow asks of one round of deletion, and what it hears back. Histories store these. */
export interface RoundRequest {
  plan: SealedPlan;
  options: PlanOptions;
  exclusions: Exclusions;
  positions: RoundPosition[];
  /** Where each unfinished lane stands. Unset while the server fails some lane's requests. */
  unfinished?: [lane: number, wave: number][];
  timing?: Timing;
  arrivals?: ArrivalTerms;
  /** The prune that the round belongs to. Each attempt reads its sources just before it deletes. */
  prune?: PruneJob;
  /** The resources in which full reads have found anything. */
  kinds?: string[];
  probes?: Probes;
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
  /** Only custom resources block it, so what they do not need may go ahead. */
  yields?: boolean;
  /** Set while that goes on: the objects to watch, or none if the next round is due soon. */
  ahead?: ObjectIdentity[];
  fullRead?: FullRead;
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
  kinds?: string[];
  probes?: Probes;
  /** The probes were answered as before, so no round was made. */
  unchanged?: true;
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
