import type { Client } from '@temporalio/client';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { inputOf, readEvents } from '../../clients/temporal/inputs.js';
import { messageOf } from '../../model/errors.js';
import { describe, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import { hasKeysOf, unbundle } from '../../model/replace/keeping.js';
import type { Replacement, ReplaceRequest } from '../../model/replace/protocol.js';
import { MINUTE, SECOND } from '../../model/text/duration.js';
import { readDiscovery } from '../kubernetes/discovery.js';
import { holderOf, readWhole } from './assess.js';
import { deleteCopy, listPendingCopies, readStaged } from './manifests.js';
import { whyCollected } from './owners.js';

/** A copy of a Secret's manifest that outlives its replacement. */
export interface LeftCopy {
  copy: ObjectIdentity;
  secret: Replacement['address'];
  oldUid?: string;
}

/** An activity learns of its workflow's end from a heartbeat, and the API server gives a request a minute. */
const LAST_DELETE_MS = 90 * SECOND;
/** Far longer than a command takes from its first copy to the start of its workflow. */
const ABANDONED_AFTER_MS = 5 * MINUTE;

async function isOnlyCopy(
  kube: Kube,
  { address, action, uid }: Pick<Replacement, 'address' | 'action' | 'uid'>,
  copy: ObjectIdentity,
  { token = '', mayStillDelete = false } = {},
): Promise<boolean> {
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
  return owners.length > 0 && (await whyCollected(kube, await readDiscovery(kube), address, owners)) !== undefined;
}

/**
 * Deletes the copies of a replacement that is over, except those that may be all that is left of a Secret's data.
 * Returns these. With `mayStillDelete`, an old Secret that is still there proves nothing.
 */
export async function discardCopies(
  kube: Kube,
  { replacements, token }: Pick<ReplaceRequest, 'replacements' | 'token'>,
  mayStillDelete = false,
): Promise<LeftCopy[]> {
  const left = replacements.map(async (replacement): Promise<LeftCopy[]> => {
    const { address: secret, uid: oldUid, manifest } = replacement;
    if (!manifest || !('staged' in manifest)) return [];
    if (await isOnlyCopy(kube, replacement, manifest.staged, { token, mayStillDelete }))
      return [{ copy: manifest.staged, secret, oldUid }];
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

/**
 * Deletes the copies of commands that died before they started a workflow, in one namespace or in all. Returns those
 * that stay, and why. `isOpen` knows only one Temporal, so what makes this safe is that a worker claims its
 * copies before it deletes anything, and that a claim changes the version to which the deletion is pinned.
 */
export async function discardAbandonedCopies(
  kube: Kube,
  isOpen: (workflowId: string) => Promise<unknown>,
  namespace?: string,
): Promise<{ copy: ObjectIdentity; why: string }[]> {
  const left: { copy: ObjectIdentity; why: string }[] = [];
  for (const { copy, resourceVersion, purpose } of await listPendingCopies(kube, namespace, ABANDONED_AFTER_MS)) {
    const address = { type: copy.type, namespace: copy.namespace, name: purpose.name };
    try {
      if (await isOpen(purpose.workflowId)) continue;
      if (await isOnlyCopy(kube, { ...purpose, address }, copy))
        left.push({ copy, why: `it may hold the only copy of the data of ${describe(address)}` });
      else await deleteCopy(kube, copy, resourceVersion);
    } catch (error) {
      left.push({ copy, why: `it could not be removed: ${messageOf(error)}` });
    }
  }
  return left;
}
