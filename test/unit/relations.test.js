import { traitsOf } from '../../dist/clients/kubernetes/traits.js';
import { captionsOf } from '../../dist/model/order/why.js';
import { live, planFor, type } from './support/worlds.js';

const HELD = { finalizers: ['acme.test/cleanup'] };
const shop = live('namespace', 'shop');

/** `kind` is of a project that nothing here has heard of. */
const custom = (kind, path, spec = {}, more = {}) =>
  live(type(more.group ?? 'acme.test', kind, path.includes('/')), path, { body: { spec }, ...more });
const deployment = (path, pod = {}, { podLabels, ...more } = {}) =>
  live('deployment', path, { body: { spec: { template: { metadata: { labels: podLabels }, spec: pod } } }, ...more });
const annotated = (kind, path, annotations) => live(kind, path, { annotations });
const grant = (account, groups, resources = ['*']) => {
  const [namespace, name] = account.split('/');
  return { account: { namespace, name }, groups, resources };
};

const waveOf = (plan, { uid }) => plan.objects.find((object) => object.uid === uid).wave;
const edgeBetween = (plan, first, then) =>
  plan.order.graph.edges.find(({ from, to }) => from.includes(first) && to.includes(then));

/** Each object goes in an earlier wave than the next, and not by default alone. */
function expectOrder(objects, others = [], options = {}) {
  const plan = planFor([...objects, ...others], options.staying, options);
  const steps = objects.slice(1).map((then, index) => ({
    later: waveOf(plan, then) > waveOf(plan, objects[index]),
    evidence: edgeBetween(plan, objects[index], then)?.evidence ?? (options.staying ? 'indirect' : 'default'),
  }));
  expect(steps).toEqual(steps.map(() => ({ later: true, evidence: expect.not.stringMatching(/default/) })));
  expect(plan.warnings).toEqual([]);
  return plan;
}

