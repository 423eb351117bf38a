import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { MANAGED_BY, OPT_IN, policy, route, ROUTE_FINALIZER, target } from '../lab/routes.js';
import { productWrites, untilBlocked, untilEnded } from '../lab/teardowns.js';
import {
  endOf,
  eventsOn,
  installPresetCrds,
  runsFor,
  startWatcher,
  workflowFor,
  writeConfig,
} from '../lab/watching.js';

const OTHER = 'example.com/other';
const BINDING = 'policy.k3k.io/policy-name';
const PSA = 'pod-security.kubernetes.io/';
let lab, kube, proxy;

beforeAll(async () => {
  lab = await startLab();
  kube = lab.kube;
  proxy = await lab.startProxy();
  await installPresetCrds(lab);
  const retry = { attempts: 3, interval: '100ms' };
  const config = writeConfig(lab, {
    rules: ['vitistack-security-policy', 'k3k-policy'].map((preset) => ({ preset, retry })),
  });
  await Promise.all([lab.startWorker(['--kubeconfig', proxy.kubeconfig]), startWatcher(lab, config)]);
});
afterAll(() => lab?.stop());

async function newNamespace(meta) {
  return (await kube.create(make.namespace(make.uniqueName('ns'), meta))).metadata.name;
}
const namesIn = (list) => list.map(({ object }) => object.name).sort();
const annotate = (object, annotations) => kube.patch(object, { metadata: { annotations } });
const refuse = (_, { reply }) => reply(403, { kind: 'Status', message: 'refused for the test' });

