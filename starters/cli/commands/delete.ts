import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { backupPathIn, writeBackup } from '../../../activities/backup/write.js';
import { startTeardown } from '../../../clients/temporal/start.js';
import { UsageError } from '../../../model/errors.js';
import { lowestLimit } from '../../../model/plan/guards.js';
import { shortDigest } from '../../../model/plan/plan.js';
import type { Plan } from '../../../model/plan/planner.js';
import { checkFresh } from '../../../model/plan/saved.js';
import { plural } from '../../../model/text/text.js';
import { clusterFlags, clusterIdOf, openCluster, readConfig } from '../../requests/cluster.js';
import { requestSettings, findOpenDeletion, nameDeletion, stuckSettings } from '../../requests/deletion.js';
import { makePlan, planOptions, type PlanFlags } from '../../requests/plan.js';
import { checkCallerRights } from '../../requests/rights.js';
import { openSavedPlan, readSavedPlan } from '../../requests/saved-plan.js';
import { parseTargets } from '../../requests/targets/index.js';
import { dryRunDeletion } from '../dry-run.js';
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
import type { DryRunFlags } from '../options.js';
import { say } from '../output.js';
import { mayHaveTeardowns, remoteSettings } from '../session.js';
import { describePlan } from '../views/plan.js';

type Flags = PlanFlags & OperationFlags & DryRunFlags & { plan?: string; backup?: string | false };

export async function run(words: string[], given: Flags): Promise<number> {
  if (given.plan !== undefined && words.length > 0) throw new UsageError('--plan cannot be combined with targets.');
  const saved = given.plan === undefined ? undefined : await readSavedPlan(given.plan);
  const findTargets = given.plan === undefined ? await parseTargets(words, given, say) : undefined;
  const maxObjects = lowestLimit(given.maxObjects, saved?.flags.maxObjects);
  const flags = { ...given, ...saved?.flags, maxObjects };
  const remote = remoteSettings(flags);
  const cluster = await openCluster(flags, await readConfig(flags));
  const request = findTargets ? { targets: await findTargets(cluster) } : await openSavedPlan(cluster, saved, flags);
  if ('refusals' in request) {
    const subject = { target: given.plan ?? '', cluster: saved?.cluster ?? '', kinds: [], namespaces: [] };
    return endEarly({ id: '', subject, flags }, request.refusals);
  }

  const { targets } = request;
  async function plan(isWorker: boolean): Promise<Plan> {
    const made = await makePlan(cluster, targets, flags, isWorker);
    if (saved) made.refusals.unshift(...checkFresh(saved, made, cluster.discovery));
    return made;
  }
  if (flags.dryRun) return dryRunDeletion(cluster.kube, await plan(!remote), targets.label, flags);

  const { id, subject } = nameDeletion(await clusterIdOf(cluster.kube, flags.clusterId, !remote), targets, {
    savedPlan: saved && shortDigest(saved.digest),
    backups: flags.backup ? [resolve(flags.backup)] : undefined,
    kept: flags.keepData ? [] : undefined,
  });
  return withOperation({ flags, cluster, subject, id, remote }, async (op) => {
    const open =
      mayHaveTeardowns(remote) && (await findOpenDeletion((await op.session()).temporal.client, subject, targets));
    // The saved flags are those that it was started with, and so no news to it.
    if (open) return attach({ ...op, flags: given }, open);
    if (flags.backup && existsSync(flags.backup))
      throw new UsageError(`The backup ${flags.backup} exists, and is never overwritten.`);
    return start(op, await plan(runsHere(op)));
  });
}

/** Returns the file's path, if there is to be one. */
async function backUp({ flags, cluster, subject, id }: Operation<Flags>, plan: Plan): Promise<string | undefined> {
  const { directory } = cluster.config.backup;
  const file = flags.backup ?? (directory && backupPathIn(directory, subject.target));
  if (!file) return undefined;
  await writeBackup(cluster.kube, resolve(file), plan.objects, {
    cluster: subject.cluster,
    teardown: id,
    target: subject.target,
    keepsData: !!flags.keepData,
    unread: plan.unverified.map(({ what }) => what),
  });
  say(`Backup:   ${file}`);
  return resolve(file);
}

async function start(op: Operation<Flags>, plan: Plan): Promise<number> {
  const { flags, cluster, subject } = op;
  say(...describePlan(plan, subject.target, clusterFlags(flags)));
  const refusals = [...plan.refusals, ...(await checkCallerRights(cluster.kube, plan, flags.releaseFinalizer))];
  if (refusals.length > 0 || plan.objects.length === 0) return endEarly(op, refusals, plan);
  const declined = await ask(op, `Delete ${plural(plan.objects.length, 'object')}`, plan);
  if (declined.length > 0) return endEarly(op, declined, plan);

  const session = await op.session();
  const file = await backUp(op, plan);
  const interrupted = watchForInterruption();
  subject.origin = { ...subject.origin, backups: file === undefined ? undefined : [file] };
  const options = {
    ...planOptions(flags, cluster),
    ...((file ?? flags.backup) !== undefined && { noBackup: true as const }),
    ...(flags.plan !== undefined && { isSaved: true as const }),
  };
  const terms = requestSettings(plan, subject, options, stuckSettings(flags));
  const started = await startTeardown(session.temporal.client, destinationOf(op), plan, terms);
  // Another command got there first, perhaps with other terms than those that this one has promised.
  if (!started && [flags.backup, flags.plan, flags.keepData].some(Boolean))
    throw new UsageError(
      `Another command has just started a teardown of ${subject.target}. Nothing was started by this one.`,
    );
  return followStarted(op, started, interrupted);
}
