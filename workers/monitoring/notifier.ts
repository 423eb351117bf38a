import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowExecutionAlreadyStartedError, type Client } from '@temporalio/client';
import { messageOf } from '../../model/errors.js';
import type { NoticeEvent } from '../../model/monitoring/settings.js';
import { DELIVERY_RETRY, noticeOf, NOTIFY_WORKFLOW, notifyId, type Notice } from '../../model/monitoring/notice.js';
import { summaryLine } from '../../model/report/dashboard.js';
import { SECOND } from '../../model/text/duration.js';
import type { Observer } from './sinks.js';

export interface Notifying {
  client: Client;
  taskQueue: string;
  events: readonly NoticeEvent[];
  linkTo: (id: string) => string | undefined;
  onDropped: (teardownId: string, why: string) => void;
}

export interface Notifier extends Observer {
  /** Settles when every notice so far has its workflow, or has been given up on. */
  flush(): Promise<unknown>;
  /** Reports the notices that have none yet as dropped. */
  abandon(): void;
}

// Well within the ten seconds of a workflow task.
const HOLD_MS = 2 * SECOND;
const START_DEADLINE_MS = 20 * SECOND;
const START_PAUSES_MS = [1, 2, 5, 10, 30, 60, 120, 300].map((seconds) => seconds * SECOND);

/**
 * Hands each notice to a `notify` workflow. That happens before the teardown's task completes, so a worker that dies
 * first leaves the task, and with it the notice, to another. The ID turns a second start into none.
 */
export function notifyOfEvents({ client, taskQueue, events, linkTo, onDropped }: Notifying): Notifier {
  const starting = new Map<Notice, Promise<void>>();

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
      if (!notice) return;
      const started = start(notice).finally(() => starting.delete(notice));
      starting.set(notice, started);
      await Promise.race([started, sleep(HOLD_MS, undefined, { ref: false })]);
    },
    flush: () => Promise.all(starting.values()),
    abandon() {
      for (const { id } of starting.keys()) onDropped(id, 'The worker stopped before Temporal took the notification');
    },
  };
}
