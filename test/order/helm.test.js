import * as make from '../lab/fixtures.js';
import { finishJob, hookJob, openHelm, untilPodOf } from '../lab/helm.js';
import { startLab, until } from '../lab/index.js';
import { paste } from '../lab/pasting.js';
import { areUntouched, namesIn, planOf, refusalsIn } from '../lab/plans.js';
import { asLimitedUser } from '../lab/stuck.js';
import { historyText, productWrites, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';

let lab, proxy, worker, helm, install, releases;

beforeAll(async () => {
  lab = await startLab();
  proxy = await lab.startProxy();
  [worker, { helm, install, releases }] = await Promise.all([startWorker(), openHelm(lab)]);
});
afterAll(() => lab?.stop());

const startWorker = () => lab.startWorker(['--kubeconfig', proxy.kubeconfig]);
const release = (namespace, ...more) => ['--helm-release', 'app', '-n', namespace, ...more];
const remove = async (args, options) => (await lab.teardown(['delete', ...args, '--yes', '-o', 'json'], options)).json;
const map = (name, meta) => make.configMap(undefined, name, meta);
const exists = async (object) => !!(await lab.kube.get(object));
const signal = (id, name, input) => lab.temporalClient().workflow.getHandle(id).signal(name, input);

test.concurrent('an operator chart goes, on which helm uninstall hangs and then forgets the release', async () => {
  const definition = make.crd({ group: 'ovens.test', kind: 'Oven' });
  await lab.kube.installCrd(definition);
  const [oven, operator] = [
    (ns) => make.custom(definition, ns, 'main', { finalizers: ['ovens.test/cool'] }),
    (ns) => make.deployment(ns, 'ovens-operator'),
  ];
  for (const ns of ['by-helm', 'by-us']) await install(ns, 'app', [oven(), operator()]);
  const stopping = new AbortController();
  lab.onStop(() => stopping.abort());
  async function reconcile({ object }) {
    if (!object.metadata.deletionTimestamp || !(await exists(operator(object.metadata.namespace)))) return;
    await lab.kube.patch(object, { metadata: { finalizers: null } }).catch(() => undefined);
  }
  await lab.kube.watch(oven(), reconcile, stopping.signal);

  const hung = await helm(['uninstall', 'app', '-n', 'by-helm', '--wait', '--timeout', '2s']);
  expect([hung.code, await exists(oven('by-helm')), await releases('by-helm')]).toEqual([1, true, []]);
  await lab.kube.patch(oven('by-helm'), { metadata: { finalizers: null } });
  expect((await remove(release('by-us'))).outcome).toBe('clean');
  expect([await exists(oven('by-us')), await exists(operator('by-us')), await releases('by-us')]).toEqual([
    false,
    false,
    [],
  ]);
});

test.concurrent('all revisions go, and what is kept, adopted or a neighbour stays', async () => {
  const ns = 'shared';
  const definition = make.crd({ group: 'shelves.test', kind: 'Shelf', plural: 'shelves' });
  const { spec, ...set } = make.deployment(undefined, 'db');
  const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: make.claim().spec }];
  const stays = [
    map('kept', { annotations: { 'helm.sh/resource-policy': 'keep' } }),
    map('adopted'),
    { ...set, kind: 'StatefulSet', spec: { ...spec, serviceName: 'db', volumeClaimTemplates } },
    make.secret(undefined, 'login', { password: 'hunter2' }),
  ];
  await install(ns, 'app', [...stays, map('dropped')], { crds: [definition] });
  const invalid = { ...make.service(undefined, 'broken'), spec: { ports: [{ port: 0 }] } };
  await install(ns, 'app', [...stays, invalid], { crds: [definition], code: 1 });
  await install(ns, 'neighbour', [map('adopted'), map('theirs')], { args: ['--take-ownership', '--force-conflicts'] });
  const claim = make.claim(ns, 'data-db-0');
  await until('the claim', () => exists(claim));

  const planned = await planOf(lab, release(ns));
  expect(planned.warnings).toContainEqual(
    expect.stringContaining('ConfigMap shared/adopted (now of shared/neighbour)'),
  );
  expect(planned.waves.at(-1)).toMatchObject({ name: 'records', objects: [{ kind: 'Secret' }, { kind: 'Secret' }] });
  expect(namesIn(await planOf(lab, release(ns, '--include-claims', '--include-crds')))).toEqual(
    expect.arrayContaining([...namesIn(planned), 'data-db-0', 'shelves.shelves.test']),
  );

  const report = await remove(release(ns));
  expect(report.outcome).toBe('clean');
  expect(report.receipt.leftovers.map(({ object }) => object.name).sort()).toEqual([
    'data-db-0',
    'kept',
    'shelves.shelves.test',
  ]);
  expect(await exists(make.configMap(ns, 'dropped'))).toBe(false);
  expect(
    await areUntouched(lab, [
      claim,
      definition,
      ...['kept', 'adopted', 'theirs'].map((name) => make.configMap(ns, name)),
    ]),
  ).toBe(true);
  expect(await releases(ns)).toEqual(['neighbour']);
  expect(await historyText(lab, report.id)).not.toMatch(/hunter2|aHVudGVyMg/);
  const { remove: command } = report.receipt.leftovers.find(({ object }) => object.name === 'kept');
  expect((await paste(lab, `${command} --yes`)).code).toBe(0);
});