describe('a reference', () => {
  test.each([
    [{ vaultRef: { name: 'main' } }],
    [{ vaultRefs: [{ name: 'other' }, { name: 'main' }] }],
    [{ vaultName: 'main' }],
    [{ vault: 'main' }],
    [{ vault: 'shop/main' }],
    [{ vaults: ['main'] }],
    [{ keyVaultID: 'main' }],
    [{ deep: [{ down: { sourceVaultIdRefs: [{ name: 'main' }] } }] }],
    [{ target: { apiVersion: 'acme.test/v1', kind: 'KeyVault', name: 'main' } }],
    [{ vaultRefs: [{ from: { name: 'main' } }] }],
    [{ parentRef: { name: 'main' } }],
    [{ backendName: 'main' }],
  ])('is found in %j', (spec) => {
    expectOrder([custom('Lease', 'shop/x', spec), custom('KeyVault', 'shop/main')]);
  });

  test.each([
    ['an ordinary value', { description: 'main' }],
    ['another kind', { target: { kind: 'Safe', name: 'main' } }],
    ['another group', { vaultRef: { apiGroup: 'other.test', kind: 'KeyVault', name: 'main' } }],
    ['another namespace', { vaultRef: { name: 'main', namespace: 'elsewhere' } }],
    ["a Secret's key", { vaultSecretRef: { name: 'x', key: 'main' } }],
    ['nonsense', { vaultRef: [null, 7, [[]], { name: { name: 1 } }], vaultSelector: { matchLabels: [1] } }],
  ])('is not found in %s', (_, spec) => {
    const [lease, vault] = [custom('Lease', 'shop/x', spec), custom('KeyVault', 'shop/main')];
    expect(edgeBetween(planFor([lease, vault]), lease, vault)).toBeUndefined();
  });

  test('crosses namespaces, and ties their lanes', () => {
    const lease = custom('Lease', 'shop/x', { vaultRef: { name: 'main', namespace: 'keys' } });
    const plan = expectOrder([lease, custom('KeyVault', 'keys/main')], [shop, live('namespace', 'keys')]);
    expect(plan.lanes.map(({ namespace, after }) => [namespace.name, after])).toEqual([
      ['keys', [1]],
      ['shop', []],
    ]);
  });

  test('to a Secret holds back whatever owns the Secret', () => {
    const cluster = custom('Machine', 'shop/far', {}, { group: 'far.test' });
    const plane = custom('Plane', 'shop/far', {}, { group: 'far.test', owners: [cluster] });
    const secret = live('secret', 'shop/access', { owners: [plane] });
    expectOrder([custom('Lease', 'shop/x', { auth: { secretRef: { name: 'access' } } }), cluster], [secret, plane]);
  });

  test('leads through an object that stays', () => {
    const between = custom('Tier', 'gold', { vaultRef: { name: 'main' } });
    expectOrder([custom('Lease', 'shop/x', { tierName: 'gold' }), custom('KeyVault', 'main')], [], {
      staying: [between],
    });
  });

  test('points backwards in claimRef', () => {
    const disk = custom('Disk', 'one', { claimRef: { kind: 'Order', namespace: 'shop', name: 'x' } });
    expectOrder([custom('Order', 'shop/x'), disk]);
  });

  test('between an owner and its dependant, either way, is no cycle', () => {
    const owner = custom('Vault', 'shop/main', { secretName: 'key' });
    const dependants = [
      live('secret', 'shop/key', { owners: [owner] }),
      custom('Lease', 'shop/x', { vault: 'main' }, { owners: [owner] }),
    ];
    const plan = planFor([owner], dependants);
    expect([plan.warnings, plan.objects.map(({ name }) => name)]).toEqual([[], ['main', 'x', 'key']]);
  });

  test.each([
    { url: 'postgres://sql.shop.svc:5432' },
    { at: 'http://sql.shop:80/x' },
    { peer: 'sql:5432' },
    { host: 'sql' },
  ])("by a Service's address, as in %j, holds back the workloads behind it, and their owner", (spec) => {
    const server = custom('Server', 'shop/db', {}, { group: 'db.test' });
    const service = live('service', 'shop/sql', { traits: { selector: { app: 'sql' } } });
    const pods = deployment('shop/sql', {}, { owners: [server], podLabels: { app: 'sql' } });
    expectOrder([custom('Lease', 'shop/x', spec), server], [service, pods]);
  });

  test('with a key means a Secret, whatever its field is called', () => {
    expectOrder([custom('Lease', 'shop/x', { apiKey: { name: 'login', key: 'token' } }), live('secret', 'shop/login')]);
  });

  test('means the kind that fits best, where several have the name', () => {
    const [machine, cluster] = [custom('Machine', 'shop/x', { clusterName: 'one' }), custom('Cluster', 'shop/one')];
    const other = custom('CloudCluster', 'shop/one');
    expect(edgeBetween(expectOrder([machine, cluster], [other]), machine, other)).toBeUndefined();
  });

  test('leaves no value of the spec in the plan', () => {
    const lease = custom('Lease', 'shop/x', { vault: 'main', password: 'hunter2', secretName: 'hunter2' });
    const { order, ...plan } = planFor([lease, custom('KeyVault', 'shop/main')]);
    const reasons = order.graph.edges.map(({ reason }) => reason);
    expect(JSON.stringify([plan, reasons, [...captionsOf(order)]])).not.toContain('hunter2');
  });
});

test.each([
  [{ vaultSelector: { matchLabels: { tier: 'gold' } } }, true],
  [{ selector: { tier: 'gold' } }, true],
  [{ instanceSelector: { matchExpressions: [{ key: 'tier', operator: 'Exists' }] } }, true],
  [{ vaultSelector: { matchLabels: { tier: 'tin' } } }, false],
  [{ vaultSelector: {} }, false],
  [{ podSelector: { matchLabels: { tier: 'gold' } } }, false],
  [{ namespaceSelector: { matchLabels: { tier: 'gold' } } }, false],
])('the selector in %j makes an edge: %s', (spec, expected) => {
  const labels = { tier: 'gold' };
  const [lease, vault] = [custom('Lease', 'shop/x', spec), custom('KeyVault', 'shop/main', {}, { labels })];
  const stranger = custom('KeyVault', 'shop/other', {}, { labels, group: 'other.test' });
  const plan = planFor([lease, vault, stranger]);
  expect([!!edgeBetween(plan, lease, vault), !!edgeBetween(plan, lease, stranger)]).toEqual([expected, false]);
});

