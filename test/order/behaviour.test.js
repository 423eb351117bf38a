import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { idOf, play, playControllers } from '../lab/order.js';
import { planOf } from '../lab/plans.js';
import { historyText, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';
import { findTools } from '../lab/tools.js';
import { writeConfig } from '../lab/watching.js';
import { project } from './stand-ins.js';

const HELD = { finalizer: 'acme.test/cleanup' };
let lab;

beforeAll(async () => {
  lab = await startLab();
  await lab.startWorker();
});
afterAll(() => lab?.stop());

const stage = (describe, mayFinish) => play(lab, project(describe), mayFinish);
const remove = (...args) => startTeardown(lab, [...args, '--stuck-after', '1s']);

test.concurrent('a stalled resource holds back what it needs in any namespace, and the rest goes ahead', async () => {
  let isMended = false;
  const { ids, untilGone, areIntact, broken } = await stage(
    ({ add, workload, operator, namespaces }) => ({
      homes: namespaces('stall', 'stall-ops'),
      operator: operator('stall-ops/engine', { 'stall.test': ['*'] }),
      dashboard: workload('Deployment', 'stall-ops/dashboard'),
      vault: add('Vault.stall.test', 'stall-ops/main', {}),
      lease: add(
        'Rental.stall.test',
        'stall/x',
        { vaultRef: { namespace: 'stall-ops', name: 'main' }, pin: 'hunter2' },
        { finalizer: 'stall.test/cleanup' },
      ),
      web: workload('Deployment', 'stall/web'),
      settings: add('ConfigMap', 'stall/settings'),
      claim: add('PersistentVolumeClaim', 'stall/data', make.claim().spec),
    }),
    () => isMended,
  );
  const id = await remove('ns/stall', 'ns/stall-ops');
  await untilGone(ids.web, ids.dashboard);
  expect((await untilBlocked(lab, id)).blockers).toMatchObject([{ cause: 'finalizer-pending', object: { name: 'x' } }]);
  expect(await areIntact(ids.vault, ids.operator, ids.settings, ids.claim, ...ids.homes)).toBe(true);

  isMended = true;
  expect((await untilEnded(lab, id)).outcome).toBe('clean');
  await untilGone(ids.operator);
  expect(
    broken([
      [ids.lease, ids.vault],
      [ids.vault, ids.operator],
    ]),
  ).toEqual([]);
  expect(await historyText(lab, id)).not.toContain('hunter2');
});

test.concurrent('a resource that waits for a later one, with nothing to show it, ends clean', async () => {
  const { manifest } = await stage(
    ({ add, workload, namespaces }) => {
      namespaces('in-use');
      const server = add('Server.acme.test', 'in-use/db', {}, HELD);
      workload('Deployment', 'in-use/db', {}, { owner: server });
      return { server, plan: add('Tariff.acme.test', 'in-use/gold', {}, HELD) };
    },
    (id, gone, { server, plan }) => id !== plan || gone.has(server),
  );
  expect((await untilEnded(lab, await remove('-f', manifest))).outcome).toBe('clean');
});

test.concurrent('a DELETE that is denied while a later object exists is tried again once that has gone', async () => {
  const { ids, stored, gone } = await stage(({ add, workload, namespaces }) => ({
    homes: namespaces('denied'),
    quota: add('Allowance.denied.test', 'denied/x', {}),
    web: workload('Deployment', 'denied/web'),
  }));
  const { clientConfig } = await lab.startWebhook(() => ({ allowed: gone.has(ids.web), message: 'still in use' }));
  const rules = [{ apiGroups: ['denied.test'], apiVersions: ['*'], resources: ['*'], operations: ['DELETE'] }];
  await lab.kube.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'in-use' },
    webhooks: [{ name: 'use.denied.test', clientConfig, rules, sideEffects: 'None', admissionReviewVersions: ['v1'] }],
  });
  const isDenied = () =>
    lab.kube.delete(stored.get(ids.quota), { dryRun: ['All'] }).then(
      () => false,
      () => true,
    );
  await until('the webhook to be called', isDenied);
  expect((await untilEnded(lab, await startTeardown(lab, ['ns/denied']))).outcome).toBe('clean');
});