test.concurrent(
  'the record stays while anything does, and a release that is stuck uninstalling is finished',
  async () => {
    const [ns, env] = ['stuck', { HELM_DRIVER: 'configmap' }];
    const definition = make.crd({ group: 'retired.test', kind: 'Relic' });
    await lab.kube.installCrd(definition);
    await install(
      ns,
      'app',
      [make.custom(definition, undefined, 'old'), map('held', { finalizers: ['acme.test/hold'] })],
      { env },
    );
    await lab.kube.delete(definition);
    await lab.kube.gone(definition);
    // Helm fails only on a kind that it cannot find, so neither the server nor its own cache may still list it.
    const isListed = async () => (await lab.kubectl(['api-versions'])).stdout.includes('retired.test');
    await until('discovery to drop the kind', async () => !(await isListed()));
    const uncached = { ...env, KUBECACHEDIR: `${lab.dir}/empty-cache` };
    expect((await helm(['uninstall', 'app', '-n', ns], uncached)).code).toBe(1);
    const record = make.configMap(ns, 'sh.helm.release.v1.app.v1');
    expect((await lab.kube.get(record)).metadata.labels.status).toBe('uninstalling');

    const id = await startTeardown(lab, release(ns, '--stuck-after', '1s'));
    await untilBlocked(lab, id, 'finalizer-pending');
    await signal(id, 'skip', { reason: 'later' });
    expect([(await untilEnded(lab, id)).outcome, await exists(record)]).toEqual(['incomplete', true]);
    await lab.kube.patch(make.configMap(ns, 'held'), { metadata: { finalizers: null } });
    expect([(await remove(release(ns))).outcome, await exists(record)]).toEqual(['clean', false]);
  },
);

test.concurrent('an earlier run of a hook is not deleted while it owns a claim', async () => {
  const [ns, hook] = ['owning', hookJob('backup', 'pre-delete')];
  await install(ns, 'app', [map('settings'), hook]);
  const earlier = await lab.kube.create({ ...hook, metadata: { ...hook.metadata, namespace: ns } });
  const claim = await lab.kube.create(make.claim(ns, 'dump', { ownerReferences: [make.ownedBy(earlier)] }));
  const { blockers } = await untilBlocked(lab, await startTeardown(lab, release(ns)));
  expect(blockers[0].evidence.join()).toContain('would take PersistentVolumeClaim owning/dump along');
  expect(await areUntouched(lab, [earlier, claim])).toBe(true);
});

