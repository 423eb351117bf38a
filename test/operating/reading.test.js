import { handleOf } from '../../dist/model/execution/handles.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { paste } from '../lab/pasting.js';
import { createHeld, finalizersOf, HOLD } from '../lab/signalling.js';
import { readReport, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';

const RELEASE = ['--finalizer', HOLD, '--reason', 'checked by a test'];
const ESCAPE = '\u001b[';
let lab;

beforeAll(async () => {
  lab = await startLab();
  await lab.startWorker();
});
afterAll(() => lab?.stop());

async function block(...args) {
  const id = await startTeardown(lab, [...args, '--stuck-after', '1s']);
  await untilBlocked(lab, id);
  return id;
}
const statusOf = async (...args) => (await lab.teardown(['status', ...args, '-o', 'json'])).json;
const untilListed = (id) =>
  until(`${id} to be listed`, async () => (await lab.temporalClient().workflow.count(`WorkflowId = '${id}'`)).count);

/** Makes an open teardown of the same name appear as another cluster's would. */
async function copyToOtherCluster(id) {
  const workflowId = id.replace(lab.clusterId, 'elsewhere');
  const report = { ...(await readReport(lab, id)), id: workflowId, cluster: 'elsewhere' };
  await lab.temporalClient().workflow.start('teardown', { workflowId, taskQueue: 'nobody', memo: { report } });
  await untilListed(workflowId);
  return workflowId;
}

test.concurrent('a target names the open teardown in its own cluster, and never another', async () => {
  const { ns, objects } = await createHeld(lab);
  const target = `configmaps/${ns}/held-0`;
  const id = await block(target);
  expect(await statusOf('cm', 'held-0', '-n', ns)).toMatchObject({ id, handle: handleOf(id) });
  expect(await lab.teardown(['status', 'cm/held-0'])).toMatchObject({ code: 1, stdout: '' });

  const twin = await copyToOtherCluster(id);
  const ambiguous = await lab.teardown(['release', target, ...RELEASE]);
  expect(ambiguous).toMatchObject({ code: 1, stderr: expect.stringContaining('fits 2 teardowns') });
  for (const one of [id, twin]) expect(ambiguous.stderr).toContain(handleOf(one));
  expect(await finalizersOf(lab, objects[0])).toEqual([HOLD]);

  expect((await lab.teardown(['release', target, ...RELEASE, '--kubeconfig', lab.kubeconfig])).code).toBe(0);
  expect((await untilEnded(lab, id)).outcome).toBe('forced');
  expect(await lab.teardown(['abort', target])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('in another cluster'),
  });
  expect(await lab.teardown(['abort', target], { env: { KUBECONFIG: `${lab.dir}/none` } })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('unknown which cluster'),
  });
  expect((await lab.temporalClient().workflow.getHandle(twin).describe()).historyLength).toBe(2);
});

test.concurrent(
  "an ended teardown answers for a name only until there is a new object, and then that one's does",
  async () => {
    const { ns } = await createHeld(lab, { finalizers: [] });
    const target = `cm/${ns}/held-0`;
    const { id: ended } = (await lab.teardown(['delete', target, '--yes', '-o', 'json'])).json;
    await untilListed(ended);
    expect(await statusOf(target)).toMatchObject({ id: ended, outcome: 'clean' });

    await lab.kube.create(make.configMap(ns, 'held-0', { finalizers: [HOLD] }));
    expect(await lab.teardown(['status', target, '--exit-code'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('only an earlier object'),
    });
    const open = await block(target);
    expect((await lab.teardown(['abort', 'cm/held-0', '-n', ns])).code).toBe(0);
    expect((await untilEnded(lab, open)).outcome).toBe('incomplete');
    expect((await statusOf(handleOf(ended))).id).toBe(ended);
  },
);

test.concurrent('one of several targets shows their teardown, and only its handle decides for all', async () => {
  const { ns, objects } = await createHeld(lab, { count: 3 });
  const id = await block('cm/held-0', 'cm/held-1', '-n', ns);
  expect((await lab.teardown(['status', `cm/${ns}/held-2`])).code).toBe(1);
  const refused = await lab.teardown(['release', `cm/${ns}/held-1`, ...RELEASE]);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('one of several targets') });
  expect(await finalizersOf(lab, objects[1])).toEqual([HOLD]);

  const { stdout } = await lab.teardown(['status', `cm/${ns}/held-1`, '-v']);
  expect(stdout).toMatch(/^blocked: .*\n.*\n\nCAUSE .*\nfinalizer-pending +ConfigMap \S+ \+1 .*\n\nSafest command:/);
  expect(stdout).not.toContain('Web UI');
  const commands = stdout.match(new RegExp(`teardown release ${handleOf(id)} .*`, 'g'));
  for (const command of commands) expect((await paste(lab, command)).code).toBe(0);
  expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'forced', receipt: { counts: { released: 2 } } });
});

test.concurrent('a terminal gets a progress bar, and colour unless NO_COLOR is set', async () => {
  const { ns } = await createHeld(lab);
  const id = await block(`cm/${ns}/held-0`);
  const atTerminal = async (env, words) =>
    (await paste(lab, `${env} TERM=xterm script -qec 'stty rows 40 cols 100; teardown ${words}' /dev/null`)).stdout;
  const following = await atTerminal('', `delete cm/${ns}/held-0 --timeout 1s`);
  expect(following).toMatch(/\[-{20}\] wave 1\/1: blocked, waiting for 1 of 1 object/);
  expect(following).toContain(`${ESCAPE}33mblocked`);
  expect(await atTerminal('NO_COLOR=1', `status ${id}`)).toMatch(/^blocked: [\P{Cc}\r\n]*$/u);
});

test.concurrent(
  'the Web UI gets the plan and its impact, and what stays gets a command for the same cluster',
  async () => {
    const { ns } = await createHeld(lab, { count: 0 });
    const claim = await lab.kube.create(make.claim(ns, 'data'));
    const volume = await lab.kube.create({
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: ns },
      spec: {
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '5Gi' },
        persistentVolumeReclaimPolicy: 'Retain',
        csi: { driver: 'disks.acme.test', volumeHandle: 'disk-7' },
        claimRef: { namespace: ns, name: 'data', uid: claim.metadata.uid },
      },
    });
    await until('the claim to be bound', async () => (await lab.kube.get(claim)).status.phase === 'Bound');
    const id = await startTeardown(lab, [`pvc/${ns}/data`]);
    await untilEnded(lab, id);
    const description = await lab.temporalClient().workflow.getHandle(id).describe();
    expect(await description.staticDetails()).toMatch(
      /retained: 5Gi volume[^]*Wave 1, claims:\n- 1 PersistentVolumeClaim/,
    );

    const { receipt } = await statusOf(id, '--kubeconfig', lab.kubeconfig, '--context', 'lab');
    const [{ remove }] = receipt.leftovers;
    expect(remove).toContain(`--kubeconfig ${lab.kubeconfig} --context lab`);
    expect((await paste(lab, `unset KUBECONFIG; ${remove} --yes`)).code).toBe(0);
    expect(await lab.kube.get(volume)).toBeUndefined();
  },
);
