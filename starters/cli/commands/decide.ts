import { setTimeout as sleep } from 'node:timers/promises';
import { identifyCluster } from '../../../clients/kubernetes/identity.js';
import { loadKubeAccess } from '../../../clients/kubernetes/kubeconfig.js';
import { connectKube, type Kube } from '../../../clients/kubernetes/transport.js';
import { hasPollers, readTeardown, type Teardown } from '../../../clients/temporal/teardowns.js';
import type { Config } from '../../../model/config/config.js';
import { messageOf, UsageError } from '../../../model/errors.js';
import { judgeDecision, seenUpTo, type Answer, type DecisionInput } from '../../../model/execution/decisions.js';
import type { Refusal } from '../../../model/plan/guards.js';
import type { DecisionName } from '../../../model/report/decision-record.js';
import { EXIT_CODES, isOpen, type Report } from '../../../model/report/report.js';
import { clusterIdOf, localClusterId, openCluster, readConfig, type Cluster } from '../../requests/cluster.js';
import { IDENTITY_WAIT_MS, vetDecision } from '../../requests/decision-rights.js';
import { whoAmI } from '../../requests/deletion.js';
import { ALREADY_ENDED, sendDecision, signalAbort } from '../../requests/send-update.js';
import { confirm } from '../confirm.js';
import { hasHost, serve } from '../embedded-worker.js';
import { conclude, DEFAULT_TIMEOUT_MS, documentOf, follow, warnOfNoWorker } from '../follow.js';
import { watchForInterruption } from '../interruption.js';
import { describeNews, readNews } from '../news.js';
import type { FollowFlags, TemporalFlags } from '../options.js';
import { print, say } from '../output.js';
import { withTeardown, type Session } from '../session.js';

type Flags = TemporalFlags & FollowFlags & Omit<DecisionInput, 'seen' | 'user'>;

export function commandFor(name: DecisionName): { run(words: string[], flags: Flags): Promise<number> } {
  return {
    async run(words, flags): Promise<number> {
      if (name === 'release' && flags.finalizer === undefined && flags.podUid === undefined) {
        throw new UsageError('Say what to release: --finalizer NAME or --pod-uid UID.');
      }
      const config = await readConfig(flags);
      return withTeardown(words.join('/'), flags, config, (session, teardown) =>
        decide(name, flags, config, session, teardown),
      );
    },
  };
}

function inputFor(name: DecisionName, flags: Flags, { report }: Teardown): DecisionInput {
  const { reason, by = whoAmI(), finalizer, uid, podUid, plan } = flags;
  return { reason, by, finalizer, uid, podUid, plan, seen: seenUpTo(name, report.blockers) };
}

/** The kubeconfig's cluster, unless there is none or it is known to be another than the teardown's. */
async function findKube(name: DecisionName, flags: Flags, { cluster }: Report): Promise<Kube | undefined> {
  const access = await loadKubeAccess(flags).catch(() => undefined);
  const kube = access && connectKube(access);
  if (!kube) return undefined;
  const isChecked = name !== 'abort' && name !== 'retry';
  const silence = sleep(IDENTITY_WAIT_MS * (isChecked ? 5 : 1), new Error('It does not answer'), { ref: false });
  const id = await Promise.race([
    identifyCluster(kube, undefined).catch((error: unknown) => ({ error })),
    silence.then((error) => ({ error })),
  ]);
  if (typeof id !== 'object')
    return id === undefined || [id, localClusterId(kube)].includes(cluster) ? kube : undefined;
  if (isChecked)
    say(
      `warning: Your rights are not checked, since the context "${access.context}" cannot be used. ${messageOf(id.error)}`,
    );
  return undefined;
}

/** A worker on the wrong cluster would find every UID gone, and call that clean. */
async function openSameCluster(flags: Flags, config: Config, { report }: Teardown): Promise<Cluster> {
  const cluster = await openCluster(flags, config);
  const id = await clusterIdOf(cluster.kube, flags.clusterId, true);
  if (report.cluster === id || report.cluster === localClusterId(cluster.kube)) return cluster;
  throw new UsageError(
    `The teardown belongs to cluster ${report.cluster}, and the context "${cluster.kube.access.context}" leads to ${id}. Pass --context.`,
  );
}

