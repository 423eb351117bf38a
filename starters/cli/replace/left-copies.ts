import { discardCopiesOfRun, type LeftCopy } from '../../../activities/replace/leftovers.js';
import { deleteCopy, readStaged } from '../../../activities/replace/manifests.js';
import type { Kube } from '../../../clients/kubernetes/transport.js';
import { readTeardown, type Teardown } from '../../../clients/temporal/teardowns.js';
import { messageOf } from '../../../model/errors.js';
import { is, TYPES } from '../../../model/kinds.js';
import { describe, slotOf } from '../../../model/objects.js';
import { stillLeftOut, unbundle } from '../../../model/replace/keeping.js';
import { describeOnlyCopy } from '../../../model/replace/records.js';
import type { Job } from '../job.js';
import { say } from '../output.js';
import { mayHaveTeardowns } from '../session.js';
import type { Intent } from './planning.js';
import type { Wish } from './wishes.js';

/** Removes the spent copies of the last replacement of these objects, if it is over, and returns the others. */
export async function findLeftCopies(
  job: Job,
  wishes: readonly Wish[],
  matters = (last: Teardown): boolean => last.report.outcome !== 'clean',
): Promise<LeftCopy[]> {
  if (!mayHaveTeardowns(job.remote) || !wishes.some(({ address }) => is(address, TYPES.secret))) return [];
  const { client } = (await job.session()).temporal;
  const last = await readTeardown(client, job.id);
  if (!last?.closedAt || !matters(last)) return [];
  return discardCopiesOfRun(job.cluster.kube, client, { id: job.id, closedAt: last.closedAt });
}

/** In local mode no worker outlives the command, so the command clears up after a workflow that was terminated. */
export async function warnOfLeftCopies(job: Job, wishes: readonly Wish[]): Promise<void> {
  try {
    for (const { copy, secret } of await findLeftCopies(job, wishes, ({ cutOff }) => cutOff))
      say(`warning: ${describe(copy)} stays: ${describeOnlyCopy(secret)}.`);
  } catch (error) {
    say(`warning: A copy of a Secret may be left: ${messageOf(error)}`);
  }
}

export function withRescued(kube: Kube, wishes: readonly Wish[], left: readonly LeftCopy[]): Promise<Wish[]> {
  return Promise.all(
    wishes.map(async (wish) => {
      const found = left.find(({ secret }) => slotOf(secret) === slotOf(wish.address));
      const stored = found && (await readStaged(kube, found.copy));
      return stored ? { ...wish, rescued: stillLeftOut(wish.address, wish.manifest, unbundle(stored).carried) } : wish;
    }),
  );
}

/** A replacement that has started holds all that the left copies did, unless someone else's Secret has the name. */
export async function handOn(kube: Kube, left: readonly LeftCopy[], intents: readonly Intent[]): Promise<void> {
  for (const { copy, secret, oldUid } of left) {
    const holder = intents.find(({ address }) => slotOf(address) === slotOf(secret))?.old?.uid ?? oldUid;
    try {
      if (holder === oldUid) await deleteCopy(kube, copy);
      else say(`warning: ${describe(copy)} stays: it has keys that ${describe(secret)} has lost.`);
    } catch (error) {
      say(`warning: ${describe(copy)} could not be removed: ${messageOf(error)}`);
    }
  }
}