test.concurrent('skip spares all that the skipped object needs', async () => {
  const { ids, areIntact, manifest, gone } = await stage(
    ({ add }) => ({
      lease: add('Rental.acme.test', 'default/skipped', { vault: 'spared' }, HELD),
      vault: add('Vault.acme.test', 'default/spared', { secretName: 'spared' }),
      key: add('Secret', 'default/spared'),
      other: add('Secret', 'default/unneeded'),
    }),
    () => false,
  );
  const id = await remove('-f', manifest);
  await untilBlocked(lab, id);
  expect(await lab.teardown(['skip', id, '--reason', 'test'])).toMatchObject({ code: 0 });
  expect((await untilEnded(lab, id)).outcome).toBe('incomplete');
  expect(await areIntact(ids.vault, ids.key)).toBe(true);
  await until('the other Secret to be gone', () => gone.has(ids.other));
});

test.concurrent('an arrival in one namespace goes before what it needs in another', async () => {
  let isOpen = false;
  const { ids, untilGone, begun } = await stage(
    ({ add, namespaces }) => ({
      homes: namespaces('late', 'late-keys'),
      gates: ['late', 'late-keys'].map((ns) => add('ConfigMap', `${ns}/gate`, undefined, HELD)),
      store: add('Issuer.acme.test', 'late-keys/main', {}),
      kind: add('Rental.acme.test', 'default/first', {}),
    }),
    () => isOpen,
  );
  const id = await startTeardown(lab, ['ns/late', 'ns/late-keys']);
  await until('the first wave', () => ids.gates.every((gate) => begun.has(gate)));
  const metadata = { namespace: 'late', name: 'x', finalizers: [HELD.finalizer] };
  const spec = { issuerRef: { namespace: 'late-keys', name: 'main' } };
  const arrival = await lab.kube.create({ apiVersion: 'acme.test/v1', kind: 'Rental', metadata, spec });
  let polls = 0;
  const late = await playControllers(lab, new Map([[idOf(arrival), arrival]]), () => ++polls > 12);
  lab.onStop(late.stop);
  isOpen = true;

  expect((await untilEnded(lab, id)).outcome).toBe('clean');
  await untilGone(ids.store);
  expect(late.gone.get(idOf(arrival))).toBeLessThan(begun.get(ids.store));
});

test.concurrent("a pod goes before its CSI driver's node plugin in another namespace", async () => {
  const driver = 'keys.acme.test';
  const containers = [{ name: 'main', image: 'example.com/app:1' }];
  const { ids, broken, untilGone } = await stage(({ add, workload, namespaces }) => ({
    homes: namespaces('keydriver', 'till'),
    driver: add('CSIDriver.storage.k8s.io', driver, {}),
    plugin: workload('DaemonSet', 'keydriver/plugin', {
      containers: [{ ...containers[0], args: [`--path=/var/lib/kubelet/plugins/${driver}/csi.sock`] }],
    }),
    pod: add(
      'Pod',
      'till/cashier',
      { containers, volumes: [{ name: 'keys', csi: { driver } }] },
      { finalizer: 'lab.kubernetes.io/kubelet' },
    ),
  }));
  const id = await startTeardown(lab, ['ns/keydriver', 'ns/till', `csidriver/${driver}`]);
  expect((await untilEnded(lab, id)).outcome).toBe('clean');
  await untilGone(ids.driver, ids.plugin);
  expect(
    broken([
      [ids.pod, ids.plugin],
      [ids.pod, ids.driver],
    ]),
  ).toEqual([]);
});

test.concurrent(
  'a copy with a finalizer is left to its namespace, and an endpoint group goes with its Service',
  async () => {
    const { ids, begun, untilGone } = await stage(
      ({ add, namespaces }) => {
        const [home] = namespaces('copies');
        const service = add('Service', 'copies/web', { ports: [{ port: 80 }] });
        add('EndpointGroup.acme.test', 'copies/web', {}, { ...HELD, owner: service });
        const labels = { 'olm.copiedFrom': 'operators' };
        return {
          home,
          service,
          copy: add('Edition.copies.test', 'copies/v1', {}, { labels, finalizer: 'copies.test/hold' }),
        };
      },
      (id, gone, { service }) => gone.has(service),
    );
    expect((await untilEnded(lab, await startTeardown(lab, ['ns/copies']))).outcome).toBe('clean');
    await untilGone(ids.copy, ids.home);
    expect(begun.get(ids.copy)).toBeGreaterThan(begun.get(ids.home));
  },
);

