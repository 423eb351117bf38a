import { SECOND } from '../../model/text/duration.js';
import type { Health } from '../../workers/health.js';
import { addGauge } from '../../workers/monitoring/registry.js';
import type { Watcher } from './watcher.js';

export function reportWatcherHealth(health: Health, watcher: Watcher, interrupted: AbortSignal): void {
  health.judge('watcher', () =>
    interrupted.aborted ? ['draining'] : watcher.lagging().map((source) => `out of sync: ${source}`),
  );
  addGauge(
    health.registry,
    'teardown_watcher_staleness_seconds',
    'How long ago the kind that is furthest behind was last known to be in sync.',
    () => watcher.stalenessMs() / SECOND,
  );
  addGauge(
    health.registry,
    'teardown_watcher_unwatched_kinds',
    'Kinds of the config that the cluster does not serve.',
    () => watcher.unwatched(),
  );
}
