import { CONFIG_HEADER, configSchema } from '../../dist/model/config/config.js';

const SHOP = { type: 'kubernetes', sources: ['/a'], kinds: ['configmaps'], selector: 'app=shop', namespace: 'shop' };
const RIVAL = expect.stringContaining('each would delete what the other desires');

const issuesIn = (sections) => configSchema.safeParse({ ...CONFIG_HEADER, ...sections }).error?.issues ?? [];
const prunes = (...providers) => providers.map((provider, index) => ({ name: `p${index}`, provider }));
const issuesOf = (one, other) =>
  issuesIn({ prune: prunes({ ...SHOP, ...one }, { ...SHOP, sources: ['/b'], ...other }) });

test.each([
  ['the same scope', {}, {}],
  ['one more source', {}, { sources: ['/a', '/b'] }],
  ['all namespaces', {}, { namespace: '*' }],
  ['another label', {}, { selector: 'tier=web' }],
  ['another spelling of the kind', { kinds: ['ingress'] }, { kinds: ['ingresses'] }],
  ['a kind that no namespace confines', { kinds: ['clusterroles'] }, { kinds: ['clusterroles'], namespace: 'other' }],
])('a second prune with other sources and %s is refused', (_, one, other) => {
  expect(issuesOf(one, other)).toMatchObject([{ path: ['prune', 1], message: RIVAL }]);
});

test.each([
  ['the same sources', { sources: ['/a', '/b'] }, { sources: ['/b/', '/a'] }],
  ['another namespace', {}, { namespace: 'other' }],
  ['another value of the label', {}, { selector: 'app=blog' }],
  ['another kind', {}, { kinds: ['secrets'] }],
])('a second prune with %s is accepted', (_, one, other) => {
  expect(issuesOf(one, other)).toEqual([]);
});

test("a rule's prune counts as one", () => {
  const cleanup = { type: 'prune', provider: { ...SHOP, sources: ['/b'] } };
  const rules = [{ name: 'releases', kinds: ['releases.example.com'], finalizer: 'example.com/prune', cleanup }];
  expect(issuesIn({ rules, prune: prunes(SHOP) })).toMatchObject([
    { message: expect.stringContaining('the rule "releases"') },
  ]);
});

test('two prunes of flavors with the same markers have to read the same kind', () => {
  const rules = [{ preset: 'understack-router-flavors' }];
  const beside = (rest) => issuesIn({ rules, prune: prunes({ type: 'understack-router-flavors', ...rest }) });
  const kind = 'flavors.example.com';
  expect(beside({})).toEqual([]);
  expect(beside({ kind })).toMatchObject([{ message: RIVAL }]);
  expect(beside({ kind, flavorMarker: '[mine]', profileMarker: { key: 'owner', value: 'me' } })).toEqual([]);
});
