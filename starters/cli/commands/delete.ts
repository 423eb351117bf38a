import { startTeardown } from '../../../clients/temporal/starting.js';
import { findOpenByPrefix, type Teardown } from '../../../clients/temporal/teardowns.js';
import { DELETE, objectIdPrefix } from '../../../model/ids.js';
import { plural } from '../../../model/text.js';
import { clusterIdOf, openCluster, readConfig } from '../cluster.js';
import { nameDeletion, timingFor } from '../deletion.js';
import { watchForInterruption } from '../interruption.js';
import {
  ask,
  attach,
  destinationOf,
  endEarly,
  findOpen,
  runsHere,
  seeStarted,
  termsOf,
  withJob,
  type Job,
  type JobFlags,
} from '../job.js';
import type { PlanFlags } from '../options.js';
import { say } from '../output.js';
import { checkCallerRights, makePlan, planOptions } from '../planning.js';
import { mayHaveTeardowns, remoteSettings } from '../session.js';
import { parseTargets } from '../target-syntax.js';
import { findTargets, type Targets } from '../targets.js';
import { describePlan } from '../views/plan.js';

type Flags = PlanFlags & JobFlags;

export async function run(words: string[], flags: Flags): Promise<number> {
  const request = await parseTargets(words, flags);
  const remote = remoteSettings(flags);
  const cluster = await openCluster(flags, await readConfig(flags));
  const [clusterId, targets] = await Promise.all([
    clusterIdOf(cluster.kube, flags.clusterId, !remote),
    findTargets(cluster, request, flags),
  ]);

  const { id, subject } = nameDeletion(clusterId, targets);
  return withJob({ flags, cluster, subject, id, remote }, async (job) => {
    const open = await findOpenFor(job, targets);
    return open ? attach(job, open) : start(job, targets);
  });
}

async function findOpenFor(job: Job, { single, found }: Targets): Promise<Teardown | undefined> {
  if (!single || found.length > 0 || !mayHaveTeardowns(job.remote)) return findOpen(job);
  const { client } = (await job.session()).temporal;
  return findOpenByPrefix(client, objectIdPrefix(DELETE, single), job.subject.cluster);
}

async function start(job: Job<Flags>, targets: Targets): Promise<number> {
  const { flags, cluster, subject } = job;
  const plan = await makePlan(cluster, targets, flags, runsHere(job));
  say(...describePlan(plan, subject.target));
  const refusals = [...plan.refusals, ...(await checkCallerRights(cluster.kube, plan))];
  if (refusals.length > 0 || plan.objects.length === 0) return endEarly(job, refusals, plan);
  const declined = await ask(job, `Delete ${plural(plan.objects.length, 'object')}`);
  if (declined.length > 0) return endEarly(job, declined, plan);

  const session = await job.session();
  const interrupted = watchForInterruption();
  const { permits, timing } = termsOf(job);
  const started = await startTeardown(session.temporal.client, destinationOf(job), plan, {
    subject,
    options: planOptions(flags, cluster),
    permits,
    timing: timingFor(plan, timing),
  });
  return seeStarted(job, started, interrupted);
}
