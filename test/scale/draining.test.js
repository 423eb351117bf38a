import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { reservePorts } from '../lab/ports.js';
import { createHeld, eventsOf, finalizersOf } from '../lab/signalling.js';
import { histories, productWrites, startTeardown, untilEnded } from '../lab/teardowns.js';
import { logOf, runsFor, startWatcher, workflowFor, writeConfig } from '../lab/watching.js';

const FINALIZER = 'example.com/cleanup';
// With one attempt, a stop that counted as a failure would release the finalizer without its cleanup.
const RULE = {
  name: 'once',
  kinds: ['secrets'],
  finalizer: FINALIZER,
  retry: { attempts: 1 },
  onExhausted: 'release',
  cleanup: { type: 'dependants', kinds: ['configmaps'], label: 'owner' },
};
let lab, proxy;

beforeAll(async () => {
  lab = await startLab();
  proxy = await lab.startProxy();
});
afterAll(() => lab?.stop());

const settings = (drainTimeout, rest) => writeConfig(lab, { worker: { drainTimeout }, ...rest });
const startWorker = (drainTimeout, ...flags) =>
  lab.startWorker(['--kubeconfig', proxy.kubeconfig, '--config', settings(drainTimeout), ...flags]);
const attemptsOf = async (id) =>
  (await histories(lab, id)).flatMap((run) =>
    eventsOf(run, 'activityTaskStarted').map((event) => event.activityTaskStartedEventAttributes.attempt),
  );

/** Keeps the first matching request from the server until `release` is called. */
function hold(match) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const rule = proxy.intercept(match, () => released, { times: 1 });
  return { release, arrived: () => until('the request to be in flight', () => rule.hits > 0) };
}

async function signalToStop(command) {
  void command.kill('SIGTERM');
  await command.waitForOutput(/"draining"/);
}

async function finishWithNewWorker(id) {
  const worker = await startWorker('1h');
  const report = await untilEnded(lab, id);
  await worker.kill();
  return report;
}

async function startHeldDeletion(drainTimeout, ...flags) {
  const worker = await startWorker(drainTimeout, ...flags);
  const { ns } = await createHeld(lab, { count: 30, finalizers: [] });
  const held = hold(({ method, path }) => method === 'DELETE' && path.includes(ns));
  const names = Array.from({ length: 30 }, (_, index) => `held-${index}`);
  const id = await startTeardown(lab, ['cm', ...names, '-n', ns]);
  await held.arrived();
  return { worker, ns, held, id };
}

test('a worker finishes the round in flight, takes nothing new, and exits 0', async () => {
  const { worker, ns, held, id } = await startHeldDeletion('1h');
  await signalToStop(worker);
  const late = await createHeld(lab, { finalizers: [] });
  const lateId = await startTeardown(lab, ['cm/held-0', '-n', late.ns]);
  held.release();
  expect((await worker.exited).code).toBe(0);
  expect(productWrites(lab, ns).filter(({ verb, code }) => verb === 'delete' && code === 200)).toHaveLength(30);
  expect(productWrites(lab, late.ns)).toEqual([]);

  const next = await startWorker('1h');
  for (const one of [id, lateId]) expect((await untilEnded(lab, one)).outcome).toBe('clean');
  expect(new Set(await attemptsOf(id))).toEqual(new Set([1]));
  await next.kill();
});

test('a draining worker is alive, and not ready', async () => {
  const { ports, release } = await reservePorts(['health']);
  lab.onStop(release);
  const ask = async (path) => {
    const response = await fetch(`http://127.0.0.1:${ports.health}${path}`);
    return [response.status, await response.text()];
  };
  const { worker, held, id } = await startHeldDeletion('1h', '--health-port', String(ports.health));
  expect(await ask('/readyz')).toEqual([200, 'ok\n']);
  await signalToStop(worker);
  expect(await ask('/readyz')).toEqual([503, 'draining\n']);
  expect(await ask('/healthz')).toEqual([200, 'ok\n']);
  held.release();
  expect((await worker.exited).code).toBe(0);
  expect((await finishWithNewWorker(id)).outcome).toBe('clean');
});

