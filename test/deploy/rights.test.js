import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { readDiscovery } from '../../dist/activities/kubernetes/discovery.js';
import { loadKubeAccess } from '../../dist/clients/kubernetes/kubeconfig.js';
import { connectKube } from '../../dist/clients/kubernetes/transport.js';
import { findType, storedTypes } from '../../dist/model/kubernetes/discovery.js';
import { CONFIG_HEADER, configSchema } from '../../dist/model/config/config.js';
import { isCustom } from '../../dist/model/kubernetes/kinds.js';
import { cleanupSchema } from '../../dist/model/rules/cleanups.js';
import { PRESETS } from '../../dist/model/rules/presets.js';
import { neededRights } from '../../dist/model/rules/rights.js';
import { allowedTo, CHART, HOME, prepareChart } from '../lab/chart.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { namesIn, planOf, refusalsIn } from '../lab/plans.js';
import { newNamespace } from '../lab/namespaces.js';
import { installPresetCrds } from '../lab/watching.js';

const widgetCrd = make.crd({ group: 'example.com', kind: 'Widget' });
const WIDGETS = 'widgets.example.com';
let lab, chart, discovery;

beforeAll(async () => {
  lab = await startLab({ temporal: false });
  [chart] = await Promise.all([prepareChart(lab), installPresetCrds(lab), lab.kube.installCrd(widgetCrd)]);
  const access = await loadKubeAccess({ kubeconfig: lab.kubeconfig });
  discovery = await readDiscovery(connectKube(access, 1000)).finally(access.close);
});
afterAll(() => lab?.stop());

const sorted = (lines) => [...new Set(lines)].sort();

/** Both give `verb resource group namespace name` for each right. */
function neededBy(config) {
  const lines = neededRights(configSchema.parse({ ...CONFIG_HEADER, ...config })).flatMap((right) => {
    const every = { plural: '*', group: right.kind.slice(2) || '*', namespaced: true };
    const { plural, group, namespaced } = right.kind.startsWith('*') ? every : findType(discovery, right.kind);
    const resource = [plural, right.subresource].filter(Boolean).join('/');
    const places = (namespaced && right.namespaces) || [undefined];
    return places.flatMap((place) => right.verbs.map((verb) => [verb, resource, group, place, right.name].join(' ')));
  });
  return sorted(lines);
}

async function grantedFor(config) {
  const roles = (await chart.render({ config })).filter((one) => one.rules && one.metadata.name.endsWith(':config'));
  const lines = roles.flatMap(({ metadata, rules }) =>
    rules.flatMap(({ verbs, resources, apiGroups, resourceNames }) =>
      verbs.map((verb) => [verb, resources, apiGroups, metadata.namespace, resourceNames].join(' ')),
    ),
  );
  return sorted(lines);
}