describe('a controller', () => {
  const late = custom('Lease', 'shop/x', {}, { ...HELD, wave: '95' });
  const operator = deployment('ops/engine', { serviceAccountName: 'engine' });
  const grants = [grant('ops/engine', ['acme.test'])];

  test('outlives what it finalizes, and its account, rights, Secrets, configuration and policies outlive it', () => {
    const [binding, role] = [live('clusterRoleBinding', 'engine'), live('clusterRole', 'engine')];
    const policy = live(type('cilium.io', 'CiliumNetworkPolicy'), 'ops/out');
    const needs = [
      live('serviceAccount', 'ops/engine'),
      binding,
      role,
      live('secret', 'ops/key'),
      live('configMap', 'ops/flags'),
      policy,
    ];
    const rights = { grants, bindings: [{ account: grants[0].account, binding, role }] };
    for (const need of needs) expectOrder([late, operator, need], needs, { rights });
  });

  test('is taken from the config first', () => {
    const order = { kinds: [], controllers: [{ finalizer: HELD.finalizers[0], namespace: 'ops', name: 'engine' }] };
    const other = deployment('shop/web');
    expect(edgeBetween(expectOrder([late, operator], [other], { order }), late, other)).toBeUndefined();
  });

  test('may be any workload nearby, unless RBAC shows one elsewhere', () => {
    const web = deployment('shop/web');
    expectOrder([late, web]);
    expect(edgeBetween(planFor([late, web], [], { rights: { grants } }), late, web)).toBeUndefined();
  });

  test('that a resource installs with labels alone keeps that resource', () => {
    const labels = { 'app.kubernetes.io/managed-by': 'virt-operator', 'app.kubernetes.io/component': 'hypervisor' };
    const installed = { ...operator, labels };
    expectOrder([late, custom('Hypervisor', 'ops/main', {}, { group: 'virt.test' })], [installed], {
      rights: { grants },
    });
  });

  test.each([
    ['Kustomization', 'kustomize.toolkit.fluxcd.io', { prune: true }, true],
    ['Kustomization', 'kustomize.toolkit.fluxcd.io', { prune: true, deletionPolicy: 'Orphan' }, false],
    ['Kustomization', 'kustomize.toolkit.fluxcd.io', { prune: true, kubeConfig: {} }, false],
    ['Application', 'argoproj.io', { destination: { server: 'https://kubernetes.default.svc' } }, true],
    ['Application', 'argoproj.io', { destination: { name: 'far' } }, false],
  ])('in the inventory of a %s (%s) with %j keeps it: %s', (kind, group, spec, keeps) => {
    const resources = [{ group: 'apps', kind: 'Deployment', namespace: 'ops', name: 'engine' }];
    const status = { resources, inventory: { entries: [{ id: 'ops_engine_apps_Deployment' }] } };
    const finalizers = ['resources-finalizer.argocd.argoproj.io', 'finalizers.fluxcd.io'];
    const raw = { metadata: { finalizers }, spec, status };
    const applier = live(type(group, kind), 'gitops/all', { finalizers, traits: traitsOf(type(group, kind), raw) });
    const plan = planFor([late, operator, applier], [], { rights: { grants } });
    expect(waveOf(plan, applier) > waveOf(plan, late)).toBe(keeps);
    expect(waveOf(plan, applier)).toBeLessThan(waveOf(plan, operator));
  });

  test('that backs a webhook outlives it', () => {
    const hook = live('validatingWebhooks', 'check', {
      wave: '95',
      traits: { backends: [{ namespace: 'ops', name: 'hook' }] },
    });
    const service = live('service', 'ops/hook', { traits: { selector: { app: 'hook' } } });
    expectOrder([hook, deployment('ops/hook', {}, { podLabels: { app: 'hook' } })], [service]);
  });
});

describe('a custom object with a built-in owner', () => {
  test('goes with its Service or its pod', () => {
    const [service, pod] = [live('service', 'shop/web'), live('pod', 'shop/web-1')];
    const group = custom('EndpointGroup', 'shop/neg', {}, { ...HELD, owners: [service] });
    const endpoint = custom('CiliumEndpoint', 'shop/web-1', {}, { group: 'cilium.io', owners: [pod] });
    const plan = planFor([shop], [service, group, pod, endpoint]);
    expect(plan.objects.map(({ name }) => name)).toEqual(['web', 'neg', 'web-1', 'web-1', 'shop']);
    expect([waveOf(plan, group), waveOf(plan, endpoint)]).toEqual([waveOf(plan, service), waveOf(plan, pod)]);
  });

  test('goes before a workload that may finalize it', () => {
    const owner = deployment('shop/engine');
    expectOrder([custom('Lease', 'shop/x', {}, { ...HELD, owners: [owner] }), owner]);
  });
});

