import { attribute } from '../../dist/model/diagnosis/attribution.js';
import { TYPES } from '../../dist/model/kubernetes/kinds.js';
import { leakOf } from '../../dist/model/diagnosis/well-known.js';

const HOUR = 3_600_000;
const UNKNOWN = { state: 'unknown', confidence: 'unknown' };

function objectOf(group, kind) {
  const type = { group, version: 'v1', kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
  return { type, namespace: 'shop', name: 'a', uid: 'uid-a' };
}

/** A Deployment and its ServiceAccount. `writes` maps API groups to resources, in `only` or in all namespaces. */
function install(path, { aliases = [], writes = {}, only, ...fields } = {}) {
  const [namespace, name] = path.split('/');
  const health = { wanted: 1, ready: 1, terminating: false, selector: {} };
  const identity = { type: TYPES.deployment, namespace, name, uid: path, serviceAccount: name };
  return {
    workload: { ...identity, aliases: [name, ...aliases], ...health, ...fields },
    grants: Object.entries(writes).map(([group, resources]) => ({
      account: { namespace, name },
      namespace: only,
      groups: [group],
      resources,
    })),
  };
}

const leftovers = ({ grants }) => ({ grants });

function guess(clues, ...installed) {
  const controllers = {
    workloads: installed.flatMap(({ workload }) => workload ?? []),
    grants: installed.flatMap(({ grants }) => grants),
  };
  return attribute({ events: [], leases: [], complete: true, ...clues, controllers }).guess;
}

describe('a kubebuilder operator, whose field manager is just "manager"', () => {
  const clues = { object: objectOf('db.acme.io', 'Database'), finalizer: 'db.acme.io/finalizer', manager: 'manager' };
  const writes = { 'db.acme.io': ['databases', 'databases/status', 'databases/finalizers'] };
  const operator = (fields) => install('pg-system/pg-controller-manager', { aliases: ['manager'], writes, ...fields });
  const name = 'Deployment pg-system/pg-controller-manager';
  const stranger = install('dns/acme-dns-controller-manager', {
    aliases: ['manager'],
    writes: { 'dns.acme.io': ['zones'] },
  });
  const lease = (expiredForMs, holder = 'pg-controller-manager-6d9f-x2x7k_1f0e') => ({
    leases: [{ namespace: 'pg-system', name: '86f835c3.acme.io', holder, expiredForMs }],
  });
  const event = (source, complains) => ({ events: [{ source, complains }] });

  test('is found by its rights, among other operators of the same company', () => {
    expect(guess(clues, stranger, operator())).toMatchObject({ name, state: 'running', confidence: 'likely' });
  });

  test.each([
    ['failing', 'no replica is ready', { ready: 0 }, {}],
    ['failing', 'it is scaled to zero', { wanted: 0, ready: 0 }, {}],
    ['failing', 'its Lease lapsed long ago', {}, lease(HOUR)],
    ['failing', 'it complains under a name of its own', {}, event('database-controller', true)],
    ['running', 'its Lease lapsed by no more than clocks differ', {}, lease(5000)],
    ['running', 'a policy engine complains', {}, event('kyverno-admission', true)],
    ['running', 'its Events are no complaints', {}, event('database-controller', false)],
    ['gone', 'it is being deleted', { terminating: true }, {}],
  ])('is %s when %s', (state, _, fields, more) => {
    expect(guess({ ...clues, ...more }, operator(fields))).toMatchObject({ name, state });
  });

  test('is not blamed for the Lease of a workload with a longer name', () => {
    const injector = install('pg-system/pg-controller-manager-injector');
    const lapsed = lease(HOUR, 'pg-controller-manager-injector-6d9f-x2x7k_1f0e');
    expect(guess({ ...clues, ...lapsed }, operator(), injector)).toMatchObject({ name, state: 'running' });
  });

  test('is possibly gone when only its rights or its Lease remain', () => {
    const gone = { state: 'gone', confidence: 'possible' };
    expect(guess(clues, stranger, leftovers(operator()))).toMatchObject(gone);
    expect(guess({ ...clues, ...lease(HOUR) }, stranger)).toMatchObject(gone);
  });

  test('may run outside the cluster while its Lease is renewed', () => {
    expect(guess({ ...clues, ...lease(-5000, 'laptop_1f0e') })).toMatchObject({
      state: 'running',
      confidence: 'possible',
    });
  });

  test.each([
    ['another operator', stranger, {}],
    ['an application with a fitting name', install('shop/database'), {}],
    ['a portal that may edit the kind', install('tools/portal', { writes: { 'db.acme.io': ['databases'] } }), {}],
    ['a cluster administrator', install('velero/backup-controller', { writes: { '*': ['*'] } }), {}],
    ['a policy engine with Events on it', install('kyverno/kyverno-admission'), event('kyverno-admission', true)],
  ])('is unknown, and is not taken to be %s', (_, bystander, more) => {
    expect(guess({ ...clues, ...more }, bystander)).toEqual(UNKNOWN);
  });

  test('is unknown when two installations fit equally, unless one is next to the object', () => {
    const twin = (namespace) => install(`${namespace}/pg-controller-manager`, { writes });
    expect(guess(clues, twin('one'), twin('two'))).toEqual(UNKNOWN);
    expect(guess(clues, twin('one'), twin('shop')).name).toBe('Deployment shop/pg-controller-manager');
  });

  test("is not blamed for another domain's finalizer on its kind", () => {
    expect(guess({ ...clues, finalizer: 'backup.other.io/snapshot' }, operator())).toEqual(UNKNOWN);
  });
});

describe('an operator that managedFields names', () => {
  const clues = {
    object: objectOf('example.com', 'Widget'),
    finalizer: 'example.com/cleanup',
    manager: 'widget-operator',
  };
  const writes = { 'example.com': ['widgets'] };
  const gone = { name: 'widget-operator', state: 'gone' };

  test('is found by its image or under a release prefix', () => {
    expect(guess(clues, install('ops/w', { aliases: ['widget-operator'] })).name).toBe('Deployment ops/w');
    expect(guess(clues, install('ops/prod-widget-operator')).name).toBe('Deployment ops/prod-widget-operator');
  });

  test('is gone although workloads with similar names or rights remain', () => {
    const others = [install('shop/widget-api', { writes }), install('ops/widget-ui-controller')];
    expect(guess(clues, ...others)).toEqual({ ...gone, confidence: 'possible' });
  });

  test('is likely gone when its rights were left behind', () => {
    expect(guess(clues, leftovers(install('ops/widget-operator', { writes })))).toEqual({
      ...gone,
      confidence: 'likely',
    });
  });

  test('is not mistaken for an installation that serves another namespace', () => {
    expect(guess(clues, install('blog/widget-operator', { writes, only: 'blog' }))).toMatchObject(gone);
  });

  test('is never called gone when not all workloads could be read', () => {
    expect(guess({ ...clues, complete: false })).toMatchObject({ name: 'widget-operator', state: 'unknown' });
  });

  test.each(['kubectl-client-side-apply', 'helm', 'argocd-controller', 'kustomize-controller', 'Go-http-client'])(
    'is unknown when the manager is %s, which writes for others',
    (manager) => expect(guess({ ...clues, manager }, install(`tools/${manager}`))).toEqual(UNKNOWN),
  );

  test('is unknown when the manager is some script that made the object', () => {
    expect(guess({ ...clues, manager: 'seed-data' })).toEqual(UNKNOWN);
  });

  test('gives way to a configured mapping', () => {
    const mapped = { ...clues, mapping: { namespace: 'ops', name: 'janitor' } };
    const operator = install('ops/widget-operator');
    const certain = { confidence: 'certain' };
    expect(guess(mapped, operator, install('ops/janitor'))).toMatchObject({
      ...certain,
      name: 'Deployment ops/janitor',
    });
    expect(guess(mapped, operator)).toEqual({ ...certain, name: 'ops/janitor', state: 'gone' });
    expect(guess({ ...mapped, complete: false }, operator).state).toBe('unknown');
  });
});

describe('Argo CD', () => {
  const finalizer = 'resources-finalizer.argocd.argoproj.io/background';
  const clues = { object: objectOf('argoproj.io', 'Application'), finalizer, manager: 'argocd-server' };
  const writes = { 'argoproj.io': ['applications', 'applications/finalizers'] };
  const rest = ['server', 'applicationset-controller'].map((part) => install(`argocd/argocd-${part}`, { writes }));

  test('has its application controller blamed, not the server that added the finalizer', () => {
    const controller = install('argocd/cd-argocd-application-controller', { writes: { '*': ['*'] } });
    expect(guess(clues, ...rest, controller).workload).toMatchObject({ name: 'cd-argocd-application-controller' });
  });

  test('has lost its application controller although the rest still runs', () => {
    expect(guess(clues, ...rest)).toEqual({
      name: 'argocd-application-controller',
      state: 'gone',
      confidence: 'likely',
    });
  });
});

describe('Flux, whose controllers share one finalizer and one role', () => {
  const finalizer = 'finalizers.fluxcd.io';
  const writes = Object.fromEntries(
    ['kustomize', 'helm', 'source'].map((part) => [`${part}.toolkit.fluxcd.io`, ['*']]),
  );
  const [kustomize, ...rest] = ['kustomize', 'helm', 'source'].map((part) =>
    install(`flux-system/${part}-controller`, { writes }),
  );
  const cluesOn = (part, kind) => ({
    object: objectOf(`${part}.toolkit.fluxcd.io`, kind),
    finalizer,
    manager: `gotk-${part}-controller`,
  });

  test.each([
    ['kustomize', 'Kustomization'],
    ['helm', 'HelmRelease'],
    ['source', 'Bucket'],
  ])('has its %s controller blamed for a %s', (part, kind) => {
    expect(guess(cluesOn(part, kind), kustomize, ...rest).name).toBe(`Deployment flux-system/${part}-controller`);
  });

  test('has lost one controller although the others still run', () => {
    expect(guess(cluesOn('kustomize', 'Kustomization'), ...rest)).toMatchObject({
      name: 'kustomize-controller',
      state: 'gone',
    });
  });

  test('is named in what a release may leak', () => {
    expect(leakOf(finalizer)).toContain('everything that Flux applied');
  });
});

describe('Crossplane, whose providers share one finalizer', () => {
  const finalizer = 'finalizer.managedresource.crossplane.io';
  const clues = { object: objectOf('s3.aws.upbound.io', 'Bucket'), finalizer, manager: 'provider' };
  const buckets = { 's3.aws.upbound.io': ['buckets', 'buckets/status'] };
  const rest = [
    install('crossplane-system/crossplane', { writes: buckets }),
    install('crossplane-system/crossplane-rbac-manager'),
    install('crossplane-system/provider-aws-ec2-51c0', { writes: { 'ec2.aws.upbound.io': ['vpcs', 'vpcs/status'] } }),
  ];
  const provider = install('crossplane-system/provider-aws-s3-8a3f', { writes: buckets });

  test("has the provider of the object's kind blamed", () => {
    expect(guess(clues, ...rest, provider)).toMatchObject({
      workload: { name: 'provider-aws-s3-8a3f' },
      confidence: 'likely',
    });
  });

  test('has neither its core nor another provider blamed when that one is gone', () => {
    expect(guess(clues, ...rest)).toEqual(UNKNOWN);
    const events = [{ source: 'managed/s3.aws.upbound.io/v1beta1, kind=bucket', complains: false }];
    expect(guess({ ...clues, events }, ...rest)).toMatchObject({ state: 'gone', confidence: 'possible' });
  });
});

test("cert-manager is gone although its injector's Lease is renewed", () => {
  const lease = { namespace: 'kube-system', name: 'cert-manager-cainjector-leader-election', expiredForMs: -1 };
  const leases = [{ ...lease, holder: 'cert-manager-cainjector-5d8b-q7r2p_9c1d' }];
  const clues = {
    object: objectOf('acme.cert-manager.io', 'Challenge'),
    finalizer: 'finalizer.acme.cert-manager.io',
    leases,
  };
  expect(guess(clues, install('cert-manager/cert-manager-cainjector'))).toMatchObject({
    name: 'cert-manager',
    state: 'gone',
  });
});
