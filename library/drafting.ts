import { readCatalog } from '../activities/kubernetes/catalog.js';
import { findOpenByPrefix, readTeardown } from '../clients/temporal/teardowns.js';
import { HOUR, parseDuration } from '../model/duration.js';
import { refusalBlockers } from '../model/holdups.js';
import { DELETE, objectIdPrefix } from '../model/ids.js';
import type { Plan } from '../model/planner.js';
import { DEFAULT_TIMING, type TeardownRequest } from '../model/protocol.js';
import { isOpen, newReport, type Report } from '../model/report.js';
import { whoAmI } from '../starters/cli/confirming.js';
import { nameDeletion, timingFor } from '../starters/cli/deletion.js';
import { checkCallerRights, makePlan, planOptions } from '../starters/cli/planning.js';
import { parseTargets } from '../starters/cli/target-syntax.js';
import { findTargets, type Targets } from '../starters/cli/targets.js';
import { vouchForWorkers } from '../starters/cli/vouching.js';
import type { Access } from './access.js';
import { checkRequest } from './request.js';
import type { DeleteRequest } from './types.js';

/** A request, planned as `teardown delete` plans it, and not yet started. */
export interface Draft {
  id: string;
  targets: Targets;
  plan: Plan;
  terms: Omit<TeardownRequest, 'plan'>;
}

/** `runsHere`: this process is the worker, so its own namespace is guarded too. */
export async function draftTeardown(access: Access, given: DeleteRequest, runsHere: boolean): Promise<Draft> {
  const { targets: words, stuckAfter, releaseFinalizers = [], ...flags } = checkRequest(given);
  const request = await parseTargets(words, flags);
  // A process that lives long sees kinds come and go.
  const cluster = { ...access.cluster, catalog: await readCatalog(access.cluster.kube) };
  const targets = await findTargets(cluster, request, flags);
  const plan = await makePlan(cluster, targets, flags, runsHere);
  plan.refusals.push(...(await checkCallerRights(cluster.kube, plan)));

  const { id, subject } = nameDeletion(access.clusterId, targets);
  const claim = { by: whoAmI(), at: new Date().toISOString(), reason: 'releaseFinalizers' };
  const stuckAfterMs = parseDuration(stuckAfter ?? '') ?? DEFAULT_TIMING.stuckAfterMs;
  const terms = {
    subject,
    options: planOptions(flags, cluster),
    permits: releaseFinalizers.map((finalizer) => ({ ...claim, finalizer })),
    timing: timingFor(plan, { ...DEFAULT_TIMING, stuckAfterMs, approveAfterMs: HOUR }),
  };
  return { id, targets, plan, terms };
}

/** The ID of an open teardown of the same targets. It may outlive its one target, whose UID is then unknown. */
export async function findOpenId({ client, clusterId }: Access, { id, targets }: Draft): Promise<string | undefined> {
  const { single, found } = targets;
  const teardown =
    single && found.length === 0
      ? await findOpenByPrefix(client, objectIdPrefix(DELETE, single), clusterId)
      : await readTeardown(client, id);
  return teardown && isOpen(teardown.report.outcome) ? teardown.report.id : undefined;
}

/** The final report of a draft that needs no workflow: a guard said no, or there is nothing to delete. */
export function earlyEnd({
  id,
  plan: { objects, refusals, unverified },
  terms: { subject },
}: Draft): Report | undefined {
  if (refusals.length === 0 && objects.length > 0) return undefined;
  const report = newReport(id, subject, '', objects.length);
  return {
    ...report,
    outcome: refusals.length > 0 ? 'refused' : 'clean',
    refusals,
    blockers: refusalBlockers(subject.target, refusals),
    receipt: { ...report.receipt, unverified },
  };
}

/** Throws if a worker on the cluster's queue was given the wrong --cluster-id, and so would find every UID gone. */
export function checkClusterQueue({ client, cluster: { kube }, clusterId }: Access): Promise<void> {
  const withoutWaiting = { signal: AbortSignal.abort(), warn: (): void => undefined };
  return vouchForWorkers({ client, kube, clusterId, given: undefined }, withoutWaiting);
}
