import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowExecutionAlreadyStartedError, type Client } from '@temporalio/client';
import { summaryLine } from '../../model/dashboard.js';
import { SECOND } from '../../model/duration.js';
import { messageOf } from '../../model/errors.js';
import { noticeOf, type Notice } from '../../model/monitoring/notice.js';
import { DELIVERY_RETRY, NOTIFY_WORKFLOW, notifyId } from '../../model/monitoring/protocol.js';
import type { NoticeEvent } from '../../model/monitoring/settings.js';
import type { Observer } from './sinks.js';

interface Notifying {
  client: Client;
  taskQueue: string;
  events: readonly NoticeEvent[];
  linkTo: (id: string) => string | undefined;
  onDropped: (teardownId: string, why: string) => void;
}

// Well within the ten seconds of a workflow task.
const HOLD_MS = 2 * SECOND;
const START_DEADLINE_MS = 20 * SECOND;
const START_PAUSES_MS = [1, 2, 5, 10, 30, 60, 120, 300].map((seconds) => seconds * SECOND);

/**
 * Hands each notice to a `notify` workflow. That happens before the teardown's task completes, so a worker that dies
 * first leaves the task, and with it the notice, to another. The ID turns a second start into none.
 */
export function notifyOfEvents({ client, taskQueue, events, linkTo, onDropped }: Notifying): Observer {
  async function start(notice: Notice, [pause, ...laterPauses] = START_PAUSES_MS): Promise<void> {
    try {
      await client.withDeadline(Date.now() + START_DEADLINE_MS, () =>
        client.workflow.start(NOTIFY_WORKFLOW, {
          workflowId: notifyId(notice.key, notice.id),
          workflowIdReusePolicy: 'REJECT_DUPLICATE',
          taskQueue,
          args: [notice, DELIVERY_RETRY],
          staticSummary: summaryLine(`Tell the webhook: ${notice.event}, ${notice.target}`),
        }),
      );
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return;
      if (pause === undefined) onDropped(notice.id, messageOf(error));
      else await sleep(pause, undefined, { ref: false }).then(() => start(notice, laterPauses));
    }
  }

  return {
    async occurred(occurrence) {
      const notice = noticeOf(occurrence, events, linkTo(occurrence.report.id));
      if (notice) await Promise.race([start(notice), sleep(HOLD_MS, undefined, { ref: false })]);
    },
  };
}
