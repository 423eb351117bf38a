import type { Blocker } from '../diagnosis/blockers.js';
import { inspect, toBlocker } from '../diagnosis/remedies.js';
import type { Unverified } from '../kubernetes/failures.js';
import { describe, refOf } from '../kubernetes/objects.js';
import { MOST_LISTED, recordUnverified, type Receipt } from '../report/report.js';
import { listSome } from '../text/text.js';
import type { CleanupJob, Tally } from './protocol.js';

export function leakOfCleanup(job: CleanupJob, { failed }: Tally): string {
  const named = failed.filter((failure) => failure.object.uid !== job.object.uid).map(({ object }) => describe(object));
  return `Skips the rest of the cleanup of rule ${job.rule.name}. May leak ${listSome(named, 3) || 'all that it would have cleaned up'}.`;
}

export function failingBlocker(
  job: CleanupJob,
  tally: Tally,
  teardownId: string,
  temporalFlags: string[],
  unfinished = 'has used up its retries',
): Blocker {
  const { rule, object } = job;
  const guarded = tally.failed.length > 0 && tally.failed.every((failure) => failure.guarded);
  const { final, release } = tally.verdict ?? {};
  const trouble = guarded ? 'may not touch what is protected' : final ? 'cannot begin' : unfinished;
  return toBlocker(
    {
      cause: guarded ? 'protected' : 'cleanup-failing',
      subject: object,
      finalizer: rule.finalizer,
      message: `The cleanup of rule ${rule.name} ${trouble}, so ${describe(object)} keeps ${rule.finalizer}.`,
      evidence: tally.failed.map((failure) => `${describe(failure.object)}: ${failure.why}`),
      related: tally.failed.map((failure) => failure.object),
      mayLeak: release === 'never' ? undefined : leakOfCleanup(job, tally),
      root: `rule/${rule.name}`,
      remedies: [inspect(object)],
      holdsUp: [object],
    },
    { teardownId, temporalFlags, behind: release === 'never' ? undefined : { object, finalizer: rule.finalizer } },
  );
}

/** Takes back the doubts of an earlier tally that a later one has settled. */
export function withdrawSettled(receipt: Receipt, earlier: Tally, later: Tally): void {
  const lists = ({ unverified }: Tally, entry: Unverified): boolean =>
    unverified.some(({ what, why }) => what === entry.what && why === entry.why);
  receipt.unverified = receipt.unverified.filter((entry) => !lists(earlier, entry) || lists(later, entry));
}

/** `stillHeld`: the workflow is ending with the finalizer in place. */
export function writeTally(receipt: Receipt, { rule, object }: CleanupJob, tally: Tally, stillHeld = false): void {
  const { changes, deleted, changed, kept, failed, failures, unverified } = tally;
  const held = stillHeld
    ? [{ object: refOf(object), why: 'its cleanup was given up', finalizers: [rule.finalizer] }]
    : [];
  const left = held.length + failures + kept.length;
  receipt.leftovers = [
    ...held,
    ...failed.map((failure) => ({ object: failure.object, why: failure.why })),
    ...kept,
  ].slice(0, MOST_LISTED);
  receipt.changes = changes;
  Object.assign(receipt.counts, {
    planned: deleted + changed + left,
    deleted,
    changed,
    left,
    replaced: 0,
    unverified: 0,
  });
  recordUnverified(receipt, unverified);
}
