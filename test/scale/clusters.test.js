import { createTeardownClient } from '../../dist/library/index.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { frozen, replaceArgs } from '../lab/replacing.js';
import { createHeld, finalizersOf, HOLD } from '../lab/signalling.js';
import { asLimitedUser } from '../lab/stuck.js';
import { histories, productWrites, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';
import { writeConfig } from '../lab/watching.js';

const EVERYTHING = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];
// Every command runs in east's environment, and so with its Temporal.
let east, west, proxy, inWest, westWorker;

beforeAll(async () => {
  east = await startLab();
  west = await startLab({ temporal: false });
  proxy = await east.startProxy();
  inWest = { env: { KUBECONFIG: west.kubeconfig } };
  westWorker = await east.startWorker([], inWest);
});
afterAll(() => Promise.all([east?.stop(), west?.stop()]));

const deletedIn = (lab, ns) =>
  productWrites(lab, ns)
    .filter(({ verb, code }) => verb === 'delete' && code === 200)
    .map(({ name }) => name);
const namesIn = async (lab, ns) =>
  (await lab.kube.list('v1', 'ConfigMap', { namespace: ns, labelSelector: 'app' })).map(
    ({ metadata }) => metadata.name,
  );
const workersOf = async (id) =>
  (await histories(east, id)).flatMap(({ events }) =>
    events.flatMap((event) => Number.parseInt(event.activityTaskStartedEventAttributes?.identity) || []),
  );
const countWorkflows = async () => (await east.temporalClient().workflow.count()).count;

/** A namespace of the same name in both clusters, and a caller who has rights only in east's. */
async function createTenant() {
  const ns = make.uniqueName('tenant');
  for (const lab of [east, west]) await lab.kube.createAll([make.namespace(ns), make.configMap(ns, 'settings')]);
  return { ns, limited: await asLimitedUser(east, ns, EVERYTHING) };
}

/** A URL that leads to west, and after `move` to east. */
async function startMovingFront(hiddenHeaders = []) {
  const front = await west.startProxy();
  let reached = west;
  front.intercept(
    () => true,
    async ({ method, path, query, body, headers: { accept } }, { reply, drop }) => {
      if (query.has('watch')) return drop();
      const answer = await reached.kube.request(method, `${path}?${query}`, body, { accept });
      const headers = Object.entries(answer.headers).filter(([name]) => !hiddenHeaders.includes(name));
      reply(answer.status, answer.body, Object.fromEntries(headers));
    },
  );
  return { kubeconfig: front.kubeconfig, move: () => (reached = east) };
}

describe("while only west's worker runs", () => {
  test("a limited caller with west's ID starts nothing, whatever the command", async () => {
    const { ns, limited } = await createTenant();
    const wrong = ['--cluster-id', west.clusterId];
    const config = writeConfig(east, { adopt: [{ kinds: ['configmaps'], namespaces: [ns] }] });
    for (const args of [
      ['delete', 'cm/settings', '-n', ns, '--yes'],
      replaceArgs(east, frozen(ns, 'new', '1')),
      ['watch', '--config', config],
      ['worker'],
    ]) {
      const { code, stderr } = await east.teardown([...args, ...wrong], limited);
      expect({ code, stderr }).toEqual({
        code: 1,
        stderr: expect.stringMatching(/--cluster-id is .* leads to another cluster/),
      });
    }
    expect([await countWorkflows(), productWrites(east, ns), productWrites(west, ns)]).toEqual([0, [], []]);
  });

  test('the right ID starts nothing until a worker confirms it', async () => {
    const { ns, limited } = await createTenant();
    const args = ['delete', 'cm/settings', '-n', ns, '--yes', '--cluster-id', east.clusterId, '-o', 'json'];
    const hasty = await east.teardown([...args, '--no-wait'], limited);
    expect(hasty).toMatchObject({ code: 1, stderr: expect.stringContaining('cannot be confirmed') });

    const patient = east.spawnTeardown(args, limited);
    await patient.waitForOutput(/Nothing starts until/);
    const worker = await east.startWorker();
    expect((await patient.exited).json.outcome).toBe('clean');
    expect([deletedIn(east, ns), deletedIn(west, ns)]).toEqual([['settings'], []]);
    await worker.kill();
  });
});

