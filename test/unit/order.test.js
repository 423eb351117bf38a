import fc from 'fast-check';
import { parseWave, waveName } from '../../dist/model/plan/waves.js';
import { clusters, KINDS, live, planFor, SEED, type } from './support/worlds.js';

const HELD = { finalizers: ['example.com/cleanup'] };
const shop = live('namespace', 'shop');
const wavesOf = (plan) => Object.fromEntries(plan.objects.map(({ name, wave }) => [name, waveName(wave)]));
const check = (predicate) => fc.assert(fc.property(clusters, predicate), { seed: SEED, numRuns: 200 });
const planOf = ({ targets, objects, includeDependants }) => planFor(targets, objects, { includeDependants });

const widgetGrant = (account, namespace) => ({ account, namespace, groups: ['example.com'], resources: ['widgets'] });
const runningAs = (serviceAccountName) => ({ body: { spec: { template: { spec: { serviceAccountName } } } } });

test.each([
  ['a custom resource', 'resources', live('widget', 'shop/x')],
  ['a custom resource of a k8s.io group', 'resources', live(type('gateway.networking.k8s.io', 'Gateway'), 'shop/x')],
  ['a LoadBalancer Service', 'resources', live('service', 'shop/x', { traits: { loadBalancer: true } })],
  ['an Ingress', 'resources', live('ingress', 'shop/x')],
  ['a ConfigMap with a third-party finalizer', 'resources', live('configMap', 'shop/x', HELD)],
  ['an unmounted claim with one', 'resources', live('claim', 'shop/x', HELD)],
  ['a Deployment with one', 'hosts', live('deployment', 'shop/x', HELD)],
  ['a Secret with one', 'providers', live('secret', 'shop/x', HELD)],
  ['a provider config', 'providers', live('providerConfig', 'shop/x')],
  ['a CRD', 'extensions', live('crd', 'x')],
  ['a webhook configuration', 'extensions', live('mutatingWebhooks', 'x')],
  ['an APIService', 'extensions', live('apiService', 'x')],
  ['an OLM Subscription', 'operators', live(type('operators.coreos.com', 'Subscription'), 'shop/x')],
  ['a Deployment', 'workloads', live('deployment', 'shop/x')],
  ['a pod that a Job tracks', 'workloads', live('pod', 'shop/x', { finalizers: ['batch.kubernetes.io/job-tracking'] })],
  ['a claim', 'claims', live('claim', 'shop/x')],
  ['a network policy of any project', 'configuration', live(type('cilium.io', 'CiliumNetworkPolicy'), 'shop/x')],
  ['a volume', 'volumes', live('volume', 'x')],
  ['a plain Service', 'configuration', live('service', 'shop/x', { traits: { loadBalancer: false } })],
  ['a RoleBinding', 'configuration', live('roleBinding', 'shop/x')],
  ['a namespace, even an annotated one', 'namespace', live('namespace', 'x', { wave: '1' })],
  ['an annotated Secret', 'resources', live('secret', 'shop/x', { wave: ' Resources' })],
])('%s goes in the wave "%s"', (_, wave, object) => {
  expect(wavesOf(planFor([object]))).toEqual({ x: wave });
});

test('custom resources that supply others go after them, and take what they own along', () => {
  const [database, user, stack] = ['database', 'user', 'stack'].map((name) => live('widget', `shop/${name}`));
  const login = live(type('secrets.test', 'ExternalSecret'), 'shop/login');
  const owned = [
    live('statefulSet', 'shop/postgres', { owners: [database] }),
    live('secret', 'shop/password', { owners: [login] }),
    live('secret', 'shop/token', { owners: [user] }),
    live('deployment', 'shop/stack-controller', { owners: [stack] }),
    live(type('parts.test', 'Part'), 'shop/part', { owners: [stack] }),
  ];
  expect(
    wavesOf(planFor([shop], [live('widget', 'shop/plain'), database, login, user, stack, ...owned])),
  ).toMatchObject({
    plain: 'resources',
    database: 'hosts',
    login: 'suppliers',
    user: 'resources',
    stack: 'operators',
    part: 'operators',
  });
});

test('an operator is known by its RBAC, whatever its name', () => {
  const stack = live(type('other.dev', 'Stack'), 'shop/stack');
  const rights = { grants: [widgetGrant({ namespace: 'shop', name: 'engine' }, 'shop')] };
  function waveWith(account) {
    const engine = live('deployment', 'shop/engine', { owners: [stack], ...runningAs(account) });
    return wavesOf(planFor([shop], [stack, engine, live('widget', 'shop/blue')], { rights })).stack;
  }
  expect([waveWith('engine'), waveWith('nobody')]).toEqual(['operators', 'hosts']);
});

