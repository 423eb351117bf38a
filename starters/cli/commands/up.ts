import { temporalFlags } from '../../../clients/temporal/connection.js';
import { listTeardowns } from '../../../clients/temporal/teardowns.js';
import { shellCommand } from '../../../model/text.js';
import { startWatcher } from '../../watcher/watcher.js';
import { configPath } from '../cluster.js';
import type { CommonFlags } from '../options.js';
import { say } from '../output.js';
import { section } from '../views/blockers.js';
import { runWorker } from '../working.js';

const MOST_LISTED = 200;

export function run(_words: string[], flags: CommonFlags): Promise<number> {
  return runWorker(flags, undefined, async ({ session, cluster, clusterId, log, interrupted }) => {
    const { kube, config, catalog } = cluster;
    const { client, settings } = session.temporal;
    const open = await Promise.all(
      ['blocked', 'running'].map((phase) =>
        listTeardowns(client, { TeardownCluster: clusterId, TeardownPhase: phase }, MOST_LISTED),
      ),
    );
    const paused = open.flat().filter((teardown) => session.isPaused(teardown));
    const lines = paused.map(
      ({ report }) =>
        `${report.target} (${report.outcome}): ${shellCommand(['teardown', 'retry', report.id, '--local'])}`,
    );
    say(
      `Cluster:  ${kube.access.context} (${kube.access.server}), ID ${clusterId}`,
      `Temporal: ${settings.address}`,
      `Web UI:   ${session.uiUrl ?? ''}`,
      ...section('Paused teardowns, which stay paused until you resume them', lines, MOST_LISTED),
      '',
      'Commands on this machine now run their teardowns here. Press Ctrl-C to stop.',
    );
    const context = { kube, config, log, cluster: clusterId, temporal: { client, flags: temporalFlags(settings) } };
    return configPath(flags) !== undefined ? startWatcher(context, catalog, interrupted) : {};
  });
}
