import type { ArrivalLog } from '../model/arrivals.js';
import type { Exclusions } from '../model/membership.js';
import type { LaneState } from '../model/progress.js';
import type { Permit, TeardownRequest } from '../model/protocol.js';
import type { PruneJob } from '../model/prune/protocol.js';
import type { Hold } from '../model/rounds.js';
import type { Desk, DeskState } from './desk.js';

/** What lies behind the reported blockers. */
export interface Basis {
  /** For each blocker, by its key: the lanes and objects that it holds up. */
  holds: Record<string, Omit<Hold, 'blocker'>>;
  /** Each blocked lane, at the wave in which it is blocked. */
  blocked: { lane: number; wave: number; overflows: boolean }[];
  newestDeletion: string;
}

/** All that a teardown has learnt. It is handed whole to the next run. */
export interface TeardownState extends DeskState<Basis> {
  stage: 'checking' | 'awaiting-approval' | 'deleting' | 'verifying' | 'ended';
  lanes: LaneState[];
  exclusions: Exclusions;
  permits: Permit[];
  /** Since when activities have been failing. */
  failingSince?: number;
  arrivals?: ArrivalLog;
  fates?: string;
}

export interface Run {
  request: TeardownRequest;
  state: TeardownState;
  desk: Desk<Basis>;
  /** Set when the plan is a prune's. */
  prune?: PruneJob;
}