const rule = (cleanup, scope) => ({ name: 'own', kinds: [WIDGETS], finalizer: 'example.com/x', cleanup, ...scope });
const manifests = { type: 'kubernetes', sources: ['/src'], kinds: ['deployments', WIDGETS], selector: 'app=x' };
const CLEANUPS = [
  { type: 'policy-attachment', policyKind: 'networkpolicies', ownNames: ['{name}'] },
  { type: 'namespace-binding', label: 'example.com/owner' },
  { type: 'dependants', kinds: ['ConfigMaps', 'clusterroles', 'jobs.v1.batch'], label: 'example.com/owner' },
  { type: 'dependants', kinds: ['secrets'], label: 'example.com/owner', allowUnverified: true },
  { type: 'prune', provider: { ...manifests, namespace: 'shop' } },
  { type: 'workflow', workflowType: 'mine', taskQueue: 'mine' },
  { type: 'aws-account', payers: { configMap: 'payers' }, zombies: { enabled: true, allowUnverified: true } },
];
const PRESET_RULES = [
  ...Object.keys(PRESETS).map((preset) => ({ preset })),
  { preset: 'aws-account-operator', with: { zombies: { enabled: true }, payers: { namespace: 'billing' } } },
  { preset: 'vitistack-security-policy', kinds: ['ingresses'], with: { policyKind: WIDGETS } },
  { preset: 'k3k-policy', with: { clearStatus: { kind: WIDGETS, field: 'policy' } } },
  { preset: 'understack-router-flavors', with: { provider: { kind: WIDGETS } } },
];
const inScopes = (entry) => [entry, { ...entry, namespaces: ['a', 'b'] }];
// k3k's policies are cluster-scoped, and so within no namespace.
const rulesInScopes = (one) => (one.preset === 'k3k-policy' ? [one] : inScopes(one));
const CONFIGS = [
  {},
  ...[...PRESET_RULES, ...CLEANUPS.map((one) => rule(one))].flatMap(rulesInScopes).map((one) => ({ rules: [one] })),
  ...inScopes({ kinds: ['namespaces', 'persistentvolumeclaims'] }).map((one) => ({ adopt: [one] })),
  { adopt: [{ kinds: ['namespaces'], namespaces: ['a'] }] },
  ...inScopes({ kinds: ['deployments.apps', WIDGETS] }).map((one) => ({ expire: [one] })),
  { expire: [{ kinds: ['jobs'], namespaces: ['a', 'preview-*'], allowUnverified: true }] },
  { prune: [{ name: 'all', provider: { ...manifests, namespace: '*' } }] },
  { prune: [{ name: 'flavors', provider: { type: 'understack-router-flavors' } }] },
  { prune: [{ name: 'own', provider: { ...PRESETS['understack-router-flavors'].cleanup.provider, kind: WIDGETS } }] },
  { rules: Object.keys(PRESETS).map((preset) => ({ preset })), adopt: [{ kinds: ['pods'], namespaces: ['a'] }] },
];

test.concurrent.each(CONFIGS)('the chart grants exactly what the code needs for %j', async (config) => {
  expect(await grantedFor(config)).toEqual(neededBy(config));
});

test('those configs have every type of cleanup', () => {
  const types = cleanupSchema.options.map(({ shape }) => shape.type.value);
  expect(sorted(CLEANUPS.map(({ type }) => type))).toEqual(sorted(types));
});

test('the chart knows the group and scope of every built-in kind', () => {
  const known = Object.entries(parse(readFileSync(join(CHART, 'rights/kinds.yaml'), 'utf8'))).flatMap(
    ([group, scopes]) =>
      Object.entries(scopes).flatMap(([scope, plurals]) => plurals.map((plural) => `${plural} ${group} ${scope}`)),
  );
  const served = storedTypes(discovery)
    .filter((type) => !isCustom({ type }))
    .map(({ plural, group, namespaced }) => `${plural} ${group} ${namespaced ? 'namespaced' : 'cluster'}`);
  expect(served).toContain('pods  namespaced');
  expect(served.filter((kind) => !known.includes(kind))).toEqual([]);
});

const QUESTIONS = [
  ...['delete namespaces', 'delete pods default', 'delete pods kube-public', 'patch nodes', 'list secrets default'],
  ...['get secrets default clouds', 'get secrets default other', 'get secrets kube-public clouds', 'list pods'],
  ...['create pods default', 'escalate clusterroles.rbac.authorization.k8s.io', 'impersonate users'],
];
const flavors = { rules: [{ preset: 'understack-router-flavors' }] };
const podsInDefault = { expire: [{ kinds: ['pods'], namespaces: ['default'], allowUnverified: true }] };

test.each([
  [{}, []],
  [{ rbac: { diagnose: true } }, ['list pods']],
  [{ rbac: { deleteAnything: true } }, QUESTIONS.slice(0, -3)],
  [{ rbac: { deleteAnythingIn: ['kube-public'] } }, ['delete pods kube-public', 'get secrets kube-public clouds']],
  [{ config: podsInDefault }, ['delete pods default']],
  [{ config: podsInDefault, rbac: { clusterWide: true } }, [...QUESTIONS.slice(1, 3), 'list pods']],
  [{ config: podsInDefault, rbac: { fromConfig: false } }, []],
  [
    { config: flavors, rbac: { cloudSecrets: { names: ['clouds'], namespaces: ['default'] } } },
    ['get secrets default clouds'],
  ],
  [
    { config: flavors, rbac: { clusterWide: true, cloudSecrets: { names: ['clouds'], namespaces: ['default'] } } },
    ['get secrets default clouds'],
  ],
  [{ rbac: { extraRules: [{ apiGroups: [''], resources: ['nodes'], verbs: ['patch'] }] } }, ['patch nodes']],
])('with %j the account may do only %j', async (values, allowed) => {
  const release = await chart.install(values);
  await until('the rights to arrive', async () => {
    expect(await release.allowed([...QUESTIONS, 'get namespaces kube-system kube-system'])).toEqual([
      ...allowed,
      'get namespaces kube-system kube-system',
    ]);
    return true;
  });
});

