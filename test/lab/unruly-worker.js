// The product's worker, with workflows that misbehave.
import { fileURLToPath } from 'node:url';
import { NativeConnection } from '@temporalio/worker';
import { createWorker } from '../../dist/workers/sandbox.js';

const options = {
  connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
  taskQueue: 'unruly',
  workflowsPath: fileURLToPath(new URL('unruly-workflows.js', import.meta.url)),
  sinks: { broken: { call: { fn: () => Promise.reject(new Error('broken sink')) } } },
};
const worker = await createWorker(options, { patienceMs: 2000 });
console.log('worker ready');
await worker.run();
