import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as make from '../lab/fixtures.js';
import { startLab } from '../lab/index.js';
import { areUntouched, idleWebhook, objectsIn, planOf, refusalsIn } from '../lab/plans.js';
import { newNamespace } from '../lab/namespaces.js';
import { asLimitedUser, untilTerminating } from '../lab/stuck.js';
import { productWrites, startTeardown, untilBlocked, untilEnded, untilReport } from '../lab/teardowns.js';

const PROTECTED = { labels: { 'durable-teardown.dev/protect': 'true' } };
const KEPT = { annotations: { 'helm.sh/resource-policy': 'keep' } };
const HELD = { finalizers: ['example.com/hold'] };
const WORKER_GUARDS = {
  protectedNamespaces: ['prod-*'],
  protectedObjects: [{ kind: 'ConfigMap', name: 'vault' }],
  maxObjects: 30,
};

let lab;
let kube;
/** Only the worker's requests pass through it. */
let proxy;

beforeAll(async () => {
  lab = await startLab();
  ({ kube } = lab);
  proxy = await lab.startProxy();
  const config = { apiVersion: 'durable-teardown.dev/v1', kind: 'Config', guards: WORKER_GUARDS };
  writeFileSync(join(lab.dir, 'worker.json'), JSON.stringify(config));
  await lab.startWorker(['--config', 'worker.json'], { env: { KUBECONFIG: proxy.kubeconfig, POD_NAMESPACE: 'home' } });
});
afterAll(() => lab?.stop());

async function remove(args, options) {
  const result = await lab.teardown(['delete', ...args, '--yes', '-o', 'json'], options);
  return { ...result.json, code: result.code };
}

const run = async (args) => untilEnded(lab, await startTeardown(lab, args));
const newCrd = () => kube.installCrd(make.crd({ group: `${make.uniqueName('g')}.example.com`, kind: 'Gadget' }));
const crdOf = (stored) => `crd/${stored.metadata.name}`;
const retry = (id) => lab.temporalClient().workflow.getHandle(id).signal('retry');

/** Starts a teardown, and does `meanwhile` while an object of its first wave holds it up. */
async function startAndDisturb(ns, args, meanwhile) {
  const gate = await kube.create(make.configMap(ns, 'gate', { ...HELD, labels: { app: 'x' } }));
  const id = await startTeardown(lab, args);
  await untilTerminating(lab, gate);
  const result = await meanwhile();
  await kube.patch(gate, { metadata: { finalizers: null } });
  return { id, result };
}

test.concurrent('the built-in namespaces are refused, and objects in them are deleted', async () => {
  const builtIn = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];
  const refused = await remove(['ns', ...builtIn, '--override-keep-markers', '--allow-unverified']);
  expect(refused).toMatchObject({ code: 3, outcome: 'refused' });
  expect(refusalsIn(refused).sort()).toEqual(builtIn.map((name) => `built-in-namespace ${name}`).sort());

  const inside = await kube.create(make.configMap('kube-system', 'default'));
  expect(await run(['cm/default', '-n', 'kube-system'])).toMatchObject({ outcome: 'clean' });
  expect(await kube.get(inside)).toBeUndefined();
});

test.concurrent("the worker's own guards refuse what the caller's would allow", async () => {
  const objects = await kube.createAll([
    ...['home', 'prod-eu'].map((name) => make.namespace(name)),
    ...Array.from({ length: 30 }, (_, index) => make.configMap('prod-eu', `c${index}`)),
  ]);
  const args = ['ns/home', 'ns/prod-eu', '--max-objects', '100'];
  const report = await remove(args);
  expect(report).toMatchObject({ code: 3, outcome: 'refused' });
  expect(refusalsIn(report).sort()).toEqual(['configured prod-eu', 'max-objects', 'own-namespace home']);
  expect((await lab.temporalClient().workflow.getHandle(report.id).describe()).status.name).toBe('COMPLETED');
  expect(await areUntouched(lab, objects)).toBe(true);
});

test.concurrent.each([
  ['configured vault', ['vault', 'beside']],
  ['max-objects', Array.from({ length: 31 }, (_, index) => `c${index}`)],
])('a worker that may not read a plan for a moment still refuses all of it: %s', async (refusal, names) => {
  const ns = await newNamespace(lab, 'blind');
  const objects = await kube.createAll(names.map((name) => make.configMap(ns, name, { labels: { app: 'x' } })));
  const lapse = proxy.intercept(
    ({ path }) => path.startsWith(`/api/v1/namespaces/${ns}/configmaps`),
    (_, { reply }) => reply(403, { kind: 'Status', code: 403, message: 'configmaps is forbidden' }),
  );
  const id = await startTeardown(lab, ['configmaps', '-n', ns, '-l', 'app=x']);
  const report = await untilReport(lab, id, 'its verdict', ({ outcome }) => outcome !== 'running').finally(
    lapse.remove,
  );
  expect([report.outcome, ...refusalsIn(report)]).toEqual(['refused', refusal]);
  expect(await areUntouched(lab, objects)).toBe(true);
});

