import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { createWorkerOptions } from 'durable-teardown/worker';

const address = process.env.TEMPORAL_ADDRESS;
const worker = await Worker.create({
  ...(await createWorkerOptions({ client: new Client({ connection: await Connection.connect({ address }) }) })),
  connection: await NativeConnection.connect({ address }),
  taskQueue: 'consumer',
  workflowsPath: fileURLToPath(new URL('workflows.js', import.meta.url)),
});
await worker.run();
