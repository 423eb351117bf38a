import { readUserName } from '../../clients/kubernetes/access-review.js';
import type { TemporalSettings } from '../../clients/temporal/settings.js';
import type { Destination } from '../../clients/temporal/start.js';
import { readOpenTeardown, readTeardown, type Teardown } from '../../clients/temporal/teardowns.js';
import { earlyReport } from '../../model/diagnosis/workflow-blockers.js';
import { UsageError } from '../../model/errors.js';
import { clusterQueue, localQueue } from '../../model/execution/ids.js';
import type { Amendment } from '../../model/execution/protocol.js';
import { lowestLimit, type Refusal } from '../../model/plan/guards.js';
import type { Plan } from '../../model/plan/planner.js';
import { EXIT_CODES, isOpen, type Report, type Subject } from '../../model/report/report.js';
import { DAY } from '../../model/text/duration.js';
import { plural } from '../../model/text/text.js';
import { verifyWorkersCluster } from '../requests/cluster-identity.js';
import type { Cluster } from '../requests/cluster.js';
import { checkMayContinue } from '../requests/decision-rights.js';
import { offerAbort } from './offer-abort.js';
import { amend, amendmentOf, askForRecheck, type AmendingFlags } from './amend.js';
import { confirm } from './confirm.js';
import { hasHost, preloadWorker, serve } from './embedded-worker.js';
import { conclude, DEFAULT_TIMEOUT_MS, follow, warnIfUnserved } from './follow.js';
import { watchForInterruption } from './interruption.js';
import { checkNews, describeNews, readNews } from './news.js';
import type { FollowFlags, TemporalFlags } from './options.js';
import { print, say } from './output.js';
import { concludeWithNames } from './renderings/names.js';
import { mayHaveTeardowns, openSession, withGivenFlags, type Session } from './session.js';
import { dataLine } from './views/impact.js';
import { describeOpenEnd, describeReport } from './views/report.js';

export type OperationFlags = TemporalFlags & FollowFlags & AmendingFlags & { filename?: string[] };

/** What the commands that change things share: one workflow to confirm, start or attach to, and follow. */
export interface Operation<Flags extends OperationFlags = OperationFlags> {
  flags: Flags;
  cluster: Cluster;
  subject: Subject;
  id: string;
  remote: TemporalSettings | undefined;
  /** Connects on first use: a plan that is refused needs no server. */
  session(): Promise<Session>;
}

export async function withOperation<Flags extends OperationFlags>(
  parts: Omit<Operation<Flags>, 'session'>,
  work: (op: Operation<Flags>) => Promise<number>,
): Promise<number> {
  const { flags, cluster, subject, remote } = parts;
  if (!remote && !flags.wait && !hasHost(subject.cluster)) {
    throw new UsageError(
      '--no-wait would leave the teardown paused: in local mode it runs only while this command does. Start "teardown up" first.',
    );
  }
  subject.origin = { ...subject.origin, startedBy: await readUserName(cluster.kube) };
  let opened: Session | undefined;
  let verified: Promise<Session> | undefined;
  async function connectAndVerify(): Promise<Session> {
    opened = withGivenFlags(
      await openSession(remote, cluster.config, runsHere(parts) ? preloadWorker : undefined),
      flags,
    );
    if (!remote) return opened;
    const signal = flags.wait
      ? AbortSignal.timeout(Math.min(flags.timeout ?? DEFAULT_TIMEOUT_MS, DAY))
      : AbortSignal.abort();
    const warn = (message: string): void => {
      say(`warning: ${message}`);
    };
    const { client } = opened.temporal;
    await verifyWorkersCluster(
      { client, kube: cluster.kube, clusterId: subject.cluster, given: flags.clusterId },
      { signal, warn },
    );
    return opened;
  }
  try {
    return await work({ ...parts, session: () => (verified ??= connectAndVerify()) });
  } finally {
    await verified?.catch(() => undefined);
    await opened?.close();
  }
}

/** Whether this process will be the worker. */
export function runsHere({ remote, subject }: Pick<Operation, 'remote' | 'subject'>): boolean {
  return !remote && !hasHost(subject.cluster);
}

export async function findOpen(op: Operation): Promise<Teardown | undefined> {
  if (!mayHaveTeardowns(op.remote)) return undefined;
  return readOpenTeardown((await op.session()).temporal.client, op.id);
}

export function destinationOf({ id, remote, subject }: Operation): Destination {
  return { id, taskQueue: remote ? clusterQueue(subject.cluster) : localQueue(subject.cluster, id) };
}

export async function ask(
  { flags, cluster, subject, remote }: Operation,
  action: string,
  plan?: Pick<Plan, 'objects' | 'impact'>,
): Promise<Refusal[]> {
  const { context, server } = cluster.kube.access;
  const temporal = remote ? `${remote.address}, namespace ${remote.namespace}` : 'local, on this machine';
  say('', `Cluster:  ${context} (${server}), ID ${subject.cluster}`, `Temporal: ${temporal}`);
  if (flags.as !== undefined) {
    const others = runsHere({ remote, subject }) ? '' : ', whose rights are checked. The worker deletes with its own';
    say(`As:       ${flags.as}${others}`);
  }
  if (flags.releaseFinalizer)
    say(`Once stuck, these finalizers are removed without their cleanup: ${flags.releaseFinalizer.join(', ')}`);
  const loss = plan && dataLine(plan.impact);
  if (loss) say(loss);
  if (flags.yes) return [];
  if (runsHere({ remote, subject })) preloadWorker();
  const [target, another] = plan?.objects.filter(({ via }) => via === 'target') ?? [];
  const word = loss && (target && !another ? target.name : context);
  return confirm(`${action} in cluster "${context}"?`, flags.filename?.includes('-') ?? false, word);
}

