// Runs workflows of one activity that does nothing, with the SDK's defaults: what Temporal itself costs here.
import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
  taskQueue: 'empty',
  workflowsPath: fileURLToPath(new URL('workflows.js', import.meta.url)),
  activities: { nothing: () => Promise.resolve() },
});
console.log('worker ready');
await worker.run();
