import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { scrape, seriesInAlerts, startReceiver, valueOf } from '../lab/monitoring.js';
import { reservePorts } from '../lab/ports.js';
import { createHeld, eventsOf, HOLD, startBlocked, startDirectly } from '../lab/signalling.js';
import { paste } from '../lab/pasting.js';
import { histories, historyText, untilBlocked, untilEnded } from '../lab/teardowns.js';
import { endOf, logOf, startWatcher, writeConfig } from '../lab/watching.js';

const SECRET = 'T000-B000-planted';
const FINALIZER = 'example.com/dependants';
const pending = { cause: 'finalizer-pending' };
let lab, ports, receiver, config, worker, watcher, blocked;
let answer = () => [200];
const workers = [];

async function startWorker(args = []) {
  const env = { TEARDOWN_WEBHOOK_URL: `${receiver.url}/${SECRET}\n`, TEARDOWN_UI_URL: 'https://ui.example.com' };
  worker = await lab.startWorker([...args, '--health-port', String(ports.worker)], { env });
  workers.push(worker);
}
const callsFor = (id) => receiver.calls.filter(({ body }) => body.id === id);
const untilDelivered = (id, event) =>
  until(`${event} at the webhook`, () =>
    callsFor(id).find(({ body, status }) => body.event === event && status === 200),
  );
const untilMetric = (name, labels, value) =>
  until(`${name} to be ${value}`, async () => valueOf(await scrape(ports.worker), name, labels) === value);
const linesFor = (id, message) =>
  workers.flatMap(logOf).filter(({ workflowId, msg }) => workflowId === id && msg === message);
async function readiness(port) {
  const response = await fetch(`http://127.0.0.1:${port}/readyz`);
  return `${response.status} ${(await response.text()).trim()}`;
}

beforeAll(async () => {
  lab = await startLab();
  const reserved = await reservePorts(['worker', 'watcher']);
  ports = reserved.ports;
  receiver = await startReceiver((call) => answer(call));
  lab.onStop(reserved.release);
  lab.onStop(receiver.close);
  const cleanup = { type: 'dependants', kinds: ['secrets'], label: 'example.com/owner' };
  config = writeConfig(lab, {
    adopt: [{ kinds: ['misspelts.example.com'] }],
    rules: [{ name: 'pairs', kinds: ['configmaps'], finalizer: FINALIZER, cleanup }],
  });
  [watcher] = await Promise.all([startWatcher(lab, config, ['--health-port', String(ports.watcher)]), startWorker()]);
});
afterAll(() => lab?.stop());

test('a kind that cannot be watched shows in the metrics', async () => {
  expect(valueOf(await scrape(ports.watcher), 'teardown_watcher_unwatched_kinds')).toBe(1);
});

test('a blocked teardown reaches the webhook and the metrics', async () => {
  expect([await readiness(ports.worker), await readiness(ports.watcher)]).toEqual(['200 ok', '200 ok']);
  expect(valueOf(await scrape(ports.worker), 'teardown_blocked', pending)).toBe(0);
  blocked = await startBlocked(lab, { timing: { firstRecheckMs: 300, longestRecheckMs: 600, eventsPerRun: 40 } });

  const { path, headers, body } = await untilDelivered(blocked.id, 'blocked');
  expect([path, headers['idempotency-key']]).toEqual([`/${SECRET}`, body.key]);
  expect(body).toMatchObject({
    ...pending,
    type: 'teardown',
    cluster: lab.clusterId,
    unblock: expect.stringContaining(`teardown release ${blocked.id} --finalizer ${HOLD}`),
    link: `https://ui.example.com/namespaces/default/workflows/${encodeURIComponent(blocked.id)}`,
  });
  await untilMetric('teardown_blocked', pending, 1);
});

test("another cluster's blocked teardown is not counted, and a cleanup's receipt is sent", async () => {
  const memo = { report: { ...blocked.report, cluster: 'other' } };
  const client = lab.temporalClient();
  await client.workflow.start('teardown', { workflowId: 'delete:other', taskQueue: 'teardown:other', memo });
  const object = await lab.kube.create(make.configMap(blocked.ns, 'pair', { finalizers: [FINALIZER] }));
  await lab.kube.delete(object);
  const { id, receipt } = await endOf(lab, object);
  expect((await untilDelivered(id, 'finished')).body).toMatchObject({ type: 'cleanup', outcome: 'clean', receipt });
  await untilMetric('teardown_finished_total', { type: 'cleanup', outcome: 'clean' }, 1);
  expect(valueOf(await scrape(ports.worker), 'teardown_blocked', pending)).toBe(1);

  await worker.kill();
  await startWorker();
  // A query makes the new worker replay the workflow to its end.
  await client.workflow.getHandle(id).query('report');
  expect(valueOf(await scrape(ports.worker), 'teardown_finished_total', { type: 'cleanup', outcome: 'clean' })).toBe(0);
  expect([linesFor(id, 'teardown finished').length, callsFor(id).length]).toEqual([1, 1]);
});

