import { startTeardown } from '../../../clients/temporal/start.js';
import { plural } from '../../../model/text/text.js';
import { clusterIdOf, openCluster, readConfig } from '../../requests/cluster.js';
import { findOpenDeletion, nameDeletion, termsOf, timingFor } from '../../requests/deletion.js';
import { checkCallerRights, makePlan, planOptions } from '../../requests/plan.js';
import { parseTargets } from '../../requests/target-syntax.js';
import { findTargets, type Targets } from '../../requests/targets.js';
import { watchForInterruption } from '../interruption.js';
import {
  ask,
  attach,
  destinationOf,
  endEarly,
  runsHere,
  seeStarted,
  withJob,
  type Job,
  type JobFlags,
} from '../job.js';
import type { PlanFlags } from '../options.js';
import { say } from '../output.js';
import { mayHaveTeardowns, remoteSettings } from '../session.js';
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
    const open =
      mayHaveTeardowns(remote) && (await findOpenDeletion((await job.session()).temporal.client, clusterId, targets));
    return open ? attach(job, open) : start(job, targets);
  });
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
  const { permits, timing } = termsOf(flags);
  const started = await startTeardown(session.temporal.client, destinationOf(job), plan, {
    subject,
    options: planOptions(flags, cluster),
    permits,
    timing: timingFor(plan, timing),
  });
  return seeStarted(job, started, interrupted);
}
