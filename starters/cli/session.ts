import { connectTemporal, type Temporal } from '../../clients/temporal/connection.js';
import { findTemporal, type TemporalSettings } from '../../clients/temporal/settings.js';
import { readTeardown, type Teardown } from '../../clients/temporal/teardowns.js';
import type { Config } from '../../model/config.js';
import { UsageError } from '../../model/errors.js';
import { SEARCH_ATTRIBUTES } from '../../model/protocol.js';
import { isOpen } from '../../model/report.js';
import { isPaused } from '../../workers/local/hosting.js';
import { proveRequests } from '../../workers/local/owner/client.js';
import type { Owner } from '../../workers/local/owner/key.js';
import { hasLocalHistory, joinLocalServer } from '../../workers/local/server.js';
import { checkStateSpace } from '../../workers/local/state-directory.js';
import { checkNamedCluster } from './named-cluster.js';
import type { TemporalFlags } from './options.js';
import { say } from './output.js';

export interface Session {
  temporal: Temporal;
  isLocal: boolean;
  /** Set in local mode. The client proves its starts and updates with it. */
  owner?: Owner;
  /** What another command needs on its line to reach the same Temporal. */
  flags: string[];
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

/** Temporal does not say where its Web UI is. These are the places that follow from the address. */
function usualUiUrl({ address }: TemporalSettings): string | undefined {
  if (/\.(tmprl\.cloud|api\.temporal\.io)(:|$)/.test(address)) return 'https://cloud.temporal.io';
  const [, host, port = '7233'] = /^(localhost|127\.0\.0\.1)(?::(\d+))?$/.exec(address) ?? [];
  return host && `http://${host}:${Number(port) + 1000}`;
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
    usualUiUrl(settings)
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

/** Runs `work` on one existing teardown, and leaves the server as it found it. */
export async function withTeardown(
  id: string,
  flags: TemporalFlags,
  config: Config,
  work: (session: Session, teardown: Teardown) => Promise<number>,
): Promise<number> {
  const remote = remoteSettings(flags);
  const place = remote ? `Temporal at ${remote.address}` : 'the local Temporal server';
  const missing = new UsageError(
    `There is no teardown "${id}" in ${place}. "teardown list" shows those that there are. One that has ended is kept only for the namespace's retention period.`,
  );
  if (id === '' || !mayHaveTeardowns(remote)) throw missing;
  const session = await openSession(remote, config);
  try {
    const teardown = await readTeardown(session.temporal.client, id);
    if (!teardown) throw missing;
    if (remote) await checkNamedCluster(flags, config, teardown.report.cluster);
    return await work(session, teardown);
  } finally {
    await session.close();
  }
}