test('a restarted worker knows what is blocked and since when, and new runs announce nothing again', async () => {
  const leastAge = (Date.now() - Date.parse(blocked.report.blockedSince[pending.cause])) / 1000;
  await untilMetric('teardown_blocked', pending, 1);
  const age = valueOf(await scrape(ports.worker), 'teardown_blocked_oldest_age_seconds', pending);
  expect(age).toBeGreaterThanOrEqual(leastAge);
  const { length } = await histories(lab, blocked.id);
  await until('another run', async () => (await histories(lab, blocked.id)).length > length);
  expect([callsFor(blocked.id).length, linesFor(blocked.id, 'teardown blocked').length]).toEqual([1, 1]);
});

test("the webhook's command ends it forced while the webhook fails, and the receipt arrives later", async () => {
  const { id } = blocked;
  answer = () => [503, { 'retry-after': '1' }];
  expect(await paste(lab, callsFor(id)[0].body.unblock)).toMatchObject({ code: 0 });
  const { outcome, receipt } = await untilEnded(lab, id);
  expect(outcome).toBe('forced');
  await until('a failure in the log', () => linesFor(id, 'cannot notify the webhook').length > 0);
  answer = () => [200];

  const { body } = await untilDelivered(id, 'forced');
  expect(body).toMatchObject({ ...pending, outcome, receipt });
  expect(new Set(callsFor(id).map((call) => call.body.key)).size).toBe(2);
  expect(linesFor(id, 'teardown finished')).toEqual([expect.objectContaining({ outcome, receipt })]);
  await untilMetric('teardown_blocked', pending, 0);
  await untilMetric('teardown_notifications_total', { result: 'delivered' }, 1);
  const samples = await scrape(ports.worker);
  const counted = ['forced_releases_total', 'objects_deleted_total', 'duration_seconds_count'];
  expect(counted.map((name) => valueOf(samples, `teardown_${name}`, { type: 'teardown' }))).toEqual([1, 1, 1]);
  expect(valueOf(samples, 'teardown_finished_total', { type: 'teardown', outcome })).toBe(1);
  expect(valueOf(samples, 'teardown_notifications_total', { result: 'failed' })).toBeGreaterThan(0);
});

test('a plan that needs approval is announced, and a notice that is turned down is given up on', async () => {
  const { objects } = await createHeld(lab, { finalizers: [] });
  const id = await startDirectly(lab, objects, { approveAfterMs: 1 });
  const { plan } = await untilBlocked(lab, id, 'approval-needed');
  const { body } = await untilDelivered(id, 'approval-needed');
  expect(body.unblock).toBe(`teardown approve ${id} --plan ${plan}`);

  answer = () => [400];
  await lab.temporalClient().workflow.getHandle(id).signal('approve', { plan });
  expect((await untilEnded(lab, id)).outcome).toBe('clean');
  await untilMetric('teardown_notifications_total', { result: 'dropped' }, 1);
  await until('the log to say so', () => linesFor(id, 'gave up on a notification').length === 1);
  const [history] = await histories(lab, id);
  expect(eventsOf(history, 'startChildWorkflowExecutionInitiated')).toEqual([]);
});

test('every series that the alert rules read is served', async () => {
  const samples = [...(await scrape(ports.worker)), ...(await scrape(ports.watcher))];
  const series = seriesInAlerts();
  expect(series.length).toBeGreaterThan(8);
  expect(series.filter(({ name, labels }) => valueOf(samples, name, labels) === undefined)).toEqual([]);
});

test('every log line is JSON, and the URL is in no log or history', async () => {
  const ids = new Set();
  for await (const { workflowId } of lab.temporalClient().workflow.list()) ids.add(workflowId);
  expect([...ids].filter((id) => id.startsWith('notify:')).length).toBeGreaterThanOrEqual(4);
  const texts = await Promise.all([...ids].map((id) => historyText(lab, id)));
  const everything = JSON.stringify([texts, [...workers, watcher].map(logOf)]);
  expect(everything).toContain('The webhook answered 400');
  for (const secret of [SECRET, new URL(receiver.url).host]) expect(everything).not.toContain(secret);
});

test('a bad webhook URL stops the worker, and is not shown', async () => {
  const { code, stderr } = await lab.teardown(['worker'], { env: { TEARDOWN_WEBHOOK_URL: `hooks.test/${SECRET}` } });
  expect([code, stderr.includes(SECRET)]).toEqual([1, false]);
  expect(stderr).toContain('TEARDOWN_WEBHOOK_URL is not a URL');
});

test('without Temporal the worker is not ready, and without Kubernetes the watcher grows stale', async () => {
  await Promise.all([lab.killTemporal(), lab.killApiServer()]);
  const since = Date.now();
  await until('unreadiness', async () => (await readiness(ports.worker)) === '503 Temporal does not answer');
  await untilMetric('teardown_blocked_read_ok', {}, 0);
  expect(valueOf(await scrape(ports.worker), 'teardown_blocked')).toBeUndefined();
  expect((await fetch(`http://127.0.0.1:${ports.worker}/healthz`)).status).toBe(200);

  expect(await readiness(ports.watcher)).toBe('503 out of sync: v1/configmaps');
  const outage = (Date.now() - since) / 1000;
  expect(valueOf(await scrape(ports.watcher), 'teardown_watcher_staleness_seconds')).toBeGreaterThanOrEqual(outage);
  expect(logOf(worker).length).toBeGreaterThan(0);
});
