import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection } from '@temporalio/client';
import { probeQuery, registerSearchAttributes } from '../../clients/temporal/search-attributes.js';
import { DAY, MINUTE, SECOND } from '../../model/duration.js';
import { messageOf, UsageError } from '../../model/errors.js';

export type SearchAttributes = Record<string, 'Keyword' | 'KeywordList'>;

export const NAMESPACE = 'default';

const RETENTION_SECONDS = (30 * DAY) / SECOND;
const PATIENCE = MINUTE;

type Update = Parameters<Connection['workflowService']['updateNamespace']>[0];
type Retention = NonNullable<Update['config']>['workflowExecutionRetentionTtl'];

/** The server's flags cannot set retention, and add search attributes only to a new database. Also waits for answers. */
export async function prepareNamespace(address: string, attributes: SearchAttributes): Promise<void> {
  const { Connection } = await import('@temporalio/client');
  // gRPC would send even a loopback address through the environment's proxy.
  const connection = Connection.lazy({ address, channelArgs: { 'grpc.enable_http_proxy': 0 } });
  const deadline = Date.now() + PATIENCE;
  try {
    // Commands that join together race to make the same changes, so a failure is followed by a fresh look.
    for (;;) {
      try {
        await connection.withDeadline(Math.min(deadline, Date.now() + 10 * SECOND), async () => {
          await raiseRetention(connection);
          await addSearchAttributes(connection, attributes);
        });
        return;
      } catch (error) {
        if (Date.now() + SECOND > deadline) {
          throw new UsageError(`Cannot set up the local Temporal server: ${messageOf(error)}`);
        }
        await sleep(50);
      }
    }
  } finally {
    await connection.close();
  }
}

async function raiseRetention({ workflowService }: Connection): Promise<void> {
  const { config } = await workflowService.describeNamespace({ namespace: NAMESPACE });
  if (Number(config?.workflowExecutionRetentionTtl?.seconds) >= RETENTION_SECONDS) return;
  // The generated type asks for a Long, and the encoder takes a number too.
  const workflowExecutionRetentionTtl = { seconds: RETENTION_SECONDS } as unknown as Retention;
  await workflowService.updateNamespace({ namespace: NAMESPACE, config: { workflowExecutionRetentionTtl } });
}

async function addSearchAttributes(connection: Connection, attributes: SearchAttributes): Promise<void> {
  const names = Object.keys(attributes);
  if (names.length === 0) return;
  await registerSearchAttributes(connection, NAMESPACE, attributes);
  // This fails until the server's caches know every attribute, as the start of a workflow would.
  await connection.workflowService.countWorkflowExecutions({ namespace: NAMESPACE, query: probeQuery(names) });
}
