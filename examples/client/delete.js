// Usage: node delete.js TARGET...
// Deletes without asking, through the cluster's `teardown worker`, and gives up at the first blocker.
import { Client, Connection } from '@temporalio/client';
import { createTeardownClient } from 'durable-teardown';

const { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace } = process.env;
const connection = await Connection.connect({ address });
const teardowns = await createTeardownClient({ client: new Client({ connection, namespace }) });

const plan = await teardowns.plan({ targets: process.argv.slice(2), stuckAfter: '10s' });
for (const { name, objects } of plan.waves) console.log(`${name}: ${objects.length}`);

const teardown = await plan.start();
for await (const { outcome, blockers } of teardown.follow()) {
  if (outcome === 'blocked') await teardown.signal('abort', { reason: blockers[0]?.message });
}

const { outcome, refusals } = await teardown.result();
console.log([outcome, ...refusals.map(({ message }) => message)].join('\n'));
process.exitCode = outcome === 'clean' ? 0 : 1;
teardowns.close();
await connection.close();
