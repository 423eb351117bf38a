import { describe, type ObjectRef } from '../kubernetes/objects.js';
import type { Unverified } from '../kubernetes/read-failures.js';
import { MOST_LISTED, type Change, type Leftover } from '../report/report.js';
import type { Progress, ResourceFate } from './protocol.js';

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