test.concurrent('nor is it deleted while the worker cannot see what it owns', async () => {
  const [ns, hook] = ['unlisted', hookJob('backup', 'pre-delete')];
  await install(ns, 'app', [map('settings'), hook]);
  const earlier = await lab.kube.create({ ...hook, metadata: { ...hook.metadata, namespace: ns } });
  const claim = await lab.kube.create(make.claim(ns, 'dump', { ownerReferences: [make.ownedBy(earlier)] }));
  proxy.intercept(
    ({ path }) => path === `/api/v1/namespaces/${ns}/persistentvolumeclaims`,
    (_, { reply }) => reply(403, { kind: 'Status', code: 403, message: 'persistentvolumeclaims is forbidden' }),
  );
  const { blockers } = await untilBlocked(lab, await startTeardown(lab, release(ns)));
  expect(blockers[0].evidence.join()).toContain('may own persistentvolumeclaims in namespace unlisted');
  expect(await areUntouched(lab, [earlier, claim])).toBe(true);
});

test.concurrent('a caller who may not create a hook, or grant what it grants, is refused', async () => {
  const ns = 'limited';
  const annotations = { 'helm.sh/hook': 'pre-delete' };
  const grant = make.roleBinding(undefined, 'root', {
    clusterRole: 'cluster-admin',
    serviceAccount: 'default',
    serviceAccountNamespace: ns,
    annotations,
  });
  await install(ns, 'app', [map('settings'), hookJob('backup', 'pre-delete'), grant]);
  const caller = await asLimitedUser(lab, ns, [
    { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'delete'] },
    { apiGroups: ['rbac.authorization.k8s.io'], resources: ['rolebindings'], verbs: ['create'] },
  ]);
  const args = release(ns, '--cluster-id', lab.clusterId);
  const refused = await remove(args, caller);
  expect(refusalsIn(refused)).toEqual(['caller-forbidden', 'caller-forbidden']);
  expect((await remove([...args, '--no-hooks'], caller)).outcome).toBe('clean');
  expect(productWrites(lab, ns).filter(({ verb, code }) => verb === 'create' && code < 300)).toEqual([]);
});

test.concurrent('a hook that is changed after it was confirmed does not run, and can be skipped', async () => {
  const ns = 'changed';
  await install(ns, 'app', [map('settings', { finalizers: ['acme.test/hold'] }), hookJob('notify', 'post-delete')]);
  const id = await startTeardown(lab, release(ns));
  const record = await lab.kube.get(make.secret(ns, 'sh.helm.release.v1.app.v1'));
  await lab.kube.patch(record, { data: { release: btoa(`${atob(record.data.release)}\n`) } });
  await until(
    'its deletion',
    async () => (await lab.kube.get(make.configMap(ns, 'settings'))).metadata.deletionTimestamp,
  );
  await lab.kube.patch(make.configMap(ns, 'settings'), { metadata: { finalizers: null } });
  expect((await untilBlocked(lab, id, 'hook-failed')).blockers[0].evidence[0]).toContain('has changed');
  await signal(id, 'skip', { reason: 'nobody listens' });
  expect((await untilEnded(lab, id)).outcome).toBe('forced');
  expect([await lab.kube.list('batch/v1', 'Job', { namespace: ns }), await releases(ns)]).toEqual([[], []]);
});

test.concurrent('a namespace names its releases, and the command that it prints runs their hooks', async () => {
  const ns = 'whole';
  const role = make.clusterRole('whole-reader', []);
  await install(ns, 'app', [map('settings'), role, hookJob('goodbye', 'post-delete')]);
  const [warning] = (await planOf(lab, [`ns/${ns}`])).warnings;
  expect(warning).toContain('app (whose hooks will not run: post-delete Job goodbye)');
  const deleting = paste(lab, `${warning.slice(warning.indexOf('teardown delete'))} --yes`);
  await untilPodOf(lab, ns, 'goodbye');
  expect([await exists(make.configMap(ns, 'settings')), await exists(role)]).toEqual([false, false]);
  await finishJob(lab, ns, 'goodbye');
  expect([(await deleting).code, await exists(make.namespace(ns))]).toEqual([0, false]);
});

