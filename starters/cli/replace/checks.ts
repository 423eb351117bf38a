import { ownersIn, whyCollected, whyOwnerless } from '../../../activities/replace/owners.js';
import { checkRecreation, type Removal } from '../../../activities/replace/removal.js';
import { messageOf, UsageError } from '../../../model/errors.js';
import type { Marked } from '../../../model/kubernetes/markers.js';
import { describe } from '../../../model/kubernetes/objects.js';
import type { Refusal } from '../../../model/plan/guards.js';
import { mappingAt } from '../../../model/yaml/outline.js';
import type { Cluster } from '../../requests/cluster.js';
import type { Intent } from './plan.js';

/** Throws for a manifest that would be written only for the garbage collector to delete it. */
async function checkOwners({ kube, discovery }: Cluster, intent: Intent, doomed: ReadonlySet<string>): Promise<void> {
  const { action, address, manifest, where } = intent;
  if (action === 'keep') return;
  const subject = `${where}: ${describe(address)}`;
  const why = await whyOwnerless(kube, discovery, address, ownersIn(manifest), doomed).catch((error: unknown) => {
    throw new UsageError(`${subject} names an owner that could not be read: ${messageOf(error)}. Nothing was changed.`);
  });
  if (why === undefined) return;
  throw new UsageError(
    `${subject} names the owner ${why}, so the garbage collector could delete it. ` +
      'Remove that entry of metadata.ownerReferences, or leave the object to its owner. Nothing was changed.',
  );
}

/** Throws for an object that would be left in place, and then go with the owners that it has. */
async function checkSurvival(
  { kube, discovery }: Cluster,
  { action, address, manifest, old, where }: Intent,
): Promise<void> {
  const keepsOwners = action === 'keep' || (action === 'update' && ownersIn(manifest).length === 0);
  const why = keepsOwners && old ? await whyCollected(kube, discovery, address, old.owners) : undefined;
  if (why === undefined) return;
  throw new UsageError(
    `${where}: ${describe(address)} is about to go with its owner, since ${why}. ` +
      'Run this again once it has gone, or remove its metadata.ownerReferences in the cluster. Nothing was changed.',
  );
}

/** Flux reads its policy for recreation from the manifest as well as from the live object. */
function checkMarkers(
  { old, manifest }: Intent,
  doomed: ReadonlySet<string>,
  { options }: Omit<Removal, 'old'>,
): Refusal[] {
  if (!old || !doomed.has(old.uid)) return [];
  const [labels, annotations] = ['labels', 'annotations'].map((key) => mappingAt(manifest, ['metadata', key]));
  return [old, { labels, annotations } as Marked].flatMap((marked) => checkRecreation(old, marked, options));
}

/** Checks one object's action against the whole plan. `doomed` has the UIDs of all that the plan deletes. */
export async function checkIntent(
  cluster: Cluster,
  intent: Intent,
  doomed: ReadonlySet<string>,
  terms: Omit<Removal, 'old'>,
): Promise<Refusal[]> {
  await checkOwners(cluster, intent, doomed);
  await checkSurvival(cluster, intent);
  return checkMarkers(intent, doomed, terms);
}