test('each cluster is served by its own workers alone, and one that is killed is relieved by the other', async () => {
  const names = (prefix) => Array.from({ length: 40 }, (_, index) => `${prefix}-${index}`).sort();
  for (const lab of [east, west]) {
    const maps = ['old', 'new'].flatMap((app) =>
      names(app).map((name) => make.configMap('shop', name, { labels: { app } })),
    );
    await lab.kube.createAll([make.namespace('shop'), ...maps]);
  }
  const first = await east.startWorker(['--kubeconfig', proxy.kubeconfig]);
  const held = proxy.intercept(
    ({ method, path }) => method === 'DELETE' && path.endsWith('/old-20'),
    () => new Promise(() => {}),
  );
  const remove = (app, options) => startTeardown(east, ['cm', '-n', 'shop', '-l', `app=${app}`], options);
  const [eastId, westId] = [await remove('old'), await remove('new', inWest)];
  await until('the delete to be in flight', () => held.hits > 0);
  const relief = await east.startWorker();
  await first.kill('SIGKILL');

  for (const id of [eastId, westId])
    expect(await untilEnded(east, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 40 } } });
  expect([deletedIn(east, 'shop').sort(), await namesIn(east, 'shop')]).toEqual([names('old'), names('new')]);
  expect([deletedIn(west, 'shop').sort(), await namesIn(west, 'shop')]).toEqual([names('new'), names('old')]);
  expect(new Set(await workersOf(eastId))).toEqual(new Set([first.pid, relief.pid]));
  expect(new Set(await workersOf(westId))).toEqual(new Set([westWorker.pid]));
});

test('the same request in two clusters is two teardowns, which list and the signals keep apart', async () => {
  const ns = make.uniqueName('twin');
  const held = make.configMap(ns, 'held', { finalizers: [HOLD], labels: { app: 'x' } });
  for (const lab of [east, west]) await lab.kube.createAll([make.namespace(ns), held]);
  const args = ['cm', '-n', ns, '-l', 'app=x', '--stuck-after', '1s'];
  const [eastId, westId] = await Promise.all([startTeardown(east, args), startTeardown(east, args, inWest)]);
  await Promise.all([eastId, westId].map((id) => untilBlocked(east, id)));

  const listed = async (...flags) => (await east.teardown(['list', '-n', ns, '-o', 'json', ...flags])).json.items;
  await until('both to be listed', async () => (await listed()).length === 2);
  expect(await listed('--kubeconfig', west.kubeconfig)).toMatchObject([{ id: westId, cluster: west.clusterId }]);
  expect((await east.teardown(['list', '-n', ns])).stdout).toMatch(new RegExp(`CLUSTER[^]* ${west.clusterId} `));

  const release = ['release', westId, '--finalizer', HOLD, '--reason', 'test'];
  const confused = await east.teardown([...release, '--kubeconfig', east.kubeconfig]);
  expect(confused).toMatchObject({ code: 1, stderr: expect.stringContaining(`belongs to cluster ${west.clusterId}`) });
  expect(await finalizersOf(west, held)).toEqual([HOLD]);
  expect((await east.teardown(release)).code).toBe(0);
  expect((await untilEnded(east, westId)).outcome).toBe('forced');
  expect([await finalizersOf(east, held), await finalizersOf(west, held)]).toEqual([[HOLD], undefined]);
});

test.each([
  ['names its priority levels', []],
  ['is behind a proxy that hides them', ['x-kubernetes-pf-prioritylevel-uid']],
])('a worker whose URL comes to reach a cluster that %s stops, and takes nothing for gone', async (_, hidden) => {
  await westWorker.kill();
  const front = await startMovingFront(hidden);
  const misled = await east.startWorker(['--kubeconfig', front.kubeconfig]);
  const { ns, objects } = await createHeld(west);
  const id = await startTeardown(east, ['cm/held-0', '-n', ns, '--stuck-after', '1s'], inWest);
  await untilBlocked(east, id, 'finalizer-pending');

  front.move();
  const { code, stderr } = await misled.exited;
  expect({ code, stderr }).toEqual({
    code: 1,
    stderr: expect.stringContaining(`now reaches cluster ${east.clusterId}`),
  });
  westWorker = await east.startWorker([], inWest);
  await east.teardown(['abort', id]);
  expect((await untilEnded(east, id)).receipt.counts).toMatchObject({ deleted: 0, left: 1 });
  expect([await finalizersOf(west, objects[0]), productWrites(east, ns)]).toEqual([[HOLD], []]);
});

test('the library plans nothing once its URL reaches another cluster', async () => {
  const { ns } = await createTenant();
  const { kubeconfig, move } = await startMovingFront();
  const teardowns = await createTeardownClient({ client: east.temporalClient(), kubeconfig });
  east.onStop(() => teardowns.close());
  const request = { targets: ['cm/settings'], namespace: ns };
  expect((await teardowns.plan(request)).waves).toMatchObject([{ objects: [{ name: 'settings' }] }]);

  move();
  await expect(teardowns.plan(request)).rejects.toThrow(`now reaches cluster ${east.clusterId}`);
});

test("a limited worker with another cluster's ID is named to that cluster's callers", async () => {
  const { ns, limited } = await createTenant();
  const third = 'unserved';
  const stray = await east.startWorker(['--cluster-id', third], limited);
  const caller = await asLimitedUser(west, ns, EVERYTHING);
  const { code, stderr } = await east.teardown(
    ['delete', 'cm/settings', '-n', ns, '--yes', '--cluster-id', third],
    caller,
  );
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(`The worker ${stray.pid}@`) });
});
