import { identifyCluster } from '../../clients/kubernetes/identity.js';
import { loadKubeAccess } from '../../clients/kubernetes/kubeconfig.js';
import { connectKube } from '../../clients/kubernetes/transport.js';
import { connectTemporal, type Temporal } from '../../clients/temporal/connection.js';
import { findTemporal, type TemporalSettings } from '../../clients/temporal/settings.js';
import type { Teardown } from '../../clients/temporal/teardowns.js';
import type { Config } from '../../model/config/config.js';
import { UsageError } from '../../model/errors.js';
import { withHandle } from '../../model/execution/handles.js';
import { isDecisionCommand, withoutPlainSignals } from '../../model/execution/local-mode.js';
import { SEARCH_ATTRIBUTES } from '../../model/execution/protocol.js';
import { isOpen, type Leftover, type Report } from '../../model/report/report.js';
import { shellCommand } from '../../model/text/text.js';
import { isPaused } from '../../workers/local/hosting.js';
import { proveRequests } from '../../workers/local/owner/client.js';
import type { StateOwner } from '../../workers/local/owner/key.js';
import { hasLocalHistory, joinLocalServer } from '../../workers/local/server.js';
import { checkStateSpace } from '../../workers/local/state-directory.js';
import { clusterFlags, ownFlags, type ClusterFlags } from '../requests/cluster.js';
import { findTeardown } from './find-teardown.js';
import type { TemporalFlags } from './options.js';
import { asInvoked, say } from './output.js';

export interface Session {
  temporal: Temporal;
  isLocal: boolean;
  /** Set in local mode. The client proves its starts and updates with it. */
  owner?: StateOwner;
  /** What another command needs on its line to reach the same Temporal. */
  flags: string[];
  /** The flags with which this command reached its cluster and its config. */
  given?: ClusterFlags;
  uiUrl?: string;
  linkTo(id: string): string | undefined;
  /** Open, with no process to run it. Only local mode can tell. */
  isPaused(teardown: Teardown): boolean;
  close(): Promise<void>;
}

type Remote = TemporalSettings & { flags?: string[] };

/** Undefined means local mode. */
export function remoteSettings({ local, address, temporalNamespace, profile }: TemporalFlags): Remote | undefined {
  const settings = local ? undefined : findTemporal({ address, namespace: temporalNamespace, profile });
  const given = Object.entries({
    '--address': address,
    '--temporal-namespace': temporalNamespace,
    '--profile': profile,
  });
  return settings && { ...settings, flags: given.flatMap(([flag, value]) => (value ? [flag, value] : [])) };
}

/** Whether there is any Temporal that could hold a teardown. If not, no server needs starting to find that out. */
export function mayHaveTeardowns(remote: TemporalSettings | undefined): boolean {
  return remote !== undefined || hasLocalHistory();
}

/** Temporal does not say where its Web UI is. Only for Temporal Cloud does that follow from the address. */
function cloudUiUrl({ address }: TemporalSettings): string | undefined {
  return /\.(tmprl\.cloud|api\.temporal\.io)(:|$)/.test(address) ? 'https://cloud.temporal.io' : undefined;
}

/** `meanwhile` runs while the local server starts. */
export async function openSession(
  remote: Remote | undefined,
  config: Config,
  meanwhile?: () => void,
): Promise<Session> {
  const local = remote
    ? undefined
    : await joinLocalServer({ searchAttributes: SEARCH_ATTRIBUTES, log: say, meanwhile });
  const { address = '', namespace = '' } = local ?? {};
  const settings = remote ?? { address, namespace, connection: { address } };
  const temporal = await connectTemporal(settings, {
    interceptors: local && { workflow: [proveRequests(local.owner)] },
    onSlow() {
      say(`warning: Temporal at ${settings.address} is slow to answer. Trying again.`);
    },
  }).catch(async (error: unknown) => {
    await local?.leave();
    throw error;
  });
  await local?.owner
    .retireOldRuns(async (time) => {
      const query = `ExecutionStatus = 'Running' AND StartTime <= '${time.toISOString()}'`;
      return (await temporal.client.workflow.count(query)).count;
    })
    // The next command tries again.
    .catch(() => undefined);
  const uiUrl = (
    local?.uiUrl ??
    (process.env.TEARDOWN_UI_URL || config.temporal.uiUrl) ??
    cloudUiUrl(settings)
  )?.replace(/\/+$/, '');
  return {
    temporal,
    isLocal: !remote,
    owner: local?.owner,
    flags: remote ? (remote.flags ?? []) : ['--local'],
    uiUrl,
    linkTo: (id) =>
      uiUrl && `${uiUrl}/namespaces/${encodeURIComponent(settings.namespace)}/workflows/${encodeURIComponent(id)}`,
    isPaused: ({ report, taskQueue }) => !remote && isOpen(report.outcome) && isPaused(taskQueue),
    async close(): Promise<void> {
      await temporal.connection.close();
      // Whatever went wrong in this session, its error would not say so.
      const full = local && checkStateSpace();
      if (full) say(`warning: ${full.message}`);
      // Without room for the lock it cannot leave, and the supervisor sees for itself that it has gone.
      await local?.leave().catch((error: unknown) => {
        if (!full) throw error;
      });
    },
  };
}

