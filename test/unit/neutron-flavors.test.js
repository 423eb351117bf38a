import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { desireOf, parseGroup } from '../../dist/model/openstack/desires.js';
import { ownedFlavors, ownedProfiles } from '../../dist/model/openstack/resources.js';
import { UNDERSTACK_FLAVORS as SETTINGS } from '../../dist/model/openstack/settings.js';
import { rulesSchema } from '../../dist/model/rules/rule.js';
import { DRIVER, FLAVOR_MARK, PROFILE_MARK } from '../lab/openstack/network.js';
import { routerFlavor } from '../lab/openstack/objects.js';

const desire = (options) =>
  desireOf(SETTINGS, routerFlavor('shop', 'gold', { cloudName: 'main', uid: 'u', ...options }));
const flavor = (name, fields) => ({
  id: `id-${name}`,
  name,
  description: `Fast ${FLAVOR_MARK}`,
  service_type: 'L3_ROUTER_NAT',
  service_profiles: [],
  ...fields,
});
const profile = (id, meta) => ({ id, driver: DRIVER, metainfo: JSON.stringify({ ...PROFILE_MARK, ...meta }) });
const protectedBy = ({ keys }, resources) =>
  resources.filter((resource) => resource.keys.some((key) => keys.includes(key))).map(({ uid }) => uid);

test("an object's group is its namespace, Secret and cloud", () => {
  const { group, leaving } = desire({ cloudName: 'a/b:c' });
  expect([parseGroup(group), leaving]).toEqual([{ namespace: 'shop', secret: 'clouds', cloud: 'a/b:c' }, undefined]);
  expect(desire({ deletionTimestamp: '2030-01-01T00:00:00Z' })).toMatchObject({ uid: 'u', leaving: true });
});

test.each([
  [{ name: undefined }, 'spec.name is missing'],
  [{ name: 7 }, 'spec.name must be text'],
  [{ cloudCredentialsRef: null }, 'spec.cloudCredentialsRef.secretName is missing'],
  [{ meta_info: 'text' }, 'spec.meta_info must be a mapping'],
])('an object with %j cannot be understood', (spec, why) => {
  expect(() => desire({ spec })).toThrow(`shop/gold: ${why}`);
});

test('only marked flavors of the service type are owned, and a name protects all that have it', () => {
  const owned = ownedFlavors(SETTINGS, [
    flavor('gold'),
    flavor('gold', { id: 'twin' }),
    flavor('Gold'),
    flavor('by-hand', { description: 'understack-router-flavor-operator' }),
    flavor('balancer', { service_type: 'LOADBALANCERV2' }),
  ]);
  expect(owned.map(({ uid }) => uid)).toEqual(['id-gold', 'twin', 'id-Gold']);
  expect(protectedBy(desire(), owned)).toEqual(['id-gold', 'twin']);
});

test.each(['', 'null', '[]', 'managed', '{"_understack_router_flavor_operator":"no"}', '{"a":'])(
  'a profile with the metainfo %j is not owned',
  (metainfo) => {
    expect(ownedProfiles(SETTINGS, [{ id: 'p', driver: DRIVER, metainfo }], [])).toEqual([]);
  },
);

test('a profile is desired by its binding, by its ID, or by its content before it is bound', () => {
  const profiles = [
    profile('bound'),
    profile('0a1b'),
    profile('fresh', { vni_alloc: 'on', _source: 'operator', resource_class: 'gold' }),
    profile('stale', { resource_class: 'gold' }),
  ];
  const owned = ownedProfiles(SETTINGS, profiles, [flavor('gold', { service_profiles: ['bound'] })]);
  const byContent = desire({ spec: { meta_info: { resource_class: 'gold', vni_alloc: 'on' } } });
  expect(protectedBy(byContent, owned)).toEqual(['bound', 'fresh']);
  expect(protectedBy(desire({ spec: { profile_id: '0A1B' } }), owned)).toEqual(['bound', '0a1b']);
});

test("a profile's metainfo does not reach history", () => {
  expect(JSON.stringify(ownedProfiles(SETTINGS, [profile('p', { password: 'hunter2' })], []))).not.toContain('hunter2');
});

test('the preset is the rule that the docs spell out, and single parameters can be replaced', () => {
  const page = readFileSync(new URL('../../docs/openstack.md', import.meta.url), 'utf8');
  const [, spelt] = [...page.matchAll(/```yaml\n(.*?)```/gs)].map(([, block]) => parse(block));
  const preset = 'understack-router-flavors';
  expect(rulesSchema.parse([{ preset }])).toEqual(rulesSchema.parse([spelt]));

  const [{ cleanup }] = rulesSchema.parse([{ preset, with: { provider: { flavorMarker: '[mine]' } } }]);
  expect(cleanup).toMatchObject({ provider: { ...SETTINGS, flavorMarker: '[mine]' }, threshold: { count: 5 } });
});
