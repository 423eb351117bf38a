/** What `durable-teardown/worker` exports. */
import { fileURLToPath } from 'node:url';
import type { Client, Connection } from '@temporalio/client';
import type { WorkerOptions } from '@temporalio/worker';
import { temporalFlags } from '../clients/temporal/connection.js';
import { readSource } from '../starters/input/desired.js';
import { activityOptions, workflowOptions } from '../workers/assembly.js';
import { createLogger } from '../workers/logging.js';
import { logEvents } from '../workers/monitoring/sinks.js';
import { openAccess } from './access.js';
import { createChildActivities } from './activities.js';
import type { ConnectOptions } from './types.js';

/** Spread these into `Worker.create`, and merge any of them that you set too. */
export type TeardownWorkerOptions = Required<
  Pick<
    WorkerOptions,
    | 'namespace'
    | 'activities'
    | 'sinks'
    | 'interceptors'
    | 'dataConverter'
    | 'maxHeartbeatThrottleInterval'
    | 'stickyQueueScheduleToStartTimeout'
  >
>;

const inSandbox = (file: string): string => fileURLToPath(new URL(`sandbox/${file}`, import.meta.url));

/** For the `temporal` commands that blockers suggest. A native connection does not tell its address. */
function flagsOf({ connection, options: { namespace } }: Client): string[] {
  const address = (connection as Partial<Connection>).options?.address;
  return address === undefined
    ? ['--namespace', namespace]
    : temporalFlags({ address, namespace, connection: { address } });
}

/** The activities, and all else that a worker needs to run `durable-teardown/workflows` on one cluster. */
export async function createWorkerOptions(options: ConnectOptions): Promise<TeardownWorkerOptions> {
  const access = await openAccess(options);
  const { client, cluster } = access;
  const { activities, ...rest } = activityOptions({ ...cluster, client, readSource, temporalFlags: flagsOf(client) });
  return {
    ...rest,
    ...workflowOptions([logEvents(createLogger('info'))]),
    activities: { ...activities, ...createChildActivities(access) },
    interceptors: { workflowModules: [inSandbox('interceptors.js')] },
    dataConverter: { payloadConverterPath: inSandbox('payload-converter.js') },
  };
}
