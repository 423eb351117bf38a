import fc from 'fast-check';
import picomatch from 'picomatch';
import { compileGlob } from '../../dist/model/config/glob.js';
import { lowestLimit } from '../../dist/model/plan/guards.js';
import { decideNextAction } from '../../dist/model/execution/next-action.js';
import { live, planFor, PROTECTED } from './support/worlds.js';

const shop = live('namespace', 'shop');
const dying = { ...shop, deletedAt: '2026-01-02T00:00:00Z' };
const crd = live('crd', 'widgets.example.com');
const guardsOf = (...request) => planFor(...request).refusals.map(({ guard }) => guard);
const servedFromShop = { traits: { backends: [{ namespace: 'shop', name: 'hook' }] } };

test.each(['default', 'kube-system', 'kube-public', 'kube-node-lease'])(
  'the namespace %s is refused, and an object in it is not',
  (name) => {
    const namespace = live('namespace', name);
    expect(guardsOf([namespace])).toEqual(['built-in-namespace']);
    expect(guardsOf([live('configMap', `${name}/${name}`)], [namespace])).toEqual([]);
  },
);

test.each([
  [{ protectedNamespaces: ['sh*'] }, true],
  [{ protectedNamespaces: ['sh'] }, false],
  ...['PersistentVolumeClaim', 'persistentvolumeclaims', 'pvc', 'Persistent*'].map((kind) => [
    { protectedObjects: [{ kind }] },
    true,
  ]),
  [{ protectedObjects: [{ kind: 'pv' }] }, false],
  [{ protectedObjects: [{ namespace: 'shop', name: '{data,logs}-*' }] }, true],
  [{ protectedObjects: [{ namespace: 'other', name: 'data-*' }] }, false],
])('with %j, protection of the claim shop/data-0 is %s', (policy, isProtected) => {
  expect(guardsOf([live('claim', 'shop/data-0')], [], { policy })).toEqual(isProtected ? ['configured'] : []);
});

test('a protected namespace is refused once, and not once for each object in it', () => {
  const policy = { protectedNamespaces: ['shop'] };
  expect(guardsOf([shop], [live('secret', 'shop/a'), live('secret', 'shop/b')], { policy })).toEqual(['configured']);
});

test.each([
  ['helm.sh/resource-policy', 'keep'],
  ['argocd.argoproj.io/sync-options', 'Validate=false, Delete=false'],
  ['argocd.argoproj.io/sync-options', 'Prune=false'],
  ['kustomize.toolkit.fluxcd.io/prune', 'disabled'],
  ['kapp.k14s.io/delete-strategy', 'orphan'],
])('%s: %s keeps an object until that is overridden', (key, value) => {
  const kept = live('secret', 'shop/x', { annotations: { [key]: value } });
  expect(guardsOf([kept])).toEqual(['keep-marker']);
  expect(guardsOf([kept], [], { policy: { overrideKeep: true } })).toEqual([]);
  expect(guardsOf([{ ...kept, labels: PROTECTED }], [], { policy: { overrideKeep: true } })).toEqual([
    'protect-marker',
  ]);
});

test('the protect marker holds with any value but "false"', () => {
  const marked = (value) => live('secret', 'shop/x', { annotations: { 'durable-teardown.dev/protect': value } });
  expect(['true', 'True', 'yes', '', 'false'].map((value) => guardsOf([marked(value)]).length)).toEqual([
    1, 1, 1, 1, 0,
  ]);
});

test('protection reaches every object whose deletion would take the protected one along', () => {
  const tenant = live('tenant', 'acme');
  const home = live('namespace', 'shop', { owners: [tenant] });
  const widget = live('widget', 'shop/blue');
  const claim = live('claim', 'shop/data', { owners: [widget] });
  const volume = live('volume', 'disk', { labels: PROTECTED, traits: { reclaimedWith: claim.uid } });
  const bystander = live('secret', 'shop/x');
  const all = [tenant, home, crd, widget, claim, volume, bystander];
  for (const target of [tenant, home, crd, widget, claim, volume]) {
    expect(guardsOf([target], all, { includeDependants: true })).toEqual(['protect-marker']);
  }
  expect(guardsOf([bystander], all)).toEqual([]);
});

test('an owner may go while another living owner holds the protected object', () => {
  const [a, b] = [live('configMap', 'shop/a'), live('configMap', 'shop/b')];
  const shared = live('secret', 'shop/x', { labels: PROTECTED, owners: [a, b] });
  expect(guardsOf([a], [b, shared])).toEqual([]);
  expect(guardsOf([a, b], [shared])).toEqual(['protect-marker']);
  expect(guardsOf([a], [shared])).toEqual(['protect-marker']);
  expect(guardsOf([a], [shared, { ...b, deletedAt: dying.deletedAt }])).toEqual(['protect-marker']);
});

