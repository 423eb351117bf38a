import type { Client } from '@temporalio/client';
import { sealPlan, type Destination } from '../../clients/temporal/start.js';
import type { RoundRequest } from '../../model/execution/rounds.js';
import type { ObjectRef } from '../../model/kubernetes/objects.js';
import { hashOf } from '../../model/plan/digest.js';
import { checkObjectCount, lowestLimit } from '../../model/plan/guards.js';
import type { PlannedObject, PlanOptions } from '../../model/plan/plan.js';
import type { Plan } from '../../model/plan/planner.js';
import { refOfResource } from '../../model/prune/inventory.js';
import type { Findings, PruneJob, PrunePlan } from '../../model/prune/protocol.js';
import { firstOf } from '../../model/prune/receipt.js';
import type { SettingsOf } from '../../model/prune/settings.js';
import { plural } from '../../model/text/text.js';
import { readDiscovery } from '../kubernetes/discovery.js';
import { draftObjects, findSpared, type ObjectsRequest } from './plan-objects.js';
import { draftPrune } from './plan.js';
import { openProvider, type ProviderContext } from './providers.js';

/** A plan that Temporal has not been given yet. */
export type Preview = { findings: Findings } & ({ plan: Plan; options: PlanOptions } | { resources: ObjectRef[] });

/** A provider's resources travel in one payload, with their fates. */
const MOST_RESOURCES = 1000;

export function prunesObjects(job: PruneJob): job is PruneJob & { provider: SettingsOf<'kubernetes'> } {
  return 'selector' in job.provider;
}

/** The command line and the worker plan in the same way. Changes nothing. */
export async function previewPrune(
  context: ProviderContext,
  job: PruneJob,
  rest: Omit<ObjectsRequest, 'job'>,
): Promise<Preview> {
  const { provider, threshold } = job;
  if (prunesObjects(job)) return draftObjects(context, { ...rest, job });
  const { findings, doomed } = await draftPrune(openProvider(provider, context), job, threshold);
  findings.refusals.push(
    ...checkObjectCount(doomed.length, lowestLimit(rest.options?.maxObjects, rest.policy.maxObjects)),
  );
  const beyond = doomed.length - MOST_RESOURCES;
  if (beyond > 0) {
    const why = `one prune deletes at most ${MOST_RESOURCES}, and the next takes the rest`;
    findings.unverified.push({ what: `that ${plural(beyond, 'more resource')} can go`, why });
    findings.partial = true;
  }
  return { findings, resources: doomed.slice(0, MOST_RESOURCES).map(refOfResource) };
}

export async function sealPreview(client: Client, destination: Destination, preview: Preview): Promise<PrunePlan> {
  const { findings } = preview;
  if (findings.refusals.length > 0) return { ...findings, digest: '', work: { resources: [] } };
  if ('resources' in preview) {
    const { resources } = preview;
    return { ...findings, digest: hashOf(resources.map(({ uid }) => uid)), work: { resources } };
  }
  const sealed = await sealPlan(client, destination, preview.plan);
  const unverified = firstOf(findings.unverified, preview.plan.unverified);
  return { ...findings, unverified, digest: sealed.digest, work: { sealed, options: preview.options } };
}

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
