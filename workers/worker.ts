import { fileURLToPath } from 'node:url';
import {
  NativeConnection,
  Runtime,
  Worker,
  type Logger as SdkLogger,
  type LogLevel,
  type LogMetadata,
} from '@temporalio/worker';
import type { Kube } from '../clients/kubernetes/transport.js';
import { temporalFlags, type Temporal } from '../clients/temporal/connection.js';
import type { Config } from '../model/config.js';
import { messageOf } from '../model/errors.js';
import { notifyQueue } from '../model/monitoring/protocol.js';
import { awsQueue } from '../model/protocol.js';
import type { SourceReader } from '../model/prune/objects.js';
import { activityOptions, workflowOptions } from './assembly.js';
import type { Logger } from './logging.js';
import type { Monitor } from './monitoring/monitor.js';
import { logEvents } from './monitoring/sinks.js';

export interface WorkerOptions {
  kube: Kube;
  temporal: Temporal;
  config: Config;
  log: Logger;
  readSource: SourceReader;
  monitor?: Monitor;
  /** Saves the second that a thread for workflows takes to start, and makes every promise of the process dearer. */
  singleThreaded?: boolean;
}

export interface RunningWorker {
  /** Settles when the worker has stopped, and rejects if it failed. */
  stopped: Promise<void>;
  /** Cancels its activities, which Temporal then gives to another worker. */
  stop(): Promise<void>;
}

const BUNDLE = fileURLToPath(new URL('../workflow-bundle.js', import.meta.url));
const LEVELS = { TRACE: 'trace', DEBUG: 'debug', INFO: 'debug', WARN: 'warn', ERROR: 'error' } as const;
const WEBHOOK_CALLS_AT_ONCE = 8;

let runtimeInstalled = false;

/** Passes the SDK's logs on with the fields that identify a teardown, and with no stack traces or task tokens. */
function sdkLogger(log: Logger): SdkLogger {
  const write = (level: LogLevel, message: string, meta: LogMetadata = {}): void => {
    // The SDK's core, which is written in Rust, spells its fields differently.
    const { workflow_id: coreId, workflowId = coreId, activityType, attempt, error } = meta as Record<string, unknown>;
    // The AWS queue has no workflows by design.
    if (message.startsWith('No workflows registered')) return;
    log[LEVELS[level]](
      { workflowId, activityType, attempt, error: error === undefined ? undefined : messageOf(error) },
      message,
    );
  };
  const at = (level: LogLevel) => (message: string, meta?: LogMetadata) => {
    write(level, message, meta);
  };
  return { log: write, trace: at('TRACE'), debug: at('DEBUG'), info: at('INFO'), warn: at('WARN'), error: at('ERROR') };
}

export async function startWorker(
  { kube, temporal, config, log, readSource, singleThreaded, monitor }: WorkerOptions,
  taskQueue: string,
  /** Rules run only on a cluster's shared queue, so a worker for one teardown needs no AWS queue. */
  servesRules = false,
): Promise<RunningWorker> {
  if (!runtimeInstalled) {
    Runtime.install({
      logger: sdkLogger(log),
      shutdownSignals: [],
      telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
    });
    runtimeInstalled = true;
  }
  const { settings, client } = temporal;
  const connection = await NativeConnection.connect(settings.connection);
  const shared = {
    connection,
    ...activityOptions({ kube, client, config, readSource, temporalFlags: temporalFlags(settings) }),
  };
  const workers = [
    await Worker.create({
      ...shared,
      taskQueue,
      workflowBundle: { codePath: BUNDLE },
      ...workflowOptions(monitor?.observers ?? [logEvents(log)]),
      debugMode: singleThreaded,
    }),
    ...(servesRules
      ? [
          await Worker.create({
            ...shared,
            taskQueue: awsQueue(taskQueue),
            maxConcurrentActivityTaskExecutions: config.aws.concurrency,
          }),
        ]
      : []),
  ];
  if (servesRules && monitor?.notifyActivities) {
    const own = { activities: monitor.notifyActivities, maxConcurrentActivityTaskExecutions: WEBHOOK_CALLS_AT_ONCE };
    workers.push(await Worker.create({ ...shared, ...own, taskQueue: notifyQueue(taskQueue) }));
  }
  const shutDown = (): void => {
    for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
  };
  const runs = workers.map((worker) => worker.run().finally(shutDown));
  const stopped = Promise.allSettled(runs).then(async () => {
    await connection.close();
    await Promise.all(runs);
  });
  return {
    stopped,
    async stop(): Promise<void> {
      shutDown();
      await stopped;
    },
  };
}
