import type { AutoRelease, Timing } from '../execution/protocol.js';
import type { Unverified } from '../kubernetes/failures.js';
import { describe, type ObjectRef } from '../kubernetes/objects.js';
import type { Refusal } from '../plan/guards.js';
import type { PlanOptions, SealedPlan } from '../plan/plan.js';
import { MOST_LISTED, type Change, type Leftover, type Subject } from '../report/report.js';
import type { Desire, Mandate, OwnResources } from './provider.js';
import type { ProviderSettings, Threshold } from './settings.js';

export interface PruneJob extends Mandate {
  provider: ProviderSettings;
  threshold: Threshold;
  /** Stands in for sources that only the caller could read. */
  desired?: Desire[];
  /** The finalizer whose cleanup this prune is. */
  behind?: PlanOptions['behind'];
}

/** What a plan says besides what is to go. Its lists are cut short, and its counts are not. */
export interface Findings {
  /** How many resources are owned, and how many of those are to go. */
  owned: number;
  doomed: number;
  /** The first of them, for whoever has to approve. */
  names: string[];
  /** Why the plan is over the threshold, if it is. */
  excess?: string;
  refusals: Refusal[];
  /** In use, or possible leaks. */
  kept: Leftover[];
  keptCount: number;
  ignored: Leftover[];
  unverified: Unverified[];
  /** Some of what is owned could not be listed, may be hidden, or did not fit in the plan. */
  partial: boolean;
  own?: OwnResources;
  /** The clouds that the doomed resources were seen in. */
  realms?: string[];
}

/** Kubernetes objects are deleted as in any teardown. Anything else is deleted by its provider, in this order. */
export type Work = { sealed: SealedPlan; options: PlanOptions } | { resources: ObjectRef[] };

export interface PrunePlan extends Findings {
  digest: string;
  work: Work;
}

export interface PruneRequest {
  subject: Subject;
  job: PruneJob;
  /** The plan that a person confirmed. Without one, the workflow makes its own. */
  confirmed?: PrunePlan;
  /** The finalizers to remove once they are stuck, from --release-finalizer. */
  permits: AutoRelease[];
  timing: Timing;
  /** What the temporal CLI needs to reach this server, for suggested commands. */
  temporalFlags: string[];
}

/** `sent`: a delete went out, and no answer has come. `lost`: it is no longer listed, and we did not see it go. */
export type ResourceFate = { is: 'deleted' } | { is: 'sent' | 'kept' | 'failed' | 'lost'; why: string };

/** How far a provider's deletes have come. Heartbeats carry it from one attempt to the next. */
export interface Progress {
  /** By UID. */
  fates: Record<string, ResourceFate>;
  deleted: number;
  own?: OwnResources;
  /** From the plan. */
  realms?: string[];
  /** Why the deletes stopped before the end of the plan. */
  stopped?: string;
  /** The API server put off one of the attempts. */
  throttled?: boolean;
  /** Why the trigger's finalizer has to stay. It may go only when this is set, and empty. */
  holds?: FinalizerHold[];
}

export interface FinalizerHold {
  /** Unset where the trouble is with a group, not with one resource. */
  object?: ObjectRef;
  why: string;
  /** The resource turned up after planning, so only a new plan can delete it. */
  unplanned?: boolean;
}

export interface ResourceOutcomes {
  changes: Change[];
  /** Spared by a recheck, or in use. */
  kept: Leftover[];
  /** Should have gone. */
  failed: Leftover[];
  unverified: Unverified[];
}

/** Sorts the resources of a plan by what became of them. Without `progress`, nothing is known. */
export function accountFor(resources: readonly ObjectRef[], progress: Progress | undefined): ResourceOutcomes {
  const account: ResourceOutcomes = { changes: [], kept: [], failed: [], unverified: [] };
  const unreached: ResourceFate = progress
    ? { is: 'failed', why: progress.stopped ?? 'the prune ended before its turn' }
    : { is: 'lost', why: 'the worker did not say how far it had come' };
  for (const object of resources) {
    const fate = progress?.fates[object.uid] ?? unreached;
    if (fate.is === 'deleted') account.changes.push({ object, action: 'deleted' });
    else if (fate.is === 'lost')
      account.unverified.push({ what: `that ${describe(object)} is gone`, why: `${object.uid}: ${fate.why}` });
    else account[fate.is === 'kept' ? 'kept' : 'failed'].push({ object, why: fate.why });
  }
  return account;
}

export function firstOf<Item>(...lists: (readonly Item[])[]): Item[] {
  return lists.flat().slice(0, MOST_LISTED);
}
