import type { Kube } from '../../clients/kubernetes/transport.js';
import { expiryOf, SPELLINGS } from '../../model/expiry.js';
import { isTerminating, qualifiedUid, type Pinned } from '../../model/objects.js';
import { abortMark } from '../../model/rules/marks.js';
import { forEachSettled } from './batch.js';
import { readCatalog } from './catalog.js';
import { annotate } from './editing.js';
import { lookUp } from './lookup.js';
import { createReader } from './reader.js';

/** Keeps a watcher from taking up again what a person chose to leave, long after the history has expired. */
export async function markLeftovers(kube: Kube, left: readonly Pinned[], signal: AbortSignal): Promise<void> {
  if (left.length === 0) return;
  const uids = new Set(left.map((object) => qualifiedUid(object)));
  const { found } = await lookUp(createReader(kube), await readCatalog(kube), left);
  const now = new Date().toISOString();
  await forEachSettled(
    found.filter((object) => uids.has(qualifiedUid(object))),
    signal,
    async (object) => {
      const mayExpire = ['set', 'unreadable'].includes(expiryOf(object, SPELLINGS).state);
      const job = isTerminating(object) ? 'adopt' : mayExpire ? 'expire' : undefined;
      if (job) await annotate(kube, object, { [abortMark(job)]: now });
    },
  );
}
