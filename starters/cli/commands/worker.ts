import { once } from 'node:events';
import { pinCluster } from '../../../clients/kubernetes/pin-cluster.js';
import { registerSearchAttributes } from '../../../clients/temporal/search-attributes.js';
import type { TemporalSettings } from '../../../clients/temporal/settings.js';
import { takeWebhook } from '../../../clients/webhook.js';
import { messageOf } from '../../../model/errors.js';
import type { LocalMode } from '../../../model/execution/local-mode.js';
import { clusterQueue } from '../../../model/execution/ids.js';
import { SEARCH_ATTRIBUTES } from '../../../model/execution/protocol.js';
import { openHealth, type Health, type HealthFlags } from '../../../workers/health.js';
import { hostRequestedTeardowns } from '../../../workers/local/host.js';
import { announcePolling } from '../../../workers/local/hosting.js';
import { createLogger, logProcessWarnings, type Logger } from '../../../workers/logging.js';
import { createMonitor } from '../../../workers/monitoring/monitor.js';
import { reportWorkerHealth } from '../../../workers/monitoring/worker-health.js';
import { collectStagedCopies } from '../../../workers/staged-copies.js';
import { startWorker } from '../../../workers/worker.js';
import { readSource } from '../../input/desired.js';
import { verifyWorkersCluster } from '../../requests/cluster-identity.js';
import { clusterIdOf, openCluster, readConfig, type Cluster } from '../../requests/cluster.js';
import { drain, watchForInterruption } from '../interruption.js';
import type { TemporalFlags } from '../options.js';
import { openSession, remoteSettings, type Session } from '../session.js';

interface Running {
  session: Session;
  cluster: Cluster;
  clusterId: string;
  log: Logger;
  health: Health;
  interrupted: AbortSignal;
}

/** Serves one cluster until the process is asked to stop. */
export async function runWorker(
  flags: TemporalFlags & HealthFlags & Partial<LocalMode>,
  remote: TemporalSettings | undefined,
  /** Runs beside the worker, and returns what settles when it has stopped. */
  beside?: (running: Running) => Promise<{ stopped?: Promise<void> }>,
): Promise<number> {
  const webhook = takeWebhook();
  const opened = await openCluster(flags, await readConfig(flags));
  const { kube, clusterIdentity, moved } = await pinCluster(opened.kube);
  const cluster = { ...opened, kube };
  const clusterId = await clusterIdOf(kube, flags.clusterId, !remote);
  const health = await openHealth(flags, clusterId, ['worker']);
  const session = await openSession(remote, cluster.config);
  const interrupted = AbortSignal.any([watchForInterruption(), moved]);
  const { temporal } = session;
  const log = createLogger('info');
  logProcessWarnings(log);
  const taskQueue = clusterQueue(clusterId);
  const monitor = createMonitor({
    registry: health.registry,
    log,
    temporal,
    taskQueue,
    webhook,
    settings: cluster.config.notifications,
    linkTo: (id) => session.linkTo(id),
  });
  const options = {
    ...cluster,
    temporal,
    owner: session.owner,
    allowPlainSignals: flags.allowPlainSignals,
    log,
    readSource,
    monitor,
    clusterIdentity,
    drainMs: cluster.config.worker.drainTimeout,
  };
  try {
    if (remote) await verifyWorkersCluster({ client: temporal.client, kube, clusterId, given: flags.clusterId });
    await registerSearchAttributes(temporal.connection, temporal.settings.namespace, SEARCH_ATTRIBUTES).catch(
      (error: unknown) => {
        log.info({ error: messageOf(error) }, 'cannot register search attributes, and goes on without them');
      },
    );
    const worker = await startWorker(options, taskQueue, true);
    const withdraw = remote ? undefined : announcePolling(taskQueue);
    const hosting = remote ? undefined : hostRequestedTeardowns(options, interrupted);
    const companion = await beside?.({ session, cluster, clusterId, log, health, interrupted });
    void collectStagedCopies({ kube, client: temporal.client, clusterId, log }, interrupted);
    if (health.isServed) reportWorkerHealth(health, { temporal, clusterId, log }, interrupted);
    log.info(
      { cluster: clusterId, taskQueue, temporal: temporal.settings.address, webhook: !!webhook },
      'worker ready',
    );
    if (!interrupted.aborted) await Promise.race([worker.stopped, once(interrupted, 'abort')]);
    withdraw?.();
    const stopped = Promise.all([worker.stop(), hosting, companion?.stopped]).then(() => monitor.notifier?.flush());
    await drain(stopped, interrupted, cluster.config, log);
    moved.throwIfAborted();
    log.info('worker stopped');
    return 0;
  } finally {
    monitor.notifier?.abandon();
    health.close();
    await session.close();
  }
}

export function run(_words: string[], flags: TemporalFlags & HealthFlags): Promise<number> {
  return runWorker(flags, remoteSettings(flags));
}
