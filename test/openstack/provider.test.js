import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createFlavorProvider } from '../../dist/activities/openstack/flavors.js';
import { loadKubeAccess } from '../../dist/clients/kubernetes/kubeconfig.js';
import { connectKube } from '../../dist/clients/kubernetes/transport.js';
import { UNDERSTACK_FLAVORS } from '../../dist/model/openstack/settings.js';
import * as make from '../lab/fixtures.js';
import { serveHttps } from '../lab/http.js';
import { startLab } from '../lab/index.js';
import { SECRET_MARK } from '../lab/openstack/identity.js';
import { joinOpenStack } from '../lab/openstack/index.js';
import { cloudsSecret } from '../lab/openstack/objects.js';
import { PAGE_LIMIT } from '../lab/openstack/servers.js';

let lab, cloud, users, kube, keystoneFront, neutronFront;

beforeAll(async () => {
  [lab, cloud] = await Promise.all([startLab({ temporal: false }), joinOpenStack()]);
  users = cloud.users;
  kube = connectKube(await loadKubeAccess({ kubeconfig: lab.kubeconfig }), 1000);
  keystoneFront = await lab.startFront(new URL(cloud.keystone).origin);
  neutronFront = await lab.startFront(cloud.lenient.url);
  await cloud.identity.addRegion('fronted', { public: neutronFront.url, internal: cloud.lenient.url });
  await cloud.empty();
});
afterAll(() => lab?.stop());

/** The provider's calls for one new credential group. */
async function groupWith(entry, files) {
  const name = make.uniqueName('clouds');
  await lab.kube.create(cloudsSecret('default', name, { main: entry }, files));
  const provider = createFlavorProvider(UNDERSTACK_FLAVORS, { kube });
  const group = `default/${name}:main`;
  return {
    list: (only) => provider.listOwned(group, only),
    inUse: (resource, going = []) => provider.inUse(group, resource, going),
    delete: (resource) => provider.delete(group, resource),
  };
}
const as = ({ auth }, region_name) => groupWith({ auth, region_name });
const throughFront = (user = users.projectAdmin, auth) =>
  groupWith({ auth: { ...user.auth, ...auth }, region_name: 'fronted', cacert: 'ca.crt' }, { 'ca.crt': lab.ca });
const flavorsIn = ({ resources }) => resources.filter(({ kind }) => kind === 'Flavor');
const namesIn = (listing) =>
  flavorsIn(listing)
    .map(({ name }) => name)
    .sort();
const listed = async (group) => namesIn(await (await group).list());
const failureOf = (promise) =>
  promise.then(
    () => 'It did not fail',
    (error) => error.message,
  );

describe('an empty cloud', () => {
  test.each([
    ['projectAdmin', 'lenient', undefined],
    ['projectAdmin', 'strict', undefined],
    ['systemAdmin', 'lenient', undefined],
    ['systemAdmin', 'strict', expect.stringMatching(/may be hiding them.*system-scoped token/)],
    ['member', 'lenient', expect.stringMatching(/may be hiding them.*lacks the role admin/)],
  ])('is believed or doubted from a %s under the %s policy', async (user, region, doubt) => {
    const listing = await (await as(users[user], region)).list();
    expect([listing.resources, listing.doubt]).toEqual([[], doubt]);
  });
});

