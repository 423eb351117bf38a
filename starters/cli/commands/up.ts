import { readUserName } from '../../../clients/kubernetes/access-review.js';
import { temporalFlags } from '../../../clients/temporal/connection.js';
import { listTeardowns } from '../../../clients/temporal/teardowns.js';
import { handleOf } from '../../../model/execution/handles.js';
import type { LocalMode } from '../../../model/execution/local-mode.js';
import { shellCommand } from '../../../model/text/text.js';
import type { HealthFlags } from '../../../workers/health.js';
import { allowSchedules } from '../../../workers/local/owner/client.js';
import { configPath } from '../../requests/cluster.js';
import { recurrencesOf } from '../../watcher/schedules.js';
import { reportWatcherHealth, startWatcher } from '../../watcher/watcher.js';
import type { CommonFlags } from '../options.js';
import { print } from '../output.js';
import { section } from '../views/blockers.js';
import { runWorker } from './worker.js';

const MOST_LISTED = 200;

export function run(_words: string[], flags: CommonFlags & HealthFlags & Partial<LocalMode>): Promise<number> {
  return runWorker(flags, undefined, async ({ session, cluster, clusterId, log, health, interrupted }) => {
    const { kube, config, discovery } = cluster;
    const { client, settings } = session.temporal;
    const open = await Promise.all(
      ['blocked', 'running'].map((phase) =>
        listTeardowns(client, { TeardownCluster: clusterId, TeardownPhase: phase }, MOST_LISTED),
      ),
    );
    const paused = open.flat().filter((teardown) => session.isPaused(teardown));
    const lines = paused.map(
      ({ report }) =>
        `${report.target} (${report.outcome}): ${shellCommand(['teardown', 'retry', handleOf(report.id), '--local'])}`,
    );
    // Standard error is for the JSON log.
    await print(undefined, undefined, () => [
      `Cluster:  ${kube.access.context} (${kube.access.server}), ID ${clusterId}`,
      `Temporal: ${settings.address}`,
      `Web UI:   ${session.uiUrl ?? ''}`,
      ...section('Paused teardowns, which stay paused until you resume them', lines, MOST_LISTED),
      '',
      ...(flags.allowPlainSignals
        ? ['Every user of this machine can now release, skip and approve, with your credentials.']
        : []),
      'Commands on this machine now run their teardowns here. Press Ctrl-C to stop.',
    ]);
    if (configPath(flags) === undefined) return {};
    const context = { kube, config, log, cluster: clusterId, temporal: { client, flags: temporalFlags(settings) } };
    if (session.owner)
      allowSchedules(session.owner, clusterId, recurrencesOf(config, clusterId, context.temporal.flags));
    const watcher = startWatcher({ ...context, user: await readUserName(kube) }, discovery, interrupted);
    reportWatcherHealth(health, watcher, interrupted);
    return watcher;
  });
}
