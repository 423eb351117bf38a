import { fileURLToPath } from 'node:url';
import { handleOf } from '../../dist/model/execution/handles.js';
import * as make from '../lab/fixtures.js';
import { openHelm } from '../lab/helm.js';
import { startLab, until } from '../lab/index.js';
import { createCase, play, playControllers } from '../lab/order.js';
import { paste } from '../lab/pasting.js';
import { areUntouched, idleWebhook, planOf } from '../lab/plans.js';
import { startTeardown, untilEnded } from '../lab/teardowns.js';
import { project, PROJECTS } from './stand-ins.js';

const DRIVER = 'ebs.csi.aws.com';
const WHOLE = ['--whole-cluster', 'lab'];
const KARPENTER = { finalizer: 'karpenter.sh/termination' };
let lab, worker;

beforeAll(async () => {
  lab = await startLab();
  worker = await lab.startWorker();
});
afterAll(() => lab?.stop());

const names = async (apiVersion, kind, options) =>
  (await lab.kube.list(apiVersion, kind, options)).map(({ metadata }) => metadata.name).sort();
const leftovers = () => lab.teardown(['leftovers', '-o', 'json']);

const platform = project(({ add, workload, operator, storage, namespaces }) => {
  namespaces('dns', 'karpenter', 'gitops', 'shop', 'archive');
  const dnsArgs = [{ name: 'main', image: 'example.com/external-dns:1', args: ['--interval=2s', '--policy=sync'] }];
  const machineClass = add(
    'EC2NodeClass.karpenter.k8s.aws',
    'standard',
    {},
    { finalizer: 'karpenter.k8s.aws/termination' },
  );
  const nodeClassRef = { group: 'karpenter.k8s.aws', kind: 'EC2NodeClass', name: 'standard' };
  const pool = add('NodePool.karpenter.sh', 'general', { template: { spec: { nodeClassRef } } });
  const machine = add(
    'NodeClaim.karpenter.sh',
    'general-1',
    { nodeClassRef },
    { ...KARPENTER, owner: pool, status: { providerID: 'aws:///eu-west-1a/i-0abc' } },
  );
  add('Node', 'ip-10-0-0-1', {}, { ...KARPENTER, owner: machine });
  const entries = ['shop_front__Service', 'karpenter_karpenter_apps_Deployment'].map((id) => ({ id }));
  operator('gitops/kustomize-controller', { 'kustomize.toolkit.fluxcd.io': ['*'] });
  const balancer = { type: 'LoadBalancer', ports: [{ port: 80 }] };
  const cleanup = { finalizer: 'service.kubernetes.io/load-balancer-cleanup' };
  return {
    running: [
      workload('Deployment', 'kube-system/coredns', { nodeName: 'ip-10-0-0-1' }),
      workload('Deployment', 'dns/external-dns', { containers: dnsArgs }),
      operator('kube-system/ebs-csi-controller', { '': ['persistentvolumes'] }),
      operator('karpenter/karpenter', { 'karpenter.sh': ['*'], 'karpenter.k8s.aws': ['*'], '': ['nodes'] }),
    ],
    ...{ machineClass, pool, machine },
    site: add(
      'Kustomization.kustomize.toolkit.fluxcd.io',
      'gitops/site',
      { prune: true },
      { finalizer: 'finalizers.fluxcd.io', status: { inventory: { entries } } },
    ),
    front: add('Service', 'shop/front', balancer, cleanup),
    dashboard: add('Service', 'kube-system/dashboard', balancer, cleanup),
    lookalike: workload('Deployment', 'shop/coredns-dashboard'),
    scratch: workload('Deployment', 'default/scratch'),
    shop: storage('shop', DRIVER),
    metrics: storage('kube-system', DRIVER),
    archive: storage('archive', DRIVER, { policy: 'Retain' }),
  };
});

test('the name must be that of the cluster, and a pattern must match', async () => {
  const errors = await Promise.all(
    [
      ['--whole-cluster', 'prod'],
      [...WHOLE, '--except', 'kube-sistem'],
      [...WHOLE, 'ns/shop'],
    ].map((args) => lab.teardown(['plan', ...args])),
  );
  expect(errors).toMatchObject(
    [/is for the cluster "lab"/, /matches no namespace/, /cannot be combined/].map((words) => ({
      code: 1,
      stderr: expect.stringMatching(words),
    })),
  );
});

