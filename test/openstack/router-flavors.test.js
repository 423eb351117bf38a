import { SECRET_MARK } from '../lab/openstack/identity.js';
import { FLAVOR_MARK } from '../lab/openstack/network.js';
import { FLAVOR_FINALIZER } from '../lab/openstack/objects.js';
import { startScene } from '../lab/openstack/scene.js';
import { untilBlocked, untilEnded } from '../lab/teardowns.js';

// How every Fernet token begins.
const TOKEN_MARK = 'gAAAAA';
let scene, lab, lenient, strict, users, entry, front;

beforeAll(async () => {
  scene = await startScene();
  ({ lab, entry } = scene);
  ({ lenient, strict, users } = scene.cloud);
  front = await lab.startFront(lenient.url);
});
beforeEach(() => scene.reset());
afterAll(() => lab?.stop());

const addFlavors = (network, ...names) => Promise.all(names.map((name) => network.addFlavor(name)));
const profilesOf = (...flavors) => flavors.map(({ profile }) => profile.id).sort();
const finalizersOf = async (object) => (await lab.kube.get(object))?.metadata.finalizers;
const textOf = (value) => JSON.stringify(value);
const wrongPassword = () => ({ ...entry('projectAdmin'), auth: { ...users.projectAdmin.auth, password: SECRET_MARK } });
const twoScopes = () => scene.addTenant({ system: entry('systemAdmin'), project: entry('projectAdmin') });
const frontedTenant = () =>
  scene.addTenant(
    { main: { ...entry('projectAdmin'), network_endpoint_override: front.url, cacert: 'ca.crt' } },
    { 'ca.crt': lab.ca },
  );

describe('a system-scoped and a project-scoped credential', () => {
  test.each([
    ['systemAdmin', 'project'],
    ['projectAdmin', 'system'],
  ])('are a hazard: a %s that prunes against its own set deletes the flavor of the %s group', async (user, victim) => {
    const own = victim === 'system' ? 'project' : 'system';
    await addFlavors(lenient, 'system', 'project');

    const { flavors } = (await lenient.as(users[user], 'GET', '/flavors')).body;
    for (const { id, name, description } of flavors) {
      if (description.includes(FLAVOR_MARK) && name !== own) await lenient.as(users[user], 'DELETE', `/flavors/${id}`);
    }
    expect(await lenient.flavorNames()).toEqual([own]);
  });

  test.each([
    ['system', 'project'],
    ['project', 'system'],
  ])("keep each other's resources when the %s group is pruned before the %s group", async (first, second) => {
    const tenant = await twoScopes();
    const kept = await addFlavors(lenient, 'a-kept', 'b-kept');
    await addFlavors(lenient, 'a-old', 'b-old');
    // Groups are met in the order of their objects' names, so that changes with the order of deletion.
    await Promise.all([tenant.desire('a-kept', first), tenant.desire('b-kept', second)]);
    const [a, b] = await Promise.all([tenant.desire('a-old', first), tenant.desire('b-old', second)]);

    expect(await scene.remove(a)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 2 } } });
    expect(await lenient.flavorNames()).toEqual(['a-kept', 'b-kept', 'b-old']);
    expect(await scene.remove(b)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 2 } } });

    expect([await lenient.flavorNames(), await lenient.profileIds()]).toEqual([
      ['a-kept', 'b-kept'],
      profilesOf(...kept),
    ]);
    expect(await Promise.all([a, b].map(lab.kube.get))).toEqual([undefined, undefined]);
  });

  test('prune once from the command line, after a preview, and only what is marked and undesired', async () => {
    const tenant = await twoScopes();
    const kept = await addFlavors(lenient, 'gold', 'silver');
    const byHand = await lenient.addFlavor('by-hand', { marked: false });
    const [notYetBound] = await Promise.all([
      lenient.addProfile({ meta: { resource_class: 'new' } }),
      lenient.addProfile({ meta: { resource_class: 'stale' } }),
      lenient.addFlavor('orphan'),
    ]);
    await Promise.all([
      tenant.desire('gold', 'system'),
      tenant.desire('silver', 'project'),
      tenant.desire('new', 'project'),
    ]);

    const preview = await scene.prune();
    expect([preview.code, await lenient.flavorNames()]).toEqual([3, ['by-hand', 'gold', 'orphan', 'silver']]);
    expect(preview.stdout + preview.stderr).toContain('orphan');

    const result = await scene.prune('--yes');
    expect(result).toMatchObject({ code: 0, json: { outcome: 'clean', receipt: { counts: { deleted: 3 } } } });
    expect(await lenient.flavorNames()).toEqual(['by-hand', 'gold', 'silver']);
    expect(await lenient.profileIds()).toEqual(profilesOf(...kept, byHand, { profile: notYetBound }));
    expect([preview, result].map(textOf).join()).not.toMatch(new RegExp(`${SECRET_MARK}|${TOKEN_MARK}`));
  });
});

