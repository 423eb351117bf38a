import { join } from 'node:path';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { newNamespace } from '../lab/namespaces.js';
import { paste } from '../lab/pasting.js';
import { applied, writeManifests } from '../lab/pruning.js';
import * as stuck from '../lab/stuck.js';
import { productWrites, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';

const { explain, named, suggestion } = stuck;
// It does not exist, so the API server has no address to dial.
const MISSING_SERVICE = { namespace: 'default', name: 'uninstalled' };
const UNPROMPTED = { outcome: 'clean', receipt: { decisions: [] } };
let lab;

beforeAll(async () => {
  lab = await startLab();
  await lab.startWorker();
});
afterAll(() => lab?.stop());

async function configMapIn(prefix, meta) {
  const namespace = await newNamespace(lab, prefix);
  return { namespace, object: await lab.kube.create(make.configMap(namespace, 'a', meta)) };
}

test.concurrent('a dead conversion webhook is named with its CRD and backend, only where it has objects', async () => {
  const [{ namespace }, healthy] = await Promise.all([configMapIn('conversion'), configMapIn('conversion')]);
  const crd = await lab.kube.installCrd(make.crd({ group: 'parts.test', kind: 'Cog' }));
  const cog = await lab.kube.create(make.custom(crd, namespace, 'old'));
  const [v1] = crd.spec.versions;
  const webhook = { conversionReviewVersions: ['v1'], clientConfig: { service: MISSING_SERVICE } };
  const versions = [
    { ...v1, storage: false },
    { ...v1, name: 'v2' },
  ];
  await lab.kube.patch(crd, { spec: { versions, conversion: { strategy: 'Webhook', webhook } } });
  await until('conversion to fail', async () => {
    const { body } = await lab.kube.request('GET', `/apis/parts.test/v2/namespaces/${namespace}/cogs/old`);
    return body.message.includes('conversion webhook');
  });

  const [report, control, id] = await Promise.all([
    explain(lab, [`namespace/${namespace}`]),
    explain(lab, [`namespace/${healthy.namespace}`]),
    startTeardown(lab, [`namespace/${namespace}`, '--stuck-after', '1s']),
  ]);
  expect(named(report)).toEqual(['conversion-unreachable CustomResourceDefinition/cogs.parts.test']);
  expect(report.blockers[0].message).toContain('Service default/uninstalled does not exist');
  expect(control).toMatchObject({ code: 0, blockers: [] });
  expect(named(await untilBlocked(lab, id))).toEqual(named(report));

  expect(await paste(lab, suggestion(report.blockers[0], /^kubectl patch/))).toMatchObject({ code: 0 });
  expect(await untilEnded(lab, id)).toMatchObject(UNPROMPTED);
  expect(await lab.kube.get(cog)).toBeUndefined();
});

test.concurrent(
  'an admission webhook that outlived its Service is named with configuration, verb and backend until repaired',
  async () => {
    const { namespace, object } = await configMapIn('dead');
    await lab.kube.create(stuck.webhookFor(namespace, { service: MISSING_SERVICE }));
    await stuck.untilDeleteIsRefused(lab, object);

    const report = await explain(lab, ['configmap/a', '-n', namespace]);
    expect(named(report)).toEqual([`webhook-unreachable ValidatingWebhookConfiguration/${namespace}`]);
    expect(report.blockers[0].message).toMatch(
      /Webhook dead-\w+\.example\.com .* DELETE of configmaps .* default\/uninstalled does not exist/,
    );
    expect(productWrites(lab, namespace)).toEqual([]);

    const id = await startTeardown(lab, ['configmap/a', '-n', namespace]);
    const blocked = await untilBlocked(lab, id);
    expect(named(blocked)).toEqual(named(report));
    expect(await paste(lab, suggestion(blocked.blockers[0], /^kubectl patch/))).toMatchObject({ code: 0 });
    expect(await untilEnded(lab, id)).toMatchObject(UNPROMPTED);
  },
);

test.concurrent(
  'an admission webhook that holds only the ConfigMap of every namespace is found behind the namespace',
  async () => {
    const namespace = await newNamespace(lab, 'empty');
    const rootCa = await until('the root CA to be published', () =>
      lab.kube.get(make.configMap(namespace, 'kube-root-ca.crt')),
    );
    await lab.kube.create(stuck.webhookFor(namespace, { service: MISSING_SERVICE }));
    await stuck.untilDeleteIsRefused(lab, rootCa);
    await lab.kube.delete(make.namespace(namespace));
    await stuck.untilNamespaceReports(lab, namespace, 'NamespaceDeletionContentFailure');

    const report = await explain(lab, ['-n', namespace]);
    expect(named(report)).toEqual([`webhook-unreachable ValidatingWebhookConfiguration/${namespace}`]);
    expect(await paste(lab, suggestion(report.blockers[0], /^kubectl delete/))).toMatchObject({ code: 0 });
    await lab.kube.gone(make.namespace(namespace));
  },
);

test.concurrent(
  'a refusal that is older than the webhook configuration claims nothing that is no longer so',
  async () => {
    const { namespace, object } = await configMapIn('stale');
    const configuration = await lab.kube.create(stuck.webhookFor(namespace, { service: MISSING_SERVICE }));
    await stuck.untilDeleteIsRefused(lab, object);
    const refusal = await lab.kube.request('DELETE', `/api/v1/namespaces/${namespace}/configmaps/a`);
    // A live webhook gives `explain` its reason to try a dry run, whatever becomes of the dead one.
    const live = stuck.webhookFor(namespace, (await lab.startWebhook(() => ({ allowed: true }))).clientConfig, {
      name: 'live.example.com',
    });
    await lab.kube.create({ ...live, metadata: { name: `${namespace}-live` } });
    // The cache of admission lags for too short a time to be caught, so the proxy repeats its answer.
    const proxy = await lab.startProxy();
    proxy.intercept(
      ({ method }) => method === 'DELETE',
      (_, { reply }) => reply(refusal.status, refusal.body),
    );
    const blockerNow = async () =>
      (await explain(lab, ['configmap/a', '-n', namespace, '--kubeconfig', proxy.kubeconfig])).blockers[0];
    const change = (fields) =>
      lab.kube.patch(configuration, { webhooks: [{ ...configuration.webhooks[0], ...fields }] });

    await change({ failurePolicy: 'Ignore' });
    const ignored = await blockerNow();
    expect(ignored.message).toMatch(/could not be reached .* failurePolicy is now Ignore/);
    expect(JSON.stringify(ignored)).not.toMatch(/is Fail|kubectl (patch|delete)/);

    await change({ rules: [{ ...configuration.webhooks[0].rules[0], resources: ['secrets'] }] });
    const narrowed = await blockerNow();
    expect(narrowed.message).toMatch(/has failed a request for ConfigMap/);
    expect(JSON.stringify(narrowed)).not.toMatch(/rules match|must approve/);

    await lab.kube.delete(configuration);
    expect((await blockerNow()).message).toMatch(/is no longer configured/);
  },
);

test.concurrent(
  'an admission webhook that holds the contents of a namespace is not said to match the namespace',
  async () => {
    const namespace = await newNamespace(lab, 'contents');
    const rootCa = await until('the root CA to be published', () =>
      lab.kube.get(make.configMap(namespace, 'kube-root-ca.crt')),
    );
    // With a condition, and for a reader who may not try a dry run, only the namespace's own status shows the refusal.
    const matchConditions = [{ name: 'always', expression: 'true' }];
    await lab.kube.create(stuck.webhookFor(namespace, { service: MISSING_SERVICE }, { matchConditions }));
    await stuck.untilDeleteIsRefused(lab, rootCa);
    await lab.kube.delete(make.namespace(namespace));
    await stuck.untilNamespaceReports(lab, namespace, 'NamespaceDeletionContentFailure');
    const proxy = await lab.startProxy();
    proxy.intercept(
      ({ path }) => path.endsWith('accessreviews'),
      (_, { reply }) => reply(201, { status: { allowed: false } }),
    );

    const { blockers } = await explain(lab, ['-n', namespace, '--kubeconfig', proxy.kubeconfig]);
    expect(blockers).toMatchObject([
      { cause: 'webhook-unreachable', object: { kind: 'ValidatingWebhookConfiguration' } },
    ]);
    expect(JSON.stringify(blockers)).not.toMatch(/DELETE of namespaces|rules match Namespace/);
    expect(await paste(lab, suggestion(blockers[0], /^kubectl delete/))).toMatchObject({ code: 0 });
  },
);

test.concurrent('a dead webhook whose rules name only another version is not reported', async () => {
  const { namespace } = await configMapIn('version');
  const rules = [{ apiGroups: [''], apiVersions: ['v2'], resources: ['configmaps'], operations: ['DELETE'] }];
  await lab.kube.create(stuck.webhookFor(namespace, { service: MISSING_SERVICE }, { rules }));
  expect(await explain(lab, ['configmap/a', '-n', namespace])).toMatchObject({ code: 0, blockers: [] });
});

test.concurrent(
  'an admission webhook that blocks the removal of a finalizer is the cause, and no release is offered',
  async () => {
    const { namespace, object } = await configMapIn('update', { finalizers: ['acme.test/hold'] });
    await lab.kube.delete(object);
    await lab.kube.create(stuck.webhookFor(namespace, { service: MISSING_SERVICE }, { operations: ['UPDATE'] }));

    const { blockers } = await explain(lab, ['configmap/a', '-n', namespace]);
    expect(blockers).toMatchObject([{ cause: 'webhook-unreachable', message: expect.stringContaining('UPDATE') }]);
    expect(blockers[0].next.join('\n')).not.toContain('release');
  },
);

test.concurrent(
  'an admission webhook that denies is told apart, quoted as text, and respected until it agrees',
  async () => {
    const { namespace, object } = await configMapIn('denied');
    let allowed = false;
    const { clientConfig } = await lab.startWebhook(() => ({ allowed, message: 'frozen \u001b[31m$(date)' }));
    await lab.kube.create(stuck.webhookFor(namespace, clientConfig));
    await stuck.untilDeleteIsRefused(lab, object);

    const { code, stdout } = await lab.teardown(['explain', 'configmap/a', '-n', namespace, '-v']);
    expect(code).toBe(2);
    expect(stdout).toMatch(/webhook-denied: .* of ValidatingWebhookConfiguration denied-\w+ denies DELETE/);
    expect(stdout).toContain('frozen \\u001b[31m$(date)');
    expect(stdout).not.toMatch(/kubectl (patch|delete)/);

    const id = await startTeardown(lab, ['configmap/a', '-n', namespace]);
    expect(named(await untilBlocked(lab, id))).toEqual(['webhook-denied ConfigMap/a']);
    allowed = true;
    expect(await untilEnded(lab, id)).toMatchObject(UNPROMPTED);
  },
);

test.concurrent(
  'an admission webhook that agrees or fails open is not reported, and asking it changes nothing',
  async () => {
    const { namespace, object } = await configMapIn('healthy');
    const requests = [];
    const { clientConfig } = await lab.startWebhook((request) => ({ allowed: requests.push(request) > 0 }));
    const configuration = stuck.webhookFor(namespace, clientConfig);
    const failsOpen = { name: 'open.example.com', failurePolicy: 'Ignore' };
    configuration.webhooks.push(...stuck.webhookFor(namespace, { service: MISSING_SERVICE }, failsOpen).webhooks);
    await lab.kube.create(configuration);
    await until('the webhook to be in force', () =>
      lab.kube.delete(object, { dryRun: ['All'] }).then(() => requests.length),
    );

    const before = requests.length;
    expect(await explain(lab, ['configmap/a', '-n', namespace])).toMatchObject({ code: 0, blockers: [] });
    expect(requests.slice(before)).toMatchObject([{ dryRun: true }]);
    expect(await lab.kube.get(object)).toEqual(object);
  },
);

test.concurrent('an admission webhook that the reader may not see is still found', async () => {
  const { namespace, object } = await configMapIn('hidden');
  const user = await stuck.asLimitedUser(lab, namespace, [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
  await lab.kube.create(stuck.webhookFor(namespace, { service: MISSING_SERVICE }));
  await stuck.untilDeleteIsRefused(lab, object);

  const report = await explain(lab, ['configmap/a'], user);
  expect(named(report)).toEqual(['webhook-unreachable ConfigMap/a']);
  expect(report.blockers[0].message).toContain(`Webhook ${namespace}.example.com`);
});

test.concurrent('an admission policy that denies is named', async () => {
  const { namespace, object } = await configMapIn('policy');
  const { apiVersion, metadata, webhooks } = stuck.webhookFor(namespace);
  const matchConstraints = { resourceRules: webhooks[0].rules, namespaceSelector: webhooks[0].namespaceSelector };
  await lab.kube.createAll([
    {
      apiVersion,
      metadata,
      kind: 'ValidatingAdmissionPolicy',
      spec: { matchConstraints, validations: [{ expression: 'false' }] },
    },
    {
      apiVersion,
      metadata,
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: namespace, validationActions: ['Deny'] },
    },
  ]);
  await stuck.untilDeleteIsRefused(lab, object);

  const { blockers } = await explain(lab, ['configmap/a', '-n', namespace]);
  expect(blockers).toMatchObject([
    { cause: 'webhook-denied', message: expect.stringContaining(`ValidatingAdmissionPolicy ${namespace} denies`) },
  ]);
});

test.concurrent(
  'an old manifest is deleted despite its removed and uninstalled kinds, which prune keeps and replace refuses',
  async () => {
    const labels = { app: 'relic' };
    const namespace = await newNamespace(lab, 'relic');
    const metadata = { name: 'moved', namespace, labels };
    const objects = await lab.kube.createAll(
      [
        make.configMap(namespace, 'a', { labels }),
        { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata, spec: { podSelector: {} } },
        make.configMap(namespace, 'stale', { labels }),
      ].map(applied),
    );
    const manifests = [
      ['policy/v1beta1', 'PodSecurityPolicy', 'strict'],
      ['monitoring.coreos.com/v1', 'ServiceMonitor', 'metrics'],
      ['extensions/v1beta1', 'NetworkPolicy', 'moved'],
      ['v1', 'ConfigMap', 'a'],
    ];
    const file = writeManifests(
      join(lab.dir, 'old.json'),
      manifests.map(([apiVersion, kind, name]) => ({ apiVersion, kind, metadata: { name } })),
    );
    const run = (command, ...flags) => lab.teardown([command, '-f', file, '-n', namespace, ...flags]);
    const remaining = async () => (await Promise.all(objects.map(lab.kube.get))).map(Boolean);

    const [plan, replaced] = await Promise.all([run('plan', '-o', 'json'), run('replace', '--yes')]);
    expect(plan.json.warnings).toEqual([
      expect.stringMatching(/^PodSecurityPolicy in policy\/v1beta1 was removed in Kubernetes 1\.25/),
      expect.stringMatching(/^Nothing of monitoring\.coreos\.com is installed/),
      'NetworkPolicy in extensions/v1beta1 is read as networking.k8s.io/v1.',
    ]);
    expect(replaced).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/old\.json:1: .*was removed in .*cannot be created/),
    });
    expect(productWrites(lab, namespace)).toEqual([]);

    expect((await run('prune', '-l', 'app=relic', '--kinds', 'configmaps,networkpolicies', '--yes')).code).toBe(0);
    expect(await remaining()).toEqual([true, true, false]);
    expect((await run('delete', '--yes')).code).toBe(0);
    expect(await remaining()).toEqual([false, false, false]);
  },
);

