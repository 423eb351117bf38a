import { stringify } from 'yaml';
import { readCloud } from '../../dist/clients/openstack/clouds.js';
import { findNetwork } from '../../dist/clients/openstack/keystone.js';

const PASSWORD = 'hunter2';
const USER = { auth_url: 'https://id.example.com/v3/', username: 'ann', password: PASSWORD, user_domain_id: 'd' };
const PEM = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';

const readFiles = (files, name = 'main') =>
  readCloud(new Map(Object.entries(files).map(([key, text]) => [key, Buffer.from(text)])), name, 'Secret a/b');
const yamlOf = (entry) => stringify({ clouds: { main: entry } });
const read = (entry, files) => readFiles({ 'clouds.yaml': yamlOf(entry), ...files });
const authOf = (auth, rest) => read({ auth: { ...USER, ...auth }, ...rest }).login.auth;

function refusal(work) {
  try {
    work();
  } catch (error) {
    return error.message;
  }
  return 'It was accepted';
}

describe('clouds.yaml', () => {
  test.each([
    [{ system_scope: 'all' }, { system: { all: true } }],
    [{ project_id: 'p', project_name: 'ignored' }, { project: { id: 'p' } }],
    [{ 'project-name': 'p', project_domain_name: 'D' }, { project: { name: 'p', domain: { name: 'D' } } }],
    [{ tenant_name: 'p', domain_id: 'd' }, { project: { name: 'p', domain: { id: 'd' } } }],
    [{ project_name: 'p', default_domain: 'd' }, { project: { name: 'p', domain: { id: 'd' } } }],
    [{ domain_name: 'D' }, { domain: { name: 'D' } }],
    [{}, undefined],
  ])('%j gives the scope %j', (auth, scope) => {
    expect(authOf(auth).scope).toEqual(scope);
  });

  test.each(['007', 'no', '1e3', '2024-01-01'])('the unquoted password %s stays as written', (password) => {
    const { login } = readFiles({ 'clouds.yaml': yamlOf({ auth: USER }).replace(PASSWORD, password) });
    expect(login.auth.identity.password.user.password).toBe(password);
  });

  test('an application credential is sent without a scope', () => {
    const credential = { application_credential_id: 'c', application_credential_secret: 's', project_id: 'p' };
    expect(authOf(credential)).toEqual({
      identity: { methods: ['application_credential'], application_credential: { id: 'c', secret: 's' } },
    });
  });

  test('secure.yaml adds to the same entry', () => {
    const secure = yamlOf({ auth: { password: 'other' } });
    const cloud = read({ auth: { ...USER, password: undefined } }, { 'secure.yaml': secure });
    expect(cloud).toMatchObject({ authUrl: 'https://id.example.com/v3', login: { secret: 'other' } });
  });

  test('the region is region_name or the first of regions, with its own settings', () => {
    const regions = ['east', { name: 'west', values: { endpoint_type: 'internalURL' } }];
    expect(read({ auth: USER, regions })).toMatchObject({ region: 'east', interface: 'public' });
    expect(read({ auth: USER, regions, region_name: 'west' })).toMatchObject({ region: 'west', interface: 'internal' });
  });

  test('a CA bundle comes from the Secret if it has that file, and certificates are checked unless turned off', () => {
    const tlsOf = (settings) => read({ auth: USER, ...settings }, { 'ca.crt': PEM }).tls;
    expect(tlsOf({ cacert: '/etc/openstack/ca.crt' })).toEqual({ verify: true, ca: { pem: PEM } });
    expect(tlsOf({ cacert: PEM }).ca).toEqual({ pem: PEM });
    expect(tlsOf({ cacert: '/etc/ssl/own.pem' }).ca).toEqual({ path: '/etc/ssl/own.pem' });
    expect([tlsOf({ verify: 'False' }).verify, tlsOf({ insecure: true }).verify]).toEqual([false, false]);
  });

  test.each([
    [{ auth_url: undefined }, /auth_url is missing/],
    [{ auth_url: `https://ann:${PASSWORD}@id.example.com` }, /auth_url must be an http or https URL/],
    [{ password: [PASSWORD] }, /password must be text/],
    [{ password: null }, /password is missing/],
    [{ user_domain_id: undefined }, /user_domain_name or auth.user_domain_id is missing/],
    [{ project_name: 'p' }, /project_domain_name or/],
    [{ project_id: 'p', system_scope: 'all' }, /only one scope/],
    [{ auth_type: 'v3oidcpassword' }, /auth_type must be/],
    [{ identity_api_version: '2.0' }, /only Keystone v3/],
    [{ verify: PASSWORD }, /verify must be true or false/],
    [{ cert: '/etc/worker/tls.crt' }, /must be a key of the same Secret/],
  ])('%j is refused by name, without quoting a value', (auth, message) => {
    const said = refusal(() => authOf(auth));
    expect(said).toMatch(/^Secret a\/b, cloud "main": /);
    expect(said).toMatch(message);
    expect(said).not.toContain(PASSWORD);
  });

  test.each([`*${PASSWORD}`, `!${PASSWORD} x`, `"${PASSWORD}`, `${PASSWORD}: a: b`, `@${PASSWORD}`])(
    'broken YAML around %s is not quoted',
    (password) => {
      const said = refusal(() => readFiles({ 'clouds.yaml': yamlOf({ auth: USER }).replace(PASSWORD, password) }));
      expect(said).toMatch(/^Secret a\/b: clouds.yaml:\d+: not valid YAML/);
      expect(said).not.toContain(PASSWORD);
    },
  );

  test('a missing key or entry is named', () => {
    expect(() => readFiles({})).toThrow('Secret a/b has no key clouds.yaml');
    expect(() => readFiles({ 'clouds.yaml': '' })).toThrow('has no cloud "main"');
    expect(() => readFiles({ 'clouds.yaml': yamlOf({}) }, '__proto__')).toThrow('has no cloud "__proto__"');
  });
});

describe('the catalog', () => {
  const endpoint = (region_id, face, url) => ({ region_id, interface: face, url });
  const catalogOf = (id) => [
    { id: 'other', type: 'compute', endpoints: [endpoint('east', 'public', 'https://nova.example.com')] },
    {
      id,
      type: 'network',
      endpoints: [
        endpoint('east', 'public', 'https://east.example.com/networking/'),
        endpoint('east', 'internal', 'http://east.internal:9696/v2.0'),
        endpoint('west', 'public', 'https://west.example.com'),
      ],
    },
  ];
  const find = (choice, id = 'one') => findNetwork(catalogOf(id), { interface: 'public', ...choice });

  test("one region's Neutron is one realm by any address, and another cloud's is another", () => {
    const east = find({ region: 'east' });
    expect(east.url).toBe('https://east.example.com/networking/v2.0');
    expect(find({ interface: 'internal' })).toEqual({ url: 'http://east.internal:9696/v2.0', realm: east.realm });
    expect(find({ networkEndpoint: 'http://east.internal:9696' }).realm).toBe(east.realm);
    expect(find({ region: 'east' }, 'two').realm).not.toBe(east.realm);
  });

  test('an unclear or unknown choice says what there is', () => {
    expect(() => find({})).toThrow('regions east, west. Set region_name');
    expect(() => find({ region: 'north' })).toThrow('in region north. It has public in east, internal in east');
  });
});
