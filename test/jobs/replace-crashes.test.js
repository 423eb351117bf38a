import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { creationIn, frozen, readyPods, replaceArgs, untilPods, withNewSelector } from '../lab/replacing.js';
import { newNamespace } from '../lab/namespaces.js';

let lab;
let proxy;

beforeAll(async () => {
  lab = await startLab();
  proxy = await lab.startProxy();
});
afterAll(() => lab?.stop());

test.concurrent('a Deployment with a changed selector is replaced although the worker dies in the gap', async () => {
  const ns = await newNamespace(lab, 'crash');
  const old = await lab.kube.create(make.deployment(ns, 'web'));
  const wanted = withNewSelector(make.deployment(ns, 'web'));
  const [doomed] = await Promise.all([lab.startWorker(['--kubeconfig', proxy.kubeconfig]), untilPods(lab, ns)]);
  proxy.intercept(creationIn(ns, 'deployments'), (_request, { drop }) => doomed.kill('SIGKILL').then(drop));

  const command = lab.spawnTeardown(replaceArgs(lab, wanted));
  expect((await doomed.exited).signal).toBe('SIGKILL');
  expect(await lab.kube.get(old)).toBeUndefined();
  await lab.startWorker();
  await readyPods(lab, ns, 'track=new');

  const { code, json } = await command.exited;
  const now = await lab.kube.get(old);
  expect([code, json.replacements]).toMatchObject([
    0,
    [{ state: 'recreated', ready: true, object: { uid: now.metadata.uid } }],
  ]);
  expect(now.spec.selector).toEqual(wanted.spec.selector);
  await until('it to be listed', async () => (await lab.teardown(['list', '-n', ns, '-v'])).stdout.includes(json.id));
});

test.concurrent('in local mode a replacement pauses with its command, and the same command finishes it', async () => {
  const ns = await newNamespace(lab, 'local');
  const old = await lab.kube.create(frozen(ns, 'held', '1', { finalizers: ['example.com/cleanup'] }));
  const args = replaceArgs(lab, frozen(ns, 'held', '2'), '--local', '--stuck-after', '1s');

  const command = lab.spawnTeardown(args);
  await command.waitForOutput(/finalizer-pending/);
  expect((await command.kill('SIGINT')).json).toMatchObject({ paused: true, replacements: [{ state: 'deleting' }] });
  await lab.kube.patch(old, { metadata: { finalizers: null } });
  expect(await lab.kube.get(old)).toBeUndefined();

  const resumed = await lab.teardown(args);
  expect(resumed).toMatchObject({ code: 0, stderr: expect.stringContaining('Attached to') });
  expect((await lab.kube.get(old)).data).toEqual({ size: '2' });
});
