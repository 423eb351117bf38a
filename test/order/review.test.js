import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as make from '../lab/fixtures.js';
import { openHelm } from '../lab/helm.js';
import { startLab, until } from '../lab/index.js';
import { play } from '../lab/order.js';
import { areUntouched } from '../lab/plans.js';
import { asLimitedUser } from '../lab/stuck.js';
import { startTeardown, untilBlocked, untilEnded, untilReport } from '../lab/teardowns.js';
import { project } from './stand-ins.js';

let lab;
beforeAll(async () => {
  lab = await startLab();
  await lab.startWorker();
});
afterAll(() => lab?.stop());

async function save(...words) {
  const file = join(lab.dir, `${make.uniqueName('plan')}.yaml`);
  const { code, stderr } = await lab.teardown(['plan', ...words, '--out', file]);
  expect([code, stderr]).toEqual([0, expect.stringContaining('teardown delete --plan')]);
  return file;
}
const runPlan = (file, ...more) => lab.teardown(['delete', '--plan', file, '--yes', '-o', 'json', ...more]);
const whyRefused = ({ code, json }) => [code, ...json.refusals.map(({ guard, message }) => `${guard}: ${message}`)];

test.concurrent('a plan outlives the churn of pods, and not a new claim or a replaced object', async () => {
  const [ns, web] = ['churn', make.deployment('churn', 'web')];
  const [settings, spare] = ['settings', 'spare'].map((name) => make.configMap(ns, name));
  await lab.kube.createAll([make.namespace(ns), web, settings, spare, make.secret(ns, 'key', { token: 'hunter2' })]);
  const pods = () => lab.kube.list('v1', 'Pod', { namespace: ns });
  await until('a pod', async () => (await pods()).length === 1);
  const file = await save(`ns/${ns}`);
  expect(readFileSync(file, 'utf8')).not.toMatch(/hunter2|aHVudGVyMg/);

  await lab.kube.patch(web, { spec: { template: { metadata: { annotations: { restarted: 'now' } } } } });
  await until('a pod of a new ReplicaSet', async () => (await pods()).length === 2);
  expect(readFileSync(await save(`ns/${ns}`), 'utf8')).toBe(readFileSync(file, 'utf8'));

  await lab.kube.delete(settings);
  const news = await lab.kube.createAll([make.claim(ns, 'data'), settings]);
  expect(whyRefused(await runPlan(file))).toEqual([
    3,
    'stale-plan: ConfigMap churn/settings has been replaced by a new object of that name',
    'stale-plan: PersistentVolumeClaim churn/data is not in the saved plan',
  ]);
  expect(await areUntouched(lab, [...news, web])).toBe(true);

  for (const object of [...news, spare]) await lab.kube.delete(object).then(() => lab.kube.gone(object));
  const { json } = await runPlan(file);
  expect(json).toMatchObject({ outcome: 'clean', receipt: { startedBy: 'admin', savedPlan: expect.any(String) } });
  expect(await lab.kube.get(make.namespace(ns))).toBeUndefined();
});

test.concurrent('what Kubernetes makes again under the same name leaves a plan fresh', async () => {
  const ns = 'remade';
  await lab.kube.create(make.namespace(ns));
  await lab.kube.create(make.service(ns, 'web', { selector: { app: 'web' } }));
  const endpoints = { apiVersion: 'v1', kind: 'Endpoints', metadata: { namespace: ns, name: 'web' } };
  const objects = [endpoints, make.serviceAccount(ns, 'default')];
  const untilMade = () => Promise.all(objects.map((one) => until(one.kind, () => lab.kube.get(one))));
  await untilMade();
  const file = await save(`ns/${ns}`);
  for (const object of objects) await lab.kube.delete(object);
  await untilMade();
  expect((await runPlan(file)).json.outcome).toBe('clean');
});

