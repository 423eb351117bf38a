import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { installWidgetOperator, widgetCrd } from '../lab/operator.js';
import { areUntouched, planOf, refusalsIn } from '../lab/plans.js';
import { newNamespace } from '../lab/namespaces.js';
import { productWrites } from '../lab/teardowns.js';

const EVERYTHING = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];
const onConfigMaps = (verbs, more) => [{ apiGroups: [''], resources: ['configmaps'], verbs, ...more }];

let lab;

beforeAll(async () => {
  lab = await startLab();
  await Promise.all([lab.startWorker(), lab.kube.installCrd(widgetCrd)]);
});
afterAll(() => lab?.stop());

/** A job with rights in one namespace only. Its ServiceAccount lives there too, unless `home` says otherwise. */
async function createJob(rules, home) {
  const ns = await newNamespace(lab, 'ci');
  const [settings] = await lab.kube.createAll([
    make.configMap(ns, 'settings'),
    make.serviceAccount(home ?? ns, ns),
    make.role(ns, 'ci', rules),
    make.roleBinding(ns, 'ci', { role: 'ci', serviceAccount: ns, serviceAccountNamespace: home ?? ns }),
  ]);
  const env = { KUBECONFIG: await lab.kubeconfigFor({ namespace: home ?? ns, serviceAccount: ns }) };
  const spec = {
    user: `system:serviceaccount:${home ?? ns}:${ns}`,
    resourceAttributes: { namespace: ns, verb: 'get', resource: 'configmaps', name: 'settings' },
  };
  await until('the binding to take effect', async () => {
    const { body } = await lab.kube.request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec });
    return body.status.allowed;
  });
  const remove = (...args) => lab.teardown(['delete', ...args, '-n', ns, '--yes', '-o', 'json'], { env });
  return { ns, settings, env, remove };
}

test.concurrent.each([
  ['its own ServiceAccount', undefined],
  ['only its RoleBinding', 'default'],
])('in local mode a job deletes its namespace, and with it %s', async (_, home) => {
  const { ns, remove } = await createJob(EVERYTHING, home);
  const { code, json } = await remove(`ns/${ns}`, '--local', '--allow-unverified');
  expect({ code, outcome: json.outcome }).toEqual({ code: 0, outcome: 'clean' });
  expect(json.receipt.unverified).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ resources: expect.arrayContaining(['apiservices.apiregistration.k8s.io']) }),
      expect.objectContaining({ namespace: ns, why: 'access ended after its deletion was accepted' }),
    ]),
  );
  expect(productWrites(lab, ns).filter(({ resource }) => /^(role|serviceaccount)/.test(resource))).toEqual([]);
  await lab.kube.gone(make.namespace(ns));
});

test.concurrent('a job that loses its access to a namespace that someone else deleted is blocked', async () => {
  const { ns, settings, env } = await createJob(EVERYTHING, 'default');
  const role = make.clusterRole(ns, EVERYTHING);
  const binding = make.clusterRoleBinding(ns, {
    clusterRole: ns,
    serviceAccount: ns,
    serviceAccountNamespace: 'default',
  });
  await lab.kube.createAll([role, binding]);
  await lab.kube.patch(settings, { metadata: { finalizers: ['example.com/hold'] } });
  await lab.kube.delete(make.namespace(ns));
  await lab.kube.gone(make.roleBinding(ns, 'ci', {}));
  const args = ['delete', `ns/${ns}`, '--local', '--allow-unverified', '--yes', '--stuck-after', '1s', '-o', 'json'];
  const command = lab.spawnTeardown(args, { env });
  await command.waitForOutput(/finalizer-pending/);

  await lab.kube.delete(binding);
  await command.waitForOutput(/forbidden: /);
  await lab.kube.patch(settings, { metadata: { finalizers: null } });
  await lab.kube.create(binding);
  const { code, json } = await command.exited;
  expect([code, json.outcome, json.receipt.counts.unverified]).toEqual([0, 'clean', 0]);
  expect(await lab.kube.get(make.namespace(ns))).toBeUndefined();
});