test.concurrent('plan says why, in text and as JSON, and follows the rules of the config', async () => {
  await stage(({ add, namespaces }) => ({
    homes: namespaces('why'),
    lease: add('Rental.why.test', 'why/x', { vault: 'main', pin: 'hunter2' }),
    vault: add('Vault.why.test', 'why/main', {}),
    tariff: add('Tariff.why.test', 'why/gold', {}),
  }));
  const args = ['ns/why', '--config', writeConfig(lab, { order: [{ kind: 'vaults.why.test', needs: 'Tariff' }] })];
  expect((await lab.teardown(['plan', ...args, '--why', 'vault.why.test/main'])).stdout.split('\n')).toEqual([
    'Vault why/main goes in wave 2 (after resources).',
    '',
    'It goes after this chain:',
    '  Rental why/x goes in wave 1 (resources), with custom resources.',
    '  Rental why/x refers, by spec.vault, to Vault why/main (wave 2)',
    '',
    'It goes before:',
    '  Vault why/main needs, as the config says, Tariff why/gold (wave 3)',
    '',
  ]);
  const plan = await planOf(lab, [...args, '--why', 'tariff.why.test/why/gold']);
  expect(plan.why.chain.map(({ from }) => from.name)).toEqual(['x', 'main']);
  expect(plan.edges).toMatchObject([
    { from: [{ name: 'x' }], to: [{ name: 'main' }], evidence: 'reference' },
    { from: [{ name: 'main' }], to: [{ name: 'gold' }], evidence: 'statement' },
  ]);
  expect(JSON.stringify(plan)).not.toContain('hunter2');
  const missing = await lab.teardown(['plan', 'ns/why', '--why', 'vault.why.test/other']);
  expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining('Vault other is not in the plan') });
});

test("Flux's own manifests are planned with each controller after its resources, and its rights after it", async () => {
  const { flux } = await findTools(['flux']);
  const install = join(lab.dir, 'flux.yaml');
  writeFileSync(install, execFileSync(flux, ['install', '--export'], { env: lab.env }));
  expect(await lab.kubectl(['create', '-f', install])).toMatchObject({ code: 0 });
  const metadata = { namespace: 'default', name: 'site', finalizers: ['finalizers.fluxcd.io'] };
  const resources = [
    ['source', 'GitRepository', { interval: '1m', url: 'https://git.example.com/site' }],
    ['kustomize', 'Kustomization', { interval: '1m', prune: true, sourceRef: { kind: 'GitRepository', name: 'site' } }],
  ];
  for (const [part, kind, spec] of resources)
    await until(kind, () => lab.kube.create({ apiVersion: `${part}.toolkit.fluxcd.io/v1`, kind, metadata, spec }));

  const plan = await planOf(lab, ['-f', install, '--include-dependants']);
  expect(plan).toMatchObject({ code: 0, warnings: [] });
  const waveOf = (kind, name) =>
    plan.waves.findIndex(({ objects }) => objects.some((one) => one.kind === kind && one.name === name));
  const chain = [
    ['Kustomization', 'site'],
    ['GitRepository', 'site'],
    ['CustomResourceDefinition', 'gitrepositories.source.toolkit.fluxcd.io'],
    ['Deployment', 'source-controller'],
    ['ClusterRoleBinding', 'crd-controller-flux-system'],
    ['Namespace', 'flux-system'],
  ];
  expect(chain.map((object) => waveOf(...object))).toEqual([0, 1, 2, 3, 4, 5]);
  const neededBy = (kind, name) =>
    plan.edges
      .filter(({ from }) => from.some((one) => one.kind === kind && one.name === name))
      .flatMap(({ to }) => to.map((one) => one.name));
  expect(neededBy('Kustomization', 'site')).toContain('kustomize-controller');
  expect(neededBy('Deployment', 'kustomize-controller')).toEqual(
    expect.arrayContaining(['kustomize-controller', 'cluster-reconciler-flux-system', 'allow-egress']),
  );
});
