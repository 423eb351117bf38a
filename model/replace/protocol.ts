import type { Blocker } from '../diagnosis/blockers.js';
import type { TeardownRequest } from '../execution/protocol.js';
import type { Address, ObjectIdentity } from '../kubernetes/objects.js';
import type { Refusal } from '../plan/guards.js';
import type { Cascade, PlanOptions, SealedPlan } from '../plan/plan.js';
import type { Action, Written } from '../report/report.js';

export const REPLACE_WORKFLOW = 'replace';
export const MOST_REPLACEMENTS = 200;

export type Body = Record<string, unknown>;
/** Where a worker finds a manifest. That of a Secret stays in the cluster, inside another Secret. */
export type StoredManifest = { inline: Body } | { pageIds: string[]; digest: string } | { staged: ObjectIdentity };

/** One object of a confirmed request. The worker may do less than `action`, and never deletes unless it says so. */
export interface Replacement {
  address: Address;
  action: Action;
  /** The object that had the name when this was confirmed. No other is updated or deleted. */
  uid?: string;
  /** kubectl had applied that object, so its successor gets the record that a prune looks for. */
  applied?: boolean;
  /** Unset for an object that is kept as it is. */
  manifest?: StoredManifest;
  /** The file that holds the manifest, for suggested commands. */
  source: string;
}

export interface ReplaceRequest extends Pick<TeardownRequest, 'subject' | 'options' | 'permits' | 'timing'> {
  /** The short digest of all that was confirmed. That of the manifests alone is the subject's `desired`. */
  digest: string;
  /** Marks the objects that this request creates. */
  token: string;
  replacements: Replacement[];
  cascade: Cascade['policy'];
  waitReady: boolean;
}

/** What an activity needs to know about one object's turn. */
export interface Turn extends Pick<ReplaceRequest, 'digest' | 'token' | 'cascade' | 'options'> {
  replacement: Replacement;
}

export type TurnResult =
  | { next: 'done'; state: Written; uid: string }
  /** The name has to become free first. */
  | { next: 'delete'; uid: string; plan: SealedPlan; options: Pick<PlanOptions, 'cascade' | 'observeOnly'> }
  | { next: 'blocked'; blocker: Blocker }
  | { next: 'give-up'; why: string };

export interface Checked {
  refusals: Refusal[];
  temporalFlags: string[];
}

/** Who has a name now. */
export interface Holder {
  uid: string;
  ours: boolean;
  terminating: boolean;
}

export type Rollout =
  { state: 'ready' } | { state: 'waiting'; progress: string; evidence: string[] } | { state: 'gone'; takenBy?: string };
