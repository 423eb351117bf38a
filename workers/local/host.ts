import { setTimeout as sleep } from 'node:timers/promises';
import { readTeardown } from '../../clients/temporal/teardowns.js';
import { messageOf } from '../../model/errors.js';
import { isOpen } from '../../model/report.js';
import { startWorker, type RunningWorker, type WorkerOptions } from '../worker.js';
import { myRequests } from './hosting.js';

const POLL_MS = 200;
const CHECK_EVERY_POLLS = 15;

/** Runs each teardown that a command asks for, on its own queue, until it ends or `signal` is aborted. */
export async function hostRequestedTeardowns(options: WorkerOptions, signal: AbortSignal): Promise<void> {
  const { temporal, log } = options;
  const workers = new Map<string, RunningWorker>();
  const hasEnded = async (id: string): Promise<boolean> => {
    const teardown = await readTeardown(temporal.client, id);
    return !teardown || !isOpen(teardown.report.outcome);
  };

  for (let polls = 0; !signal.aborted; polls++) {
    for (const request of myRequests()) {
      const { id, taskQueue } = request;
      const worker = workers.get(taskQueue);
      try {
        if (!worker) {
          const started = await startWorker(options, taskQueue);
          workers.set(taskQueue, started);
          // The other teardowns go on, and this one gets a new worker.
          started.stopped.catch((error: unknown) => {
            workers.delete(taskQueue);
            log.error({ workflowId: id, error: messageOf(error) }, "a teardown's worker failed");
          });
          log.info({ workflowId: id }, 'running a teardown');
        } else if (polls % CHECK_EVERY_POLLS === 0 && (await hasEnded(id))) {
          request.forget();
          workers.delete(taskQueue);
          await worker.stop();
        }
      } catch (error) {
        log.warn({ workflowId: id, error: messageOf(error) }, 'cannot run a teardown yet');
      }
    }
    await sleep(POLL_MS, undefined, { signal }).catch(() => undefined);
  }
  await Promise.all([...workers.values()].map((worker) => worker.stop()));
}