test('a StatefulSet needs its claims although it runs no pod', () => {
  const set = live('statefulSet', 'shop/db', {
    body: { spec: { volumeClaimTemplates: [{ metadata: { name: 'data' } }] } },
  });
  const other = live('claim', 'shop/data-db-two-0');
  expect(edgeBetween(expectOrder([set, live('claim', 'shop/data-db-12')], [other]), set, other)).toBeUndefined();
});

test('the one resource that is named like its project outlives the others in every namespace', () => {
  expectOrder([custom('Machine', 'shop/x', {}, HELD), custom('Acme', 'system/main', {}, HELD)]);
});

test('the storage chain runs from the pod to the Secret of the class, and keeps the driver', () => {
  const driver = 'disks.acme.test';
  const app = deployment('shop/db', { volumes: [{ name: 'disk', persistentVolumeClaim: { claimName: 'data' } }] });
  const claim = live('claim', 'shop/data', { ...HELD, body: { spec: { volumeName: 'pv-1' } } });
  const csi = { driver, nodeStageSecretRef: { namespace: 'csi', name: 'stage' } };
  const volume = live('volume', 'pv-1', { body: { spec: { csi, storageClassName: 'fast' } } });
  const parameters = {
    'csi.storage.k8s.io/provisioner-secret-name': 'admin',
    'csi.storage.k8s.io/provisioner-secret-namespace': 'csi',
  };
  const storageClass = live(type('storage.k8s.io', 'StorageClass', false, 'storageclasses'), 'fast', {
    body: { provisioner: driver, parameters },
  });
  const attachment = live(type('storage.k8s.io', 'VolumeAttachment', false), 'va', {
    body: { spec: { attacher: driver, source: { persistentVolumeName: 'pv-1' } } },
  });
  const plugin = (name, path) => ({
    ...deployment(`csi/${name}`, { volumes: [{ hostPath: { path } }] }),
    type: type('apps', 'DaemonSet'),
    uid: name,
  });
  const [own, foreign] = [
    plugin('a', `/var/lib/kubelet/plugins/${driver}/`),
    plugin('b', '/var/lib/kubelet/plugins/other/'),
  ];
  const provisioner = deployment('csi/maker', { serviceAccountName: 'maker' });
  const rights = { grants: [grant('csi/maker', [''], ['persistentvolumes'])] };
  const [stage, admin] = [live('secret', 'csi/stage'), live('secret', 'csi/admin')];
  const all = [app, claim, volume, storageClass, attachment, own, foreign, provisioner, stage, admin];

  const plan = expectOrder([app, claim, volume, storageClass, admin], all, { rights });
  for (const need of [own, provisioner, stage]) expectOrder([attachment, volume, need], all, { rights });
  expect(edgeBetween(plan, volume, foreign)).toBeUndefined();
});