test.concurrent('a paused teardown is not resumed over new objects without a yes, nor past the cap', async () => {
  const ns = await newNamespace(lab, 'paused');
  const held = await lab.kube.create(make.configMap(ns, 'held', { finalizers: ['example.com/hold'] }));
  const args = ['delete', `ns/${ns}`, '--local', '-o', 'json'];
  const first = lab.spawnTeardown([...args, '--yes', '--release-finalizer', 'example.com/standing']);
  await until('it to begin', async () => (await lab.kube.get(held)).metadata.deletionTimestamp);
  const { paused, id } = (await first.kill('SIGINT')).json;
  expect(paused).toBe(true);
  await lab.kube.patch(held, { metadata: { finalizers: null } });
  const arrivals = await lab.kube.createAll([
    make.claim(ns, 'data'),
    ...Array.from({ length: 40 }, (_, index) => make.configMap(ns, `new-${index}`)),
  ]);

  for (const [flags, guard] of [
    [['--max-objects', '10', '--yes'], 'max-objects'],
    [[], 'unconfirmed'],
  ]) {
    const { code, json, stderr } = await lab.teardown([...args, ...flags]);
    expect([code, ...refusalsIn(json)]).toEqual([3, guard]);
    expect(stderr).toMatch(/40 ConfigMaps, 1 PersistentVolumeClaim[^]*example.com\/standing[^]*paused/);
  }
  const retried = await lab.teardown(['retry', id, '--local']);
  expect(retried).toMatchObject({ code: 3, stderr: expect.stringContaining('example.com/standing') });
  expect(await areUntouched(lab, arrivals)).toBe(true);

  const { code, stdout } = await lab.teardown([...args.slice(0, -2), '--yes']);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^clean: .* deleted. 41 more arrived after planning/)]);
});

test.concurrent('what the caller cannot read is named, and refused until the flag accepts it', async () => {
  const { ns, settings, env, remove } = await createJob(onConfigMaps(['get', 'list', 'delete']));
  const plan = await planOf(lab, ['cm/settings'], { env });
  expect([plan.code, ...refusalsIn(plan)]).toEqual([3, 'unreadable']);
  expect(plan.unverified).toMatchObject([{ namespace: ns, resources: expect.arrayContaining(['pods', 'secrets']) }]);
  expect(plan.unverified[0].resources).not.toContain('configmaps');

  const { json } = await remove('cm/settings', '--cluster-id', lab.clusterId, '--allow-unverified');
  expect(json).toMatchObject({ outcome: 'clean', receipt: { unverified: plan.unverified } });
  expect(await lab.kube.get(settings)).toBeUndefined();
});

test.concurrent('what only the worker can see in a namespace still goes in order', async () => {
  const ownNamespace = { apiGroups: [''], resources: ['namespaces'], verbs: ['get', 'delete'] };
  const { ns, remove } = await createJob([...onConfigMaps(['get', 'list']), ownNamespace]);
  const { external } = await installWidgetOperator(lab, { namespace: ns, widgets: 1, cleanupMs: 500 });
  const { json } = await remove(`ns/${ns}`, '--cluster-id', lab.clusterId, '--allow-unverified', '--timeout', '60s');
  expect({ outcome: json.outcome, leaked: [...external] }).toEqual({ outcome: 'clean', leaked: [] });
});

test.concurrent('with a shared worker, a job that owns its namespace needs only --cluster-id', async () => {
  const { settings, remove } = await createJob(EVERYTHING);
  const without = await remove('cm/settings');
  expect(without).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: .*--cluster-id.*\n$/) });
  const { json } = await remove('cm/settings', '--cluster-id', lab.clusterId);
  expect(json).toMatchObject({ outcome: 'clean', receipt: { unverified: [] } });
  expect(await lab.kube.get(settings)).toBeUndefined();
});

test.concurrent('a caller gets nothing deleted through the worker that it may only read', async () => {
  const { settings, remove } = await createJob([{ ...EVERYTHING[0], verbs: ['get', 'list'] }]);
  const { code, json } = await remove('cm/settings', '--cluster-id', lab.clusterId);
  expect([code, ...refusalsIn(json)]).toEqual([3, 'caller-forbidden settings']);
  expect(await areUntouched(lab, [settings])).toBe(true);
});

test.concurrent('a target that cannot be read is never taken as gone, even with --allow-unverified', async () => {
  const { env } = await createJob(onConfigMaps(['get'], { resourceNames: ['settings'] }));
  for (const target of [
    ['cm/settings', 'cm/hidden'],
    ['cm', '--all'],
  ]) {
    const plan = await planOf(lab, [...target, '--allow-unverified'], { env });
    expect([plan.code, ...refusalsIn(plan)]).toEqual([3, 'unreadable']);
  }
});
