import { until } from '../lab/index.js';
import { startScene } from '../lab/openstack/scene.js';
import { untilBlocked, untilEnded } from '../lab/teardowns.js';
import { startWatcher, writeConfig } from '../lab/watching.js';

let scene, lab, lenient, tenant, front;

beforeAll(async () => {
  scene = await startScene();
  lab = scene.lab;
  lenient = scene.cloud.lenient;
  front = await lab.startFront(lenient.url);
  const main = { ...scene.entry('projectAdmin'), network_endpoint_override: front.url, cacert: 'ca.crt' };
  tenant = await scene.addTenant({ main }, { 'ca.crt': lab.ca });
});
beforeEach(() => scene.reset());
afterAll(() => lab?.stop());

const addFlavors = (...names) => Promise.all(names.map((name) => lenient.addFlavor(name)));
const configOf = (prune) =>
  writeConfig(lab, {
    prune: [{ name: 'own', ...prune, provider: { type: 'understack-router-flavors', ...prune.provider } }],
  });

test('a cleanup that would take most of the cloud waits for approval', async () => {
  await addFlavors('kept', 'old', 'orphan-1', 'orphan-2');
  const [old] = await Promise.all([tenant.desire('old', 'main'), tenant.desire('kept', 'main')]);

  const id = await scene.startDeleting(old);
  const { plan } = await untilBlocked(lab, id, 'approval-needed');
  expect(await lenient.flavorNames()).toHaveLength(4);

  await scene.signal(id, 'approve', { plan });
  expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 6 } } });
  expect(await lenient.flavorNames()).toEqual(['kept']);
});

test('a worker killed between a flavor and its profile leaks neither', async () => {
  // Once its flavor is gone, nothing in the cloud links this profile to the object.
  await lenient.addFlavor('gold', { profile: await lenient.addProfile({ meta: { resource_class: 'drifted' } }) });
  const object = await tenant.desire('gold', 'main');
  let killed;
  const killAfter = async (_, { forward, drop }) => {
    await forward();
    killed = await scene.killWorker();
    drop();
  };
  front.intercept(({ method }) => method === 'DELETE', killAfter, { times: 1 });

  const id = await scene.startDeleting(object);
  await until('the worker to be killed', () => killed);
  expect([await lenient.flavorNames(), (await lenient.profileIds()).length]).toEqual([[], 1]);
  await scene.startWorker();

  expect((await untilEnded(lab, id)).outcome).toBe('clean');
  expect([await lab.kube.get(object), await lenient.profileIds()]).toEqual([undefined, []]);
});

test('a rule that releases when its retries run out does not while Neutron throttles', async () => {
  const finalizer = 'example.com/best-effort';
  const rule = { name: 'best-effort', finalizer, retry: { attempts: 2, interval: '50ms' }, onExhausted: 'release' };
  const watcher = await startWatcher(
    lab,
    writeConfig(lab, { rules: [{ preset: 'understack-router-flavors', ...rule }] }),
  );
  await addFlavors('gold');
  const object = await tenant.desire('gold', 'main');
  await lab.kube.patch(object, { metadata: { finalizers: [finalizer] } });
  const throttling = front.intercept(
    ({ method }) => method === 'DELETE',
    (_, { reply }) => reply(429, 'slow down', { 'retry-after': '0.05' }),
  );

  const id = await scene.startDeleting(object);
  await untilBlocked(lab, id, 'cleanup-failing');
  expect((await lab.kube.get(object)).metadata.finalizers).toEqual([finalizer]);
  throttling.remove();
  expect((await untilEnded(lab, id)).outcome).toBe('clean');
  expect([await lab.kube.get(object), await lenient.flavorNames()]).toEqual([undefined, []]);
  await watcher.kill();
});

test('one object that cannot be understood stops the prune before any delete', async () => {
  await addFlavors('gold', 'orphan');
  await tenant.desire('gold', 'main', { spec: { description: 'gold' } });
  await tenant.desire('nameless', 'main');
  const fields = {
    name: 'spec.description',
    secretName: 'spec.cloudCredentialsRef.secretName',
    cloudName: 'spec.cloudCredentialsRef.cloudName',
  };

  const result = await lab.teardown(['prune', 'own', '--yes', '--config', configOf({ provider: { fields } })]);
  expect(result.code).not.toBe(0);
  expect(result.stdout + result.stderr).toContain('nameless: spec.description is missing');
  expect(await lenient.flavorNames()).toEqual(['gold', 'orphan']);
});

test('a schedule prunes what is left without an object being deleted', async () => {
  const [gold] = await addFlavors('gold', 'orphan');
  await tenant.desire('gold', 'main');
  await startWatcher(lab, configOf({ every: '1s' }));

  await until('the orphan and its profile to go', async () => (await lenient.profileIds()).length === 1);
  expect([await lenient.flavorNames(), await lenient.profileIds()]).toEqual([['gold'], [gold.profile.id]]);
});