/** Leaves the server as it found it. */
export async function withSession<Result>(
  remote: Remote | undefined,
  config: Config,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  const session = await openSession(remote, config);
  return work(session).finally(() => session.close());
}

/** The cluster that the flags name, if they name one. The current context never narrows a command that needs none. */
export async function namedCluster(flags: TemporalFlags, config: Config): Promise<string | undefined> {
  if (flags.clusterId !== undefined) return flags.clusterId;
  if (flags.context === undefined && flags.kubeconfig === undefined) return undefined;
  const access = await loadKubeAccess(flags);
  const id = await identifyCluster(connectKube(access, config.kubernetes.requestsPerSecond), undefined);
  if (id !== undefined) return id;
  throw new UsageError(
    `The context "${access.context}" may not read the namespace kube-system, whose UID names the cluster. Give that UID with --cluster-id.`,
  );
}

/** An ID pasted from another cluster's list must not get a decision that was meant for this one. */
async function checkNamedCluster(flags: TemporalFlags, config: Config, cluster: string): Promise<void> {
  // The ID says which teardown is meant, and an abort has to work while its cluster is down.
  const named = await namedCluster(flags, config).catch(() => undefined);
  if (named === undefined || named === cluster) return;
  const flag = flags.clusterId ? '--cluster-id' : flags.context ? '--context' : '--kubeconfig';
  throw new UsageError(`The teardown belongs to cluster ${cluster}, and ${flag} names cluster ${named}.`);
}

/** In local mode a suggested decision may become the worker, so it needs the same cluster, user and config. */
export function withGivenFlags(session: Session, given: ClusterFlags): Session {
  return { ...session, given, flags: [...session.flags, ...(session.isLocal ? ownFlags(given) : [])] };
}

/** Runs `work` on the teardown that an ID, a handle or a target names, and leaves the server as it found it. */
export async function withTeardown(
  word: string,
  flags: TemporalFlags & { namespace?: string },
  config: Config,
  work: (session: Session, teardown: Teardown) => Promise<number>,
  { onlyReads = false } = {},
): Promise<number> {
  const remote = remoteSettings(flags);
  const place = remote ? `Temporal at ${remote.address}` : 'the local Temporal server';
  const missing = new UsageError(
    `There is no teardown "${word}" in ${place}. "teardown list" shows those that there are, and each is named by its handle, its ID or KIND/NAME with -n. One that has ended is kept only for the namespace's retention period.`,
  );
  if (word === '' || !mayHaveTeardowns(remote)) throw missing;
  return withSession(remote, config, async (session) => {
    const teardown = await findTeardown(word, {
      client: session.temporal.client,
      flags,
      config,
      isLocal: !remote,
      onlyReads,
    });
    if (!teardown) throw missing;
    if (remote) await checkNamedCluster(flags, config, teardown.report.cluster);
    return work(withGivenFlags(session, flags), teardown);
  });
}

/** The worker writes a report's commands, and cannot know how their reader reaches this cluster and this Temporal. */
export function withSessionFlags(report: Report, { flags, isLocal, given = {} }: Session): Report {
  function flagsFor(command: string): string[] {
    if (isDecisionCommand(command)) return flags;
    if (command.startsWith('teardown delete ')) return isLocal ? flags : [...flags, ...ownFlags(given)];
    if (command.startsWith('teardown ')) return ownFlags(given);
    return command.startsWith('kubectl ') ? clusterFlags(given) : [];
  }
  const address = (command: string): string => asInvoked(`${command} ${shellCommand(flagsFor(command))}`.trimEnd());
  const { blockers, receipt } = isLocal ? withoutPlainSignals(report) : report;
  const addressed = (one: Leftover): Leftover => (one.remove ? { ...one, remove: address(one.remove) } : one);
  return {
    ...report,
    blockers: blockers.map((blocker) => ({ ...blocker, next: blocker.next.map(address) })),
    receipt: { ...receipt, leftovers: receipt.leftovers.map(addressed), kept: receipt.kept?.map(addressed) },
  };
}

/** Documents keep the ID in their commands, which needs no search. Text has the handle. */
export function forPeople(report: Report, session: Session): Report {
  const blockers = report.blockers.map((blocker) => ({
    ...blocker,
    next: blocker.next.map((command) => withHandle(command, report.id)),
  }));
  return withSessionFlags({ ...report, blockers }, session);
}