test('a custom resource goes before the operator that owns it', () => {
  const operator = live('deployment', 'shop/operator');
  const plan = planFor([operator], [live('widget', 'shop/blue', { owners: [operator] })]);
  expect(wavesOf(plan)).toEqual({ blue: 'resources', operator: 'workloads' });
});

test('within a wave, owners are listed before what they own', () => {
  const deployment = live('deployment', 'shop/z');
  const replicaSet = live('replicaSet', 'shop/y', { owners: [deployment] });
  const plan = planFor([deployment], [live('pod', 'shop/x', { owners: [replicaSet] }), replicaSet]);
  expect(plan.objects.map(({ name, via }) => `${name} ${via}`)).toEqual(['z target', 'y owned', 'x owned']);
});

test('namespaces wait for each other only where one runs the operator of another', () => {
  const namespaces = ['a', 'b', 'system'].map((name) => live('namespace', name));
  const operator = live('deployment', 'system/engine');
  const rights = { grants: [widgetGrant({ namespace: 'system', name: 'default' }, 'b')] };
  const plan = planFor(namespaces, [operator, live('widget', 'a/x'), live('widget', 'b/x')], { rights });
  expect(plan.lanes.map(({ after }) => after)).toEqual([[], [], [1]]);
});

test('access is left to the namespace controller, unless the namespace stays', () => {
  const access = [live('serviceAccount', 'shop/ci'), live('roleBinding', 'shop/ci')];
  const left = planFor([shop], [...access, live('secret', 'shop/x')]).leftToNamespace;
  expect([...left].sort()).toEqual(['RoleBinding:shop/ci', 'ServiceAccount:shop/ci']);
  expect(planFor(access, [shop]).leftToNamespace.size).toBe(0);
});

test('a namespace stays one when an aggregated API mirrors it under the same UID', () => {
  const project = { ...live(type('project.openshift.io', 'Project', false), 'shop'), uid: shop.uid };
  const plan = planFor([project], [shop, live('widget', 'shop/blue')]);
  expect(wavesOf(plan)).toEqual({ blue: 'resources', shop: 'namespace' });
});

test('an annotation is a name or a whole number, and never passes the namespace', () => {
  const parsed = ['claims', '-3', '65', '100', 'namespace', '', '1.5', 'last'].map(parseWave);
  expect(parsed).toEqual([70, -3, 65, 99, 99, undefined, undefined, undefined]);
});

test('a plan does not depend on the order in which objects were read or named', () => {
  check((cluster) => {
    const mirrored = { ...cluster, objects: cluster.objects.toReversed(), targets: cluster.targets.toReversed() };
    const [one, other] = [planOf(cluster), planOf(mirrored)];
    expect([other.objects, other.lanes]).toEqual([one.objects, one.lanes]);
  });
});

test('every object is planned once, in rising waves, with each namespace after its contents', () => {
  check((cluster) => {
    const { objects, lanes } = planOf(cluster);
    const uids = objects.map(({ uid }) => uid);
    expect(uids).toEqual(expect.arrayContaining(cluster.targets.map(({ uid }) => uid)));
    expect(new Set(uids).size).toBe(uids.length);
    expect(objects.map(({ wave }) => wave)).toEqual(objects.map(({ wave }) => wave).sort((a, b) => a - b));
    for (const { name, lane, wave } of objects.filter((one) => one.type === KINDS.namespace)) {
      const inside = objects.filter(({ namespace }) => namespace === name);
      expect(inside).toHaveLength(cluster.objects.filter(({ namespace }) => namespace === name).length);
      expect(inside.filter((one) => one.wave >= wave || one.lane !== lane)).toEqual([]);
      expect(lanes[lane].namespace.name).toBe(name);
    }
  });
});

test('annotations hold, and instances precede their CRD', () => {
  check((cluster) => {
    const waves = new Map(planOf(cluster).objects.map(({ uid, wave }) => [uid, wave]));
    const planned = cluster.objects.filter(({ uid, type }) => waves.has(uid) && type !== KINDS.namespace);
    const crd = planned.find(({ type }) => type === KINDS.crd);
    for (const object of planned) {
      const wave = waves.get(object.uid);
      const annotation = object.annotations['durable-teardown.dev/wave'];
      if (annotation) expect(wave).toBe(parseWave(annotation));
      if (crd && object.type === KINDS.widget) expect(wave).toBeLessThan(waves.get(crd.uid));
    }
  });
});