describe('credentials', () => {
  beforeAll(() => Promise.all([cloud.lenient.addFlavor('gold'), cloud.strict.addFlavor('silver')]));
  afterAll(() => cloud.empty());

  test('passwords work with system scope, and with a project by name or by ID', async () => {
    const { id, password, projectId } = users.projectAdmin;
    const byIds = { auth_url: new URL(cloud.keystone).origin, user_id: id, password, project_id: projectId };
    for (const auth of [users.systemAdmin.auth, users.projectAdmin.auth, byIds]) {
      expect(await listed(as({ auth }, 'lenient'))).toEqual(['gold']);
    }
  });

  test('application credentials work by ID and by name, whatever scope is written beside them', async () => {
    const { id, name, secret } = await cloud.identity.addApplicationCredential(users.projectAdmin);
    const { auth_url, username, user_domain_name, project_name } = users.projectAdmin.auth;
    for (const naming of [
      { application_credential_id: id },
      { application_credential_name: name, username, user_domain_name, project_name },
    ]) {
      const auth = { auth_url, application_credential_secret: secret, ...naming };
      const group = groupWith({ auth_type: 'v3applicationcredential', auth, region_name: 'strict' });
      expect(await listed(group)).toEqual(['silver']);
    }
  });

  test('a token with no scope has no catalog, and proves nothing', async () => {
    const auth = { ...users.systemAdmin.auth, system_scope: undefined };
    expect(await failureOf(listed(as({ auth }, 'lenient')))).toMatch(/no public network endpoint.*no scope/);
    const listing = await (await groupWith({ auth, network_endpoint_override: cloud.lenient.url })).list();
    expect([namesIn(listing), listing.doubt]).toEqual([['gold'], expect.stringMatching(/hides service profiles/)]);
  });

  test('the region and the interface choose the Neutron, and none is guessed', async () => {
    const { auth } = users.projectAdmin;
    const before = neutronFront.requests.length;
    const internal = await (await groupWith({ auth, region_name: 'fronted', interface: 'internal' })).list();
    expect([namesIn(internal), neutronFront.requests.length]).toEqual([['gold'], before]);
    expect((await (await throughFront()).list()).realm).toBe(internal.realm);
    expect((await (await as({ auth }, 'strict')).list()).realm).not.toBe(internal.realm);
    expect(await failureOf(listed(groupWith({ auth })))).toMatch(/regions fronted, .*Set region_name/);
  });

  test('a private CA is trusted only by the cloud that names it, in the Secret or in a file', async () => {
    const entry = { auth: { ...users.projectAdmin.auth, auth_url: keystoneFront.url }, region_name: 'fronted' };
    const file = join(lab.dir, 'cloud-ca.pem');
    writeFileSync(file, lab.ca);
    const inSecret = groupWith({ ...entry, cacert: '/etc/openstack/ca.crt' }, { 'ca.crt': lab.ca });
    for (const group of [inSecret, groupWith({ ...entry, cacert: file }), groupWith({ ...entry, verify: false })]) {
      expect(await listed(group)).toEqual(['gold']);
    }

    const before = keystoneFront.requests.length;
    expect(await failureOf(listed(groupWith(entry)))).toMatch(/No answer from Keystone.*cacert/);
    expect(await failureOf(listed(groupWith({ ...entry, cacert: `${file}.old` })))).toMatch(/neither a key/);
    expect(await failureOf(listed(groupWith({ ...entry, cacert: 'ca' }, { ca: '' })))).toMatch(/no PEM certificate/);
    expect(keystoneFront.requests).toHaveLength(before);
  });

  test('a client certificate in the Secret is presented', async () => {
    const tls = { cert: lab.ca, key: readFileSync(join(lab.dir, 'certs/apiserver.key'), 'utf8') };
    let presented;
    const server = await serveHttps(
      { ...tls, requestCert: true, rejectUnauthorized: false },
      async (request, reply) => {
        presented = request.socket.getPeerX509Certificate();
        reply.writeHead(401).end();
      },
    );
    lab.onStop(server.close);
    const auth = { ...users.projectAdmin.auth, auth_url: server.url };
    const files = { 'tls.crt': tls.cert, 'tls.key': tls.key };
    const group = groupWith({ auth, cacert: 'tls.crt', cert: 'tls.crt', key: 'tls.key' }, files);
    expect(await failureOf(listed(group))).toMatch(/answered 401/);
    expect(lab.ca).toContain(presented.toString().trim());
  });

  test('a wrong password is tried once, and no error quotes a password or a token', async () => {
    const before = keystoneFront.requests.length;
    const wrong = await throughFront(undefined, { auth_url: keystoneFront.url, password: `${SECRET_MARK}-wrong` });
    expect(await failureOf(wrong.list())).toMatch(/^Keystone at \S+ answered 401/);
    expect(await failureOf(wrong.list())).not.toContain(SECRET_MARK);
    expect(keystoneFront.requests).toHaveLength(before + 1);

    const echo = ({ headers }, { reply }) =>
      reply(500, { error: { message: `Saw ${headers['x-auth-token']} of ${users.projectAdmin.password}` } });
    neutronFront.intercept(() => true, echo, { times: 1 });
    expect(await failureOf(listed(throughFront()))).toMatch(/answered 500 .*: Saw \*\*\* of \*\*\*$/);
  });

  test('a token that stops working is replaced', async () => {
    // It has to be the token's first use, because Neutron remembers the tokens that it has accepted.
    let refused;
    const revokeFirst = async ({ headers }, { forward }) => {
      await cloud.identity.revoke(headers['x-auth-token']);
      refused = await forward();
    };
    neutronFront.intercept(() => true, revokeFirst, { times: 1 });
    const { resources } = await (await throughFront()).list();
    expect([refused.status, resources.map(({ kind }) => kind)]).toEqual([401, ['Flavor', 'ServiceProfile']]);
  });

  test('a 404 counts as gone only when Neutron names the resource as missing', async () => {
    const [admin, blind] = [await as(users.projectAdmin, 'strict'), await as(users.systemAdmin, 'strict')];
    const [flavor] = flavorsIn(await admin.list());
    expect((await cloud.strict.as(users.systemAdmin, 'DELETE', `/flavors/${flavor.uid}`)).status).toBe(404);

    expect(await failureOf(blind.delete(flavor))).toMatch(/hides flavor/);
    expect(await failureOf(blind.list(flavor))).toMatch(/hides flavor/);
    expect(await cloud.strict.flavorNames()).toEqual(['silver']);
    for (const group of [admin, admin, blind]) expect(await group.delete(flavor)).toEqual({ status: 'gone' });
    expect([await cloud.strict.flavorNames(), (await admin.list(flavor)).resources]).toEqual([[], []]);
  });
});