test.concurrent("--allow-unverified and a stray 403 do not get past the worker's patterns", async () => {
  const ns = await newNamespace(lab, 'unverified');
  const owner = await kube.create(make.secret(ns, 'owner', {}));
  const vault = await kube.create(make.configMap(ns, 'vault', { ownerReferences: [make.ownedBy(owner)] }));
  const caller = await asLimitedUser(lab, ns, [{ apiGroups: [''], resources: ['secrets'], verbs: ['*'] }]);
  const stray = proxy.intercept(
    ({ path }) => path === `/api/v1/namespaces/${ns}/configmaps`,
    (_, { reply }) => reply(403, { kind: 'Status', code: 403, message: 'configmaps is forbidden' }),
    { times: 1 },
  );
  const report = await remove(['secret/owner', '-n', ns, '--allow-unverified', '--cluster-id', lab.clusterId], caller);
  expect([refusalsIn(report), stray.hits]).toEqual([['configured vault'], 1]);
  expect(await areUntouched(lab, [owner, vault])).toBe(true);
});

test.concurrent('a namespace is refused for what it holds, and the flag lifts only the keep marker', async () => {
  const ns = await newNamespace(lab, 'marked');
  const [vault] = await kube.createAll([make.secret(ns, 'vault', {}, PROTECTED), make.claim(ns, 'data', KEPT)]);
  const plan = await planOf(lab, [`ns/${ns}`, '--max-objects', '2']);
  expect(plan.code).toBe(3);
  expect(refusalsIn(plan).sort()).toEqual(['keep-marker data', 'max-objects', 'protect-marker vault']);

  const args = [`ns/${ns}`, '--override-keep-markers'];
  expect(refusalsIn(await remove(args))).toEqual(['protect-marker vault']);
  expect(productWrites(lab, ns)).toEqual([]);
  await kube.delete(vault);
  expect(await run(args)).toMatchObject({ outcome: 'clean' });
});

test.concurrent('a protected object protects its owners, and a protected volume its claim', async () => {
  const ns = await newNamespace(lab, 'carriers');
  const under = (owner, meta) => ({ ...meta, ownerReferences: [make.ownedBy(owner)] });
  const top = await kube.create(make.clusterRole(ns, []));
  const middle = await kube.create(make.configMap(ns, 'middle', under(top)));
  const claim = await kube.create(make.claim(ns, 'data', under(middle)));
  await kube.create({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: 'disk', ...PROTECTED },
    spec: {
      ...{ capacity: { storage: '1Gi' }, accessModes: ['ReadWriteOnce'], persistentVolumeReclaimPolicy: 'Delete' },
      csi: { driver: 'example.com', volumeHandle: 'disk' },
      claimRef: { namespace: ns, name: 'data', uid: claim.metadata.uid },
    },
  });
  for (const target of [`clusterrole/${ns}`, `cm/${ns}/middle`]) {
    expect(refusalsIn(await planOf(lab, [target]))).toEqual(['protect-marker disk']);
  }
});

test.concurrent('a CRD goes only with its instances, and the same file is clean afterwards', async () => {
  const [crd, ns, elsewhere] = await Promise.all([newCrd(), newNamespace(lab, 'crd'), newNamespace(lab, 'crd')]);
  const [own, stranger] = await kube.createAll([
    make.custom(crd, ns, 'own'),
    make.custom(crd, elsewhere, 'stranger', HELD),
  ]);
  const file = join(lab.dir, 'install.json');
  writeFileSync(file, JSON.stringify([crd, own]));
  const refused = await remove(['-f', file]);
  expect([refused.code, ...refusalsIn(refused)]).toEqual([3, 'outside-instances stranger']);
  expect(await areUntouched(lab, [crd, own, stranger])).toBe(true);

  const id = await startTeardown(lab, ['-f', file, '--include-dependants']);
  await untilTerminating(lab, stranger);
  expect(await areUntouched(lab, [crd])).toBe(true);
  await kube.patch(stranger, { metadata: { finalizers: null } });
  expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 3 } } });
  expect(await kube.get(crd)).toBeUndefined();
  expect(await remove(['-f', file])).toMatchObject({ code: 0, outcome: 'clean' });
});

