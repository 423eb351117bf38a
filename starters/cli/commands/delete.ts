import { startTeardown } from '../../../clients/temporal/start.js';
import { plural } from '../../../model/text/text.js';
import { clusterIdOf, openCluster, readConfig } from '../../requests/cluster.js';
import { deletionTerms, findOpenDeletion, nameDeletion, termsOf } from '../../requests/deletion.js';
import { checkCallerRights, makePlan, planOptions, type PlanFlags } from '../../requests/plan.js';
import type { Targets } from '../../requests/targets/form.js';
import { parseTargets } from '../../requests/targets/index.js';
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
import { say } from '../output.js';
import { mayHaveTeardowns, remoteSettings } from '../session.js';
import { describePlan } from '../views/plan.js';

type Flags = PlanFlags & JobFlags;

export async function run(words: string[], flags: Flags): Promise<number> {
  const findTargets = await parseTargets(words, flags, say);
  const remote = remoteSettings(flags);
  const cluster = await openCluster(flags, await readConfig(flags));
  const [clusterId, targets] = await Promise.all([
    clusterIdOf(cluster.kube, flags.clusterId, !remote),
    findTargets(cluster),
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
  const terms = deletionTerms(plan, subject, planOptions(flags, cluster), termsOf(flags));
  const started = await startTeardown(session.temporal.client, destinationOf(job), plan, terms);
  return seeStarted(job, started, interrupted);
}
