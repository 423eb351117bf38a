import { readUserName } from '../../../clients/kubernetes/access-review.js';
import { pinCluster } from '../../../clients/kubernetes/pin-cluster.js';
import { temporalFlags } from '../../../clients/temporal/connection.js';
import { registerSearchAttributes } from '../../../clients/temporal/search-attributes.js';
import { hasPollers } from '../../../clients/temporal/teardowns.js';
import { UsageError } from '../../../model/errors.js';
import { clusterQueue } from '../../../model/execution/ids.js';
import { SEARCH_ATTRIBUTES } from '../../../model/execution/protocol.js';
import { openHealth, type HealthFlags } from '../../../workers/health.js';
import { allowSchedules } from '../../../workers/local/owner/client.js';
import { createLogger, logProcessWarnings } from '../../../workers/logging.js';
import { verifyWorkersCluster } from '../../requests/cluster-identity.js';
import { clusterIdOf, configPath, openCluster, readConfig } from '../../requests/cluster.js';
import { recurrencesOf } from '../../watcher/schedules.js';
import { reportWatcherHealth, startWatcher } from '../../watcher/watcher.js';
import { drain, watchForInterruption } from '../interruption.js';
import type { DryRunFlags, TemporalFlags } from '../options.js';
import { openSession, remoteSettings } from '../session.js';

type Flags = TemporalFlags & HealthFlags & DryRunFlags;

export async function run(_words: string[], flags: Flags): Promise<number> {
  const config = await readConfig(flags);
  if (configPath(flags) === undefined)
    throw new UsageError('There is nothing to watch. Give --config a file with rules, adopt, expire or prune.');
  const remote = remoteSettings(flags);
  const { discovery, ...opened } = await openCluster(flags, config);
  const { kube, moved } = await pinCluster(opened.kube);
  const cluster = await clusterIdOf(kube, flags.clusterId, !remote || !!flags.dryRun);
  const health = await openHealth(flags, cluster, ['watcher']);
  const session = flags.dryRun ? undefined : await openSession(remote, config);
  const log = createLogger('info');
  logProcessWarnings(log);
  const interrupted = AbortSignal.any([watchForInterruption(), moved]);
  try {
    if (session) {
      const { client, connection, settings } = session.temporal;
      // Under a wrong ID it would also replace another cluster's Schedules.
      const patience = { signal: interrupted, warn: log.warn.bind(log) };
      await verifyWorkersCluster({ client, kube, clusterId: cluster, given: flags.clusterId }, patience).catch(
        (error: unknown) => {
          if (!interrupted.aborted) throw error;
        },
      );
      moved.throwIfAborted();
      if (interrupted.aborted) return 0;
      await registerSearchAttributes(connection, settings.namespace, SEARCH_ATTRIBUTES).catch(() => undefined);
      const taskQueue = clusterQueue(cluster);
      if (!(await hasPollers(client, taskQueue)))
        log.warn({ taskQueue }, 'no worker polls yet, so workflows will wait for "teardown worker"');
    }
    const temporal = session && { client: session.temporal.client, flags: temporalFlags(session.temporal.settings) };
    if (session?.owner && temporal)
      allowSchedules(session.owner, cluster, recurrencesOf(config, cluster, temporal.flags));
    const watcher = startWatcher(
      { kube, config, cluster, user: await readUserName(kube), log, temporal },
      discovery,
      interrupted,
    );
    reportWatcherHealth(health, watcher, interrupted);
    await drain(watcher.stopped, interrupted, config, log);
    moved.throwIfAborted();
    log.info('watcher stopped');
    return 0;
  } finally {
    health.close();
    await session?.close();
  }
}
