import type { ObjectRef } from '../../model/kubernetes/objects.js';
import { readWanted } from '../../model/prune/desired.js';
import {
  findHolds,
  whyOutOfSight,
  whyPartial,
  whySpared,
  type Inventory,
  type Item,
} from '../../model/prune/inventory.js';
import { firstOf, type FinalizerHold, type Progress, type ResourceFate } from '../../model/prune/protocol.js';
import type { Mandate, PruneProvider, Resource } from '../../model/prune/provider.js';
import { clip } from '../../model/text/text.js';
import { describeFailure, findUse, takeInventory } from './plan.js';

export interface Deleting<Owned extends Resource> {
  provider: PruneProvider<Owned>;
  mandate: Mandate;
  /** Updated as the work goes on. Passing it in again resumes the work. */
  progress: Progress;
  /** Throws if the prune is no longer wanted. */
  beforeDelete?: () => Promise<void>;
}

const UNLISTED = 'it is no longer listed as owned, so it has gone or has another owner';

async function freshInventory<Owned extends Resource>(deleting: Deleting<Owned>): Promise<Inventory<Owned>> {
  const { provider, mandate, progress } = deleting;
  const trigger = mandate.trigger && { uid: mandate.trigger.uid, own: progress.own ?? mandate.trigger.own };
  const inventory = await takeInventory(provider, { ...mandate, trigger });
  if ('guard' in inventory) throw new Error(inventory.message);
  progress.own = inventory.own;
  return inventory;
}

function fateOfUnlisted(inventory: Inventory<Resource>, { realms }: Progress, earlier?: ResourceFate): ResourceFate {
  const readFailure = whyPartial(inventory) ?? whyOutOfSight(inventory, realms);
  if (readFailure !== undefined)
    return { is: earlier?.is === 'sent' ? 'sent' : 'failed', why: `it could not be listed again. ${readFailure}` };
  return earlier?.is === 'sent' ? { is: 'deleted' } : { is: 'lost', why: UNLISTED };
}

function noteDeleted(progress: Progress, uid: string): void {
  progress.deleted++;
  const own = progress.own?.[uid];
  if (own) progress.own = { ...progress.own, [uid]: { ...own, deleted: true } };
}

/** Use, ownership and desire are each read again, in that order, so that the last word is that of the sources. */
async function deleteItem<Owned extends Resource>(deleting: Deleting<Owned>, item: Item<Owned>): Promise<ResourceFate> {
  const { provider, mandate, progress, beforeDelete } = deleting;
  const { uid } = item.resource;
  const { use, sure, failure } = await findUse(provider, item, []);
  if (use !== undefined) return { is: 'kept', why: use };
  let fate: ResourceFate = failure === undefined ? { is: 'lost', why: UNLISTED } : { is: 'failed', why: failure };
  for (const { group, resource } of sure) {
    let fresh;
    try {
      const { resources, doubt } = await provider.listOwned(group, resource);
      fresh = resources.find((listed) => listed.uid === uid);
      if (!fresh && doubt !== undefined) throw new Error(doubt);
    } catch (error) {
      if (fate.is !== 'sent') fate = { is: 'failed', why: `${group} cannot read it again: ${describeFailure(error)}` };
    }
    if (!fresh) continue;
    await beforeDelete?.();
    const wanted = readWanted(await provider.desired(), mandate);
    if ('guard' in wanted) throw new Error(wanted.message);
    const why = whySpared(wanted, { own: item.own, keys: [...item.keys, ...fresh.keys] });
    if (why !== undefined) return { is: 'kept', why };
    progress.fates[uid] = { is: 'sent', why: 'its delete was not answered' };
    try {
      const deletion = await provider.delete(group, fresh);
      if (deletion.status === 'gone') return { is: 'deleted' };
      return { is: 'kept', why: `it is in use: ${clip(deletion.why, 300)}` };
    } catch (error) {
      fate = { is: 'sent', why: `${group} could not delete it: ${describeFailure(error)}` };
    }
  }
  return fate;
}

async function findWhatHolds<Owned extends Resource>(deleting: Deleting<Owned>): Promise<FinalizerHold[]> {
  const { provider, progress } = deleting;
  const inventory = await freshInventory(deleting);
  const uses = new Map<Item<Owned>, string | undefined>();
  for (const item of inventory.items.filter((one) => one.own && whySpared(inventory.wanted, one) === undefined))
    uses.set(item, (await findUse(provider, item, [])).use);
  return findHolds(inventory, (item) => {
    const use = uses.get(item);
    if (use !== undefined) return item.resource.shared ? undefined : { why: use };
    const fate = progress.fates[item.resource.uid];
    if (!fate) return { why: 'it was not in the plan', unplanned: true };
    return { why: fate.is === 'deleted' ? 'it is still listed after its delete' : fate.why };
  });
}

/**
 * Deletes those of the planned resources that are still owned, undesired and unused, and never any other. It stops at
 * once if what is desired cannot be read. Nothing is thrown: `progress` says what happened.
 */
export async function deletePlanned<Owned extends Resource>(
  deleting: Deleting<Owned>,
  planned: readonly ObjectRef[],
): Promise<void> {
  const { mandate, progress } = deleting;
  Object.assign(progress, { stopped: undefined, holds: undefined });
  try {
    const inventory = await freshInventory(deleting);
    const items = new Map(inventory.items.map((item) => [item.resource.uid, item]));
    for (const { uid } of planned) {
      const [item, earlier] = [items.get(uid), progress.fates[uid]];
      if (earlier?.is === 'deleted') continue;
      const why = item && whySpared(inventory.wanted, item);
      if (!item) progress.fates[uid] = fateOfUnlisted(inventory, progress, earlier);
      else progress.fates[uid] = why === undefined ? await deleteItem(deleting, item) : { is: 'kept', why };
      if (progress.fates[uid].is === 'deleted') noteDeleted(progress, uid);
    }
    if (mandate.trigger) progress.holds = firstOf(await findWhatHolds(deleting));
  } catch (error) {
    progress.stopped = `the prune stopped: ${describeFailure(error)}`;
  }
}

/** What another attempt might put right. */
export function troubleIn({ stopped, fates, holds = [] }: Progress): string | undefined {
  const failures = Object.values(fates).flatMap((fate) => (fate.is === 'failed' || fate.is === 'sent' ? fate.why : []));
  return stopped ?? failures[0] ?? (holds.some(({ unplanned }) => unplanned) ? undefined : holds[0]?.why);
}