describe('routes', () => {
  test.concurrent('kubectl delete removes the own policy, detaches shared ones and disturbs nothing else', async () => {
    const ns = await newNamespace();
    const web = await kube.create(route(ns, 'web', { finalizers: [OTHER, ROUTE_FINALIZER, `${OTHER}-2`] }));
    const policies = [
      policy(ns, 'httproute-web', [target('web')]),
      policy(ns, 'web', { targetRef: target('web') }),
      policy(ns, 'shared', [target('api'), target('web'), { ...target('web'), sectionName: 'admin' }]),
      policy(ns, 'selecting', {
        targetRefs: [target('web')],
        targetSelectors: [{ kind: 'HTTPRoute', matchLabels: { a: 'b' } }],
      }),
      policy(ns, 'hand-written', [target('web')]),
      policy(ns, 'grpcroute-web', [target('web', 'GRPCRoute')]),
    ];
    await kube.createAll(policies);

    const deleted = await lab.kubectl(['delete', 'httproute', 'web', '-n', ns, '--wait=false']);
    expect(deleted.code).toBe(0);
    const report = await endOf(lab, web);

    const [own, bare, shared, selecting, handWritten, namesake] = await Promise.all(policies.map(kube.get));
    expect([own, bare]).toEqual([undefined, undefined]);
    expect(shared.spec.targetRefs).toEqual([target('api')]);
    expect(Object.keys(selecting.spec).sort()).toEqual(['authorization', 'targetSelectors']);
    expect([handWritten, namesake].map(({ metadata }) => metadata.generation)).toEqual([1, 1]);
    expect((await kube.get(web)).metadata.finalizers).toEqual([OTHER, `${OTHER}-2`]);
    expect(report).toMatchObject({
      outcome: 'clean',
      trigger: 'deleted',
      receipt: { counts: { deleted: 2, changed: 2, released: 0 } },
    });
    expect(namesIn(report.receipt.leftovers)).toEqual(['hand-written']);
    expect(
      productWrites(lab, ns)
        .filter(({ resource }) => resource !== 'events')
        .at(-1),
    ).toMatchObject({ verb: 'patch', name: 'web', resource: 'httproutes' });
    expect((await eventsOn(lab, web)).map(({ reason }) => reason)).toEqual(['CleanupStarted', 'CleanupFinished']);
  });

  test.concurrent.each(['GRPCRoute', 'Gateway'])('a deleted %s loses its policy and goes', async (kind) => {
    const ns = await newNamespace();
    const object = await kube.create(route(ns, 'edge', { kind }));
    const own = await kube.create(policy(ns, `${kind.toLowerCase()}-edge`, [target('edge', kind)]));
    await kube.delete(object);
    await kube.gone(object);
    expect(await kube.get(own)).toBeUndefined();
  });

  test.concurrent('a route can opt out and in repeatedly, and only its own policy is touched', async () => {
    const ns = await newNamespace();
    const web = await kube.create(route(ns, 'web'));
    const shared = await kube.create(policy(ns, 'shared', [target('web'), target('api')]));
    for (const value of [null, '', null]) {
      await kube.patch(web, { metadata: route(ns, 'web').metadata });
      const own = await kube.create(policy(ns, 'httproute-web', [target('web')]));
      await annotate(web, { [OPT_IN]: value, 'example.com/note': 'mine' });
      const { metadata } = await until('the release', async () => {
        const stored = await kube.get(web);
        return !stored.metadata.finalizers && stored;
      });
      expect(await kube.get(own)).toBeUndefined();
      expect(metadata.annotations[MANAGED_BY]).toBeUndefined();
      expect(metadata.annotations['example.com/note']).toBe('mine');
    }
    expect((await kube.get(shared)).metadata.generation).toBe(1);
    const report = await endOf(lab, web);
    expect(report).toMatchObject({ outcome: 'clean', trigger: 'opted-out' });
    expect(namesIn(report.receipt.leftovers)).toEqual(['shared']);
  });

  test.concurrent('a route that opts back in during its cleanup keeps its policy and finalizer', async () => {
    const ns = await newNamespace();
    const web = await kube.create(route(ns, 'web'));
    const own = await kube.create(policy(ns, 'httproute-web', [target('web')]));
    const readsPolicy = ({ method, path }) =>
      method === 'GET' && path.endsWith(`/${ns}/securitypolicies/httproute-web`);
    const rule = proxy.intercept(readsPolicy, () => annotate(web, { [OPT_IN]: 'allow' }));
    await annotate(web, { [OPT_IN]: null });

    expect(await endOf(lab, web)).toMatchObject({ outcome: 'clean', note: expect.stringContaining('opted back in') });
    expect(rule.hits).toBe(1);
    expect(await kube.get(own)).toBeDefined();
    expect((await kube.get(web)).metadata.finalizers).toEqual([ROUTE_FINALIZER]);
  });

  test.concurrent('a policy that gains a target just before its deletion is detached instead', async () => {
    const ns = await newNamespace();
    const web = await kube.create(route(ns, 'web'));
    const own = await kube.create(policy(ns, 'httproute-web', [target('web')]));
    const gainTarget = () => kube.patch(own, { spec: { targetRefs: [target('web'), target('api')] } });
    const rule = proxy.intercept(({ method, path }) => method === 'DELETE' && path.includes(ns), gainTarget, {
      times: 1,
    });
    await kube.delete(web);
    await kube.gone(web);
    expect(rule.hits).toBe(1);
    expect((await kube.get(own)).spec.targetRefs).toEqual([target('api')]);
  });

  test.concurrent('a list that fails holds the finalizer, and the cleanup resumes by itself', async () => {
    const ns = await newNamespace();
    const web = await kube.create(route(ns, 'web'));
    const own = await kube.create(policy(ns, 'httproute-web', [target('web')]));
    const rule = proxy.intercept(({ path }) => path.endsWith(`/${ns}/securitypolicies`), refuse);
    await kube.delete(web);
    const id = await workflowFor(lab, web);
    const { blockers } = await untilBlocked(lab, id, 'cleanup-failing');
    expect(blockers).toMatchObject([
      {
        object: { name: 'web' },
        finalizer: ROUTE_FINALIZER,
        evidence: [expect.stringContaining('refused for the test')],
      },
    ]);
    expect((await kube.get(web)).metadata.finalizers).toEqual([ROUTE_FINALIZER]);

    rule.remove();
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { leftovers: [] } });
    expect([await kube.get(own), await kube.get(web)]).toEqual([undefined, undefined]);
    expect((await eventsOn(lab, web)).map(({ reason }) => reason)).toEqual([
      'CleanupStarted',
      'CleanupBlocked',
      'CleanupFinished',
    ]);
  });

  test.concurrent('a protected policy blocks, and a release ends forced with the policy listed', async () => {
    const ns = await newNamespace();
    const web = await kube.create(route(ns, 'web'));
    const own = await kube.create(
      policy(ns, 'httproute-web', [target('web')], { labels: { 'durable-teardown.dev/protect': 'true' } }),
    );
    await kube.delete(web);
    const id = await workflowFor(lab, web);
    await untilBlocked(lab, id, 'protected');
    const input = JSON.stringify({ finalizer: ROUTE_FINALIZER, reason: 'the policy stays', by: 'on-call' });
    expect(
      (await lab.temporal(['workflow', 'signal', '--workflow-id', id, '--name', 'release', '--input', input])).code,
    ).toBe(0);

    const { outcome, receipt } = await untilEnded(lab, id);
    expect(outcome).toBe('forced');
    expect(receipt.decisions).toMatchObject([
      { action: 'release', by: 'on-call', uids: [web.metadata.uid], mayLeak: expect.stringContaining('httproute-web') },
    ]);
    expect(namesIn(receipt.leftovers)).toEqual(['httproute-web']);
    expect(await kube.get(own)).toBeDefined();
    expect(await kube.get(web)).toBeUndefined();
  });

  test.concurrent(
    'a route deleted while its opt-out is blocked gets the cleanup of a deletion, in the same workflow',
    async () => {
      const ns = await newNamespace();
      const web = await kube.create(route(ns, 'web'));
      const shared = await kube.create(policy(ns, 'shared', [target('web'), target('api')]));
      const rule = proxy.intercept(({ path }) => path.endsWith(`/${ns}/securitypolicies`), refuse);
      await annotate(web, { [OPT_IN]: null });
      const id = await workflowFor(lab, web);
      await untilBlocked(lab, id);
      await kube.delete(web);
      rule.remove();
      expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', trigger: 'deleted' });
      expect((await kube.get(shared)).spec.targetRefs).toEqual([target('api')]);
      expect(await runsFor(lab, web)).toHaveLength(1);
    },
  );

  test.concurrent(
    'a blocked cleanup whose finalizer someone strips ends forced, with what it could not do',
    async () => {
      const ns = await newNamespace();
      const web = await kube.create(route(ns, 'web'));
      await kube.create(
        policy(ns, 'shared', [target('web'), target('api')], { labels: { 'durable-teardown.dev/protect': 'true' } }),
      );
      await kube.delete(web);
      const { id } = await untilBlocked(lab, await workflowFor(lab, web), 'protected');
      await kube.patch(web, { metadata: { finalizers: null } });
      const { outcome, receipt } = await untilEnded(lab, id);
      expect([outcome, namesIn(receipt.leftovers)]).toEqual(['forced', ['shared']]);
    },
  );

  test.concurrent('teardown delete of a route waits for the one cleanup', async () => {
    const ns = await newNamespace();
    const web = await kube.create(route(ns, 'web'));
    const own = await kube.create(policy(ns, 'httproute-web', [target('web')]));
    const { json } = await lab.teardown(['delete', 'httproute/web', '-n', ns, '--yes', '-o', 'json']);
    expect(json.outcome).toBe('clean');
    expect(await kube.get(own)).toBeUndefined();
    expect((await endOf(lab, web)).outcome).toBe('clean');
    expect(await runsFor(lab, web)).toHaveLength(1);
  });
});

