import type { Timing } from '../execution/protocol.js';
import type { Unverified } from '../kubernetes/failures.js';
import type { ObjectIdentity, ObjectRef } from '../kubernetes/objects.js';
import type { PlanOptions } from '../plan/plan.js';
import type { Change, Leftover, Subject } from '../report/report.js';
import type { Rule } from './rule.js';
import type { Trigger, TriggerEnd } from './triggers.js';

/** One rule applied to one object. The rule travels with it, so a change of config never alters an open cleanup. */
export interface CleanupJob {
  rule: Rule;
  object: ObjectIdentity;
  trigger: Trigger;
}

export interface CleanupRequest extends CleanupJob {
  subject: Subject;
  timing: Timing;
  /** What the temporal CLI needs to reach this server, for suggested commands. */
  temporalFlags: string[];
}

/** `byNameAlone`: the planned objects say whose they are by a name that another namespace can hold too. */
export type OwningFinalizer = NonNullable<PlanOptions['behind']> & { byNameAlone?: boolean };

/** What a cleanup has done over all its attempts, and what its last attempt could not do. */
export interface Tally {
  changes: Change[];
  deleted: number;
  changed: number;
  /** Left on purpose. */
  kept: Leftover[];
  /** Still to do. `why` holds the error. */
  failed: (Leftover & { guarded?: boolean })[];
  failures: number;
  unverified: Unverified[];
  verdict?: Verdict;
  /** Kinds that the cluster has served to this cleanup. They are not misspelt, so they may go with their CRD. */
  served?: string[];
  /** What a probe found. The attempts of one budget share it. */
  probed?: string;
  /** The attempt that left this tally when it failed. One that is killed leaves none. */
  failedAttempt?: number;
  /** An attempt of this budget found the finalizer in place. */
  sawFinalizer?: boolean;
  /** The API server put off an attempt of this budget, so the cleanup has not had all its chances. */
  throttled?: boolean;
  /** What an earlier attempt learnt that a later failure must not make it forget. */
  known?: 'payer' | 'iam-failed';
  /** Why guards refused the last plan of dependants, and the digest of all that this depended on. */
  refused?: { digest: string; failed: Tally['failed'] };
}

/** What the last attempt says about how to go on, where that differs from what the rule says. */
export interface Verdict {
  /** The cleanup is over, and something may have leaked. */
  forced?: { reason: string; mayLeak: string };
  /** Who may release once the retries have run out. */
  release?: 'by-rule' | 'by-hand' | 'never';
  /** Further attempts would find the same. */
  final?: boolean;
  /** A fixed pause between rechecks, in place of the usual backoff. */
  recheckMs?: number;
  /** A condition to set on the object while it is blocked. */
  condition?: string;
}

export function emptyTally(): Tally {
  return { changes: [], deleted: 0, changed: 0, kept: [], failed: [], failures: 0, unverified: [] };
}

/** For an attempt that may have written more than it could note. The next one finds that work done, and notes nothing. */
export function noteCutShort({ unverified }: Tally): void {
  const what = 'whether the list of changes is complete';
  if (!unverified.some((entry) => entry.what === what)) unverified.push({ what, why: 'an attempt was cut short' });
}

/** `found` is what the object called for when it was last read. Anything but the job's trigger cut the work short. */
export interface CleanupResult {
  found: Trigger | TriggerEnd;
  tally: Tally;
}

/** The one argument of a user's own cleanup workflow. */
export interface UserCleanupInput {
  object: ObjectRef;
  cluster: string;
  rule: string;
  finalizer: string;
  parameters: Record<string, unknown>;
}
