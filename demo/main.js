// Everything here runs in a temporary directory, with its own kubeconfig, home and servers on loopback.
import { parseArgs } from 'node:util';
import { startLab } from '../test/lab/index.js';
import { heading, note } from './narration.js';
import { deleteWithKubectl, deleteWithTeardown, leaveOpen, restore } from './scenes.js';

async function main() {
  const { values } = parseArgs({ options: { keep: { type: 'boolean' } } });
  heading('Starting a throwaway Kubernetes control plane and Temporal server');
  const lab = await startLab();
  try {
    note(`Kubernetes: ${lab.server}`, `Temporal:   ${lab.temporalUi}`);
    const [worker, stuck] = await Promise.all([lab.startWorker(), deleteWithKubectl(lab, 'old-shop')]);
    await restore(lab, 'shop', await deleteWithTeardown(lab, 'shop', worker));
    if (values.keep) await leaveOpen(lab, stuck);
    else note('', 'To explore the Web UI afterwards, run: npm run demo -- --keep');
  } finally {
    await lab.stop();
  }
}

await main().catch((error) => {
  console.error(`The demo failed: ${error.message}`);
  process.exitCode = 1;
});
