import type { Client } from '@temporalio/client';
import { parseIdentity, type Poller } from '../../model/kubernetes/cluster-identity.js';
import { SECOND } from '../../model/text/duration.js';

// A live worker polls at least once a minute, and Temporal remembers a stopped one for five.
const GONE_AFTER_MS = 90 * SECOND;

export async function readPollers(client: Client, taskQueue: string): Promise<Poller[]> {
  const { namespace } = client.options;
  const { pollers } = await client.workflowService.describeTaskQueue({ namespace, taskQueue: { name: taskQueue } });
  return pollers
    .filter(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds) * SECOND < GONE_AFTER_MS)
    .map(({ identity }) => parseIdentity(identity ?? ''));
}