test('dependants are followed to the end: a converted CRD brings its instances, which are guarded', () => {
  const outside = [{ ...crd, ...servedFromShop }, live('widget', 'other/blue', { labels: PROTECTED })];
  expect(guardsOf([shop], outside)).toEqual(['outside-backend']);
  const plan = planFor([shop], outside, { includeDependants: true });
  expect(plan.objects.map(({ name, via }) => `${name} ${via}`)).toEqual([
    'blue dependant',
    'widgets.example.com dependant',
    'shop target',
  ]);
  expect(plan.refusals.map(({ guard }) => guard)).toEqual(['protect-marker']);
});

test.each(['forbidden', 'conversion', 'unavailable'])('a CRD whose instances are unread (%s) is refused', (why) => {
  const readFailures = [{ why, resource: crd.name, verb: 'list' }];
  expect(guardsOf([crd], [], { readFailures })).toEqual(['unreadable']);
  expect(planFor([crd], [], { readFailures, allowUnverified: true })).toMatchObject({
    refusals: [],
    unverified: [{ resources: [crd.name] }],
  });
});

test('a CRD is held back when its instances become unreadable after planning', () => {
  const readFailures = [{ why: 'conversion', resource: crd.name, verb: 'list' }];
  const view = {
    lane: planFor([crd]).lanes[0],
    position: { lane: 0, wave: 40 },
    members: [{ object: crd, lane: 0, wave: 40, arrived: false }],
    holders: new Set(),
    violations: [],
    unknown: [],
  };
  expect(decideNextAction({ ...view, readFailures: [] }).due).toEqual(view.members);
  expect(decideNextAction({ ...view, readFailures })).toMatchObject({ due: [], readFailures });
});

test('the limit counts all that a namespace takes along, and a flag never raises it', () => {
  const contents = [live('serviceAccount', 'shop/default'), live('event', 'shop/x')];
  expect([2, 3].map((maxObjects) => guardsOf([shop], contents, { maxObjects }))).toEqual([['max-objects'], []]);
  expect([lowestLimit(9, 5), lowestLimit(undefined, 5), lowestLimit(undefined)]).toEqual([5, 5, undefined]);
});

test('for a Terminating namespace every guard only warns', () => {
  const others = [
    live('secret', 'shop/a', { labels: PROTECTED }),
    live('secret', 'shop/b', { wave: 'soon' }),
    live('validatingWebhooks', 'hook', servedFromShop),
  ];
  const options = {
    maxObjects: 1,
    readFailures: [{ why: 'forbidden', resource: 'pods', verb: 'list', namespace: 'shop' }],
  };
  expect(guardsOf([shop], others, options)).toEqual([
    'protect-marker',
    'outside-backend',
    'max-objects',
    'bad-annotation',
    'unreadable',
  ]);
  const plan = planFor([dying], others, options);
  expect([plan.refusals.length, plan.warnings.length, plan.unverified.length]).toEqual([0, 4, 1]);
});

test('a Terminating namespace excuses nothing outside it', () => {
  const others = [live('widget', 'shop/blue'), live('widget', 'other/red', { labels: PROTECTED })];
  expect(guardsOf([dying, crd], others)).toEqual(['protect-marker', 'outside-instances']);
});

test('a glob matches exactly the names that picomatch matches', () => {
  const parts = [
    ...'abA-.**?{},()|!+@[]^/:',
    '**',
    '..',
    '\\.',
    '[a-b]',
    '[[:alpha:]]',
    '{a,b}',
    '!(a)',
    '+(a|b)',
    '*(ab)',
    '?(b*)',
  ];
  const globs = fc.string({ unit: fc.constantFrom(...parts), minLength: 1, maxLength: 6 });
  const names = fc.array(fc.string({ unit: fc.constantFrom(...'aabbA-.:'), maxLength: 5 }), { minLength: 20 });
  const options = fc.constantFrom({}, { dot: true, nocase: true });
  const agree = fc.property(globs, names, options, (glob, some, given) => {
    const [ours, theirs] = [compileGlob(glob, given), picomatch(glob, given)];
    return some.every((name) => ours(name) === theirs(name));
  });
  fc.assert(agree, { numRuns: 2000, seed: Number(process.env.TEARDOWN_TEST_SEED ?? 1) });
});
