import type { TemporalSettings } from '../../../clients/temporal/settings.js';
import { startTeardown } from '../../../clients/temporal/starting.js';
import { findOpenByPrefix, readTeardown, type Teardown } from '../../../clients/temporal/teardowns.js';
import { HOUR, SECOND } from '../../../model/duration.js';
import { UsageError } from '../../../model/errors.js';
import type { Refusal } from '../../../model/guards.js';
import { refusalBlockers } from '../../../model/holdups.js';
import { clusterQueue, DELETE, objectIdPrefix, requestId, soloQueue, teardownId } from '../../../model/ids.js';
import type { Plan } from '../../../model/planner.js';
import { DEFAULT_TIMING, type Amendment } from '../../../model/protocol.js';
import { EXIT_CODES, isOpen, newReport, type Subject } from '../../../model/report.js';
import { plural } from '../../../model/text.js';
import { amend, amendmentOf, askForRecheck, type AmendingFlags } from '../amending.js';
import { clusterIdOf, openCluster, readConfig, type Cluster } from '../cluster.js';
import { confirm, whoAmI } from '../confirming.js';
import { conclude, DEFAULT_TIMEOUT_MS, follow, warnIfUnserved } from '../following.js';
import { watchForInterruption } from '../interruption.js';
import type { FollowFlags, PlanFlags, TemporalFlags } from '../options.js';
import { print, say } from '../output.js';
import { checkCallerRights, makePlan, planOptions } from '../planning.js';
import { hasHost, preloadWorker, serve } from '../serving.js';
import { mayHaveTeardowns, openSession, remoteSettings, type Session } from '../session.js';
import { parseTargets } from '../target-syntax.js';
import { findTargets, type Targets } from '../targets.js';
import { describePlan } from '../views/plan.js';
import { describeReport } from '../views/report.js';

type Flags = PlanFlags & TemporalFlags & FollowFlags & AmendingFlags;

interface Job {
  flags: Flags;
  cluster: Cluster;
  targets: Targets;
  subject: Subject;
  id: string;
  remote: TemporalSettings | undefined;
  /** Connects on first use: a plan that is refused needs no server. */
  session(): Promise<Session>;
}

// Argo CD waits 5 s before it heals an application.
const GITOPS_SETTLE_MS = 7 * SECOND;

export async function run(words: string[], flags: Flags): Promise<number> {
  const request = await parseTargets(words, flags);
  const remote = remoteSettings(flags);
  const cluster = await openCluster(flags, await readConfig(flags));
  const [clusterId, targets] = await Promise.all([
    clusterIdOf(cluster.kube, flags.clusterId, !remote),
    findTargets(cluster, request, flags),
  ]);
  if (!remote && !flags.wait && !hasHost(clusterId)) {
    throw new UsageError(
      '--no-wait would leave the teardown paused: in local mode it runs only while this command does. Start "teardown up" first.',
    );
  }

  const { label, kinds, namespaces, single, found, identity } = targets;
  const id =
    single && found[0]
      ? teardownId(clusterId, found[0])
      : requestId(DELETE, clusterId, [...kinds, ...namespaces].slice(0, 3).join('.'), identity);
  let session: Promise<Session> | undefined;
  const subject = { target: label, cluster: clusterId, kinds, namespaces };
  const job: Job = {
    flags,
    cluster,
    targets,
    subject,
    id,
    remote,
    session: () => (session ??= openSession(remote, cluster.config)),
  };
  try {
    const open = await findOpen(job);
    return await (open ? attach(job, open) : start(job));
  } finally {
    await (await session?.catch(() => undefined))?.close();
  }
}

async function findOpen(job: Job): Promise<Teardown | undefined> {
  if (!mayHaveTeardowns(job.remote)) return undefined;
  const { client } = (await job.session()).temporal;
  const { single, found } = job.targets;
  if (single && found.length === 0)
    return findOpenByPrefix(client, objectIdPrefix(DELETE, single), job.subject.cluster);
  const teardown = await readTeardown(client, job.id);
  return teardown && isOpen(teardown.report.outcome) ? teardown : undefined;
}

async function ask({ flags, cluster, subject, remote }: Job, action: string): Promise<Refusal[]> {
  const { context, server } = cluster.kube.access;
  const temporal = remote ? `${remote.address}, namespace ${remote.namespace}` : 'local, on this machine';
  say('', `Cluster:  ${context} (${server}), ID ${subject.cluster}`, `Temporal: ${temporal}`);
  if (flags.releaseFinalizer)
    say(`Once stuck, these finalizers are removed without their cleanup: ${flags.releaseFinalizer.join(', ')}`);
  return flags.yes ? [] : confirm(`${action} in cluster "${context}"?`, flags.filename?.includes('-') ?? false);
}

