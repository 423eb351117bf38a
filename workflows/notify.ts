import { ActivityFailure, proxyActivities, workflowInfo } from '@temporalio/workflow';
import type { NotifyActivities } from '../activities/notify.js';
import { messageOf } from '../model/errors.js';
import { notifyQueue, type DeliveryRetry, type Notice } from '../model/monitoring/notice.js';
import { lifecycle } from './runtime/publishing.js';

/** Delivers one notice to the webhook. No teardown waits for it, and only the activity knows the URL. */
export async function notify(notice: Notice, retry: DeliveryRetry): Promise<void> {
  const { deliverNotice } = proxyActivities<NotifyActivities>({
    taskQueue: notifyQueue(workflowInfo().taskQueue),
    startToCloseTimeout: '20s',
    // This ends it even if no worker has a webhook any more.
    scheduleToCloseTimeout: '24h',
    retry,
  });
  try {
    await deliverNotice(notice);
  } catch (error) {
    lifecycle.dropped(notice.id, messageOf(error instanceof ActivityFailure ? (error.cause ?? error) : error));
    throw error;
  }
}