// This holds up every namespace of the cluster, so it runs alone.
test('a dead APIService is named once for all namespaces, and readable kinds are still deleted', async () => {
  const apiService = await lab.kube.create({
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: 'v1.metrics.test' },
    spec: {
      group: 'metrics.test',
      version: 'v1',
      service: MISSING_SERVICE,
      groupPriorityMinimum: 100,
      versionPriority: 100,
      insecureSkipTLSVerify: true,
    },
  });
  const [first, second, ordered, healthy] = await Promise.all([1, 2, 3, 4].map(() => configMapIn('api')));
  await until(
    'the APIService to be unavailable',
    async () => (await lab.kube.get(apiService)).status.conditions[0].status === 'False',
  );
  const terminating = [first.namespace, second.namespace].sort();
  await Promise.all(terminating.map((name) => lab.kube.delete(make.namespace(name))));
  const id = await startTeardown(lab, [`namespace/${ordered.namespace}`, '--stuck-after', '1s']);
  await Promise.all(
    terminating.map((name) => stuck.untilNamespaceReports(lab, name, 'NamespaceDeletionDiscoveryFailure')),
  );

  const [all, control] = await Promise.all([
    explain(lab, ['-A', '--min-age', '0s']),
    explain(lab, [`ns/${healthy.namespace}`]),
  ]);
  const blockers = all.blockers.filter(({ cause }) => cause === 'api-unavailable');
  expect(blockers).toMatchObject([{ object: { uid: apiService.metadata.uid }, namespaces: terminating }]);
  expect(blockers[0].message).toContain('Service default/uninstalled does not exist');
  expect(control).toMatchObject({ code: 0, blockers: [] });
  expect(control.notes.join('\n')).toContain('Deleting it would block: APIService v1.metrics.test');
  expect(named(await untilBlocked(lab, id))).toEqual(['api-unavailable APIService/v1.metrics.test']);
  expect(await lab.kube.get(ordered.object)).toBeUndefined();

  expect(await paste(lab, suggestion(blockers[0], /^kubectl delete/))).toMatchObject({ code: 0 });
  expect(await untilEnded(lab, id)).toMatchObject(UNPROMPTED);
});

