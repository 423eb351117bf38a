import { setTimeout as sleep } from 'node:timers/promises';
import { markGivenUp } from '../../activities/aws/zombies.js';
import { readCatalog } from '../../activities/kubernetes/catalog.js';
import { readGivenUp } from '../../clients/temporal/sweeps.js';
import { isAccountRule } from '../../model/aws/sweep.js';
import type { Catalog } from '../../model/catalog.js';
import type { Config } from '../../model/config.js';
import { formatDuration } from '../../model/duration.js';
import { messageOf } from '../../model/errors.js';
import { createAdoptJob } from './adopt-job.js';
import { createAgenda } from './agenda.js';
import { createExpireJob } from './expire-job.js';
import type { WatchContext } from './job.js';
import { withDeadline } from './launching.js';
import { recurrencesOf } from './recurrences.js';
import { createRuleJob } from './rule-job.js';
import { alignSchedules } from './schedules.js';
import { createSources, type Sources } from './sources.js';

export interface Watcher extends Pick<Sources, 'lagging' | 'stalenessMs' | 'unwatched'> {
  /** Settles after `signal` is aborted. */
  stopped: Promise<void>;
}

const TICK_MS = 500;

function hasWork({ rules, adopt, expire, prune }: Config): boolean {
  return rules.length + adopt.length + expire.length + prune.length > 0;
}

/** Turns what happens in a cluster into workflows. It holds nothing that a fresh list would not bring back. */
export function startWatcher(context: WatchContext, catalog: Catalog, signal: AbortSignal): Watcher {
  const { kube, config, log } = context;
  const jobs = [
    ...config.rules.map((rule) => createRuleJob(context, rule)),
    ...config.adopt.map((adoption, index) => createAdoptJob(context, adoption, index)),
    ...config.expire.map((expiration, index) => createExpireJob(context, expiration, index)),
  ];
  const agendas = jobs.map((job) => createAgenda(context, job, signal));
  const sources = createSources(context, agendas);
  sources.align(catalog);
  // It still runs, to remove the Schedules of an earlier config.
  if (!hasWork(config)) log.warn('the config gives the watcher nothing to do');

  async function every(milliseconds: number, work: () => Promise<void> | void): Promise<void> {
    while (await sleep(milliseconds, true, { signal }).catch(() => false)) await work();
  }
  async function rediscover(): Promise<void> {
    try {
      sources.align(await readCatalog(kube));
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
    for (const agenda of agendas) agenda.attend();
  }

  const stopped = Promise.all([
    every(TICK_MS, tick),
    every(config.watcher.discoverEvery, rediscover),
    markTerminatedSweeps().then(() => every(config.watcher.relistEvery, markTerminatedSweeps)),
    schedule().then(() => every(config.watcher.discoverEvery, () => (scheduled ? undefined : schedule()))),
  ]).then(async () => {
    await sources.stop();
    await Promise.all(agendas.map((agenda) => agenda.idle()));
  });
  return { ...sources, stopped };
}
