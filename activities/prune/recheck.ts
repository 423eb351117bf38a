import type { RoundRequest } from '../../model/execution/rounds.js';
import type { PlannedObject } from '../../model/plan/plan.js';
import { readDiscovery } from '../kubernetes/discovery.js';
import { prunesObjects } from './draft.js';
import { findSpared } from './plan-objects.js';
import type { ProviderContext } from './providers.js';

/**
 * Whether a round still leaves out all that its prune has to spare. The workflow's recheck can be days old by the time
 * an attempt runs: a worker may have died, or been away. Only the workflow can record what is spared, or report a
 * source that cannot be read, so either one sends the round back to it.
 */
export async function isRecheckCurrent(
  context: Omit<ProviderContext, 'discovery'>,
  { prune, exclusions }: Pick<RoundRequest, 'prune' | 'exclusions'>,
  planned: readonly PlannedObject[],
): Promise<boolean> {
  if (!prune || !prunesObjects(prune)) return true;
  const discovery = await readDiscovery(context.kube);
  const spared = await findSpared({ ...context, discovery }, prune, planned).catch(() => undefined);
  const skipped = new Set(exclusions.skipped);
  return spared?.every((uid) => skipped.has(uid)) ?? false;
}