describe('use', () => {
  afterAll(() => cloud.empty());

  test("a router that the token cannot see still keeps its flavor, and the flavor's profile", async () => {
    await cloud.strict.addRouter(await cloud.strict.addFlavor('gold'));
    const group = await as(users.projectAdmin, 'strict');
    const [flavor, profile] = (await group.list()).resources;
    expect(await group.inUse(flavor)).toBeUndefined();

    expect(await group.delete(flavor)).toEqual({ status: 'in-use', why: expect.stringContaining('a router') });
    expect(await group.delete(profile)).toEqual({ status: 'in-use', why: expect.stringContaining('a flavor') });
    expect([await group.inUse(profile), await group.inUse(profile, [flavor])]).toEqual([
      'flavor gold uses it',
      undefined,
    ]);
  });
});

describe('pages', () => {
  const isLaterPage = ({ path, query }) => path.endsWith('/flavors') && query.has('marker');
  beforeAll(async () => {
    for (let index = 0; index < 2 * PAGE_LIMIT; index++) await cloud.lenient.addFlavor(`f${index}`, { profile: false });
  });
  afterAll(() => cloud.empty());

  test('are followed to the end, at the address that the catalog gave', async () => {
    const before = neutronFront.requests.filter(isLaterPage).length;
    expect(await listed(throughFront())).toHaveLength(2 * PAGE_LIMIT);
    expect(neutronFront.requests.filter(isLaterPage)).toHaveLength(before + 2);
  });

  test.each([
    ['fails', 503, 'busy', /answered 503/],
    ['is not a list', 200, '<html>Please log in</html>', /other than a list of flavors/],
    ['is null', 200, { flavors: null }, /other than a list of flavors/],
  ])('give no listing if the second one %s', async (_, status, body, message) => {
    neutronFront.intercept(isLaterPage, (_, { reply }) => reply(status, body), { times: 1 });
    expect(await failureOf(listed(throughFront()))).toMatch(message);
  });

  test('start again when the marker was deleted, which Neutron answers as if the list had ended', async () => {
    let cutShort;
    const deleteMarker = async ({ query }, { forward }) => {
      await cloud.lenient.request('DELETE', `/flavors/${query.get('marker')}`);
      cutShort = await forward();
    };
    neutronFront.intercept(isLaterPage, deleteMarker, { times: 1 });
    const names = await listed(throughFront());
    expect(cutShort).toMatchObject({ status: 200, body: { flavors: [] } });
    expect(names).toEqual(await cloud.lenient.flavorNames());
    expect(names).toHaveLength(2 * PAGE_LIMIT - 1);
  });
});
