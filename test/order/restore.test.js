import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as make from '../lab/fixtures.js';
import { openHelm } from '../lab/helm.js';
import { CLI, startLab, until } from '../lab/index.js';
import { installWidgetOperator } from '../lab/operator.js';
import { play } from '../lab/order.js';
import { paste } from '../lab/pasting.js';
import { areUntouched } from '../lab/plans.js';
import { asLimitedUser } from '../lab/stuck.js';
import { historyText, productWrites, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';
import { project } from './stand-ins.js';

const DRIVER = 'disks.acme.test';
let lab, config, directory;
beforeAll(async () => {
  lab = await startLab();
  [config, directory] = [join(lab.dir, 'config.json'), join(lab.dir, 'backups')];
  writeFileSync(
    config,
    JSON.stringify({ apiVersion: 'durable-teardown.dev/v1', kind: 'Config', backup: { directory } }),
  );
  await lab.startWorker(['--config', config]);
});
afterAll(() => lab?.stop());

const fileFor = (name) => join(lab.dir, `${name}.yaml`);
const remove = (words, options) =>
  lab.teardown(['delete', ...words, '--yes', '--timeout', '2m', '-o', 'json'], options);
const restore = (file, ...more) => lab.teardown(['restore', file, '--yes', '-o', 'json', ...more]);
const having = ({ json }, state) => json.objects.filter((one) => one.state === state).map(({ name }) => name);
const policyOf = async (volume) => (await lab.kube.get(volume)).spec.persistentVolumeReclaimPolicy;

async function withVolume(ns, mayFinish) {
  const scene = await play(
    lab,
    project(({ storage, namespaces }) => ({ homes: namespaces(ns), ...storage(ns, DRIVER) })),
    mayFinish,
  );
  return { ...scene, volume: scene.stored.get(scene.ids.volume), claim: scene.stored.get(scene.ids.claim) };
}

test.concurrent('a namespace comes back with the same volume and the same generated Secret', async () => {
  const [ns, file] = ['shop', fileFor('shop')];
  const { volume, claim, reclaimed } = await withVolume(ns);
  const { widgets } = await installWidgetOperator(lab, { namespace: ns, widgets: 1 });
  const set = await lab.kube.create({ ...make.deployment(ns, 'queue'), kind: 'StatefulSet' });
  await lab.kube.patch(claim, { metadata: { ownerReferences: [make.ownedBy(set, { controller: true })] } });
  const generated = (password, widget) =>
    make.secret(ns, 'generated', { password }, { ownerReferences: [make.ownedBy(widget, { controller: true })] });
  const secret = await lab.kube.create(generated('hunter2', widgets[0]));
  await lab.kube.patch(make.serviceAccount(ns, 'default'), { imagePullSecrets: [{ name: 'registry' }] });
  const service = await lab.kube.create(make.service(ns, 'front', { type: 'NodePort' }));

  const { json: report, stdout, stderr } = await remove([`ns/${ns}`, '--backup', file, '--keep-data']);
  expect(report).toMatchObject({
    outcome: 'clean',
    receipt: { backups: [file], kept: [{ object: { name: 'pv-shop' } }] },
  });
  expect([statSync(file).mode & 0o777, await policyOf(volume), [...reclaimed]]).toEqual([0o600, 'Retain', []]);
  expect(stdout + stderr + (await historyText(lab, report.id))).not.toMatch(/hunter2|aHVudGVyMg/);

  // As an operator does, it makes a new password for a Widget that has none.
  const watching = new AbortController();
  const onWidget = ({ type, object }) =>
    type === 'ADDED' && object.metadata.namespace === ns && lab.kube.ensure(generated('another', object));
  await lab.kube.watch(widgets[0], onWidget, watching.signal);
  expect((await lab.teardown(['restore', file])).code).toBe(3);
  expect(await lab.kube.get(make.namespace(ns))).toBeUndefined();
  const restored = await restore(file);
  watching.abort();
  expect([restored.code, restored.json.outcome]).toEqual([0, 'restored']);
  expect(restored.json.lost).toEqual([
    expect.stringMatching(/example.com\/cleanup destroyed for Widget shop\/widget-1/),
  ]);
  expect(restored.json.objects.filter(({ kind }) => kind === 'Pod')).toMatchObject(
    Array(3).fill({ state: 'left-out' }),
  );

  const [newClaim, newSet, newSecret, newWidget] = await Promise.all(
    [claim, set, secret, widgets[0]].map(lab.kube.get),
  );
  expect(await lab.kube.get(volume)).toMatchObject({
    metadata: { uid: volume.metadata.uid },
    spec: { persistentVolumeReclaimPolicy: 'Delete', claimRef: { uid: newClaim.metadata.uid } },
    status: { phase: 'Bound' },
  });
  expect(newClaim.metadata.ownerReferences).toMatchObject([{ uid: newSet.metadata.uid }]);
  expect(newSecret).toMatchObject({
    data: secret.data,
    metadata: { ownerReferences: [{ uid: newWidget.metadata.uid }] },
  });
  expect((await lab.kube.get(make.serviceAccount(ns, 'default'))).imagePullSecrets).toEqual([{ name: 'registry' }]);
  expect((await lab.kube.get(service)).spec).toEqual(service.spec);
  expect([...reclaimed]).toEqual([]);
});

test.concurrent('a restore that is killed before the claim is made goes on when it is run again', async () => {
  const file = fileFor('crash');
  const { volume, claim, reclaimed } = await withVolume('crash');
  await remove(['ns/crash', '--backup', file, '--keep-data']);
  const proxy = await lab.startProxy();
  proxy.intercept(
    ({ method, path }) => method === 'POST' && path.endsWith('/persistentvolumeclaims'),
    (_, { drop }) => command.kill('SIGKILL').then(drop),
  );
  const command = lab.spawnTeardown(['restore', file, '--yes', '--kubeconfig', proxy.kubeconfig]);
  expect((await command.exited).signal).toBe('SIGKILL');
  expect(await policyOf(volume)).toBe('Retain');

  expect((await restore(file)).json).toMatchObject({ outcome: 'restored', lost: [] });
  expect([(await lab.kube.get(claim)).spec.volumeName, await policyOf(volume), [...reclaimed]]).toEqual([
    'pv-crash',
    'Delete',
    [],
  ]);
  const writes = productWrites(lab, 'crash').length;
  expect([(await restore(file)).code, productWrites(lab, 'crash').length]).toEqual([0, writes]);
});

test.concurrent(
  'a volume that is bound midway is kept too, and the receipt destroys it through its provisioner',
  async () => {
    const { volume, reclaimed, untilGone, ids } = await withVolume('purge');
    const gate = await lab.kube.create(make.configMap('purge', 'gate', { finalizers: ['acme.test/hold'] }));
    const id = await startTeardown(lab, ['ns/purge', '--keep-data', '--no-backup', '--stuck-after', '1s']);
    await untilBlocked(lab, id, 'finalizer-pending');
    await lab.kube.patch(volume, { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
    await lab.kube.patch(gate, { metadata: { finalizers: null } });
    const { outcome, receipt } = await untilEnded(lab, id);
    expect([outcome, receipt.backups, await policyOf(volume), [...reclaimed]]).toEqual([
      'clean',
      undefined,
      'Retain',
      [],
    ]);

    expect((await paste(lab, receipt.kept[0].remove)).code).toBe(0);
    await untilGone(ids.volume);
    expect([...reclaimed]).toEqual([ids.volume]);
  },
);

test.concurrent('a destroyed volume is named as lost, and a live object is never overwritten', async () => {
  const [ns, file] = ['lossy', fileFor('lossy')];
  const { claim } = await withVolume(ns);
  await lab.kube.create(
    make.configMap(ns, 'settings', { annotations: { 'durable-teardown.dev/expires': '2020-01-01' } }),
  );
  await lab.kube.create(make.configMap(ns, 'taken'));
  await remove([`ns/${ns}`, '--backup', file]);
  const [, stranger] = await lab.kube.createAll([
    make.namespace(ns),
    { ...make.configMap(ns, 'taken'), data: { own: 'yes' } },
  ]);
  const restored = await restore(file);
  expect([restored.code, having(restored, 'taken')]).toEqual([4, expect.arrayContaining(['taken'])]);
  expect(restored.json.lost.sort()).toEqual([
    expect.stringContaining('the data of PersistentVolumeClaim lossy/data'),
    expect.stringContaining('the expiry of ConfigMap lossy/settings'),
  ]);
  expect(await lab.kube.get(stranger)).toEqual(stranger);
  expect((await lab.kube.get(claim)).spec.volumeName).toBeUndefined();
});

test.concurrent("a retained volume that is another claim's, or has gone, is not called destroyed", async () => {
  const [ns, file] = ['moved', fileFor('moved')];
  const { claim, volume } = await withVolume(ns);
  await lab.kube.patch(volume, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
  await remove([`ns/${ns}`, '--backup', file]);
  await lab.kube.patch(volume, { spec: { claimRef: { namespace: 'default', name: 'other', uid: null } } });
  for (const run of ['first', 'second']) {
    const { lost } = (await restore(file)).json;
    expect([run, ...lost]).toEqual([run, expect.stringContaining("pv-moved is another claim's now")]);
  }
  expect((await lab.kube.get(claim)).spec.volumeName).toBeUndefined();

  await lab.kube.delete(volume);
  await lab.kube.patch(volume, { metadata: { finalizers: null } }).catch(() => {});
  await lab.kube.gone(volume);
  expect((await restore(file)).json.lost).toEqual([expect.stringContaining('has gone. Its disk was retained')]);
});

test.concurrent("a pod's ephemeral claim gets its volume back, and a Service all that is still free", async () => {
  const [ns, file] = ['scratch', fileFor('scratch')];
  const { claim, volume } = await withVolume(ns);
  const pod = await until('the pod to be accepted', () => lab.kube.create(make.pod(ns, 'bare')));
  await lab.kube.patch(claim, { metadata: { ownerReferences: [make.ownedBy(pod, { controller: true })] } });
  const service = await lab.kube.create(make.service(ns, 'front', { type: 'NodePort' }));
  await remove([`ns/${ns}`, '--backup', file, '--keep-data']);
  const rival = make.service('default', 'rival');
  await lab.kube.create({ ...rival, spec: { ...rival.spec, clusterIP: service.spec.clusterIP } });

  const { lost } = (await restore(file)).json;
  const { spec } = await lab.kube.get(service);
  expect(spec.ports).toEqual(service.spec.ports);
  expect(lost).toEqual([expect.stringMatching(`it was ${service.spec.clusterIP}, .* is now ${spec.clusterIP},`)]);
  expect((await lab.kube.get(volume)).spec.claimRef.uid).toBe((await lab.kube.get(claim)).metadata.uid);
});

test.concurrent('nothing is deleted if the backup fails, and no file is overwritten', async () => {
  const [ns, file] = ['careful', fileFor('careful')];
  const objects = await lab.kube.createAll([make.namespace(ns), make.secret(ns, 'key', { token: 'hunter2' })]);
  writeFileSync(file, 'mine');
  for (const path of [file, join(file, 'below')]) {
    const { code, stderr } = await remove([`ns/${ns}`, '--backup', path]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/never overwritten|could not be written/)]);
  }
  const proxy = await lab.startProxy();
  proxy.intercept(
    ({ path }) => path.endsWith('/secrets/key'),
    (_, { reply }) => reply(500),
  );
  const failed = await remove([`ns/${ns}`, '--backup', fileFor('partial'), '--kubeconfig', proxy.kubeconfig]);
  expect([failed.code, readdirSync(lab.dir).includes('partial.yaml')]).toEqual([1, false]);
  expect([readFileSync(file, 'utf8'), await areUntouched(lab, objects)]).toEqual(['mine', true]);
});

test.concurrent('--keep-data is refused to a caller who may not change volumes', async () => {
  const { volume } = await withVolume('modest');
  const caller = await asLimitedUser(lab, 'modest', [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
  const clusterId = (await lab.kube.get(make.namespace('kube-system'))).metadata.uid;
  const words = [
    'deploy/db',
    'pvc/data',
    '-n',
    'modest',
    '--keep-data',
    '--allow-unverified',
    '--cluster-id',
    clusterId,
  ];
  const { code, json } = await remove(words, caller);
  expect([code, json.refusals[0].message, await policyOf(volume)]).toEqual([
    3,
    expect.stringContaining('--keep-data'),
    'Delete',
  ]);
});

test.concurrent("a Helm release comes back from the worker's backup, and can be upgraded", async () => {
  const { install, releases } = await openHelm(lab);
  await install('charted', 'app', [make.configMap(undefined, 'settings')]);
  const { receipt } = (await remove(['--helm-release', 'app', '-n', 'charted'])).json;
  expect([receipt.backups, await releases('charted')]).toEqual([[expect.stringContaining(directory)], []]);
  expect((await restore(receipt.backups[0])).code).toBe(0);
  expect(await releases('charted')).toEqual(['app']);
  await install('charted', 'app', [{ ...make.configMap(undefined, 'settings'), data: { size: '2' } }]);
});

test.concurrent('the config makes a backup the default, which kubectl can read', async () => {
  const map = make.configMap('default', 'configured');
  await lab.kube.create(map);
  const { backups } = (await remove(['cm/configured', '--config', config])).json.receipt;
  expect(backups).toHaveLength(1);
  expect((await lab.kubectl(['create', '-f', backups[0]])).code).toBe(0);
  expect((await lab.kube.get(map)).data).toEqual(map.data);
});

test.concurrent('64-bit integers pass through replace, a backup and a restore unrounded', async () => {
  const crd = make.crd({ group: 'ledgers.test', kind: 'Ledger' });
  await lab.kube.installCrd(crd);
  const [manifest, backup] = [fileFor('ledger'), fileFor('ledger-backup')];
  const spec = (last) =>
    `{"9007199254740999":1,"ids":[9007199254740993,-9223372036854775807],"last":${last},"note":"a:9007199254740993"}`;
  const stored = async () => (await lab.kubectl(['get', 'ledger', 'big', '-o', 'jsonpath={.spec}'])).stdout;
  async function replace(last) {
    writeFileSync(
      manifest,
      `apiVersion: ledgers.test/v1\nkind: Ledger\nmetadata: {name: big}\nspec: ${spec(last).replace(/"(\d+)":/, '$1: ')}\n`,
    );
    return (await lab.teardown(['replace', '-f', manifest, '--yes', '-o', 'json'])).json.replacements[0].action;
  }
  const [before, after] = ['1234567890123456789', '1234567890123456788'];
  expect([await replace(before), await replace(before), await replace(after)]).toEqual(['create', 'keep', 'update']);
  expect(await stored()).toBe(spec(after));

  await remove(['ledger/big', '--backup', backup]);
  expect(readFileSync(backup, 'utf8')).toContain(`last: ${after}\n`);
  expect([(await restore(backup)).code, await stored()]).toEqual([0, spec(after)]);
});

test.concurrent('a stored backup of the first version is restored, on another cluster only when asked', async () => {
  const sample = new URL('../samples/backup-v1.yaml', import.meta.url).pathname;
  expect((await restore(sample)).json.refusals).toMatchObject([{ guard: 'other-cluster' }]);
  expect((await restore(sample, '--allow-other-cluster')).json.outcome).toBe('restored');
  const note = await lab.kube.get({
    apiVersion: 'sample.test/v1',
    kind: 'Note',
    metadata: { namespace: 'sample', name: 'first' },
  });
  expect(await lab.kube.get(make.secret('sample', 'key'))).toMatchObject({
    data: { token: btoa('not-a-secret') },
    metadata: { ownerReferences: [{ uid: note.metadata.uid }] },
  });
});

test.concurrent('Ctrl-C on a terminal aborts with one key, and an open teardown is not restored', async () => {
  const [ns, file] = ['hasty', fileFor('hasty')];
  const gate = make.configMap(ns, 'gate', { finalizers: ['acme.test/hold'] });
  const [home] = await lab.kube.createAll([make.namespace(ns), gate]);
  const line = [process.execPath, CLI, 'delete', `ns/${ns}`, '--yes', '--backup', file].join(' ');
  const command = lab.spawn('script', ['-qec', `exec ${line}`, '/dev/null'], { interactive: true });
  await until('the first wave', async () => (await lab.kube.get(gate)).metadata.deletionTimestamp);
  expect((await restore(file)).json.refusals).toMatchObject([{ guard: 'still-deleting' }, { guard: 'still-deleting' }]);
  command.type('\x03');
  await command.waitForOutput(/Press "a" to abort/);
  command.type('a');
  const { code, stdout } = await command.exited;
  expect([code, stdout]).toEqual([4, expect.stringContaining('abort (Ctrl-C)')]);
  expect(await areUntouched(lab, [home])).toBe(true);
});
