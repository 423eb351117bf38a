import { setTimeout as sleep } from 'node:timers/promises';
import { Gauge, type Registry } from 'prom-client';
import type { Temporal } from '../../clients/temporal/connection.js';
import { visitBlocked } from '../../clients/temporal/teardowns.js';
import { unique } from '../../model/collections.js';
import { CAUSES, type Cause } from '../../model/diagnosis/blockers.js';
import { messageOf } from '../../model/errors.js';
import type { Report } from '../../model/report/report.js';
import { MINUTE, SECOND } from '../../model/text/duration.js';
import type { Health } from '../health.js';
import type { Logger } from '../logging.js';
import { addGauge } from './registry.js';

type Scan = (visit: (report: Report) => void) => Promise<void>;
type Census = Map<Cause, { teardowns: number; oldest: number }>;

/** A scrape waits `patienceMs` for a read. After that it gets the previous one, unless that has passed `keepMs`. */
const TIMING = { reuseMs: SECOND, patienceMs: 3 * SECOND, keepMs: 2 * MINUTE };

async function takeCensus(scan: Scan): Promise<Census> {
  const census: Census = new Map();
  await scan(({ blockers, blockedSince }) => {
    for (const cause of unique(blockers.map((blocker) => blocker.cause))) {
      const { teardowns = 0, oldest = Date.now() } = census.get(cause) ?? {};
      const since = blockedSince?.[cause];
      census.set(cause, { teardowns: teardowns + 1, oldest: since ? Math.min(oldest, Date.parse(since)) : oldest });
    }
  });
  return census;
}

/**
 * Gauges of what Temporal holds, so that they depend on no one worker's memory. Without a good read they are absent,
 * never zero. Returns the function to call before each scrape.
 */
export function addBlockedGauges(
  registry: Registry,
  scan: Scan,
  log: Pick<Logger, 'warn'>,
  { reuseMs, patienceMs, keepMs } = TIMING,
): (temporalAnswers: boolean) => Promise<void> {
  const gauge = (name: string, help: string): Gauge =>
    new Gauge({ name, help, labelNames: ['cause'], registers: [registry] });
  const count = gauge('teardown_blocked', 'Open teardowns that this cause blocks.');
  const age = gauge('teardown_blocked_oldest_age_seconds', 'The longest that this cause has held a teardown up.');
  let last: { census?: Census; at: number } = { at: -Infinity };
  let shown: Census | undefined;
  let reading: Promise<void> | undefined;
  addGauge(registry, 'teardown_blocked_read_ok', 'Whether Temporal told which teardowns are blocked.', () =>
    shown ? 1 : 0,
  );

  async function read(): Promise<void> {
    const census = await takeCensus(scan).catch((error: unknown) => {
      log.warn({ error: messageOf(error) }, 'cannot count the blocked teardowns');
      return undefined;
    });
    last = { census, at: Date.now() };
    reading = undefined;
  }

  return async (temporalAnswers) => {
    if (!temporalAnswers) last = { at: -Infinity };
    else if (Date.now() - last.at >= reuseMs)
      await Promise.race([(reading ??= read()), sleep(patienceMs, undefined, { ref: false })]);
    shown = Date.now() - last.at <= keepMs ? last.census : undefined;
    count.reset();
    age.reset();
    for (const cause of shown ? CAUSES : []) {
      const { teardowns = 0, oldest = Infinity } = shown?.get(cause) ?? {};
      count.set({ cause }, teardowns);
      age.set({ cause }, Math.max(0, Date.now() - oldest) / SECOND);
    }
  };
}

const PROBE_EVERY_MS = 2 * SECOND;
const PROBE_DEADLINE_MS = 4 * SECOND;

/**
 * Call it once the worker polls. The SDK ends the process when polling fails for good, but retries in silence while
 * Temporal is away, so that is probed. It is done in the background, since a kubelet waits only a second.
 */
export function reportWorkerHealth(
  health: Health,
  { temporal, clusterId, log }: { temporal: Temporal; clusterId: string; log: Logger },
  interrupted: AbortSignal,
): void {
  const { client, settings } = temporal;
  let answers = true;
  async function probe(): Promise<void> {
    while (await sleep(PROBE_EVERY_MS, true, { signal: interrupted, ref: false }).catch(() => false)) {
      answers = await client
        .withDeadline(Date.now() + PROBE_DEADLINE_MS, () =>
          client.workflowService.describeNamespace({ namespace: settings.namespace }),
        )
        .then(Boolean, () => false);
    }
  }
  void probe();
  const refresh = addBlockedGauges(health.registry, (visit) => visitBlocked(client, clusterId, visit), log);
  health.beforeScrape(() => refresh(answers));
  health.judge('worker', () => (interrupted.aborted ? ['draining'] : answers ? [] : ['Temporal does not answer']));
}
