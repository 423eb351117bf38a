// Usage: node worker.js
// Then: temporal workflow execute --task-queue offboarding --type offboardTenant --input '"shop"'
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { createWorkerOptions } from 'durable-teardown/worker';

const { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace } = process.env;
const client = new Client({ connection: await Connection.connect({ address }), namespace });
const teardown = await createWorkerOptions({ client });

/** @type {(tenant: string, deleted: number) => Promise<void>} */
const closeAccount = async (tenant, deleted) =>
  console.log(`closed the account of ${tenant} after ${deleted} deletions`);

const worker = await Worker.create({
  ...teardown,
  connection: await NativeConnection.connect({ address }),
  taskQueue: 'offboarding',
  workflowsPath: fileURLToPath(new URL('workflows.js', import.meta.url)),
  activities: { ...teardown.activities, closeAccount },
});
await worker.run();
