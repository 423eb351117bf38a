import { setTimeout as sleep } from 'node:timers/promises';
import { markGivenUp } from '../../activities/aws/zombies.js';
import { readDiscovery } from '../../activities/kubernetes/discovery.js';
import { readGivenUp } from '../../clients/temporal/sweeps.js';
import { isAccountRule } from '../../model/aws/sweep.js';
import { messageOf } from '../../model/errors.js';
import type { Discovery } from '../../model/kubernetes/discovery.js';
import { formatDuration, SECOND } from '../../model/text/duration.js';
import type { Health } from '../../workers/health.js';
import { addGauge } from '../../workers/monitoring/registry.js';
import { createAdoptJob } from './adopt-job.js';
import { createExpireJob } from './expire-job.js';
import type { WatchContext } from './job.js';
import { withDeadline } from './launch.js';
import { createRuleJob } from './rule-job.js';
import { alignSchedules, recurrencesOf } from './schedules.js';
import { createSources, type Informers } from './sources.js';
import { createWorkQueue } from './work-queue.js';

export interface Watcher extends Pick<Informers, 'lagging' | 'stalenessMs' | 'unwatched'> {
  /** Settles after `signal` is aborted. */
  stopped: Promise<void>;
}

const TICK_MS = 500;

/** Turns what happens in a cluster into workflows. It holds nothing that a fresh list would not bring back. */
export function startWatcher(context: WatchContext, discovery: Discovery, signal: AbortSignal): Watcher {
  const { kube, config, log } = context;
  const jobs = [
    ...config.rules.map((rule) => createRuleJob(context, rule)),
    ...config.adopt.map((adoption, index) => createAdoptJob(context, adoption, index)),
    ...config.expire.map((expiration, index) => createExpireJob(context, expiration, index)),
  ];
  const queues = jobs.map((job) => createWorkQueue(context, job, signal));
  const sources = createSources(context, queues);
  sources.align(discovery);
  // It still runs, to remove the Schedules of an earlier config.
  if (jobs.length + config.prune.length === 0) log.warn('the config gives the watcher nothing to do');

  async function every(milliseconds: number, work: () => Promise<void> | void): Promise<void> {
    while (await sleep(milliseconds, true, { signal }).catch(() => false)) await work();
  }
  async function rediscover(): Promise<void> {
    try {
      sources.align(await readDiscovery(kube));
    } catch (error) {
      log.warn({ error: messageOf(error) }, 'cannot look for new kinds');
    }
  }
  let scheduled = false;
  async function schedule(): Promise<void> {
    const { temporal, cluster } = context;
    const recurrences = recurrencesOf(config, cluster, temporal?.flags ?? []);
    try {
      if (temporal) await withDeadline(temporal, () => alignSchedules(temporal.client, cluster, recurrences));
      for (const { name, everyMs } of recurrences)
        log.info({ name, every: formatDuration(everyMs) }, temporal ? 'scheduled' : 'would schedule');
      scheduled = true;
    } catch (error) {
      log.warn({ error: messageOf(error) }, 'cannot align the schedules yet, and will try again');
    }
  }
  /** The next sweep does this too, but may come after the history has expired. */
  async function markTerminatedSweeps(): Promise<void> {
    const { temporal, cluster } = context;
    if (!temporal) return;
    for (const rule of config.rules.filter(isAccountRule)) {
      try {
        const givenUp = await withDeadline(temporal, () => readGivenUp(temporal.client, rule, cluster));
        await markGivenUp(kube, rule, givenUp, signal);
      } catch (error) {
        if (!signal.aborted)
          log.warn({ job: rule.name, error: messageOf(error) }, 'cannot mark the zombies of terminated sweeps yet');
      }
    }
  }
  let announced = false;
  function tick(): void {
    const synced = sources.lagging().length === 0;
    if (synced && !announced)
      log.info({ jobs: jobs.map(({ name }) => name), dryRun: !context.temporal }, 'watcher ready');
    announced ||= synced;
    for (const queue of queues) queue.attend();
  }

  const stopped = Promise.all([
    every(TICK_MS, tick),
    every(config.watcher.discoverEvery, rediscover),
    markTerminatedSweeps().then(() => every(config.watcher.relistEvery, markTerminatedSweeps)),
    schedule().then(() => every(config.watcher.discoverEvery, () => (scheduled ? undefined : schedule()))),
  ]).then(async () => {
    await sources.stop();
    await Promise.all(queues.map((queue) => queue.idle()));
  });
  return { ...sources, stopped };
}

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
