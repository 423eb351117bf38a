import { setTimeout as sleep } from 'node:timers/promises';
import type { Removal } from '../../../activities/replace/removal.js';
import { watchRollouts } from '../../../activities/replace/rollouts.js';
import { ownNamespace } from '../../../clients/kubernetes/identity.js';
import type { Teardown } from '../../../clients/temporal/teardowns.js';
import { policyOf } from '../../../model/config/config.js';
import { groupBy } from '../../../model/collections.js';
import { UsageError } from '../../../model/errors.js';
import { replacementId } from '../../../model/execution/ids.js';
import type { Cascade } from '../../../model/plan/plan.js';
import { firstRecord, isUnderWay, summariseRecords } from '../../../model/replace/protocol.js';
import { hasRollout } from '../../../model/replace/rollout.js';
import type { ReplacementRecord } from '../../../model/report/report.js';
import { MINUTE } from '../../../model/text/duration.js';
import { clip, listSome, plural, shellCommand } from '../../../model/text/text.js';
import { readManifests } from '../../input/manifests.js';
import { clusterIdOf, openCluster, readConfig, type Cluster } from '../../requests/cluster.js';
import { whoAmI } from '../../requests/deletion.js';
import { planOptions, type PlanFlags } from '../../requests/plan.js';
import { signalAbort } from '../../requests/send-update.js';
import { LABEL_LENGTH, nameOf, summarise } from '../../requests/targets/form.js';
import { searchOf } from '../../requests/targets/manifests.js';
import { askServer, endDryRun } from '../dry-run.js';
import { serve } from '../embedded-worker.js';
import { watchForInterruption } from '../interruption.js';
import {
  ask,
  attach,
  endEarly,
  findOpen,
  runsHere,
  followStarted,
  withOperation,
  type Operation,
  type OperationFlags,
} from '../operation.js';
import type { DryRunFlags } from '../options.js';
import { asInvoked, print, say } from '../output.js';
import { findLeftCopies, handOn, removeAbandonedCopies, warnOfLeftCopies, withRescued } from '../replace/copies.js';
import { toDesiredObjects, type DesiredObject } from '../replace/desired-objects.js';
import { planReplacements, type Intent } from '../replace/plan.js';
import { hasSameManifests, startReplacement } from '../replace/start.js';
import { remoteSettings } from '../session.js';
import { describeRefusals } from '../views/blockers.js';
import { describeReplacePlan } from '../views/replacement.js';

type Flags = PlanFlags &
  OperationFlags &
  DryRunFlags & { cascade: Cascade['policy']; waitReady: boolean; allowDataLoss?: boolean };

const POLL_MS = 200;

export async function run(_words: string[], flags: Flags): Promise<number> {
  if (!flags.filename) throw new UsageError('Say what the objects should be with -f or -k.');
  const manifests = await readManifests(flags.filename, searchOf(flags, say), flags.kustomize);
  const remote = flags.dryRun ? undefined : remoteSettings(flags);
  const cluster = await openCluster(flags, await readConfig(flags));
  const namespaces = { given: flags.namespace, fallback: cluster.kube.access.defaultNamespace };
  const desired = toDesiredObjects(manifests, cluster.discovery, namespaces);
  const addresses = desired.map(({ address }) => address);
  const target = clip(listSome(addresses.map(nameOf), 2), LABEL_LENGTH);
  if (flags.dryRun) return dryRun(cluster, desired, target, flags);

  const clusterId = await clusterIdOf(cluster.kube, flags.clusterId, !remote);
  const subject = { target, cluster: clusterId, ...summarise(addresses) };

  return withOperation({ flags, cluster, subject, id: replacementId(clusterId, addresses), remote }, async (op) => {
    const code = await startOrAttach(op, desired);
    await warnOfLeftCopies(op, desired);
    return code;
  });
}

function recordOf({ address, action, old }: Intent): ReplacementRecord {
  return firstRecord({ address, action, uid: old?.uid });
}

function termsOf(cluster: Cluster, flags: Flags, workersNamespace?: string): Omit<Removal, 'old'> {
  const options = { ...planOptions(flags, cluster), spareData: !flags.allowDataLoss };
  return { cascade: flags.cascade, options, guards: policyOf(cluster.config, workersNamespace) };
}

