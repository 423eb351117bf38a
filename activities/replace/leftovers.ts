import type { Client } from '@temporalio/client';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { inputOf, readEvents } from '../../clients/temporal/inputs.js';
import { SECOND } from '../../model/duration.js';
import type { Pinned } from '../../model/objects.js';
import { hasKeysOf, unbundle } from '../../model/replace/keeping.js';
import type { Replacement, ReplaceRequest } from '../../model/replace/protocol.js';
import { readCatalog } from '../kubernetes/catalog.js';
import { holderOf, readWhole } from './assessing.js';
import { deleteCopy, readStaged } from './manifests.js';
import { whyCollected } from './owners.js';

/** A copy of a Secret's manifest that outlives its replacement. */
export interface LeftCopy {
  copy: Pinned;
  secret: Replacement['address'];
  oldUid?: string;
}

/** An activity learns of its workflow's end from a heartbeat, and the API server gives a request a minute. */
const LAST_DELETE_MS = 90 * SECOND;

/**
 * Deletes the copies of a replacement that is over, except those that may be all that is left of a Secret's data.
 * Returns these. With `mayStillDelete`, an old Secret that is still there proves nothing.
 */
export async function discardCopies(
  kube: Kube,
  { replacements, token }: Pick<ReplaceRequest, 'replacements' | 'token'>,
  mayStillDelete = false,
): Promise<LeftCopy[]> {
  async function isOnlyCopy({ address, action, uid }: Replacement, copy: Pinned): Promise<boolean> {
    if (action === 'update') return false;
    const [stored, live] = await Promise.all([readStaged(kube, copy), readWhole(kube, address)]);
    // A creation has deleted nothing, unless it takes up where an earlier replacement stopped.
    if (!stored || (uid === undefined && unbundle(stored).carried.length === 0)) return false;
    if (!live) return true;
    const holder = holderOf(live, token);
    if (holder.ours) return false;
    if (holder.terminating || (holder.uid === uid ? mayStillDelete : !hasKeysOf(address, stored, live))) return true;
    // The replacement may have deleted its owner.
    const owners = live.metadata.ownerReferences ?? [];
    return owners.length > 0 && (await whyCollected(kube, await readCatalog(kube), address, owners)) !== undefined;
  }
  const left = replacements.map(async (replacement): Promise<LeftCopy[]> => {
    const { address: secret, uid: oldUid, manifest } = replacement;
    if (!manifest || !('staged' in manifest)) return [];
    if (await isOnlyCopy(replacement, manifest.staged)) return [{ copy: manifest.staged, secret, oldUid }];
    await deleteCopy(kube, manifest.staged);
    return [];
  });
  return (await Promise.all(left)).flat();
}

/** The same for a run that has closed. One that was terminated had no chance to do it itself. */
export async function discardCopiesOfRun(
  kube: Kube,
  client: Client,
  { id, runId, closedAt }: { id: string; runId?: string; closedAt: Date },
): Promise<LeftCopy[]> {
  const events = await readEvents(client, id, runId);
  const request = inputOf(events) as ReplaceRequest | undefined;
  if (!request) return [];
  const last = events.findLast(
    (event) => event.activityTaskScheduledEventAttributes ?? event.activityTaskCompletedEventAttributes,
  );
  const wasWorking = !!last?.activityTaskScheduledEventAttributes;
  return discardCopies(kube, request, wasWorking && Date.now() - closedAt.getTime() < LAST_DELETE_MS);
}
