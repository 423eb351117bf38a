import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { createHeld, finalizersOf, HOLD, replayAll, signal, startBlocked, startDirectly } from '../lab/signalling.js';
import { announcedId, productWrites, readReport, untilEnded, untilReport } from '../lab/teardowns.js';

let lab;
let proxy;
let worker;
const startWorker = async () => (worker = await lab.startWorker([], { env: { KUBECONFIG: proxy.kubeconfig } }));
const handleOf = (id) => lab.temporalClient().workflow.getHandle(id);

beforeAll(async () => {
  lab = await startLab();
  proxy = await lab.startProxy();
});
afterAll(() => lab?.stop());

describe('with no worker', () => {
  test('an abort is stored, and the worker that comes later deletes nothing', async () => {
    const { ns, objects } = await createHeld(lab, { finalizers: [] });
    const id = await startDirectly(lab, objects);
    await signal(lab, id, 'release', { finalizer: HOLD, reason: 'too early' });
    const result = await lab.teardown(['abort', id, '--reason', 'wrong namespace', '--by', 'ada']);
    expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('abort is recorded') });
    expect(result.stderr).toContain('No worker polls');
    await signal(lab, id, 'retry');

    await startWorker();
    expect(await untilEnded(lab, id)).toMatchObject({
      outcome: 'incomplete',
      receipt: { counts: { left: 1 }, decisions: [{ action: 'abort', by: 'ada', reason: 'wrong namespace' }] },
      // In the order in which they were sent.
      rejections: [{ signal: 'release' }, { signal: 'retry', why: expect.stringContaining('already ending') }],
    });
    expect(productWrites(lab, ns)).toEqual([]);
  });
});

describe('with a worker', () => {
  beforeAll(() => worker ?? startWorker());

  test.concurrent.each([
    ['an abort', (id) => signal(lab, id, 'abort', { reson: 'misspelt' }), 'unknown'],
    ['a cancellation', (id) => lab.temporal(['workflow', 'cancel', '--workflow-id', id]), 'Temporal'],
  ])('%s waits for the deletion in flight, counts it, and starts nothing more', async (_, stop, by) => {
    const ns = make.uniqueName('flight');
    const [, ...objects] = await lab.kube.createAll([
      make.namespace(ns),
      make.deployment(ns, 'app', { replicas: 0 }),
      make.configMap(ns, 'settings'),
    ]);
    let letThrough;
    const gate = new Promise((resolve) => (letThrough = resolve));
    const held = proxy.intercept(
      ({ method, path }) => method === 'DELETE' && path.includes(ns),
      () => gate,
    );
    const id = await startDirectly(lab, objects);
    await until('a deletion to be in flight', () => held.hits === 1);

    await stop(id);
    await untilReport(lab, id, 'the abort', ({ receipt }) => receipt.decisions.length === 1);
    // The worker learns of a cancellation from a heartbeat, so several of those show that it holds on regardless.
    const beats = new Set();
    await until(
      'heartbeats after the abort',
      async () => {
        const [activity] = (await handleOf(id).describe()).raw.pendingActivities;
        return beats.add(JSON.stringify(activity.lastHeartbeatTime)).size > 2;
      },
      { timeout: 15_000 },
    );
    expect((await readReport(lab, id)).outcome).toBe('running');
    letThrough();

    const { outcome, receipt } = await untilEnded(lab, id);
    expect(outcome).toBe('incomplete');
    expect(receipt.decisions).toMatchObject([{ action: 'abort', by }]);
    expect(receipt.leftovers).toMatchObject([
      { object: { name: 'settings' }, why: expect.stringContaining('aborted') },
    ]);
    expect(productWrites(lab, ns)).toMatchObject([{ verb: 'delete', name: 'app', code: 200 }]);
  });

  test.concurrent('the abort command ends a blocked teardown and forces nothing', async () => {
    const { id, objects } = await startBlocked(lab);
    const { code, json } = await lab.teardown(['abort', id, '--timeout', '1m', '-o', 'json']);
    expect(code).toBe(0);
    expect(json).toMatchObject({ outcome: 'incomplete', blockers: [], decision: { accepted: true } });
    expect(json.receipt.leftovers).toMatchObject([{ finalizers: [HOLD] }]);
    expect(await finalizersOf(lab, objects[0])).toEqual([HOLD]);
  });

  test.concurrent('a terminated teardown shows as incomplete and unverified', async () => {
    const { id } = await startBlocked(lab);
    await lab.temporal(['workflow', 'terminate', '--workflow-id', id]);
    const { code, json } = await lab.teardown(['status', id, '--exit-code', '-o', 'json']);
    expect(code).toBe(4);
    expect(json).toMatchObject({ outcome: 'incomplete', blockers: [], receipt: { counts: { unverified: 1 } } });
    expect(json.receipt.unverified).toMatchObject([{ why: expect.stringContaining('TERMINATED') }]);
  });

  test.concurrent('a paused local teardown is not resumed by a rejected decision or by an abort', async () => {
    const {
      ns,
      objects: [held],
    } = await createHeld(lab);
    const later = await lab.kube.create(
      make.configMap(ns, 'later', { annotations: { 'durable-teardown.dev/wave': '95' } }),
    );
    const command = lab.spawnTeardown([
      'delete',
      'cm/held-0',
      'cm/later',
      '-n',
      ns,
      '--local',
      '--yes',
      '--stuck-after',
      '1s',
    ]);
    const id = await announcedId(command);
    await command.waitForOutput(/finalizer-pending/);
    expect((await command.kill('SIGINT')).stderr).toContain('paused');
    // Nothing holds the next wave back any more.
    await lab.kube.patch(held, { metadata: { finalizers: [] } });

    const rejected = await lab.teardown(['skip', id, '--local', '--uid', 'stale', '--reason', 'x', '-o', 'json']);
    expect(rejected.code).toBe(3);
    expect(rejected.json).toMatchObject({ paused: true, decision: { accepted: false } });
    const aborted = await lab.teardown(['abort', id, '--local', '-o', 'json']);
    expect(aborted.code).toBe(0);
    expect(aborted.json).toMatchObject({ outcome: 'incomplete', receipt: { counts: { deleted: 1, left: 1 } } });
    expect(await lab.kube.get(later)).toBeDefined();
  });
});

describe('afterwards', () => {
  test('an abort is stored even while Temporal still lists a worker that has died', async () => {
    const { id } = await startBlocked(lab, { timing: { firstRecheckMs: 300_000 } });
    await worker.kill('SIGKILL');
    expect(await lab.teardown(['abort', id])).toMatchObject({ code: 0, stdout: expect.stringContaining('recorded') });
    await startWorker();
    expect(await untilEnded(lab, id)).toMatchObject({
      outcome: 'incomplete',
      receipt: { decisions: [{ action: 'abort' }] },
    });
  });

  test('no workflow task has failed, and every history replays', async () => {
    const { runs, failures } = await replayAll(lab);
    expect(failures).toEqual([]);
    expect(runs).toBeGreaterThan(0);
  });
});
