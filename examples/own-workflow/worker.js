// Usage: node worker.js DIRECTORY
// Each labelled ConfigMap stands for the folder DIRECTORY/scratch-<its UID>, which goes before the ConfigMap does.
import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';

const [root] = process.argv.slice(2);
if (!root) throw new Error('Give the directory that holds the scratch folders.');

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
  namespace: process.env.TEMPORAL_NAMESPACE,
  taskQueue: 'scratch-space',
  workflowsPath: fileURLToPath(new URL('workflows.js', import.meta.url)),
  activities: {
    /** @param {string} name */
    removeDirectory: (name) => rm(join(root, basename(name)), { recursive: true, force: true }),
  },
});
await worker.run();