describe('the reader role', () => {
  const WRITES = ['create', 'update', 'patch', 'delete', 'deletecollection'];
  const SIDE_DOORS = ['get nodes/proxy', 'get pods/exec default', 'get pods/log default', 'get services/proxy default'];
  let ns;

  beforeAll(async () => {
    ns = await newNamespace(lab, 'shop');
    const [widget] = await lab.kube.createAll([
      make.custom(widgetCrd, ns, 'stuck', { finalizers: ['example.com/cleanup'] }),
      make.secret(ns, 'password', { a: 'b' }),
      make.deployment(ns, 'web'),
    ]);
    await lab.kube.delete(widget);
  });

  async function readerWith(options) {
    const { metadata } = await lab.kube.create(make.serviceAccount(HOME, make.uniqueName('person')));
    const subjects = [{ kind: 'ServiceAccount', name: metadata.name, namespace: HOME }];
    await chart.install({ rbac: { reader: { subjects, ...options } } });
    const allowed = (questions) => allowedTo(lab, `system:serviceaccount:${HOME}:${metadata.name}`, questions);
    await until('the rights to arrive', async () => (await allowed(['list pods'])).length === 1);
    const writes = storedTypes(discovery).flatMap(({ plural, group }) =>
      WRITES.map((verb) => `${verb} ${plural}.${group} ${ns}`),
    );
    expect(await allowed([...writes, ...SIDE_DOORS, `get secrets ${ns}`])).toEqual([]);
    const env = { KUBECONFIG: await lab.kubeconfigFor({ namespace: HOME, serviceAccount: metadata.name }) };
    return { allowed, env };
  }

  test('explains and plans without Secrets, and the plan says what it could not see', async () => {
    const { allowed, env } = await readerWith({ apiGroups: ['example.com'] });
    const [explained, refused, accepted] = await Promise.all([
      lab.teardown(['explain', 'widget/stuck', '-n', ns, '-o', 'json'], { env }),
      planOf(lab, [`namespace/${ns}`], { env }),
      planOf(lab, [`namespace/${ns}`, '--allow-unverified'], { env }),
    ]);
    expect(await allowed([`list secrets ${ns}`])).toEqual([]);
    expect([explained.code, explained.json.blockers[0].cause]).toEqual([2, 'finalizer-pending']);
    expect(refusalsIn(refused)).toContain('unreadable');
    expect([accepted.code, namesIn(accepted)]).toEqual([0, expect.arrayContaining(['stuck', 'web'])]);
    expect(namesIn(accepted)).not.toContain('password');
    expect(accepted.unverified.flatMap(({ resources }) => resources)).toContain('secrets');
  });

  test('with listEverything makes the plan that an administrator would, for any kind', async () => {
    const { env } = await readerWith({ listEverything: true });
    const [own, admins, explained] = await Promise.all([
      planOf(lab, [`namespace/${ns}`], { env }),
      planOf(lab, [`namespace/${ns}`]),
      lab.teardown(['explain', 'widget/stuck', '-n', ns, '-o', 'json'], { env }),
    ]);
    expect([own.code, namesIn(own)]).toEqual([0, namesIn(admins)]);
    expect(namesIn(own)).toContain('password');
    expect(explained.json.blockers.map(({ cause }) => cause)).toEqual(['finalizer-pending']);
  });

  test('that can only list a kind takes an object for absent in a namespace, but not in the cluster', async () => {
    const { env } = await readerWith({ listEverything: true });
    const [namespaced, clusterScoped] = await Promise.all([
      planOf(lab, ['widget/absent', '-n', ns], { env }),
      planOf(lab, ['virtualclusterpolicy/absent'], { env }),
    ]);
    expect([namespaced.code, namesIn(namespaced)]).toEqual([0, []]);
    expect([clusterScoped.code, refusalsIn(clusterScoped)]).toEqual([3, ['unreadable']]);
  });
});