async function dryRun(
  cluster: Cluster,
  desired: readonly DesiredObject[],
  target: string,
  flags: Flags,
): Promise<number> {
  const plan = await planReplacements(cluster, desired, termsOf(cluster, flags), flags.releaseFinalizer);
  const { intents, impact, refusals, warnings, unverified } = plan;
  await askServer(cluster.kube, plan, refusals, flags);
  const outcome = refusals.length > 0 ? 'refused' : 'planned';
  const replacements = intents.map(recordOf);
  await print(flags.output, { outcome, target, replacements, impact, refusals, warnings, unverified }, () => [
    ...describeReplacePlan(plan, target),
    ...describeRefusals('Refused', refusals),
  ]);
  return endDryRun(refusals, flags);
}

async function startOrAttach(op: Operation<Flags>, desired: readonly DesiredObject[]): Promise<number> {
  const open = await findOpen(op);
  if (!open) return start(op, desired);
  const isWriting = open.report.replacements?.some(isUnderWay) ?? true;
  if (await hasSameManifests(op, open.report, desired)) {
    if (isWriting || op.flags.waitReady) return attach(op, open);
  } else if (isWriting) return refuseSecond(op);
  // All that the open one still does is wait, perhaps for the very rollout that this manifest mends.
  return start(op, desired, open);
}

async function refuseSecond(op: Operation): Promise<number> {
  const abort = asInvoked(shellCommand(['teardown', 'abort', op.id, ...(await op.session()).flags]));
  const message = `A replacement with another manifest is still open. Let it finish, or end it with: ${abort}`;
  return endEarly(op, [{ guard: 'already-open', message }]);
}

async function start(op: Operation<Flags>, desired: readonly DesiredObject[], waiting?: Teardown): Promise<number> {
  const { flags, cluster, subject } = op;
  const { cascade, waitReady } = flags;
  const terms = termsOf(cluster, flags, runsHere(op) ? ownNamespace() : undefined);
  await removeAbandonedCopies(op, desired);
  const left = await findLeftCopies(op, desired);
  const plan = await planReplacements(
    cluster,
    await withRescued(cluster.kube, desired, left),
    terms,
    flags.releaseFinalizer,
  );
  say(...describeReplacePlan(plan, subject.target));
  const replacements = plan.intents.map(recordOf);
  const changes = plan.intents.filter(({ action }) => action !== 'keep');
  if (plan.refusals.length > 0 || (changes.length === 0 && (!waitReady || (await areReady(op, plan.intents)))))
    return endEarly(op, plan.refusals, plan, { replacements, note: summariseRecords(replacements) });
  if (waiting) say('', 'An earlier replacement only waits for its rollout. This one ends it, and takes its place.');
  const declined = changes.length > 0 ? await ask(op, describeChanges(changes), plan) : [];
  if (declined.length > 0) return endEarly(op, declined, plan, { replacements });

  const interrupted = watchForInterruption();
  if (waiting) await supersede(op, waiting, interrupted);
  const started = await startReplacement(op, plan, { options: terms.options, cascade, waitReady });
  if (started) await handOn(cluster.kube, left, plan.intents);
  const other = started ? undefined : await findOpen(op);
  if (other && !(await hasSameManifests(op, other.report, desired))) return refuseSecond(op);
  return followStarted(op, started, interrupted);
}

function describeChanges(changes: readonly Intent[]): string {
  const words = [...groupBy(changes, ({ action }) => action)]
    .map(
      ([action, members]) =>
        `${action === 'recreate' ? 'delete and recreate' : action} ${plural(members.length, 'object')}`,
    )
    .join(', ');
  return words.charAt(0).toUpperCase() + words.slice(1);
}

async function areReady({ cluster }: Operation, intents: readonly Intent[]): Promise<boolean> {
  const objects = intents.flatMap(({ old }) => (old && hasRollout(old) ? [{ object: old }] : []));
  const rollouts = await watchRollouts(cluster.kube, { objects, timeoutMs: 0 }, new AbortController().signal);
  return rollouts.every(({ state }) => state === 'ready');
}

async function supersede(op: Operation, waiting: Teardown, interrupted: AbortSignal): Promise<void> {
  const session = await op.session();
  // It may have ended, or given way to a third, while this command waited for its answer.
  const current = await findOpen(op);
  if (current?.report.plan !== waiting.report.plan || current.report.replacements?.some(isUnderWay)) return;
  await signalAbort(session.temporal.client, current, { by: whoAmI(), reason: 'A later replacement took its place' });
  const embedded = serve(session, current, () => Promise.resolve(op.cluster));
  try {
    await embedded.ensure();
    const deadline = Date.now() + MINUTE;
    while (!interrupted.aborted && Date.now() < deadline) {
      if (!(await findOpen(op))) return;
      await sleep(POLL_MS);
    }
  } finally {
    await embedded.stop();
  }
  throw new UsageError('The earlier replacement was told to end, and the new one has not started. Run this again.');
}