test.concurrent("a chart's Namespace stays for a neighbour's sake, and a hook with generateName runs", async () => {
  const [ns, home] = ['charted', 'charted-home'];
  const generated = { ...map(), metadata: { generateName: 'note-', annotations: { 'helm.sh/hook': 'pre-delete' } } };
  const installed = map('seed', { annotations: { 'helm.sh/hook': 'pre-install' } });
  await install(home, 'app', [make.namespace(ns), generated, installed]);
  await install(ns, 'neighbour', [map('theirs')], { args: ['--create-namespace=false'] });
  const { outcome, receipt } = await remove(release(home));
  expect([outcome, await releases(ns), await releases(home)]).toEqual(['clean', ['neighbour'], []]);
  expect(receipt.leftovers.map(({ object }) => object.name).sort()).toEqual([
    ns,
    expect.stringMatching(/^note-\w{5}$/),
    'seed',
  ]);
});

test.concurrent("a chart's Namespace stays while the releases in it cannot be listed", async () => {
  const [ns, home] = ['veiled', 'veiled-home'];
  await install(home, 'app', [make.namespace(ns)]);
  await install(ns, 'neighbour', [map('theirs')], { args: ['--create-namespace=false'] });
  proxy.intercept(
    ({ path, query }) => path === `/api/v1/namespaces/${ns}/secrets` && query.get('labelSelector') === 'owner=helm',
    (_, { reply }) => reply(403, { kind: 'Status', code: 403, message: 'secrets is forbidden' }),
  );
  const { receipt } = await remove(release(home, '--kubeconfig', proxy.kubeconfig));
  expect([await releases(ns), await releases(home)]).toEqual([['neighbour'], []]);
  expect(receipt.leftovers).toMatchObject([{ object: { name: ns }, why: expect.stringMatching(/cannot be listed/) }]);
});

describe('across a crash', () => {
  test('hooks run once each by weight, block with the failure, and follow their delete policies', async () => {
    const ns = 'hooked';
    const hooks = [
      hookJob('second', 'pre-delete', { weight: 5 }),
      hookJob('z-first', 'pre-delete', { weight: -1, ttlSecondsAfterFinished: 0 }),
      hookJob('last', 'post-delete', { policy: 'hook-succeeded' }),
    ];
    await install(ns, 'app', [map('settings'), ...hooks]);
    expect((await planOf(lab, release(ns))).hooks.map(({ name }) => name)).toEqual(['z-first', 'last', 'second']);

    // The worker dies after the first Job was created, and before it has heard so.
    const crash = proxy.intercept(
      ({ method, path }) => method === 'POST' && path.endsWith('/jobs'),
      async (_, { forward, drop }) => {
        await forward();
        await worker.kill('SIGKILL');
        drop();
      },
      { times: 1 },
    );
    const id = await startTeardown(lab, release(ns));
    await finishJob(lab, ns, 'z-first');
    expect(crash.hits).toBe(1);
    worker = await lab.startWorker();

    await finishJob(lab, ns, 'second', 3);
    const [{ evidence }] = (await untilBlocked(lab, id, 'hook-failed')).blockers;
    expect(evidence.join()).toMatch(/BackoffLimitExceeded.*exited with 3/);
    expect(await areUntouched(lab, [make.configMap(ns, 'settings')])).toBe(true);
    await signal(id, 'retry', {});
    await finishJob(lab, ns, 'second');

    await untilPodOf(lab, ns, 'last');
    expect([await exists(make.configMap(ns, 'settings')), await releases(ns)]).toEqual([false, ['app']]);
    await finishJob(lab, ns, 'last');
    expect(await untilEnded(lab, id)).toMatchObject({
      outcome: 'clean',
      receipt: { leftovers: [{ object: { name: 'second' } }] },
    });
    const created = productWrites(lab, ns).filter(({ verb, resource }) => verb === 'create' && resource === 'jobs');
    expect(created.map(({ name }) => name)).toEqual(['z-first', 'second', 'second', 'last']);
    expect((await lab.kube.list('batch/v1', 'Job', { namespace: ns })).map(({ metadata }) => metadata.name)).toEqual([
      'second',
    ]);
    expect(`${await historyText(lab, id)}${worker.stderr()}`).not.toContain('hunter2');
  });
});