test('a caller who cannot see the workloads gets no plan, whatever the flags', async () => {
  const proxy = await lab.startProxy();
  proxy.intercept(
    ({ path }) => path.endsWith('/daemonsets'),
    (_, { reply }) => reply(403, { kind: 'Status', code: 403, message: 'daemonsets is forbidden' }),
  );
  const args = ['plan', ...WHOLE, '--allow-unverified', '--kubeconfig', proxy.kubeconfig];
  const stderr = expect.stringContaining('what has to stay in the cluster without daemonsets.apps');
  expect(await lab.teardown(args)).toMatchObject({ code: 1, stderr });
});

test('several projects, volumes and a GitOps controller are emptied in one command, across a worker kill', async () => {
  const others = [];
  for (const name of ['Argo CD', 'cert-manager', 'Envoy Gateway']) {
    const { stored } = await createCase(lab, PROJECTS[name]);
    others.push({ pairs: PROJECTS[name].before, ...(await playControllers(lab, stored)) });
    lab.onStop(others.at(-1).stop);
  }
  const { ids, stored, begun, gone, reclaimed, areIntact, broken } = await play(lab, platform);
  await lab.kube.patchStatus(stored.get(ids.front), {
    status: { loadBalancer: { ingress: [{ hostname: 'front.elb.example.com' }] } },
  });
  await until('the pod of CoreDNS', async () =>
    (await names('v1', 'Pod', { namespace: 'kube-system' })).some((name) => name.startsWith('coredns')),
  );

  // As Flux does, it applies what is missing, and prunes when it is deleted, unless it is suspended.
  const stopping = new AbortController();
  lab.onStop(() => stopping.abort());
  const acts = [];
  const isActive = (site) => site && !site.spec.suspend;
  await lab.kube.watch(
    stored.get(ids.front),
    async ({ type }) =>
      type === 'DELETED' && isActive(await lab.kube.get(stored.get(ids.site))) && acts.push('applied'),
    stopping.signal,
  );
  await lab.kube.watch(
    stored.get(ids.site),
    ({ object }) => object.metadata.deletionTimestamp && isActive(object) && acts.push('pruned'),
    stopping.signal,
  );

  const blind = await lab.startProxy();
  blind.intercept(
    ({ path, query }) => /\/deployments\b.*external-dns/.test(`${path}?${query}`),
    (_, { reply }) => reply(403, { kind: 'Status', code: 403, message: 'deployments is forbidden' }),
  );
  expect(await lab.teardown(['plan', ...WHOLE, '--kubeconfig', blind.kubeconfig])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Nothing says how long .*external-dns takes/),
  });

  const planned = await planOf(lab, WHOLE);
  expect(planned.refusals).toEqual([]);
  expect(planned.warnings).toContainEqual(expect.stringMatching(/kube-system\/coredns .* only on nodes that will go/));
  expect(planned.stays).toContainEqual({
    object: expect.objectContaining({ name: 'karpenter', kind: 'Deployment' }),
    why: 'it removes nodes',
  });
  const healthy = await leftovers();
  expect([healthy.json.leftovers, healthy.code]).toEqual([[], 0]);

  const id = await startTeardown(lab, WHOLE);
  await until('the first deletions', () => begun.has(ids.front));
  await worker.kill('SIGKILL');
  expect(await lab.teardown(['delete', ...WHOLE, '--except', 'archive', '--yes'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`teardown abort ${handleOf(id)}`),
  });
  expect(id).toMatch(/^delete:set:cluster:/);
  worker = await lab.startWorker();
  const { outcome, receipt } = await untilEnded(lab, id, { timeout: 300_000 });
  expect({ outcome, acts }).toEqual({ outcome: 'clean', acts: [] });

  expect(await names('v1', 'Namespace')).toEqual([
    'default',
    'dns',
    'karpenter',
    'kube-node-lease',
    'kube-public',
    'kube-system',
  ]);
  expect([await names('v1', 'Service'), await names('v1', 'PersistentVolume'), await names('v1', 'Node')]).toEqual([
    ['kubernetes'],
    ['pv-archive'],
    [],
  ]);
  expect(await areIntact(...ids.running)).toBe(true);
  expect([gone.has(ids.scratch), [...reclaimed].sort()]).toEqual([true, [ids.metrics.volume, ids.shop.volume]]);
  const beforePools = [ids.dashboard, ids.metrics.volume, 'Namespace//shop'].map((first) => [first, ids.pool]);
  expect([
    ...broken([...beforePools, [ids.machine, ids.machineClass]]),
    ...others.flatMap((one) => one.broken(one.pairs)),
  ]).toEqual([]);
  expect(receipt.cloud.map(({ fate, id: name }) => `${fate} ${name}`).sort()).toEqual([
    'removed aws:///eu-west-1a/i-0abc',
    'removed front.elb.example.com',
    'removed vol-kube-system',
    'removed vol-shop',
    'retained vol-archive',
  ]);
  const { events } = await lab.temporalClient().workflow.getHandle(id).fetchHistory();
  expect(events.some(({ userMetadata }) => String(userMetadata?.summary?.data).includes('external-dns'))).toBe(true);
});

