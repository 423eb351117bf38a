import type { Kube } from '../../clients/kubernetes/transport.js';
import { isTerminating, qualifiedUid, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import { expiryOf, SPELLINGS } from '../../model/plan/expiry.js';
import { abortMark } from '../../model/rules/marks.js';
import { forEachSettled } from './batch.js';
import { readDiscovery } from './discovery.js';
import { annotate } from './edit.js';
import { lookUp } from './lookup.js';
import { createReader } from './reader.js';

/** Keeps a watcher from taking up again what a person chose to leave, long after the history has expired. */
export async function markLeftovers(kube: Kube, left: readonly ObjectIdentity[], signal: AbortSignal): Promise<void> {
  if (left.length === 0) return;
  const uids = new Set(left.map((object) => qualifiedUid(object)));
  const { found } = await lookUp(createReader(kube), await readDiscovery(kube), left);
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