test.concurrent('a mutating webhook that makes every update invalid is named, and a harmless one is not', async () => {
  const namespace = await newNamespace(lab, 'mutator');
  const finalizers = ['acme.test/hold'];
  const [pod] = await Promise.all(
    ['injected', 'labelled'].map((name) => stuck.createAndDelete(lab, make.pod(namespace, name, { finalizers }))),
  );
  const { clientConfig } = await lab.startWebhook(({ name }) => ({
    allowed: true,
    patch: [
      name === 'injected'
        ? { op: 'add', path: '/spec/initContainers', value: [{ name: 'agent', image: 'private-image' }] }
        : { op: 'add', path: '/metadata/labels', value: { seen: 'true' } },
    ],
  }));
  const rules = [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['UPDATE'] }];
  await lab.kube.create({
    ...stuck.webhookFor(namespace, clientConfig, { rules }),
    kind: 'MutatingWebhookConfiguration',
  });
  const isUpdated = () => lab.kube.patch(pod, { metadata: { annotations: { try: 'again' } } }).catch(() => false);
  await until('updates to be invalid', async () => !(await isUpdated()));

  const report = await explain(lab, ['pod/injected', 'pod/labelled', '-n', namespace]);
  expect(named(report)).toEqual(['finalizer-pending Pod/labelled', 'webhook-denied Pod/injected']);
  const blocker = report.blockers.find(({ cause }) => cause === 'webhook-denied');
  expect(blocker.message).toContain(`of MutatingWebhookConfiguration ${namespace}`);
  expect(JSON.stringify(report)).not.toContain('private-image');
  expect(await paste(lab, suggestion(blocker, /^kubectl patch/))).toMatchObject({ code: 0 });
  await until('updates to be valid again', isUpdated);
});