describe('namespace policies', () => {
  const psa = (level) => ({
    [`${PSA}enforce`]: level,
    [`${PSA}enforce-version`]: 'latest',
    [`${PSA}warn`]: level,
    [`${PSA}warn-version`]: 'latest',
    [`${PSA}audit`]: level,
  });
  const labelsOf = async (name) => (await kube.get(make.namespace(name))).metadata.labels;

  function createPolicy(spec, finalizers = []) {
    const metadata = { name: make.uniqueName('policy'), finalizers: ['policy.k3k.io/finalizer', ...finalizers] };
    return kube.create({ apiVersion: 'k3k.io/v1beta1', kind: 'VirtualClusterPolicy', metadata, spec });
  }

  async function bind({ metadata: { name } }, labels) {
    const ns = await newNamespace({ labels: { [BINDING]: name, ...labels } });
    const cluster = await kube.create({
      apiVersion: 'k3k.io/v1beta1',
      kind: 'Cluster',
      metadata: { namespace: ns, name: 'virtual' },
      spec: {},
    });
    await kube.patchStatus(cluster, { status: { policyName: name, policy: { name } } });
    return { ns, cluster };
  }

  test.concurrent('kubectl delete unbinds every namespace, with the label last', async () => {
    const [bound, other] = await Promise.all([
      createPolicy({ podSecurityAdmissionLevel: 'baseline' }, [OTHER]),
      createPolicy({}),
    ]);
    const [plain, stricter, foreign] = await Promise.all([
      bind(bound, psa('baseline')),
      bind(bound, psa('restricted')),
      bind(other, psa('baseline')),
    ]);
    expect((await lab.kubectl(['delete', 'virtualclusterpolicy', bound.metadata.name, '--wait=false'])).code).toBe(0);
    const report = await endOf(lab, bound);

    expect(report.outcome).toBe('clean');
    expect(await labelsOf(plain.ns)).toEqual({ 'kubernetes.io/metadata.name': plain.ns, [`${PSA}audit`]: 'baseline' });
    expect(await labelsOf(stricter.ns)).toEqual({ 'kubernetes.io/metadata.name': stricter.ns, ...psa('restricted') });
    expect(namesIn(report.receipt.leftovers)).toEqual([stricter.ns]);
    const { status } = await kube.get(plain.cluster);
    expect([status.policy, status.policyName]).toEqual([undefined, bound.metadata.name]);
    expect(productWrites(lab, plain.ns).map(({ resource, subresource }) => [resource, subresource])).toEqual([
      ['clusters', 'status'],
      ['namespaces', undefined],
    ]);
    expect(productWrites(lab, foreign.ns)).toEqual([]);
    expect(await kube.get(bound)).toMatchObject({
      metadata: { finalizers: [OTHER] },
      status: { conditions: [{ type: 'Ready', status: 'False', reason: 'Terminating' }] },
    });
  });

  test.concurrent("a namespace's own warning level stays where the policy has set no level", async () => {
    const bound = await createPolicy({ podSecurityAdmissionLevel: 'privileged' });
    const { ns } = await bind(bound, { [`${PSA}warn`]: 'restricted' });
    await kube.delete(bound);
    expect(namesIn((await endOf(lab, bound)).receipt.leftovers)).toEqual([ns]);
    expect(await labelsOf(ns)).toEqual({ 'kubernetes.io/metadata.name': ns, [`${PSA}warn`]: 'restricted' });
  });

  test.concurrent(
    'Pod Security labels stay when the policy set none, and a condition that fails stops nothing',
    async () => {
      const bound = await createPolicy({});
      const { ns } = await bind(bound, psa('baseline'));
      const rule = proxy.intercept(({ path }) => path.endsWith(`${bound.metadata.name}/status`), refuse);
      await kube.delete(bound);
      const { outcome, receipt } = await endOf(lab, bound);
      expect([outcome, rule.hits]).toEqual(['clean', 1]);
      expect(receipt.unverified).toMatchObject([{ what: 'the condition Ready' }]);
      expect(await labelsOf(ns)).toEqual({ 'kubernetes.io/metadata.name': ns, ...psa('baseline') });
    },
  );

  test.concurrent('throttling releases nothing, and a condition that is set late leaves no doubt', async () => {
    const bound = await createPolicy({});
    const { ns } = await bind(bound);
    const throttle = (_, { reply }) => reply(429, { kind: 'Status', message: 'slow down' }, { 'retry-after': '0.05' });
    const troubles = [
      proxy.intercept(({ method, path }) => method === 'PATCH' && path.includes(`/${ns}/clusters/`), throttle),
      proxy.intercept(({ path }) => path.endsWith(`${bound.metadata.name}/status`), refuse),
    ];
    await kube.delete(bound);
    const id = await workflowFor(lab, bound);
    const blocked = await untilBlocked(lab, id, 'cleanup-failing');
    expect(blocked.receipt.unverified).toContainEqual(expect.objectContaining({ what: 'the condition Ready' }));
    expect((await kube.get(bound)).metadata.finalizers).toEqual(bound.metadata.finalizers);

    for (const trouble of troubles) trouble.remove();
    await lab.temporalClient().workflow.getHandle(id).signal('retry');
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { unverified: [] } });
    expect((await labelsOf(ns))[BINDING]).toBeUndefined();
  });

  test.concurrent('the attempt after a long Retry-After waits for its end', async () => {
    const bound = await createPolicy({});
    const { ns } = await bind(bound);
    proxy.intercept(
      ({ method, path }) => method === 'PATCH' && path.endsWith(`/namespaces/${ns}`),
      (_, { reply }) => reply(429, { kind: 'Status', message: 'slow down' }, { 'retry-after': '90' }),
    );
    await kube.delete(bound);
    const handle = lab.temporalClient().workflow.getHandle(await workflowFor(lab, bound));
    const waiting = await until('the first attempt to fail', async () =>
      (await handle.describe()).raw.pendingActivities.find(({ lastFailure }) => lastFailure),
    );
    expect(Number(waiting.lastFailure.applicationFailureInfo.nextRetryDelay.seconds)).toBe(90);
    expect((await kube.get(bound)).metadata.finalizers).toEqual(bound.metadata.finalizers);
  });

  test.concurrent('only a failing namespace is retried, and it keeps its label when the rule gives up', async () => {
    const bound = await createPolicy({});
    const [good, bad] = await Promise.all([bind(bound), bind(bound)]);
    const rule = proxy.intercept(
      ({ method, path }) => method === 'PATCH' && path.includes(`/${bad.ns}/clusters/`),
      refuse,
    );
    await kube.delete(bound);
    const { outcome, receipt } = await endOf(lab, bound);

    expect([outcome, rule.hits]).toEqual(['forced', 3]);
    expect(proxy.requests.filter(({ path }) => path.endsWith(`/${good.ns}/clusters`))).toHaveLength(1);
    expect((await labelsOf(good.ns))[BINDING]).toBeUndefined();
    expect((await labelsOf(bad.ns))[BINDING]).toBe(bound.metadata.name);
    expect(receipt).toMatchObject({
      counts: { changed: 2, left: 1, released: 1 },
      leftovers: [{ object: { name: bad.ns }, why: expect.stringContaining('Cluster') }],
      decisions: [{ action: 'release', by: 'rule k3k-policy' }],
    });
    expect(await kube.get(bound)).toBeUndefined();
  });
});