/** Ends without a workflow: there was nothing to do, or a guard said no. */
async function endEarly({ id, subject, flags }: Job, refusals: Refusal[], plan?: Plan): Promise<number> {
  const report = newReport(id, subject, '', plan?.objects.length ?? 0);
  Object.assign(report, {
    outcome: refusals.length > 0 ? 'refused' : 'clean',
    refusals,
    blockers: refusalBlockers(subject.target, refusals),
  });
  report.receipt.unverified = plan?.unverified ?? [];
  await print(flags.output, { ...report, warnings: plan?.warnings }, () => [
    '',
    ...describeReport({ ...report, receipt: { ...report.receipt, unverified: [] } }),
  ]);
  return EXIT_CODES[report.outcome];
}

async function start(job: Job): Promise<number> {
  const { flags, cluster, targets, subject, id, remote } = job;
  const runsHere = !remote && !hasHost(subject.cluster);
  const plan = await makePlan(cluster, targets, flags, runsHere);
  say(...describePlan(plan, subject.target));
  const refusals = [...plan.refusals, ...(await checkCallerRights(cluster.kube, plan))];
  if (refusals.length > 0 || plan.objects.length === 0) return endEarly(job, refusals, plan);
  if (runsHere) preloadWorker();
  const declined = await ask(job, `Delete ${plural(plan.objects.length, 'object')}`);
  if (declined.length > 0) return endEarly(job, declined, plan);

  const session = await job.session();
  const interrupted = watchForInterruption();
  const claim = { by: whoAmI(), at: new Date().toISOString(), reason: '--release-finalizer' };
  const taskQueue = remote ? clusterQueue(subject.cluster) : soloQueue(subject.cluster, id);
  const started = await startTeardown(session.temporal.client, { id, taskQueue }, plan, {
    subject,
    options: planOptions(flags, cluster),
    permits: (flags.releaseFinalizer ?? []).map((finalizer) => ({ ...claim, finalizer })),
    timing: {
      ...DEFAULT_TIMING,
      approveAfterMs: HOUR,
      ...(flags.stuckAfter !== undefined && { stuckAfterMs: flags.stuckAfter }),
      ...(plan.reapplied && { settleMs: GITOPS_SETTLE_MS }),
    },
  });
  const teardown = await readTeardown(session.temporal.client, id);
  if (!teardown) throw new UsageError(`Another kind of workflow is open under the ID ${id}.`);
  say(started ? `Started ${id}` : `Attached to ${id}, which another command has just started.`);
  return see(job, teardown, interrupted, started ? undefined : amendmentOf(flags));
}

async function attach(job: Job, teardown: Teardown): Promise<number> {
  const { flags } = job;
  const { id, receipt } = teardown.report;
  say(
    `Attached to ${id}`,
    `It runs the plan that was confirmed then (${plural(receipt.counts.planned, 'object')}). For a new plan, abort it first.`,
  );
  const declined =
    flags.releaseFinalizer || flags.allowUnverified ? await ask(job, 'Apply these flags to the open teardown') : [];
  if (declined.length > 0) return endEarly({ ...job, id }, declined);
  return see(job, teardown, watchForInterruption(), amendmentOf(flags));
}

async function see(
  job: Job,
  teardown: Teardown,
  interrupted: AbortSignal,
  amendment: Amendment | undefined,
): Promise<number> {
  const { flags, cluster } = job;
  const session = await job.session();
  const link = session.linkTo(teardown.report.id);
  say(link ? `Web UI: ${link}` : 'For a link to the Web UI, set temporal.uiUrl in the config, or TEARDOWN_UI_URL.', '');
  const serving = serve(session, teardown, () => Promise.resolve(cluster));
  let last = teardown;
  try {
    await serving.ensure();
    const deadline = Date.now() + (flags.wait ? (flags.timeout ?? DEFAULT_TIMEOUT_MS) : 0);
    if (amendment) await amend(session, teardown, amendment, deadline, interrupted);
    else if (teardown.report.outcome === 'blocked') askForRecheck(session, teardown);
    if (flags.wait) last = await follow(session, teardown, serving, deadline - Date.now(), interrupted);
    else await warnIfUnserved(session, teardown);
  } finally {
    await serving.stop();
  }
  const code = await conclude(session, last, flags.output);
  return flags.wait ? code : 0;
}
