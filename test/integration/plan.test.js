import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { installWidgetOperator, widgetCrd } from '../lab/operator.js';
import { idleWebhook, namesIn, objectsIn, planOf } from '../lab/plans.js';
import { newNamespace } from '../lab/namespaces.js';
import { productWrites } from '../lab/teardowns.js';

let lab;
let blue;
const labels = { app: 'shop' };

beforeAll(async () => {
  lab = await startLab({ temporal: false });
  await lab.kube.installCrd(widgetCrd);
  [blue] = await lab.kube.createAll([
    make.custom(widgetCrd, 'east', 'blue', { labels }),
    make.custom(widgetCrd, 'east', 'red'),
    make.custom(widgetCrd, 'west', 'green', { labels }),
    make.configMap('east', 'settings', { labels }),
    make.role('east', 'Team:Admin', []),
    make.namespace('east', { labels }),
    make.namespace('west', { labels }),
  ]);
});
afterAll(() => lab?.stop());

const plan = (line, options) => planOf(lab, line.split(' '), options);

test.concurrent.each(['WG/blue -n=east', 'Widgets.v1.Example.com blue -n east', 'widget.example.com/east/blue'])(
  '%s is pinned to the UID of that Widget',
  async (line) => {
    const { uid } = blue.metadata;
    expect(objectsIn(await plan(line))).toEqual([
      { apiVersion: 'example.com/v1', kind: 'Widget', namespace: 'east', name: 'blue', uid, via: 'target' },
    ]);
  },
);

test.concurrent.each([
  ['wg,cm -n east -l app=shop', ['blue', 'settings']],
  ['widgets -A -l=app=shop', ['blue', 'green']],
  ['widgets -n east --all', ['blue', 'red']],
  ['role/Team:Admin cm/settings wg/red wg/red -n east', ['red', 'settings', 'Team:Admin']],
])('%s selects %j', async (line, names) => {
  expect(namesIn(await plan(line))).toEqual(names);
});

test.concurrent("a name is looked up in the context's namespace, and one that is not there only warns", async () => {
  const kubeconfig = await lab.kubeconfigFor({ namespace: 'west' });
  const result = await planOf(lab, ['widgets', 'green', 'blue', '--kubeconfig', kubeconfig]);
  expect(namesIn(result)).toEqual(['green']);
  expect(result).toMatchObject({ code: 0, warnings: ['Not found: Widget west/blue.'] });
});

test.concurrent('many namespaces make one plan of all their contents', async () => {
  const homes = Array.from({ length: 8 }, (_, index) => `many-${index}`);
  await lab.kube.createAll(
    homes.flatMap((name) => [make.namespace(name, { labels: { batch: 'many' } }), make.secret(name, 'key', {})]),
  );
  const { counts, waves } = await plan('ns -l batch=many');
  expect([counts.Namespace, counts.Secret, counts.Widget]).toEqual([8, 8, undefined]);
  expect(waves.at(-1).objects.map(({ name }) => name)).toEqual(homes);
});

test.concurrent('manifests give the same plan however they were saved', async () => {
  const items = [make.custom(widgetCrd, 'east', 'blue'), make.configMap('east', 'settings')];
  const documents = items.map((item) => stringify(item));
  const clean = documents.join('---\n');
  const save = (name, content) => {
    writeFileSync(join(lab.dir, name), content);
    return name;
  };
  mkdirSync(join(lab.dir, 'folder'));
  save('folder/a.yml', `\ufeff---\n# nothing\n---\n${documents[1]}---\n`);
  save('folder/b.json', JSON.stringify(items[0]));
  const powerShell = Buffer.from(`\ufeff${clean.replaceAll('\n', '\r\n')}`, 'utf16le');
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  const loose = clean.replaceAll('  namespace: east\n', '').replace('kind: Widget', 'kind: widget');

  const [expected, ...others] = await Promise.all([
    plan(`-f ${save('clean.yaml', clean)}`),
    plan(`-f ${save('powershell.yaml', powerShell)}`),
    plan(`-f ${save('loose.yaml', loose)} -n east`),
    plan('-R -f folder'),
    plan('-f -', { input: list }),
  ]);
  expect(namesIn(expected)).toEqual(['blue', 'settings']);
  for (const other of others) expect(other).toEqual({ ...expected, target: other.target });
});

test.concurrent('a subdirectory is read only with -R, and is named otherwise', async () => {
  mkdirSync(join(lab.dir, 'tree/below'), { recursive: true });
  writeFileSync(join(lab.dir, 'tree/a.yaml'), stringify(make.configMap('east', 'settings')));
  writeFileSync(join(lab.dir, 'tree/below/b.yaml'), stringify(make.custom(widgetCrd, 'east', 'blue')));
  const [flat, deep] = await Promise.all([lab.teardown(['plan', '-f', 'tree', '-o', 'json']), plan('-R -f tree')]);
  expect([namesIn(flat.json), namesIn(deep)]).toEqual([['settings'], ['blue', 'settings']]);
  expect(flat.stderr).toContain('tree/below is not read');
});

