import { countRecheck, createSixWaves, crowd, roundsOf } from '../lab/crowded.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { newNamespace } from '../lab/namespaces.js';
import { areUntouched } from '../lab/plans.js';
import { untilDeleteIsRefused, webhookFor } from '../lab/stuck.js';
import { startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';

const HELD = { finalizers: ['project0.test/cleanup'] };
const PROTECTED = { labels: { 'durable-teardown.dev/protect': 'true' } };
let lab, crowded, kinds;

beforeAll(async () => {
  lab = await startLab();
  crowded = await crowd(lab, 12);
  kinds = crowded.definitions;
  await lab.startWorker([], { env: crowded.env });
});
afterAll(() => lab?.stop());

const run = (...args) => lab.teardown([...args, '-o', 'json'], { env: crowded.env });
const letGo = (object) => lab.kube.patch(object, { metadata: { finalizers: null } });
const untilParked = (id) => until(`${id} to park`, async () => (await roundsOf(lab, id)).at(-1)?.probes);
const untilRechecked = (id) =>
  until(`a cheap recheck of ${id}`, async () => (await roundsOf(lab, id)).at(-1)?.unchanged);

/** Runs `act` once, while the product waits for the answer to its DELETE of `name`. */
function duringDeleteOf(ns, name, act) {
  const isIt = ({ method, path }) => method === 'DELETE' && path.includes(`/${ns}/`) && path.endsWith(`/${name}`);
  crowded.proxy.intercept(isIt, act, { times: 1 });
}

describe('what a teardown costs', () => {
  test('one object takes two full reads, and a namespace in six waves three', async () => {
    const ns = await createSixWaves(lab, kinds);
    await lab.kube.create(make.configMap(ns, 'single'));
    const one = await crowded.counting(() => run('delete', 'configmap/single', '-n', ns, '--yes'));
    expect(one).toMatchObject({ fullReads: 2, result: { code: 0 } });
    const six = await crowded.counting(() => run('delete', `ns/${ns}`, '--yes'));
    expect(six).toMatchObject({
      fullReads: 3,
      result: { code: 0, json: { waves: expect.arrayContaining([expect.objectContaining({ of: 6 })]) } },
    });
    expect(await lab.kube.get(make.namespace(ns))).toBeUndefined();
  });

  test('a plan of several namespaces lists each kind once', async () => {
    const names = await Promise.all([1, 2, 3].map(() => createSixWaves(lab, kinds)));
    const { fullReads, result } = await crowded.counting(() => run('plan', 'ns', ...names.slice(1)));
    const things = result.json.waves.flatMap(({ objects }) => objects).filter(({ kind }) => kind === 'Thing0');
    expect([fullReads, things.map(({ namespace }) => namespace).sort()]).toEqual([1, names.slice(1).sort()]);
  });

  test('a recheck takes at most ten requests, and still notices that the object has gone', async () => {
    const ns = await newNamespace(lab, 'parked');
    const stuck = await lab.kube.create(make.custom(kinds[0], ns, 'stuck', HELD));
    const id = await startTeardown(lab, [`ns/${ns}`, '--stuck-after', '1s']);
    await untilParked(id);
    expect(await countRecheck(lab, crowded, id)).toBeLessThanOrEqual(10);
    await letGo(stuck);
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
  });
});

describe('reading less weakens no guard', () => {
  test.concurrent('a protected object of a new kind, which arrives between waves, keeps its namespace', async () => {
    const ns = await createSixWaves(lab, kinds);
    const precious = make.custom(kinds[2], ns, 'precious', PROTECTED);
    duringDeleteOf(ns, 'first', () => lab.kube.create(precious));
    const id = await startTeardown(lab, [`ns/${ns}`]);
    expect((await untilBlocked(lab, id, 'protected')).blockers).toMatchObject([{ object: { name: 'precious' } }]);
    await untilRechecked(id);
    expect((await lab.kube.get(make.namespace(ns))).status.phase).toBe('Active');

    await lab.kube.patch(precious, { metadata: { labels: null } });
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
  });

  test.concurrent('after being blocked, everything is read before the next delete', async () => {
    const ns = await newNamespace(lab, 'waited');
    const [stuck, owner] = await lab.kube.createAll([
      make.custom(kinds[0], ns, 'stuck', HELD),
      make.configMap(ns, 'owner'),
    ]);
    const id = await startTeardown(lab, ['thing0/stuck', 'configmap/owner', '-n', ns, '--stuck-after', '1s']);
    await untilParked(id);
    const ownerReferences = [make.ownedBy(owner)];
    const precious = await lab.kube.create(make.custom(kinds[3], ns, 'precious', { ...PROTECTED, ownerReferences }));
    await letGo(stuck);
    await untilBlocked(lab, id, 'protected');
    expect(await areUntouched(lab, [owner, precious])).toBe(true);
  });

  test.concurrent('an object of a new kind that a planned operator serves goes before that operator', async () => {
    const ns = await createSixWaves(lab, kinds);
    const rules = [{ apiGroups: ['project0.test'], resources: ['thing4s'], verbs: ['*'] }];
    const [operator] = await lab.kube.createAll([
      make.deployment(ns, 'project0-operator', { serviceAccount: 'operator' }),
      make.serviceAccount(ns, 'operator'),
      make.role(ns, 'operator', rules),
      make.roleBinding(ns, 'operator', { role: 'operator', serviceAccount: 'operator' }),
    ]);
    const late = make.custom(kinds[4], ns, 'late', HELD);
    duringDeleteOf(ns, 'first', () => lab.kube.create(late));
    const id = await startTeardown(lab, [`ns/${ns}`]);
    await until('its deletion', async () => (await lab.kube.get(late))?.metadata.deletionTimestamp);
    expect(await areUntouched(lab, [operator])).toBe(true);
    await letGo(late);
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
  });

  test.concurrent('a webhook that relents for one of two objects is noticed, though neither has changed', async () => {
    const ns = await newNamespace(lab, 'relents');
    const allowed = [];
    const { clientConfig } = await lab.startWebhook(({ name }) => ({
      allowed: allowed.includes(name),
      message: 'not now',
    }));
    const [, second] = await lab.kube.createAll([
      make.configMap(ns, 'a'),
      make.configMap(ns, 'b'),
      webhookFor(ns, clientConfig),
    ]);
    await untilDeleteIsRefused(lab, second);
    const id = await startTeardown(lab, ['configmaps', 'a', 'b', '-n', ns]);
    await untilParked(id);
    allowed.push('b');
    await lab.kube.gone(second);
    allowed.push('a');
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
  });

  test.concurrent('a dead webhook that comes after parking reaches the report', async () => {
    const ns = await newNamespace(lab, 'later');
    await lab.kube.create(make.configMap(ns, 'held', HELD));
    const id = await startTeardown(lab, ['configmap/held', '-n', ns, '--stuck-after', '1s']);
    await untilParked(id);
    await lab.kube.create(webhookFor(ns, { service: { namespace: ns, name: 'absent' } }, { operations: ['UPDATE'] }));
    expect((await untilBlocked(lab, id, 'webhook-unreachable')).blockers).toHaveLength(1);
    await lab.temporalClient().workflow.getHandle(id).signal('abort');
  });
});