describe('a statement', () => {
  const [first, then] = [live('configMap', 'shop/a'), custom('KeyVault', 'keys/b')];

  test.each([
    ['durable-teardown.dev/needs', 'keyvault/keys/b'],
    ['durable-teardown.dev/needs', ' cm/a ,\n KeyVaults.acme.test/keys/b\n'],
    ['config.kubernetes.io/depends-on', 'acme.test/namespaces/keys/KeyVault/b'],
  ])('in %s as %j is kept', (key, value) => {
    expectOrder([{ ...first, annotations: { [key]: value } }, then]);
  });

  test('in the config is kept, within one namespace if it says so', () => {
    const order = (more) => ({ kinds: [{ kind: 'cm', needs: '*.acme.test', ...more }], controllers: [] });
    expectOrder([first, then], [], { order: order() });
    expect(
      edgeBetween(planFor([first, then], [], { order: order({ sameNamespace: true }) }), first, then),
    ).toBeUndefined();
  });

  test("in Flux's dependsOn is kept", () => {
    const kind = type('kustomize.toolkit.fluxcd.io', 'Kustomization');
    expectOrder([
      live(kind, 'a/z', { body: { spec: { dependsOn: [{ name: 'y', namespace: 'b' }] } } }),
      live(kind, 'b/y'),
    ]);
  });

  test("in Argo CD's sync waves is kept in reverse, within each Application", () => {
    const synced = (name, application, wave) =>
      annotated('configMap', `shop/${name}`, {
        'argocd.argoproj.io/tracking-id': `${application}:/ConfigMap:shop/${name}`,
        ...(wave && { 'argocd.argoproj.io/sync-wave': wave }),
      });
    const objects = [synced('a', 'one', '10'), synced('b', 'one', '2'), synced('c', 'one'), synced('d', 'one', '-1')];
    const other = synced('e', 'two', '-5');
    const plan = planFor([...objects, other]);
    expect([...objects, other].map((object) => waveOf(plan, object))).toEqual([90, 90.01, 90.02, 90.03, 90]);
  });

  test('that cannot be read refuses the plan, and one that names nothing warns', () => {
    const planWith = (value) => planFor([annotated('configMap', 'shop/a', { 'durable-teardown.dev/needs': value })]);
    expect(planWith('vault').refusals).toMatchObject([
      { guard: 'bad-annotation', message: expect.stringContaining('KIND/NAME') },
    ]);
    expect(planWith('vault/typo')).toMatchObject({
      refusals: [],
      warnings: [expect.stringContaining('"vault/typo" on ConfigMap shop/a')],
    });
  });

  test('in a wave annotation wins over a need, with a warning', () => {
    const plan = planFor([
      custom('Lease', 'keys/x', { vault: 'b' }),
      { ...then, annotations: { 'durable-teardown.dev/wave': '5' } },
    ]);
    expect(plan.objects.map(({ name }) => name)).toEqual(['b', 'x']);
    expect(plan.warnings).toEqual([expect.stringContaining('Lease keys/x refers, by spec.vault, to KeyVault keys/b')]);
  });
});

test('a copy is left to its namespace, unless it could not be finalized then', () => {
  const copy = (name, spec, more) =>
    custom('Copy', `shop/${name}`, spec, { labels: { 'olm.copiedFrom': 'operators' }, ...more });
  const objects = [
    copy('plain'),
    copy('held', {}, HELD),
    copy('needy', { vault: 'main' }, HELD),
    custom('KeyVault', 'shop/main'),
  ];
  const plan = planFor([shop], [...objects, deployment('shop/web')]);
  expect([...plan.leftToNamespace].sort()).toEqual(['Copy:shop/held', 'Copy:shop/plain']);
  expect(plan.objects.slice(0, 3).map(({ name }) => name)).toEqual(['needy', 'main', 'web']);
});

test('a cycle loses its weakest edge, and the warning shows the path', () => {
  const needing = (name, other) =>
    custom('Lease', `shop/${name}`, {}, { annotations: { 'durable-teardown.dev/needs': `lease/${other}` } });
  const plan = planFor([needing('c', 'a'), needing('a', 'b'), custom('Lease', 'shop/b', { leaseRef: { name: 'c' } })]);
  expect(plan.objects.map(({ name }) => name)).toEqual(['c', 'a', 'b']);
  expect(plan.warnings).toEqual([
    'A cycle: Lease shop/c → Lease shop/a → Lease shop/b → Lease shop/c. The order ignores its weakest edge: Lease shop/b refers, by spec.leaseRef.name, to Lease shop/c.',
  ]);
});

test('a ring of 20,000 references loses one edge, and overflows no stack', () => {
  const size = 20_000;
  const kind = type('acme.test', 'Link');
  const ring = Array.from({ length: size }, (_, i) =>
    live(kind, `shop/l${i}`, { body: { spec: { link: `l${(i + 1) % size}` } } }),
  );
  const plan = planFor(ring);
  expect([plan.order.graph.edges.length, plan.warnings.length, plan.lanes[0].checksEdges]).toEqual([size - 1, 1, true]);
});

test('a caption says what a wave holds, and claims only the needs that there are', () => {
  const objects = [
    custom('Lease', 'shop/x', { vault: 'main' }),
    custom('KeyVault', 'shop/main'),
    deployment('shop/web'),
  ];
  const secrets = ['used', 'idle'].map((name) => live('secret', `shop/${name}`));
  const user = custom('Login', 'shop/y', { secretName: 'used' });
  expect([...captionsOf(planFor([...objects, ...secrets, user]).order)].sort(([a], [b]) => a - b)).toEqual([
    [10, 'custom resources'],
    [10.01, 'custom resources, needed by Leases'],
    [60, 'pods and what runs them'],
    [90, 'configuration and access, 1 of them needed by Logins'],
  ]);
});
