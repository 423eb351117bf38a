import { ApplicationFailure, ApplicationFailureCategory } from '@temporalio/common';
import type { NoticeWebhook, Posted } from '../clients/webhook.js';
import type { NotificationSettings } from '../model/monitoring/settings.js';
import { DELIVERY_RETRY, type Notice } from '../model/monitoring/notice.js';
import { slackMessage } from '../model/monitoring/slack.js';

export interface NotifyActivities {
  deliverNotice: (notice: Notice) => Promise<void>;
}

export function createNotifyActivities(
  webhook: NoticeWebhook,
  format: NotificationSettings['format'],
  onAttempt: (notice: Notice, posted: Posted) => void,
): NotifyActivities {
  return {
    async deliverNotice(notice) {
      const posted = await webhook.post(format === 'slack' ? slackMessage(notice) : notice, notice.key);
      onAttempt(notice, posted);
      if (posted.delivered) return;
      throw ApplicationFailure.create({
        type: 'undelivered',
        message: posted.why,
        nonRetryable: posted.final,
        nextRetryDelay: posted.retryAfterMs && Math.min(posted.retryAfterMs, DELIVERY_RETRY.maximumInterval),
        // `onAttempt` has reported it, under the teardown's ID.
        category: ApplicationFailureCategory.BENIGN,
      });
    },
  };
}