describe('the finalizer', () => {
  test('goes at once while another object desires the flavor, and the last object takes only its own', async () => {
    const [one, other] = await Promise.all([twoScopes(), twoScopes()]);
    const [gold, orphan] = await addFlavors(lenient, 'gold', 'orphan');
    const [first, last] = await Promise.all([one.desire('gold', 'project'), other.desire('gold', 'system')]);

    expect(await scene.remove(first)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 0 } } });
    expect([await lab.kube.get(first), await lenient.profileIds()]).toEqual([undefined, profilesOf(gold, orphan)]);

    expect(await scene.remove(last)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 2 } } });
    expect([await lenient.flavorNames(), await lenient.profileIds()]).toEqual([['orphan'], profilesOf(orphan)]);
  });

  test('stays while a router uses the flavor, and is not held by a profile that another flavor shares', async () => {
    const gold = await lenient.addFlavor('gold');
    await lenient.addFlavor('by-hand', { marked: false, profile: gold.profile });
    const router = await lenient.addRouter(gold);
    const object = await (await twoScopes()).desire('gold', 'project');

    const id = await scene.startDeleting(object);
    expect(textOf((await untilBlocked(lab, id, 'cleanup-failing')).blockers)).toContain('router edge uses it');
    expect([await finalizersOf(object), await lenient.flavorNames()]).toEqual([
      [FLAVOR_FINALIZER],
      ['by-hand', 'gold'],
    ]);

    await lenient.request('DELETE', `/routers/${router.id}`);
    await scene.signal(id, 'retry');
    const { outcome, receipt } = await untilEnded(lab, id);
    expect([outcome, await lab.kube.get(object)]).toEqual(['clean', undefined]);
    expect([await lenient.flavorNames(), await lenient.profileIds()]).toEqual([['by-hand'], profilesOf(gold)]);
    expect(textOf(receipt.leftovers)).toContain('flavor by-hand uses it');
  });

  test.each([
    ['may not see flavors', () => entry('systemAdmin', 'strict'), /may be hiding them/],
    ['may not delete flavors', () => entry('member'), /delete_flavor is disallowed/],
    ['have a wrong password', wrongPassword, /Keystone at \S+ answered 401/],
  ])('stays while the credentials %s, and goes once the Secret is put right', async (_, faulty, reason) => {
    const { region_name } = faulty();
    const network = scene.cloud[region_name];
    await network.addFlavor('gold');
    const tenant = await scene.addTenant({ main: faulty() });
    const object = await tenant.desire('gold', 'main');

    const id = await scene.startDeleting(object);
    expect(textOf((await untilBlocked(lab, id, 'cleanup-failing')).blockers)).toMatch(reason);
    expect([await finalizersOf(object), await network.flavorNames()]).toEqual([[FLAVOR_FINALIZER], ['gold']]);

    const { id: credential, secret } = await scene.cloud.identity.addApplicationCredential(users.projectAdmin);
    const { auth_url } = users.projectAdmin.auth;
    const auth = { auth_url, application_credential_id: credential, application_credential_secret: secret };
    await tenant.setClouds({ main: { auth_type: 'v3applicationcredential', auth, region_name } });
    await scene.signal(id, 'retry');
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
    expect([await lab.kube.get(object), await network.flavorNames(), await network.profileIds()]).toEqual([
      undefined,
      [],
      [],
    ]);
  });

  test('goes when the flavor was never made, and the empty list can be believed', async () => {
    const object = await (await twoScopes()).desire('gold', 'system');
    expect(await scene.remove(object)).toMatchObject({ outcome: 'clean', receipt: { unverified: [] } });
    expect(await lab.kube.get(object)).toBeUndefined();
  });

  test('goes and leaves a namesake that has no marker', async () => {
    await lenient.addFlavor('gold', { marked: false });
    const object = await (await twoScopes()).desire('gold', 'project');
    expect((await scene.remove(object)).outcome).toBe('clean');
    expect([await lab.kube.get(object), await lenient.flavorNames()]).toEqual([undefined, ['gold']]);
  });

  test('goes without proof only on "skip", which records what may have leaked', async () => {
    await strict.addFlavor('gold');
    const object = await (await scene.addTenant({ main: entry('systemAdmin', 'strict') })).desire('gold', 'main');
    const id = await scene.startDeleting(object);
    await untilBlocked(lab, id, 'cleanup-failing');

    await lab.teardown(['skip', id, '--reason', 'the cloud is being retired']);
    const { outcome, receipt } = await untilEnded(lab, id);
    expect([outcome, await lab.kube.get(object), await strict.flavorNames()]).toEqual(['forced', undefined, ['gold']]);
    expect(textOf(receipt)).toContain('flavor/gold');
  });

  test('ends the deletes when someone else removes it', async () => {
    const gold = await lenient.addFlavor('gold');
    const object = await (await frontedTenant()).desire('gold', 'main');
    const release = () => lab.kube.patch(object, { metadata: { finalizers: null } });
    front.intercept(({ method }) => method === 'DELETE', release, { times: 1 });

    const { outcome, receipt } = await scene.remove(object);
    expect([outcome, receipt.counts.deleted]).toEqual(['forced', 1]);
    expect(receipt.leftovers).toContainEqual({
      object: expect.objectContaining({ uid: gold.profile.id }),
      why: expect.stringContaining(`${FLAVOR_FINALIZER} is no longer on`),
    });
    expect([await lenient.flavorNames(), await lenient.profileIds()]).toEqual([[], profilesOf(gold)]);
  });

  test('goes after a delete whose reply was lost, through a private CA', async () => {
    await lenient.addFlavor('gold');
    const object = await (await frontedTenant()).desire('gold', 'main');
    const loseReply = (_, { forward, drop }) => forward().then(drop);
    const lost = front.intercept(({ method }) => method === 'DELETE', loseReply, { times: 1 });

    expect(await scene.remove(object)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 2 } } });
    expect([lost.hits, await lenient.flavorNames(), await lenient.profileIds()]).toEqual([1, [], []]);
  });
});

