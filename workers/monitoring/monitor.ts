import type { Registry } from 'prom-client';
import { createNotifyActivities, type NotifyActivities } from '../../activities/notify.js';
import type { Temporal } from '../../clients/temporal/connection.js';
import type { NoticeWebhook } from '../../clients/webhook.js';
import type { NotificationSettings } from '../../model/monitoring/settings.js';
import type { Logger } from '../logging.js';
import { createCounters } from './counters.js';
import { notifyOfEvents, type Notifier, type Notifying } from './notifier.js';
import { logEvents, type Observer } from './sinks.js';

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
