import { startTeardown } from '../../../clients/temporal/start.js';
import { plural } from '../../../model/text/text.js';
import { clusterIdOf, openCluster, readConfig } from '../../requests/cluster.js';
import { requestSettings, findOpenDeletion, nameDeletion, stuckSettings } from '../../requests/deletion.js';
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
  followStarted,
  withOperation,
  type Operation,
  type OperationFlags,
} from '../operation.js';
import { say } from '../output.js';
import { mayHaveTeardowns, remoteSettings } from '../session.js';
import { describePlan } from '../views/plan.js';

type Flags = PlanFlags & OperationFlags;

export async function run(words: string[], flags: Flags): Promise<number> {
  const findTargets = await parseTargets(words, flags, say);
  const remote = remoteSettings(flags);
  const cluster = await openCluster(flags, await readConfig(flags));
  const [clusterId, targets] = await Promise.all([
    clusterIdOf(cluster.kube, flags.clusterId, !remote),
    findTargets(cluster),
  ]);

  const { id, subject } = nameDeletion(clusterId, targets);
  return withOperation({ flags, cluster, subject, id, remote }, async (op) => {
    const open =
      mayHaveTeardowns(remote) && (await findOpenDeletion((await op.session()).temporal.client, clusterId, targets));
    return open ? attach(op, open) : start(op, targets);
  });
}

async function start(op: Operation<Flags>, targets: Targets): Promise<number> {
  const { flags, cluster, subject } = op;
  const plan = await makePlan(cluster, targets, flags, runsHere(op));
  say(...describePlan(plan, subject.target));
  const refusals = [...plan.refusals, ...(await checkCallerRights(cluster.kube, plan))];
  if (refusals.length > 0 || plan.objects.length === 0) return endEarly(op, refusals, plan);
  const declined = await ask(op, `Delete ${plural(plan.objects.length, 'object')}`);
  if (declined.length > 0) return endEarly(op, declined, plan);

  const session = await op.session();
  const interrupted = watchForInterruption();
  const terms = requestSettings(plan, subject, planOptions(flags, cluster), stuckSettings(flags));
  const started = await startTeardown(session.temporal.client, destinationOf(op), plan, terms);
  return followStarted(op, started, interrupted);
}
