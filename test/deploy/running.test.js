import { account, OPERATOR, payerList, tagsFor } from '../lab/accounts.js';
import { ORGANIZATION_ROLE } from '../lab/aws.js';
import { HOME, prepareChart } from '../lab/chart.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { installWidgetOperator, WIDGET_FINALIZER } from '../lab/operator.js';
import { areUntouched, refusalsIn } from '../lab/plans.js';
import { newNamespace } from '../lab/namespaces.js';
import { createShop } from '../lab/pruning.js';
import { policy, route, target } from '../lab/routes.js';
import { asLimitedUser, untilTerminating } from '../lab/stuck.js';
import { startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';
import { endOf, eventsOn, installPresetCrds, workflowFor } from '../lab/watching.js';

const EXPIRED = { annotations: { 'durable-teardown.dev/expires': '2020-01-01' } };
const tenantCrd = make.crd({ group: 'example.com', kind: 'Tenant', scope: 'Cluster' });
let lab, kube, chart, release;

beforeAll(async () => {
  lab = await startLab();
  kube = lab.kube;
  [chart] = await Promise.all([prepareChart(lab), installPresetCrds(lab), kube.installCrd(tenantCrd)]);
});
afterEach(async () => {
  const last = release;
  release = undefined;
  const codes = await last?.stop();
  // Whatever is left would go on under the next release's account.
  const { schedule, workflow } = lab.temporalClient();
  await until('nothing to be left in Temporal', async () => {
    const left = [];
    for await (const { scheduleId } of schedule.list())
      left.push(schedule.getHandle(scheduleId).delete().catch(String));
    for await (const { workflowId } of workflow.list({ query: "ExecutionStatus = 'Running'" }))
      left.push(workflow.getHandle(workflowId).terminate().catch(String));
    return (await Promise.all(left)).length === 0;
  });
  expect(codes).toEqual([0, 0]);
});
afterAll(() => lab?.stop());

const remove = (object) => kube.delete(object).then(() => endOf(lab, object));

/** The account was refused nothing but `expected`, lacks nothing that `config check` knows of, and can go no further. */
async function expectLeastRights(expected = []) {
  expect(release.refusals().filter((refusal) => !expected.includes(refusal))).toEqual([]);
  expect((await release.worker.exec(['config', 'check', '-o', 'json'])).json).toMatchObject({
    missing: [],
    warnings: [],
  });
  const beyond = ['delete namespaces', 'delete secrets default', 'get secrets default', 'create pods default'];
  expect(await release.allowed(beyond)).toEqual([]);
}

test('vitistack-security-policy cleans up after a route, and its worker cannot delete a namespace', async () => {
  const ns = await newNamespace(lab, 'routes');
  const [web, own, shared] = await kube.createAll([
    route(ns, 'web'),
    policy(ns, 'httproute-web', [target('web')]),
    policy(ns, 'shared', [target('web'), target('api')]),
  ]);
  release = await chart.deploy({ config: { rules: [{ preset: 'vitistack-security-policy', namespaces: [ns] }] } });

  expect((await remove(web)).outcome).toBe('clean');
  expect([await kube.get(web), await kube.get(own)]).toEqual([undefined, undefined]);
  expect((await kube.get(shared)).spec.targetRefs).toEqual([target('api')]);
  expect((await eventsOn(lab, web)).map(({ reason }) => reason)).toEqual(['CleanupStarted', 'CleanupFinished']);
  await expectLeastRights();
  expect(await release.allowed([`list secrets ${ns}`, 'delete securitypolicies.gateway.envoyproxy.io'])).toEqual([]);

  const id = await startTeardown(lab, [`namespace/${ns}`, '--allow-unverified']);
  await untilBlocked(lab, id, 'forbidden');
  expect(await areUntouched(lab, [make.namespace(ns), shared])).toBe(true);
});

test('k3k-policy unbinds a namespace', async () => {
  const k3k = (kind, metadata, spec) => kube.create({ apiVersion: 'k3k.io/v1beta1', kind, metadata, spec });
  const bound = await k3k('VirtualClusterPolicy', { name: 'strict', finalizers: ['policy.k3k.io/finalizer'] }, {});
  const ns = await newNamespace(lab, 'bound', { labels: { 'policy.k3k.io/policy-name': 'strict' } });
  const cluster = await k3k('Cluster', { namespace: ns, name: 'virtual' }, {});
  await kube.patchStatus(cluster, { status: { policy: { name: 'strict' } } });
  release = await chart.deploy({ config: { rules: [{ preset: 'k3k-policy' }] } });

  expect(await remove(bound)).toMatchObject({ outcome: 'clean', receipt: { unverified: [] } });
  expect([await kube.get(bound), (await kube.get(cluster)).status.policy]).toEqual([undefined, undefined]);
  expect((await kube.get(make.namespace(ns))).metadata.labels).toEqual({ 'kubernetes.io/metadata.name': ns });
  await expectLeastRights();
});

test('aws-account-operator empties an account with keys from a Secret, marks a denied one, and collects a zombie', async () => {
  const aws = await lab.startAws();
  const [member, denied] = await Promise.all([aws.createAccount(), aws.createAccount()]);
  await member.addRole(ORGANIZATION_ROLE);
  await member.iam.createUser({ UserName: 'admin', Tags: tagsFor('used') });
  const [used, locked, zombie] = await kube.createAll([
    account(OPERATOR, 'used', { awsAccountID: member.id }),
    account(OPERATOR, 'locked', { awsAccountID: denied.id }),
    account(OPERATOR, 'zombie', { accountPool: 'default' }),
    payerList(OPERATOR),
    make.namespace(OPERATOR),
    make.secret(HOME, 'aws', { AWS_ACCESS_KEY_ID: 'lab', AWS_SECRET_ACCESS_KEY: 'lab' }),
  ]);
  const zombies = { enabled: true, minAge: '0s', every: '3s' };
  const rule = { preset: 'aws-account-operator', namespaces: [OPERATOR], with: { zombies }, retry: { attempts: 1 } };
  release = await chart.deploy({ config: { rules: [rule] }, aws: { credentialsSecret: { name: 'aws' } } });

  await kube.delete(locked);
  expect((await remove(used)).outcome).toBe('clean');
  expect([await kube.get(used), await member.principals()]).toEqual([undefined, [ORGANIZATION_ROLE]]);
  await kube.gone(zombie);
  await until('the condition', async () => (await kube.get(locked)).status.conditions[0].type === 'AccountClientError');
  await expectLeastRights();
  expect(await release.allowed([`get configmaps ${OPERATOR} other`, 'list secrets default'])).toEqual([]);
});

test('a hand-written rule, an expiry and a scheduled prune delete their kinds, and see what those own go', async () => {
  const [ns, shop] = await Promise.all([newNamespace(lab, 'preview'), createShop(lab)]);
  const label = 'example.com/tenant';
  const [tenant, dependant, web, service, claim, lasting] = await kube.createAll([
    make.custom(tenantCrd, undefined, 'acme'),
    make.serviceAccount(ns, 'acme', { labels: { [label]: 'acme' } }),
    make.deployment(ns, 'web', EXPIRED),
    make.service(ns, 'web', EXPIRED),
    make.claim(ns, 'data', EXPIRED),
    make.deployment(ns, 'lasting'),
  ]);
  const podsOfWeb = () => kube.list('v1', 'Pod', { namespace: ns, labelSelector: 'app=web' });
  const held = await until('a pod', async () => (await podsOfWeb())[0]);
  await kube.patch(held, { metadata: { finalizers: ['example.com/slow'] } });
  const cleanup = { type: 'dependants', kinds: ['serviceaccounts'], label, allowUnverified: true };
  const config = {
    rules: [{ name: 'own', kinds: ['tenants.example.com'], finalizer: label, addFinalizer: true, cleanup }],
    expire: [{ kinds: ['deployments', 'services', 'persistentvolumeclaims'], namespaces: [ns] }],
    prune: [{ name: 'shop', every: '3s', provider: shop.provider }],
  };
  release = await chart.deploy({ config });

  await until('the finalizer', async () => (await kube.get(tenant)).metadata.finalizers);
  expect((await remove(tenant)).outcome).toBe('clean');
  await untilTerminating(lab, held);
  await kube.patch(held, { metadata: { finalizers: null } });
  for (const object of [web, service, claim]) {
    const { outcome, receipt } = await endOf(lab, object, 'delete');
    expect([outcome, receipt.unverified, await kube.get(object)]).toEqual(['clean', [], undefined]);
  }
  await kube.gone(shop.map('stale'));
  expect([await kube.get(dependant), await podsOfWeb(), await shop.names()]).toEqual([undefined, [], ['wanted']]);
  expect(await areUntouched(lab, [lasting])).toBe(true);
  // What they own is the garbage collector's to delete, and is read through lists.
  const owned = ['replicasets', 'pods', 'endpointslices'];
  await expectLeastRights(owned.flatMap((kind) => ['delete', 'get', 'watch'].map((verb) => `${verb} ${kind}`)));
});

test('a worker that is limited to a namespace keeps an operator that reaches beyond it', async () => {
  const [ns, tenant] = [make.uniqueName('operators'), make.uniqueName('tenant')];
  const far = await installWidgetOperator(lab, { namespace: tenant, operatorNamespace: ns, widgets: 1 });
  const near = await installWidgetOperator(lab, { namespace: make.uniqueName('preview'), widgets: 0 });
  const namespaces = [ns, near.deployment.metadata.namespace];
  const expire = ({ deployment }) => kube.patch(deployment, { metadata: EXPIRED });
  release = await chart.deploy({ config: { expire: [{ kinds: ['deployments'], namespaces }] } });
  await Promise.all([far, near].map(expire));

  const refusal = await until('the refusal', async () =>
    (await eventsOn(lab, far.deployment)).find(({ reason }) => reason === 'ExpiryRefused'),
  );
  expect(refusal.message).toContain('may still serve widgets.example.com that cannot be listed');
  expect((await endOf(lab, near.deployment, 'delete')).outcome).toBe('clean');
  expect([await kube.get(near.deployment), await areUntouched(lab, [far.deployment])]).toEqual([undefined, true]);

  // This caller cannot even see the operator's rights, so only the worker finds out.
  const caller = await asLimitedUser(lab, ns, [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
  const target = ['deploy/widget-operator', '-n', ns, '--cluster-id', lab.clusterId];
  const id = await startTeardown(lab, target, caller);
  expect((await untilBlocked(lab, id, 'protected')).blockers[0].evidence).toEqual(['Guard: unreadable']);
  expect(await areUntouched(lab, [far.deployment])).toBe(true);
  await startTeardown(lab, [...target, '--allow-unverified'], caller);
  expect((await untilEnded(lab, id)).receipt.unverified).toMatchObject([
    { what: expect.stringMatching(/^other users/) },
  ]);
  expect(await kube.get(far.deployment)).toBeUndefined();
  await Promise.all([far.stop(), near.stop()]);
});

test('an operator that was kept unseen goes by itself once the worker may list its kind', async () => {
  const [ns, tenant] = [make.uniqueName('operators'), make.uniqueName('tenant')];
  const operator = await installWidgetOperator(lab, { namespace: tenant, operatorNamespace: ns, widgets: 0 });
  release = await chart.deploy({ rbac: { deleteAnythingIn: [ns] } });
  const caller = await asLimitedUser(lab, ns, [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
  const id = await startTeardown(lab, ['deploy/widget-operator', '-n', ns, '--cluster-id', lab.clusterId], caller);
  expect((await untilBlocked(lab, id, 'protected')).blockers[0].evidence).toEqual(['Guard: unreadable']);

  const groups = ['example.com', 'rbac.authorization.k8s.io'];
  const subjects = [{ kind: 'Group', name: `system:serviceaccounts:${HOME}` }];
  const rights = await kube.createAll([
    make.clusterRole(ns, [{ apiGroups: groups, resources: ['*'], verbs: ['list'] }]),
    { ...make.clusterRoleBinding(ns, { clusterRole: ns }), subjects },
  ]);
  expect([(await untilEnded(lab, id)).outcome, await kube.get(operator.deployment)]).toEqual(['clean', undefined]);
  await Promise.all([operator.stop(), ...rights.map((one) => kube.delete(one))]);
});

test('with clusterWide a claim expires, and the worker sees its volume go', async () => {
  const ns = await newNamespace(lab, 'disks');
  const claim = await kube.create(make.claim(ns, 'data', EXPIRED));
  const claimRef = { namespace: ns, name: 'data', uid: claim.metadata.uid };
  const volume = await kube.create(make.csiVolume(ns, 'disks.example.com', claimRef));
  await until('the claim to be bound', async () => (await kube.get(claim)).status.phase === 'Bound');
  const config = { expire: [{ kinds: ['persistentvolumeclaims'], namespaces: [ns] }] };
  release = await chart.deploy({ config, rbac: { clusterWide: true } });

  await kube.gone(claim);
  await kube.delete(volume);
  expect(await endOf(lab, claim, 'delete')).toMatchObject({
    outcome: 'clean',
    receipt: { counts: { deleted: 2 }, unverified: [] },
  });
});

test('adoption names the controller that holds up a namespace, and can delete nothing', async () => {
  const ns = make.uniqueName('stuck');
  const operator = await installWidgetOperator(lab, { namespace: ns, operatorNamespace: `${ns}-system`, widgets: 1 });
  await operator.stop();
  await kube.patch(operator.deployment, { spec: { replicas: 0 } });
  release = await chart.deploy({ config: { adopt: [{ kinds: ['namespaces'], namespaces: [ns], after: '1s' }] } });

  const stuck = await kube.delete(make.namespace(ns));
  const id = await workflowFor(lab, stuck, 'delete');
  const { blockers } = await untilBlocked(lab, id, 'finalizer-pending');
  expect(blockers.find(({ finalizer }) => finalizer === WIDGET_FINALIZER)).toMatchObject({
    message: expect.stringContaining('widget-operator'),
    evidence: expect.arrayContaining([expect.stringContaining('The finalizer was added by')]),
  });
  await kube.patch(operator.widgets[0], { metadata: { finalizers: null } });
  await kube.gone(stuck);
  await lab
    .temporalClient()
    .workflow.getHandle(id)
    .signal('retry')
    .catch(() => undefined);
  expect((await untilEnded(lab, id)).receipt.unverified).toEqual([]);
  await expectLeastRights(['get widgets']);
});

test('with deleteAnything a namespace expires in order, but the worker keeps its own namespace and rights', async () => {
  const ns = make.uniqueName('preview');
  const operator = await installWidgetOperator(lab, { namespace: ns });
  release = await chart.deploy({ config: { expire: [{ kinds: ['namespaces'] }] }, rbac: { deleteAnything: true } });
  const [preview, home] = await Promise.all(
    [ns, HOME].map((name) => kube.patch(make.namespace(name), { metadata: EXPIRED })),
  );

  expect((await endOf(lab, preview, 'delete')).outcome).toBe('clean');
  expect([await kube.get(preview), [...operator.external]]).toEqual([undefined, []]);
  const { message } = await until('the refusal', async () => (await eventsOn(lab, home))[0]);
  expect(message).toContain('is where the worker itself runs');

  const binding = make.clusterRoleBinding(`durable-teardown:${HOME}:${release.name}:delete-anything`, {});
  const targets = [`deployment/${release.name}-worker`, `clusterrolebinding/${binding.metadata.name}`];
  const { code, json } = await lab.teardown(['delete', ...targets, '-n', HOME, '--yes', '-o', 'json']);
  expect([code, refusalsIn(json).sort()]).toEqual([
    3,
    [`protect-marker ${binding.metadata.name}`, `protect-marker ${release.name}-worker`],
  ]);
  expect(await areUntouched(lab, [home, binding])).toBe(true);
  expect(release.refusals()).toEqual([]);
  expect((await release.worker.exec(['config', 'check'])).code).toBe(0);
});
