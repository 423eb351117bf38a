import { Counter, Histogram, type Registry } from 'prom-client';
import { createNotifyActivities, type NotifyActivities } from '../../activities/notify.js';
import type { Temporal } from '../../clients/temporal/connection.js';
import { LISTED_TYPES } from '../../clients/temporal/teardowns.js';
import type { NoticeWebhook } from '../../clients/webhook.js';
import type { NotificationSettings } from '../../model/monitoring/settings.js';
import { isOpen, PHASES } from '../../model/report/report.js';
import type { Logger } from '../logging.js';
import { notifyOfEvents, type Notifier, type Notifying } from './notifier.js';
import { logEvents, type Observer } from './sinks.js';

const DURATION_BUCKETS = [0.5, 2, 10, 30, 60, 300, 900, 3600, 6 * 3600, 24 * 3600, 7 * 24 * 3600];
const RESULTS = ['delivered', 'failed', 'dropped'] as const;

interface Counters extends Observer {
  notified(result: (typeof RESULTS)[number]): void;
}

/** What this process has seen. Every series starts at zero, since Prometheus misses the first step of a new one. */
function createCounters(registry: Registry): Counters {
  const registers = [registry];
  const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
    new Counter({ name, help, labelNames, registers });
  const finished = counter('teardown_finished_total', 'Teardowns that have ended.', 'type', 'outcome');
  const deleted = counter('teardown_objects_deleted_total', 'Objects gone, by the receipts of teardowns.', 'type');
  const released = counter('teardown_forced_releases_total', 'Finalizers removed and pods deleted by force.', 'type');
  const notifications = counter('teardown_notifications_total', 'Webhook calls, and notices given up on.', 'result');
  const duration = new Histogram({
    name: 'teardown_duration_seconds',
    help: 'From the request to the receipt, with the time spent blocked.',
    labelNames: ['type'],
    buckets: DURATION_BUCKETS,
    registers,
  });
  for (const type of LISTED_TYPES) {
    for (const outcome of PHASES.filter((phase) => !isOpen(phase))) finished.inc({ type, outcome }, 0);
    deleted.inc({ type }, 0);
    released.inc({ type }, 0);
    duration.zero({ type });
  }
  for (const result of RESULTS) notifications.inc({ result }, 0);

  return {
    occurred({ event, report, type }) {
      if (event.name === 'released') released.inc({ type }, event.count);
      if (event.name !== 'finished') return;
      const { deleted: gone, replaced } = report.receipt.counts;
      finished.inc({ type, outcome: report.outcome });
      deleted.inc({ type }, gone + replaced);
      duration.observe({ type }, event.durationMs / 1000);
    },
    dropped() {
      notifications.inc({ result: 'dropped' });
    },
    notified(result) {
      notifications.inc({ result });
    },
  };
}

/** What a long-running worker adds to the running of teardowns. */
export interface Monitor {
  observers: Observer[];
  /** These are unset without a webhook. */
  notifier?: Notifier;
  notifyActivities?: NotifyActivities;
}

interface Monitoring extends Pick<Notifying, 'taskQueue' | 'linkTo'> {
  registry: Registry;
  log: Logger;
  temporal: Temporal;
  webhook: NoticeWebhook | undefined;
  settings: NotificationSettings;
}

export function createMonitor({ registry, log, temporal, taskQueue, webhook, settings, linkTo }: Monitoring): Monitor {
  const counters = createCounters(registry);
  const observers = [logEvents(log), counters];
  if (!webhook) return { observers };

  const onDropped = (teardownId: string, why: string): void => {
    for (const observer of observers) observer.dropped?.(teardownId, why);
  };
  const notifier = notifyOfEvents({ client: temporal.client, taskQueue, events: settings.events, linkTo, onDropped });
  return {
    observers: [...observers, notifier],
    notifier,
    notifyActivities: createNotifyActivities(webhook, settings.format, ({ id: workflowId, event, key }, posted) => {
      counters.notified(posted.delivered ? 'delivered' : 'failed');
      if (posted.delivered) log.info({ workflowId, event, key }, 'notified the webhook');
      else log.warn({ workflowId, event, key, error: posted.why }, 'cannot notify the webhook');
    }),
  };
}