test('a spared load balancer and a disk that was never bound stay, and the cluster is not called clean', async () => {
  const balancer = make.service('spared', 'front', { type: 'LoadBalancer' });
  const { spec, ...volume } = await lab.kube.get({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: 'pv-archive' },
  });
  const unbound = {
    ...{ apiVersion: volume.apiVersion, kind: volume.kind, metadata: { name: 'unbound' } },
    spec: { ...spec, claimRef: undefined, persistentVolumeReclaimPolicy: 'Delete' },
  };
  await lab.kube.createAll([make.namespace('spared'), balancer, unbound, make.configMap('default', 'notes')]);
  const { code, json } = await lab.teardown(['delete', ...WHOLE, '--except', 'spa*', '--yes', '-o', 'json']);
  const left = json.receipt.leftovers.map(({ object }) => object.name).sort();
  expect([code, json.outcome, left]).toEqual([4, 'incomplete', ['front', 'unbound']]);
  expect(await areUntouched(lab, [balancer, unbound])).toBe(true);
  expect(await lab.kube.get(make.configMap('default', 'notes'))).toBeUndefined();
  await lab.kube.delete(unbound);
  await lab.kube.gone(unbound);
});

test('the example for CI destroys a cluster once it is empty', async () => {
  const example = fileURLToPath(new URL('../../examples/whole-cluster/ci.sh', import.meta.url));
  expect(await paste(lab, `bash ${example} lab kubectl get services -A -o name`)).toMatchObject({
    code: 0,
    stdout: 'service/kubernetes\n',
  });
});

test('leftovers finds each sort, and its commands remove them', async () => {
  const ns = 'ruins';
  const { install, helm } = await openHelm(lab);
  const { spec, ...set } = make.deployment(undefined, 'db');
  const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: make.claim().spec }];
  const stateful = { ...set, kind: 'StatefulSet', spec: { ...spec, serviceName: 'db', volumeClaimTemplates } };
  await install(ns, 'app', [
    stateful,
    make.configMap(undefined, 'kept', { annotations: { 'helm.sh/resource-policy': 'keep' } }),
  ]);
  await until('the claim', () => lab.kube.get(make.claim(ns, 'data-db-0')));
  const found = async () =>
    (await leftovers()).json.leftovers.filter(({ object }) => [ns, undefined].includes(object.namespace));
  const before = (await found()).map(({ object }) => object.name);
  expect(before).toContain('pv-archive');
  expect(before).not.toEqual(expect.arrayContaining([expect.stringMatching(/^(kept|data-db-0)$/)]));

  await helm(['uninstall', 'app', '-n', ns]);
  await lab.kube.gone(make.pod(ns, 'db-0'));
  const definition = make.crd({ group: 'lamps.test', kind: 'Lamp' });
  await lab.kube.installCrd(definition);
  await lab.kube.createAll([
    idleWebhook('unanswered', ns),
    make.roleBinding(ns, 'nobody', { clusterRole: 'view', serviceAccount: 'gone' }),
    make.custom(definition, ns, 'dark', { finalizers: ['lamps.test/off'] }),
    make.claim(ns, 'reports-for-2024'),
  ]);
  const fresh = (await found()).filter(({ object }) => object.name === 'pv-archive' || !before.includes(object.name));
  expect(fresh.map(({ reason, object }) => `${reason} ${object.name}`)).toEqual([
    'released-volume pv-archive',
    'statefulset-gone data-db-0',
    'backend-gone unanswered',
    'accounts-gone nobody',
    'controller-gone dark',
    'release-gone kept',
  ]);
  const runs = await Promise.all(fresh.map(({ remove }) => paste(lab, `${remove} --yes`)));
  expect(runs.map(({ code }) => code)).toEqual(fresh.map(() => 0));
  expect((await found()).map(({ object }) => object.name)).toEqual(before.filter((name) => name !== 'pv-archive'));
});

test('more than 500 namespaces are one plan', async () => {
  await lab.kube.createAll(Array.from({ length: 501 }, (_, index) => make.namespace(`many-${index}`)));
  expect(await planOf(lab, WHOLE)).toMatchObject({
    refusals: [],
    counts: { Namespace: 502 },
  });
});