test.concurrent('a webhook that a namespace serves is refused, or added and guarded like the rest', async () => {
  const ns = await newNamespace(lab, 'backend');
  const webhook = await kube.create(idleWebhook(ns, ns, KEPT));
  expect(refusalsIn(await planOf(lab, [`ns/${ns}`]))).toEqual([`outside-backend ${ns}`]);
  const plan = await planOf(lab, [`ns/${ns}`, '--include-dependants']);
  expect(refusalsIn(plan)).toEqual([`keep-marker ${ns}`]);
  expect(objectsIn(plan)[0]).toMatchObject({ uid: webhook.metadata.uid, via: 'dependant' });

  expect(await run([`ns/${ns}`, '--include-dependants', '--override-keep-markers'])).toMatchObject({
    outcome: 'clean',
  });
  expect(await kube.get(webhook)).toBeUndefined();
});

test.concurrent('for a namespace that is already Terminating the guards only warn', async () => {
  const ns = await newNamespace(lab, 'dying', PROTECTED);
  const held = await kube.create(make.configMap(ns, 'held', { ...HELD, ...KEPT }));
  await kube.delete(make.namespace(ns));
  const plan = await planOf(lab, [`ns/${ns}`, '--max-objects', '1']);
  expect(plan).toMatchObject({ code: 0, refusals: [] });
  expect(plan.warnings).toEqual(Array(3).fill(expect.stringContaining('already Terminating')));

  const id = await startTeardown(lab, [`ns/${ns}`, '--max-objects', '1']);
  await kube.patch(held, { metadata: { finalizers: null } });
  expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean' });
});

test.concurrent('protection that appears after planning stops a namespace until it is lifted', async () => {
  const ns = await newNamespace(lab, 'late');
  const planned = await kube.create(make.secret(ns, 'planned', {}));
  const { id, result: late } = await startAndDisturb(ns, [`ns/${ns}`], () =>
    kube.create(make.secret(ns, 'late', {}, PROTECTED)),
  );
  expect((await untilBlocked(lab, id, 'protected')).blockers).toMatchObject([{ object: { name: 'late' } }]);
  expect(await areUntouched(lab, [make.namespace(ns), planned, late])).toBe(true);
  await kube.patch(late, { metadata: { labels: null } });
  await retry(id);
  expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean' });
});

test.concurrent('a webhook that appears after planning keeps its backend', async () => {
  const ns = await newNamespace(lab, 'late-hook');
  const backend = await kube.createAll([make.deployment(ns, 'server'), make.service(ns, 'server')]);
  const { id } = await startAndDisturb(ns, [`ns/${ns}`], () => kube.create(idleWebhook(ns, ns)));
  const { blockers } = await untilBlocked(lab, id, 'protected');
  expect(blockers).toMatchObject([{ object: { kind: 'ValidatingWebhookConfiguration' } }]);
  expect(await areUntouched(lab, backend)).toBe(true);
});

test.concurrent('an instance that appears after planning keeps its CRD, even with --include-dependants', async () => {
  const [crd, ns] = await Promise.all([newCrd(), newNamespace(lab, 'late-instance')]);
  const { id, result: late } = await startAndDisturb(ns, [crdOf(crd), `cm/${ns}/gate`, '--include-dependants'], () =>
    kube.create(make.custom(crd, ns, 'late')),
  );
  expect((await untilBlocked(lab, id, 'protected')).blockers).toMatchObject([{ object: { name: 'late' } }]);
  expect(await areUntouched(lab, [crd, late])).toBe(true);
});

test.concurrent.each(['configmaps', 'namespaces'])(
  'protection that appears between the read and the DELETE holds for %s',
  async (resource) => {
    const ns = await newNamespace(lab, 'race');
    const inside = await kube.create(make.configMap(ns, ns));
    const target = resource === 'namespaces' ? make.namespace(ns) : inside;
    const race = proxy.intercept(
      ({ method, path }) => method === 'DELETE' && path.endsWith(`/${resource}/${ns}`),
      () => kube.patch(target, { metadata: PROTECTED }),
    );
    await untilBlocked(lab, await startTeardown(lab, [resource, ns, '-n', ns]), 'protected');
    expect(race.hits).toBe(1);
    expect(await areUntouched(lab, [target, inside])).toBe(true);
  },
);

test.concurrent('a selector never picks up what arrives or is labelled later', async () => {
  const ns = await newNamespace(lab, 'selector');
  const labels = { app: 'x' };
  const [planned, bystander] = await kube.createAll([make.configMap(ns, 'a', { labels }), make.configMap(ns, 'b')]);
  const { id, result: later } = await startAndDisturb(ns, ['cm', '-n', ns, '-l', 'app=x'], () =>
    Promise.all([kube.create(make.configMap(ns, 'c', { labels })), kube.patch(bystander, { metadata: { labels } })]),
  );
  expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 2 } } });
  expect(await kube.get(planned)).toBeUndefined();
  expect(await areUntouched(lab, later)).toBe(true);
});