test('a wait is handed over at once, with no retry and no timeout', async () => {
  const worker = await startWorker('1h');
  const { ns, objects } = await createHeld(lab);
  const id = await startTeardown(lab, ['cm/held-0', '-n', ns, '--stuck-after', '1h']);
  await until('the watch', () => proxy.requests.some(({ path, query }) => path.includes(ns) && query.has('watch')));
  // Neither the wait nor the drain would end for minutes.
  expect((await worker.kill()).code).toBe(0);

  await lab.kube.patch(objects[0], { metadata: { finalizers: [] } });
  expect((await finishWithNewWorker(id)).outcome).toBe('clean');
  expect(new Set(await attemptsOf(id))).toEqual(new Set([1]));
  expect(eventsOf((await histories(lab, id))[0], 'activityTaskTimedOut')).toEqual([]);
});

test("a cleanup that outlasts the drain uses none of its rule's attempts", async () => {
  const ns = make.uniqueName('rule');
  const [, owner, dependant] = await lab.kube.createAll([
    make.namespace(ns),
    make.secret(ns, 'owner', {}, { finalizers: [FINALIZER] }),
    make.configMap(ns, 'dependant', { labels: { owner: 'owner' } }),
  ]);
  const [worker, watcher] = await Promise.all([
    startWorker('100ms'),
    startWatcher(lab, settings('1h', { rules: [RULE] })),
  ]);
  const held = hold(({ query }) => query.get('labelSelector')?.startsWith('owner'));
  await lab.kube.delete(owner);
  await held.arrived();
  // This request is never answered.
  expect((await worker.kill()).code).toBe(0);
  expect((await watcher.kill()).code).toBe(0);
  expect(await finalizersOf(lab, owner)).toEqual([FINALIZER]);

  const report = await finishWithNewWorker(await workflowFor(lab, owner));
  expect(report).toMatchObject({ outcome: 'clean', receipt: { decisions: [] } });
  expect(await lab.kube.get(dependant)).toBeUndefined();
});

test('a write that is never answered does not keep the worker, and is made again', async () => {
  const { worker, id } = await startHeldDeletion('100ms');
  expect((await worker.kill()).code).toBe(0);
  expect(logOf(worker).map(({ msg }) => msg)).toContainEqual(expect.stringContaining('calls unanswered'));
  expect(await finishWithNewWorker(id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 30 } } });
});

test('a watcher finishes the start in flight, and a second signal stops it at once', async () => {
  const ns = make.uniqueName('watched');
  await lab.kube.create(make.namespace(ns));
  for (const [name, code, workflows] of [
    ['impatient', 130, 0],
    ['patient', 0, 1],
  ]) {
    const config = settings('1h', { rules: [{ ...RULE, selector: `run=${name}` }] });
    const watcher = await startWatcher(lab, config, ['--kubeconfig', proxy.kubeconfig]);
    const owner = await lab.kube.create(make.secret(ns, name, {}, { finalizers: [FINALIZER], labels: { run: name } }));
    const held = hold(({ path }) => path.endsWith(`/secrets/${name}`));
    await lab.kube.delete(owner);
    await held.arrived();
    await signalToStop(watcher);
    if (name === 'patient') held.release();
    expect((await (name === 'patient' ? watcher.exited : watcher.kill())).code).toBe(code);
    await until('the list to catch up', async () => (await runsFor(lab, owner)).length === workflows);
  }
});

test('up finishes the round of a teardown that a command has handed to it', async () => {
  const flags = ['--kubeconfig', proxy.kubeconfig];
  const up = lab.spawnTeardown(['up', ...flags]);
  await up.waitForOutput(/worker ready/);
  const { ns, objects } = await createHeld(lab, { finalizers: [] });
  const held = hold(({ method, path }) => method === 'DELETE' && path.includes(ns));
  await startTeardown(lab, ['cm/held-0', '-n', ns, '--local']);
  await held.arrived();
  await signalToStop(up);
  held.release();
  expect(await up.exited).toMatchObject({ code: 0, stderr: expect.not.stringContaining('calls unanswered') });
  expect(await lab.kube.get(objects[0])).toBeUndefined();
});