test.concurrent('a plan is refused once it would destroy more data, or a guard says no', async () => {
  const { ids, stored, areIntact } = await play(
    lab,
    project(({ storage, namespaces }) => ({
      homes: namespaces('flip'),
      ...storage('flip', 'disks.acme.test', { policy: 'Retain' }),
    })),
  );
  const file = await save('deploy/db', 'pvc/data', '-n', 'flip');
  await lab.kube.patch(stored.get(ids.volume), { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
  await lab.kube.patch(stored.get(ids.app), { metadata: { labels: { 'durable-teardown.dev/protect': 'true' } } });
  expect(whyRefused(await runPlan(file))).toEqual([
    3,
    expect.stringMatching(/^stale-plan: .* destroyed: PersistentVolume pv-flip \(1Gi, vol-flip, of flip\/data\)/),
    'stale-plan: PersistentVolume pv-flip is not in the saved plan',
    expect.stringMatching(/^protect-marker/),
  ]);
  expect(await areIntact(ids.claim, ids.app)).toBe(true);
});

test.concurrent('a selector stands for what it matched, and an edit or another cluster is refused', async () => {
  const map = (name) => make.configMap('listed', name, { labels: { app: 'x' } });
  await lab.kube.createAll([make.namespace('listed'), map('old')]);
  const file = await save('configmaps', '-n', 'listed', '-l', 'app=x');
  const later = await lab.kube.create(map('new'));
  const text = readFileSync(file, 'utf8');
  writeFileSync(file, text.replace('name: old', 'name: new'));
  expect(whyRefused(await runPlan(file))).toEqual([3, expect.stringMatching(/^edited-plan/)]);
  const sample = new URL('../samples/plan-v1.yaml', import.meta.url).pathname;
  expect(whyRefused(await runPlan(sample))).toEqual([3, expect.stringMatching(/^other-cluster/)]);

  writeFileSync(file, `\uFEFF# Reviewed.\n${text}`.replaceAll('\n', '\r\n'));
  expect((await runPlan(file)).json.outcome).toBe('clean');
  expect([await lab.kube.get(map('old')), await areUntouched(lab, [later])]).toEqual([undefined, true]);

  const manifest = join(lab.dir, 'exported.json');
  writeFileSync(manifest, JSON.stringify({ ...later, metadata: { ...later.metadata, uid: 'another' } }));
  const planned = await lab.teardown(['plan', '-f', manifest, '--out', manifest]);
  expect(planned.stdout).toContain('another metadata.uid for ConfigMap listed/new');
  expect([planned.code, JSON.parse(readFileSync(manifest)).kind]).toEqual([1, 'ConfigMap']);
});

test.concurrent('what arrives while a saved plan runs waits for approval', async () => {
  const [ns, held] = ['late', make.configMap('late', 'held', { finalizers: ['acme.test/hold'] })];
  await lab.kube.createAll([make.namespace(ns), held]);
  const file = await save(`ns/${ns}`);
  const id = await startTeardown(lab, ['--plan', file, '--stuck-after', '1s']);
  await untilBlocked(lab, id, 'finalizer-pending');
  const late = await lab.kube.create(make.configMap(ns, 'late'));
  await lab.kube.patch(held, { metadata: { finalizers: null } });
  const { blockers } = await untilBlocked(lab, id, 'approval-needed');
  expect(blockers[0].evidence).toEqual(['Not in the saved plan: ConfigMap late/late']);
  const viewer = await asLimitedUser(lab, 'default', []);
  const { code, json } = await lab.teardown(['approve', id, '--plan', blockers[0].plan, '-o', 'json'], viewer);
  expect([code, json.decision.message]).toEqual([3, 'You may not delete namespaces: Namespace late.']);
  expect((await runPlan(file, '--stuck-after', '2s', '--timeout', '1s')).code).toBe(2);
  expect(await areUntouched(lab, [late])).toBe(true);

  const backup = join(lab.dir, 'too-late.yaml');
  for (const flags of [['--keep-data'], ['--backup', backup]]) {
    const { code, stderr } = await lab.teardown(['delete', `ns/${ns}`, '--yes', ...flags]);
    expect([code, stderr, existsSync(backup)]).toEqual([1, expect.stringContaining('is open without'), false]);
  }
});

test.concurrent('a saved release runs with its record last, and is stale after an upgrade', async () => {
  const { install, releases } = await openHelm(lab);
  await install('charted', 'app', [make.configMap(undefined, 'settings')]);
  const old = await save('--helm-release', 'app', '-n', 'charted');
  await install('charted', 'app', [make.configMap(undefined, 'settings')]);
  expect(whyRefused(await runPlan(old))).toEqual([3, expect.stringContaining('sh.helm.release.v1.app.v2')]);
  const { json } = await runPlan(await save('--helm-release', 'app', '-n', 'charted'));
  expect([json.outcome, json.waves.at(-1).name, await releases('charted')]).toEqual(['clean', 'records', []]);
});

test.concurrent('a decision needs the rights that it uses, and records who sent it', async () => {
  const [ns, finalizer] = ['rights', 'acme.test/hold'];
  const held = make.configMap(ns, 'held', { finalizers: [finalizer] });
  await lab.kube.createAll([make.namespace(ns), held]);
  const grant = (verbs) => [{ apiGroups: [''], resources: ['configmaps'], verbs }];
  const viewer = await asLimitedUser(lab, ns, grant(['get', 'list']));
  const id = await startTeardown(lab, ['cm/held', '-n', ns, '--stuck-after', '1s']);
  await untilBlocked(lab, id, 'finalizer-pending');
  const decide = (words, options) => lab.teardown([...words, id, '--reason', 'cleaned up', '-o', 'json'], options);
  for (const [words, verb] of [
    [['release', '--finalizer', finalizer], 'patch'],
    [['skip'], 'delete'],
  ]) {
    const { code, json } = await decide(words, viewer);
    expect([code, json.decision.message]).toEqual([3, `You may not ${verb} configmaps: ConfigMap rights/held.`]);
  }
  expect((await lab.kube.get(held)).metadata.finalizers).toEqual([finalizer]);

  await decide(['release', '--finalizer', finalizer, '--by', 'on call']);
  expect((await untilEnded(lab, id)).receipt).toMatchObject({
    startedBy: 'admin',
    decisions: [{ action: 'release', by: 'on call', user: 'admin' }],
  });
});

test.concurrent('a release needs the right to patch all that it reaches, listed or not', async () => {
  const [ns, finalizer] = ['reach', 'acme.test/hold'];
  const meta = { finalizers: [finalizer], labels: { app: 'x' }, annotations: { 'durable-teardown.dev/wave': '10' } };
  await lab.kube.create(make.namespace(ns));
  const maps = await lab.kube.createAll(Array.from({ length: 50 }, (_, at) => make.configMap(ns, `a${at}`, meta)));
  const secret = await lab.kube.create(make.secret(ns, 'z', {}, meta));
  const caller = await asLimitedUser(lab, ns, [
    { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'create', 'update', 'delete'] },
    { apiGroups: [''], resources: ['configmaps'], verbs: ['patch'] },
  ]);
  const refusal = 'You may not patch secrets: Secret reach/z';

  const file = `${lab.dir}/immutable.json`;
  writeFileSync(file, JSON.stringify({ ...make.secret(ns, 'z', {}), type: 'acme.test/other' }));
  const replace = ['replace', '-f', file, '--local', '--yes', '--release-finalizer', finalizer, '-o', 'json'];
  const refusalsOfReplace = async () =>
    (await lab.teardown(replace, caller)).json.refusals.map(({ message }) => message);
  expect(await refusalsOfReplace()).toEqual([refusal]);

  const id = await startTeardown(lab, ['configmaps,secrets', '-l', 'app=x', '-n', ns, '--stuck-after', '1s']);
  const { blockers } = await untilReport(lab, id, 'more blockers than fit', ({ moreBlockers }) => moreBlockers > 0);
  expect(blockers.map(({ object }) => object.kind)).not.toContain('Secret');
  const release = ['release', id, '--finalizer', finalizer, '--reason', 'cleaned up', '-o', 'json'];
  expect((await lab.teardown(release, caller)).json.decision.message).toBe(`${refusal}.`);
  expect(await refusalsOfReplace()).toEqual([refusal]);
  for (const held of [maps[0], secret]) expect((await lab.kube.get(held)).metadata.finalizers).toEqual([finalizer]);
});