async function answerWith(session: Session, teardown: Teardown, flags: Flags, decision: Answer): Promise<number> {
  const current = (await readTeardown(session.temporal.client, teardown.report.id)) ?? teardown;
  await print(flags.output, { ...documentOf(session, current), decision }, () => [
    `${decision.accepted ? 'accepted' : 'rejected'}: ${decision.message}`,
  ]);
  return decision.accepted ? 0 : EXIT_CODES.refused;
}

/** A decision on a paused teardown also resumes it, so whatever else that would do is shown and asked for. */
async function confirmResuming(
  session: Session,
  cluster: Cluster,
  report: Report,
  { yes }: Flags,
): Promise<Refusal | undefined> {
  const news = await readNews(session.temporal.client, cluster, report);
  if (news.arrivals.length + news.releases.length === 0) return undefined;
  say(`This resumes ${report.id}`, ...describeNews(news), '');
  return yes
    ? undefined
    : (await confirm(`Resume the teardown in cluster "${cluster.kube.access.context}"?`, false))[0];
}

async function decide(
  name: DecisionName,
  flags: Flags,
  config: Config,
  session: Session,
  teardown: Teardown,
): Promise<number> {
  const { client } = session.temporal;
  const { report, taskQueue } = teardown;
  if (!isOpen(report.outcome)) return answerWith(session, teardown, flags, ALREADY_ENDED);
  const input = await vetDecision(
    client,
    await findKube(name, flags, report),
    report,
    name,
    inputFor(name, flags, teardown),
  );
  if ('accepted' in input) return answerWith(session, teardown, flags, input);
  const paused = session.isPaused(teardown);
  const runsHere = paused && !hasHost(report.cluster);
  if (paused) {
    // A decision that would be turned down must not resume the teardown.
    const verdict = judgeDecision(name, [input], {
      blockers: report.blockers,
      plan: report.plan,
      ending: false,
      now: '',
    });
    if (typeof verdict === 'string') return answerWith(session, teardown, flags, { accepted: false, message: verdict });
    if (runsHere && !flags.wait && name !== 'abort')
      throw new UsageError('--no-wait would leave the teardown paused. Start "teardown up" first.');
  }
  const unserved =
    paused || (!session.isLocal && (teardown.unserved === true || !(await hasPollers(client, taskQueue))));
  const stored = name === 'abort' && unserved ? await signalAbort(client, teardown, input) : undefined;
  if (unserved && !paused) warnOfNoWorker(taskQueue);
  let opening: Promise<Cluster> | undefined;
  const cluster = (): Promise<Cluster> => (opening ??= openSameCluster(flags, config, teardown));
  try {
    if (runsHere) await cluster();
  } catch (error) {
    if (!stored) throw error;
    // The abort holds without the cluster. Only its receipt has to wait.
    say(`warning: ${messageOf(error)}`, 'Run this command again with access to the cluster to get the receipt.');
    return answerWith(session, teardown, flags, stored);
  }
  if (paused && name !== 'abort') {
    const declined = await confirmResuming(session, await cluster(), report, flags);
    if (declined) return answerWith(session, teardown, flags, { accepted: false, message: `${declined.message}.` });
  }
  const embedded = serve(session, teardown, cluster);
  const interrupted = watchForInterruption();

  let last: Teardown;
  let decision: Answer;
  try {
    // The decision is on its way before a worker starts, so that the worker reads it first.
    [decision] = await Promise.all([
      stored ?? sendDecision(client, teardown, name, input),
      paused ? embedded.ensure() : undefined,
    ]);
    const follows = runsHere || (flags.wait && (flags.timeout !== undefined || flags.waitGiven));
    if (!decision.accepted || !follows) return await answerWith(session, teardown, flags, decision);
    say(`accepted: ${decision.message}`);
    last = await follow(session, teardown, embedded, flags.timeout ?? DEFAULT_TIMEOUT_MS, interrupted);
  } finally {
    await embedded.stop();
  }
  const code = await conclude(session, last, flags.output, { decision });
  return name === 'abort' && last.report.outcome === 'incomplete' ? 0 : code;
}
