import { join } from 'node:path';
import * as make from '../test/lab/fixtures.js';
import { CLI, until } from '../test/lab/index.js';
import { installWidgetOperator } from '../test/lab/operator.js';
import { play } from '../test/lab/order.js';
import { startTeardown, untilBlocked } from '../test/lab/teardowns.js';
import { project } from '../test/order/stand-ins.js';
import { aside, heading, note, shown } from './narration.js';

const WIDGETS = 5;
const CLEANUP_MS = 800;

const BACKUP = 'shop-backup.yaml';
const DRIVER = 'disks.example.com';

const install = (lab, namespace) => installWidgetOperator(lab, { namespace, widgets: WIDGETS, cleanupMs: CLEANUP_MS });

async function run(lab, ...args) {
  const { code } = await lab.teardown(args, shown('teardown', args));
  if (code !== 0) throw new Error(`teardown ${args[0]} exited with ${code}`);
}

/** The trouble: the namespace controller deletes the operator together with its resources. */
export async function deleteWithKubectl(lab, namespace) {
  heading('With kubectl');
  const operator = await install(lab, namespace);
  note(
    `Namespace ${namespace} holds an operator, its Secret and RBAC, and ${WIDGETS} Widgets.`,
    'Each Widget stands for something outside the cluster, which only the operator can clean up.',
  );
  const kubectl = (...args) => lab.kubectl(args, shown('kubectl', args));
  await kubectl('delete', 'namespace', namespace, '--wait=false');
  await lab.kube.gone(operator.deployment);
  await kubectl('get', 'deployments,widgets', '-n', namespace);
  await operator.stop();
  note(
    '',
    `The operator went first, so ${operator.external.size} of ${WIDGETS} external resources have leaked.`,
    'Nothing is left to remove the finalizers, and the namespace stays Terminating for ever.',
  );
  return namespace;
}

export async function deleteWithTeardown(lab, namespace, worker) {
  heading('With teardown');
  const operator = await install(lab, namespace);
  const { ids, stored } = await play(
    lab,
    project(({ storage }) => storage(namespace, DRIVER)),
  );
  note(
    `Namespace ${namespace} holds the same, and a database with a volume. The plan opens with what it would destroy.`,
  );
  await run(lab, 'plan', `namespace/${namespace}`);
  const args = ['delete', `namespace/${namespace}`, '--backup', BACKUP, '--keep-data', '--yes'];
  const command = lab.spawnTeardown(args, { ...shown('teardown', args), env: { TEARDOWN_UI_URL: lab.temporalUi } });

  await command.waitForOutput(/wave 1\//);
  await until('the operator to begin its cleanup', () => operator.external.size < WIDGETS);
  await worker.kill('SIGKILL');
  aside('Killed the worker with SIGKILL.');
  await lab.startWorker();
  aside('Started a new worker. It goes on once Temporal misses the heartbeats of the old one.');

  const { code } = await command.exited;
  if (code !== 0) throw new Error(`teardown exited with ${code}`);
  if (await lab.kube.get(make.namespace(namespace))) throw new Error(`namespace ${namespace} is still there`);
  if (operator.external.size > 0) throw new Error(`these have leaked: ${[...operator.external].join(', ')}`);
  note('', `Checked: the namespace is gone, and the operator cleaned up all ${WIDGETS} of its external resources.`);
  return { secretValue: operator.secretValue, volume: stored.get(ids.volume) };
}

export async function restore(lab, namespace, { secretValue, volume }) {
  heading('That was the wrong namespace');
  await run(lab, 'restore', BACKUP, '--yes');
  const claim = await lab.kube.get(make.claim(namespace, 'data'));
  const secrets = await lab.kube.list('v1', 'Secret', { namespace });
  if (claim?.status.phase !== 'Bound' || claim.spec.volumeName !== volume.metadata.name)
    throw new Error('the claim does not have its volume');
  if (!secrets.some(({ data }) => atob(data.token) === secretValue)) throw new Error('the Secret is not the same');
  note('', 'Checked: the claim is bound to the same volume, and the Secret has the same value.');
}

/** Adds a blocked teardown to look at, and keeps the servers up until Ctrl-C. */
export async function leaveOpen(lab, stuckNamespace) {
  heading('Explore');
  const interrupted = new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));
  const id = await startTeardown(lab, [`namespace/${stuckNamespace}`, '--stuck-after', '2s']);
  await untilBlocked(lab, id);
  note(
    `A teardown of ${stuckNamespace}, which kubectl left behind, is now blocked and waits for a decision.`,
    '',
    `Web UI: ${lab.temporalUi}`,
    '',
    'In another terminal:',
    `  export KUBECONFIG=${lab.kubeconfig} PATH=${join(lab.dir, 'bin')}:$PATH`,
    `  export TEMPORAL_ADDRESS=${lab.temporalAddress} TEARDOWN_UI_URL=${lab.temporalUi}`,
    `  alias teardown='node ${CLI}'`,
    '  teardown list',
    `  teardown status ns/${stuckNamespace}`,
    '',
    'Press Ctrl-C to stop the servers and remove everything.',
  );
  await interrupted;
}
