import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import {
  DefaultLogger,
  NativeConnection,
  Runtime,
  Worker,
  type ActivityInterceptors,
  type Logger as SdkLogger,
} from '@temporalio/worker';
import { withDrainNotice } from '../activities/drain.js';
import type { Kube } from '../clients/kubernetes/transport.js';
import { CONNECT_TIMEOUTS_MS, temporalFlags, withoutKey, type Temporal } from '../clients/temporal/connection.js';
import type { TemporalSettings } from '../clients/temporal/settings.js';
import type { Config } from '../model/config/config.js';
import { messageOf, UsageError } from '../model/errors.js';
import type { LocalMode } from '../model/execution/local-mode.js';
import { awsQueue } from '../model/execution/protocol.js';
import { workerIdentity, type ClusterIdentity } from '../model/kubernetes/cluster-identity.js';
import { notifyQueue } from '../model/monitoring/notice.js';
import type { SourceReader } from '../model/prune/objects.js';
import { SECOND } from '../model/text/duration.js';
import { activityOptions, workflowOptions } from './assembly.js';
import { guardActivities } from './local/owner/activities.js';
import type { StateOwner } from './local/owner/key.js';
import { guardWorkflows } from './local/owner/workflows.js';
import type { Logger } from './logging.js';
import type { Monitor } from './monitoring/monitor.js';
import { logEvents } from './monitoring/sinks.js';
import { createWorker, type Sandbox } from './sandbox.js';

export interface WorkerOptions extends Partial<LocalMode> {
  kube: Kube;
  temporal: Temporal;
  config: Config;
  log: Logger;
  readSource: SourceReader;
  /** Set in local mode, where the worker acts for nobody else. */
  owner: StateOwner | undefined;
  monitor?: Monitor;
  /** Shown to callers, who can then tell that it reaches their cluster. */
  clusterIdentity?: ClusterIdentity;
  /** How long activities may go on after `stop`. By default they are cancelled at once. */
  drainMs?: number;
  /** Saves the second that a thread for workflows takes to start, and makes every promise of the process dearer. */
  singleThreaded?: boolean;
}

export interface RunningWorker {
  /** Settles when the worker has stopped, and rejects if it failed. */
  stopped: Promise<void>;
  /** Takes no more work. Waits are handed to another worker at once, and the rest when its time is up. */
  stop(): Promise<void>;
}

const BUNDLE = fileURLToPath(new URL('../workflow-bundle.js', import.meta.url));
const LEVELS = { TRACE: 'trace', DEBUG: 'debug', INFO: 'debug', WARN: 'warn', ERROR: 'error' } as const;
const WEBHOOK_CALLS_AT_ONCE = 8;

let runtimeInstalled = false;

/** Passes the SDK's logs on with the fields that identify a teardown, and with no stack traces or task tokens. */
function sdkLogger(log: Logger, conceal: (text: string) => string): SdkLogger {
  return new DefaultLogger('TRACE', ({ level, message, meta = {} }) => {
    // The SDK's core, which is written in Rust, spells its fields differently.
    const { workflow_id: coreId, workflowId = coreId, activityType, attempt, error } = meta as Record<string, unknown>;
    // The AWS queue has no workflows by design.
    if (message.startsWith('No workflows registered')) return;
    log[LEVELS[level]](
      { workflowId, activityType, attempt, error: error === undefined ? undefined : conceal(messageOf(error)) },
      conceal(message),
    );
  });
}

/** A worker's own connection. The client has just reached the same server, so any failure is worth another attempt. */
async function connectWorker(settings: TemporalSettings): Promise<NativeConnection> {
  let cause = '';
  for (const timeoutMs of CONNECT_TIMEOUTS_MS) {
    const connecting = NativeConnection.connect(settings.connection);
    try {
      const connection = await Promise.race([connecting, sleep(timeoutMs, undefined, { ref: false })]);
      if (connection) return connection;
      cause = 'no answer';
      connecting.then((late) => late.close()).catch(() => undefined);
    } catch (error) {
      cause = messageOf(error);
      await sleep(SECOND);
    }
  }
  throw new UsageError(withoutKey(`The worker cannot reach Temporal at ${settings.address}: ${cause}`, settings));
}

export async function startWorker(
  options: WorkerOptions,
  taskQueue: string,
  /** Rules run only on a cluster's shared queue, so a worker for one teardown needs no AWS queue. */
  servesRules = false,
): Promise<RunningWorker> {
  const { kube, temporal, config, log, readSource, singleThreaded, monitor, clusterIdentity, drainMs = 0 } = options;
  const { owner, allowPlainSignals = false } = options;
  if (!runtimeInstalled) {
    Runtime.install({
      logger: sdkLogger(log, (text) => withoutKey(text, temporal.settings)),
      shutdownSignals: [],
      telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
    });
    runtimeInstalled = true;
  }
  const { settings, client } = temporal;
  const connection = await connectWorker(settings);
  const draining = new AbortController();
  setMaxListeners(0, draining.signal);
  const giveNotice = (): ActivityInterceptors => ({
    inbound: { execute: (input, next) => withDrainNotice(draining.signal, () => next(input)) },
  });
  const shared = {
    connection,
    ...activityOptions({ kube, client, config, readSource, temporalFlags: temporalFlags(settings) }),
    identity: workerIdentity({ name: `${process.pid}@${hostname()}`, onTrust: false, ...clusterIdentity }),
    interceptors: { activity: [...(owner ? [guardActivities(owner)] : []), giveNotice] },
    shutdownGraceTime: drainMs,
  };
  const forWorkflows = {
    workflowBundle: { codePath: BUNDLE },
    ...workflowOptions(monitor?.observers ?? [logEvents(log)]),
  };
  const guard = owner && ((sandbox: Sandbox): Sandbox => guardWorkflows(sandbox, owner, { allowPlainSignals }, client));
  const workers = [await createWorker({ ...shared, ...forWorkflows, taskQueue, debugMode: singleThreaded }, { guard })];
  if (servesRules) {
    const own = { maxConcurrentActivityTaskExecutions: config.aws.concurrency };
    workers.push(await Worker.create({ ...shared, ...own, taskQueue: awsQueue(taskQueue) }));
  }
  if (servesRules && monitor?.notifyActivities) {
    const own = { activities: monitor.notifyActivities, maxConcurrentActivityTaskExecutions: WEBHOOK_CALLS_AT_ONCE };
    workers.push(await Worker.create({ ...shared, ...own, taskQueue: notifyQueue(taskQueue) }));
  }
  const shutDown = (): void => {
    for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
    draining.abort();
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
