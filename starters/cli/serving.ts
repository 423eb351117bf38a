import { pinCluster } from '../../clients/kubernetes/pinning.js';
import type { Teardown } from '../../clients/temporal/teardowns.js';
import { UsageError } from '../../model/errors.js';
import { clusterQueue } from '../../model/ids.js';
import { announcePolling, askHost, findPoller } from '../../workers/local/hosting.js';
import type { RunningWorker } from '../../workers/worker.js';
import type { Cluster } from './cluster.js';
import type { Session } from './session.js';

/** Sees to it that a worker runs one teardown in local mode. With a configured Temporal it does nothing. */
export interface Serving {
  /** Uses a running `up`, and otherwise starts a worker in this process. Call it again in case `up` has ended. */
  ensure(): Promise<void>;
  stop(): Promise<void>;
}

const MOST_OBJECTS_ON_ONE_THREAD = 1000;

export function hasHost(cluster: string): boolean {
  return findPoller(clusterQueue(cluster)) !== undefined;
}

/** The worker's code takes a second to load, which can pass while the server starts or a person reads the plan. */
export function preloadWorker(): void {
  void import('../../workers/worker.js').catch(() => undefined);
}

export function serve(session: Session, { report, taskQueue }: Teardown, openCluster: () => Promise<Cluster>): Serving {
  let worker: RunningWorker | undefined;
  let withdraw: (() => void) | undefined;
  return {
    async ensure(): Promise<void> {
      if (!session.isLocal || worker) return;
      const host = findPoller(clusterQueue(report.cluster));
      if (host) {
        if (taskQueue !== clusterQueue(report.cluster)) askHost(host, report.id, taskQueue);
        return;
      }
      // A worker on the shared queue would run every workflow that the watcher has started, not this one alone.
      if (taskQueue === clusterQueue(report.cluster))
        throw new UsageError(`The watcher started ${report.id}, and only "teardown up" can run it.`);
      const [{ kube, config }, { startWorker }, { createLogger }, { readSource }] = await Promise.all([
        openCluster().then(async (cluster) => ({ ...cluster, ...(await pinCluster(cluster.kube)) })),
        import('../../workers/worker.js'),
        import('../../workers/logging.js'),
        import('../input/desired.js'),
      ]);
      withdraw = announcePolling(taskQueue);
      const singleThreaded = report.receipt.counts.planned <= MOST_OBJECTS_ON_ONE_THREAD;
      worker = await startWorker(
        {
          kube,
          config,
          temporal: session.temporal,
          owner: session.owner,
          log: createLogger('silent'),
          readSource,
          singleThreaded,
        },
        taskQueue,
      );
    },
    async stop(): Promise<void> {
      await worker?.stop();
      withdraw?.();
    },
  };
}