/** Ends without a workflow: there was nothing to do, or a guard said no. */
export async function endEarly(
  { id, subject, flags }: Pick<Operation, 'id' | 'subject' | 'flags'>,
  refusals: Refusal[],
  plan?: Pick<Plan, 'objects' | 'warnings' | 'unverified'>,
  extra?: Partial<Report>,
): Promise<number> {
  // No backup has been written.
  const origin = { ...subject.origin, backups: undefined };
  const report = { ...earlyReport(id, { ...subject, origin }, refusals, plan), ...extra };
  const lines = ['', ...describeReport({ ...report, receipt: { ...report.receipt, unverified: [] } })];
  if (flags.rendering) say(...lines);
  else await print(flags.output, { ...report, warnings: plan?.warnings }, () => lines);
  return EXIT_CODES[report.outcome];
}

/** Follows the workflow that has just been started, by this command or by one that got there first. */
export async function followStarted(op: Operation, started: boolean, interrupted: AbortSignal): Promise<number> {
  const { id, flags } = op;
  const teardown = await readTeardown((await op.session()).temporal.client, id);
  if (!teardown) throw new UsageError(`Another kind of workflow is open under the ID ${id}.`);
  say(started ? `Started ${id}` : `Attached to ${id}, which another command has just started.`);
  return followToEnd(op, teardown, interrupted, started ? undefined : amendmentOf(flags, op.subject));
}

/** Following changes nothing. Resuming, new flags and new objects are asked for as a first run is. */
export async function attach(op: Operation, teardown: Teardown): Promise<number> {
  const { flags, cluster } = op;
  const { report } = teardown;
  const { id, receipt, replacements } = report;
  const session = await op.session();
  const news = await readNews(session.temporal.client, cluster, report);
  say(
    `Attached to ${id}`,
    `It runs the plan that was confirmed then (${plural(replacements?.length ?? receipt.counts.planned, 'object')}). For a new plan, abort it first.`,
    ...describeNews(news),
  );
  // Under a saved plan, only "approve" admits what it does not list.
  if (op.subject.origin?.savedPlan !== undefined) news.arrivals = [];
  const amendment = amendmentOf(flags, op.subject, news.arrivals);
  const paused = session.isPaused(teardown);
  if (paused || amendment) {
    const refusals = checkNews(news, report, lowestLimit(flags.maxObjects, cluster.config.guards.maxObjects));
    refusals.push(...(await checkMayContinue(session.temporal.client, cluster.kube, report, flags.releaseFinalizer)));
    const action = paused ? 'Resume the teardown' : 'Change the open teardown';
    const more = news.arrivals.length > 0 ? `, and delete ${plural(news.arrivals.length, 'new object')},` : '';
    if (refusals.length === 0) refusals.push(...(await ask(op, `${action}${more}`)));
    if (refusals.length > 0) {
      const code = await endEarly({ ...op, id }, refusals);
      say('', ...describeOpenEnd(id, paused, session.flags));
      return code;
    }
  }
  return followToEnd(op, teardown, watchForInterruption(), amendment);
}

async function followToEnd(
  op: Operation,
  teardown: Teardown,
  interrupted: AbortSignal,
  amendment: Amendment | undefined,
): Promise<number> {
  const { flags, cluster } = op;
  const session = await op.session();
  const link = session.linkTo(teardown.report.id);
  say(link ? `Web UI: ${link}` : 'For a link to the Web UI, set temporal.uiUrl in the config, or TEARDOWN_UI_URL.', '');
  const embedded = serve(session, teardown, () => Promise.resolve(cluster));
  let last = teardown;
  let aborts: Promise<boolean> | undefined;
  try {
    await embedded.ensure();
    const deadline = Date.now() + (flags.wait ? (flags.timeout ?? DEFAULT_TIMEOUT_MS) : 0);
    if (amendment) await amend(session, teardown, amendment, deadline, interrupted);
    else if (teardown.report.outcome === 'blocked') askForRecheck(session, teardown);
    if (flags.wait) last = await follow(session, teardown, embedded, deadline - Date.now(), interrupted);
    else await warnIfUnserved(session, teardown);
    // It is asked while this command's worker stops, so that nothing is deleted while a person thinks.
    if (interrupted.reason === 'SIGINT' && isOpen(last.report.outcome)) aborts = offerAbort(session, last, op);
  } finally {
    await embedded.stop();
  }
  if (await aborts)
    return followToEnd(
      op,
      { ...last, report: { ...last.report, outcome: 'running' } },
      watchForInterruption(),
      undefined,
    );
  const code = await (flags.rendering
    ? concludeWithNames(session, last, flags.wait)
    : conclude(session, last, flags.output));
  return flags.wait ? code : 0;
}
