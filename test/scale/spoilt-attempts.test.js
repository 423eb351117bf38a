import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { createShop } from '../lab/pruning.js';
import { finalizersOf } from '../lab/signalling.js';
import { untilBlocked, untilEnded } from '../lab/teardowns.js';
import { startWatcher, workflowFor, writeConfig } from '../lab/watching.js';

const TYPES = ['dependants', 'prune'];
const FAULTS = ['crash', 'throttling', 'refusal'];
const scenes = {};
let lab, proxy, worker;

const startWorker = () => lab.startWorker(['--kubeconfig', proxy.kubeconfig]);

/** A Secret whose cleanup deletes the ConfigMap `stale`, under a rule that releases after one failed attempt. */
async function createScene(type, fault) {
  const name = `${type}-${fault}`;
  const finalizer = `example.com/${name}`;
  const shop = await createShop(lab);
  await lab.kube.patch(shop.map('stale'), { metadata: { labels: { owner: name } } });
  const owner = await lab.kube.create(make.secret(shop.ns, name, {}, { finalizers: [finalizer] }));
  const cleanup =
    type === 'prune' ? { type, provider: shop.provider } : { type, kinds: ['configmaps'], label: 'owner' };
  const isItsList = ({ path, query }) =>
    path.endsWith(`/${shop.ns}/configmaps`) || (query.get('labelSelector') ?? '').includes(name);
  const rule = { name, kinds: ['secrets'], finalizer, retry: { attempts: 1 }, onExhausted: 'release', cleanup };
  scenes[name] = { shop, owner, isItsList };
  return rule;
}

beforeAll(async () => {
  lab = await startLab();
  proxy = await lab.startProxy();
  const rules = await Promise.all(TYPES.flatMap((type) => FAULTS.map((fault) => createScene(type, fault))));
  [worker] = await Promise.all([startWorker(), startWatcher(lab, writeConfig(lab, { rules }))]);
});
afterAll(() => lab?.stop());

async function startCleanup(name, handler) {
  const scene = scenes[name];
  const fault = proxy.intercept(scene.isItsList, handler);
  await lab.kube.delete(scene.owner);
  await until('the cleanup to meet its fault', () => fault.hits > 0);
  return { ...scene, fault, id: await workflowFor(lab, scene.owner) };
}

async function expectHeldUntilCleaned({ shop, owner, fault, id }) {
  await untilBlocked(lab, id, 'cleanup-failing');
  expect(await finalizersOf(lab, owner)).toEqual(owner.metadata.finalizers);
  fault.remove();
  expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { decisions: [] } });
  expect([await shop.names(), await lab.kube.get(owner)]).toEqual([['wanted'], undefined]);
}

test('a last attempt that dies with its worker releases nothing, and is made again unasked', async () => {
  const neverAnswer = () => new Promise(() => undefined);
  const cleanups = await Promise.all(TYPES.map((type) => startCleanup(`${type}-crash`, neverAnswer)));
  await worker.kill('SIGKILL');
  worker = await startWorker();
  await Promise.all(cleanups.map(expectHeldUntilCleaned));
});

test.concurrent.each(TYPES)('a throttled %s cleanup releases nothing', async (type) => {
  const throttle = (_, { reply }) => reply(429, { kind: 'Status', message: 'slow down' }, { 'retry-after': '0.05' });
  await expectHeldUntilCleaned(await startCleanup(`${type}-throttling`, throttle));
});

test.concurrent.each(TYPES)('a %s cleanup that fails by itself is released', async (type) => {
  const refuse = (_, { reply }) => reply(403, { kind: 'Status', reason: 'Forbidden', message: 'forbidden' });
  const { id, shop, owner } = await startCleanup(`${type}-refusal`, refuse);
  expect((await untilEnded(lab, id)).outcome).toBe('forced');
  expect([await shop.names(), await lab.kube.get(owner)]).toEqual([['stale', 'wanted'], undefined]);
});