describe('the union', () => {
  test('includes a group whose credentials fail, which does not stop the others', async () => {
    const tenant = await scene.addTenant({ good: entry('projectAdmin'), bad: wrongPassword() });
    await addFlavors(lenient, 'kept', 'old', 'theirs');
    const [old] = await Promise.all([
      tenant.desire('old', 'good'),
      tenant.desire('kept', 'good'),
      tenant.desire('theirs', 'bad'),
      tenant.desire('lost', 'main', { secretName: 'missing' }),
    ]);

    const { outcome, receipt } = await scene.remove(old);
    expect([outcome, await lenient.flavorNames()]).toEqual(['clean', ['kept', 'theirs']]);
    expect(textOf(receipt.unverified)).toMatch(/clouds:bad.*answered 401/);
    expect(textOf(receipt.unverified)).toContain(`Secret ${tenant.ns}/missing does not exist`);
  });

  test('keeps a flavor whose name is desired in another cloud, and shows the possible leak', async () => {
    const tenant = await scene.addTenant({ east: entry('projectAdmin'), west: entry('projectAdmin', 'strict') });
    await Promise.all([lenient.addFlavor('gold'), strict.addFlavor('gold')]);
    const [east] = await Promise.all([
      tenant.desire('gold', 'east'),
      tenant.desire('gold-west', 'west', { spec: { name: 'gold' } }),
    ]);

    const { receipt } = await scene.remove(east);
    expect([await lenient.flavorNames(), await strict.flavorNames()]).toEqual([['gold'], ['gold']]);
    expect(receipt.leftovers).toContainEqual({
      object: expect.objectContaining({ kind: 'Flavor', name: 'gold' }),
      why: expect.stringMatching(/^possible leak: it is in lenient /),
    });
  });

  test('is read again before a delete, and so is the marker', async () => {
    const tenant = await frontedTenant();
    const [wanted, adopted] = await Promise.all(
      ['wanted', 'adopted', 'kept', 'old'].map((name) => lenient.addFlavor(name, { profile: false })),
    );
    const [old] = await Promise.all([tenant.desire('old', 'main'), tenant.desire('kept', 'main')]);
    const onRecheck = ({ id }, change) => front.intercept(({ path }) => path.endsWith(id), change, { times: 1 });
    const changes = [
      onRecheck(wanted, () => tenant.desire('wanted', 'main')),
      onRecheck(adopted, () => lenient.request('PUT', `/flavors/${adopted.id}`, { flavor: { description: 'Mine' } })),
    ];

    await scene.remove(old);
    expect(changes.map(({ hits }) => hits)).toEqual([1, 1]);
    expect(await lenient.flavorNames()).toEqual(['adopted', 'kept', 'wanted']);
  });
});

test('no password or token is in any history, log or event, even if a server quotes them', async () => {
  const object = await (await frontedTenant()).desire('gold', 'main');
  const quote = ({ headers }, { reply }) =>
    reply(500, { error: { message: `Quoting ${headers['x-auth-token']} ${users.projectAdmin.password}` } });
  const quoting = front.intercept(() => true, quote);
  await untilBlocked(lab, await scene.startDeleting(object), 'cleanup-failing').finally(quoting.remove);

  const records = await scene.records();
  expect(front.requests.at(-1).headers['x-auth-token']).toMatch(new RegExp(`^${TOKEN_MARK}`));
  expect(records).toContain('Quoting *** ***');
  for (const mark of [SECRET_MARK, TOKEN_MARK, btoa('clouds:\n ')]) expect(records.includes(mark)).toBe(false);
});