test.concurrent('a namespace is planned in the order that its contents need, and planning writes nothing', async () => {
  const { kube } = lab;
  const ns = make.uniqueName('shop');
  const providerCrd = make.crd({ group: 'cloud.example.com', kind: 'ProviderConfig' });
  await kube.installCrd(providerCrd);
  const { deployment, secretValue } = await installWidgetOperator(lab, { namespace: ns, widgets: 1 });
  const owner = async (name) => ({
    ownerReferences: [make.ownedBy(await kube.create(make.custom(widgetCrd, ns, name)))],
  });
  const held = { finalizers: ['other.example.com/hold'] };
  await kube.patch(deployment, { metadata: await owner('installation') });
  await kube.createAll([
    make.secret(ns, 'password', {}, await owner('login')),
    make.custom(providerCrd, ns, 'cloud'),
    make.service(ns, 'public', { type: 'LoadBalancer' }),
    make.service(ns, 'private'),
    make.configMap(ns, 'held', held),
    make.configMap(ns, 'early', { annotations: { 'durable-teardown.dev/wave': '5' } }),
    make.claim(ns, 'mounted', held),
    make.claim(ns, 'unmounted', held),
    make.pod(ns, 'reader', { claim: 'mounted' }),
    idleWebhook('validator', ns),
  ]);

  const result = await plan(`namespace/${ns} --include-dependants`);
  const isGenerated = ({ kind, name }) => /^(Event|Endpoint)/.test(kind) || /^widget-operator-|root-ca/.test(name);
  const ours = ({ objects }) => objects.filter((one) => !isGenerated(one)).map(({ kind, name }) => `${kind}/${name}`);
  expect(result.waves.map((wave) => [wave.name, ...ours(wave)])).toEqual([
    ['position 5', 'ConfigMap/early'],
    [
      'resources',
      'ConfigMap/held',
      'PersistentVolumeClaim/unmounted',
      'Service/public',
      'Widget/login',
      'Widget/widget-1',
    ],
    ['providers', 'ProviderConfig/cloud'],
    ['extensions', 'ValidatingWebhookConfiguration/validator'],
    ['operators', 'Widget/installation'],
    ['workloads', 'Pod/reader', 'Deployment/widget-operator'],
    ['claims', 'PersistentVolumeClaim/mounted'],
    [
      ...['configuration', 'RoleBinding/widget-operator', 'Role/widget-operator', 'Secret/widget-credentials'],
      ...['ServiceAccount/default', 'ServiceAccount/widget-operator', 'Service/private', 'Secret/password'],
    ],
    ['namespace', `Namespace/${ns}`],
  ]);
  expect(result.waves.filter(({ reason }) => !reason)).toEqual([]);
  expect(JSON.stringify(result)).not.toContain(secretValue);
  expect(productWrites(lab)).toEqual([]);
});

test.concurrent('an owner brings only what the garbage collector would take with it', async () => {
  const ns = await newNamespace(lab, 'owners');
  const owners = await lab.kube.createAll([make.configMap(ns, 'going'), make.configMap(ns, 'staying')]);
  const [going, staying] = owners.map((owner) => make.ownedBy(owner));
  await lab.kube.createAll([
    make.secret(ns, 'own', {}, { ownerReferences: [going] }),
    make.secret(ns, 'shared', {}, { ownerReferences: [going, staying] }),
    make.clusterRole('out-of-reach', [], { ownerReferences: [going] }),
  ]);
  await until('the garbage collector to reject the cluster-scoped dependant', async () =>
    (await lab.kube.list('v1', 'Event')).some(({ reason }) => reason === 'OwnerRefInvalidNamespace'),
  );
  expect(namesIn(await plan(`cm/going -n ${ns}`))).toEqual(['going', 'own']);
  expect(namesIn(await plan(`ns/${ns}`))).not.toContain('out-of-reach');
});

test.concurrent('the plan warns of Argo CD and Flux, but not of Helm or of a source that goes too', async () => {
  const ns = await newNamespace(lab, 'gitops');
  const fluxCrd = make.crd({ group: 'kustomize.toolkit.fluxcd.io', kind: 'Kustomization' });
  const fromFlux = (name, namespace) => ({
    labels: { 'kustomize.toolkit.fluxcd.io/name': name, 'kustomize.toolkit.fluxcd.io/namespace': namespace },
  });
  const instance = (name) => ({ labels: { 'app.kubernetes.io/instance': name } });
  await lab.kube.installCrd(fluxCrd);
  await lab.kube.createAll([
    make.custom(fluxCrd, ns, 'inside'),
    make.configMap(ns, 'a', { annotations: { 'argocd.argoproj.io/tracking-id': `store:/ConfigMap:${ns}/a` } }),
    make.configMap(ns, 'b', fromFlux('apps', 'flux-system')),
    make.configMap(ns, 'c', fromFlux('inside', ns)),
    make.configMap(ns, 'd', instance('helm-release')),
  ]);
  const path = `/api/v1/namespaces/${ns}/configmaps?fieldManager=argocd-controller`;
  await lab.kube.request('POST', path, make.configMap(ns, 'e', instance('legacy')));

  const { code, stdout } = await lab.teardown(['plan', `ns/${ns}`]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/1\. resources: custom resources\n +1 Kustomization: inside\n/);
  expect([...stdout.matchAll(/(Argo CD|Flux) applies .* from (.*), which stays/g)].map((match) => match[2])).toEqual([
    'Application store',
    'Kustomization flux-system/apps',
    'Application legacy',
  ]);
});
