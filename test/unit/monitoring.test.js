import { pino } from 'pino';
import { Registry } from 'prom-client';
import { createNotifyActivities } from '../../dist/activities/notify.js';
import { createWebhook, takeWebhook } from '../../dist/clients/webhook.js';
import { newReport } from '../../dist/model/report/report.js';
import { addBlockedGauges } from '../../dist/workers/monitoring/worker-health.js';
import { notifyOfEvents } from '../../dist/workers/monitoring/notifier.js';
import { createSinks, logEvents } from '../../dist/workers/monitoring/sinks.js';
import { samplesOf, startReceiver, valueOf } from '../lab/monitoring.js';
import { until } from '../lab/until.js';

const never = () => new Promise(() => {});
const report = { ...newReport('id', { target: 't', cluster: 'c' }, 'plan', 1), outcome: 'clean' };
const finished = { name: 'finished', causes: [], durationMs: 1 };

describe('the webhook', () => {
  let receiver, answer;
  beforeAll(async () => {
    receiver = await startReceiver(() => answer());
  });
  afterAll(() => receiver.close());

  test.each(['planted', 'ftp://host/planted', 'https:planted', 'https://h/a planted', 'https://u:%planted@host/'])(
    '%s is turned down without being shown',
    (url) => {
      const take = () => takeWebhook({ TEARDOWN_WEBHOOK_URL: url });
      expect(take).toThrow(/^TEARDOWN_WEBHOOK_URL /);
      expect(take).not.toThrow(/planted/);
    },
  );

  test('an empty URL means none, and child processes inherit none', () => {
    const environment = { TEARDOWN_WEBHOOK_URL: receiver.url };
    expect([takeWebhook({ TEARDOWN_WEBHOOK_URL: ' ' }), takeWebhook({})]).toEqual([undefined, undefined]);
    expect([typeof takeWebhook(environment).post, environment]).toEqual(['function', {}]);
  });

  test('a user and password in the URL become basic authentication', async () => {
    answer = () => [204];
    const posted = await createWebhook(receiver.url.replace('//', '//me:p%40ss@')).post({}, 'key');
    expect([posted, receiver.calls.at(-1).headers.authorization]).toEqual([
      { delivered: true },
      `Basic ${btoa('me:p@ss')}`,
    ]);
  });

  test.each([
    [400, {}, { final: true }],
    [404, {}, { final: false }],
    [429, { 'retry-after': '7' }, { final: false, retryAfterMs: 7000 }],
    [307, { location: '/elsewhere' }, { why: 'The webhook answered 307, and redirects are not followed' }],
  ])('the answer %i is a failure that quotes nothing', async (status, headers, expected) => {
    answer = () => [status, headers];
    const posted = await createWebhook(`${receiver.url}/planted`).post({}, 'key');
    expect(posted).toMatchObject({ delivered: false, ...expected });
    expect([posted.why.includes('planted'), receiver.calls.at(-1).path]).toEqual([false, '/planted']);
  });

  test('silence and a broken connection are failures that may pass', async () => {
    answer = never;
    const silent = await createWebhook(receiver.url, 50).post({}, 'key');
    const broken = await createWebhook(receiver.url.replace('http', 'https')).post({}, 'key');
    expect([silent, broken]).toEqual([
      { delivered: false, final: false, why: 'The webhook did not answer in time' },
      { delivered: false, final: false, why: expect.stringMatching(/^Cannot reach the webhook: \w+$/) },
    ]);
  });

  test('the format slack is what is posted, and Retry-After cannot put a notice off for long', async () => {
    answer = () => [429, { 'retry-after': '999999' }];
    const { deliverNotice } = createNotifyActivities(createWebhook(receiver.url), 'slack', () => {});
    const notice = { ...report, event: 'finished', key: 'key', message: 'Done.' };
    await expect(deliverNotice(notice)).rejects.toMatchObject({ nonRetryable: false, nextRetryDelay: 600_000 });
    expect(receiver.calls.at(-1).body.text).toBe('Teardown of t ended clean\nDone.');
  });
});

test('a workflow task that runs again is heard once, and a later teardown under the same ID is heard anew', async () => {
  const keys = [];
  const { announce } = createSinks([{ occurred: ({ key }) => void keys.push(key) }]).lifecycle;
  for (const firstExecutionRunId of ['a', 'a', 'b']) await announce.fn({ firstExecutionRunId }, finished, report);
  expect([keys.length, new Set(keys).size]).toEqual([2, 2]);
});

test('a notice that Temporal does not take is offered again under the same ID', async () => {
  const ids = [];
  const start = async (_, { workflowId }) => {
    if (ids.push(workflowId) === 1) throw new Error('busy');
  };
  const client = { withDeadline: (_, work) => work(), workflow: { start } };
  const notifier = notifyOfEvents({ client, events: ['finished'], linkTo: () => undefined });
  await notifier.occurred({ event: finished, report, key: 'key' });
  await until('a second start', () => ids.length === 2);
  expect(ids).toEqual(['notify:key:id', 'notify:key:id']);
});

test('a notice that Temporal has not taken when the worker stops is reported as dropped', async () => {
  const starts = [async () => {}, never];
  const client = { withDeadline: (_, work) => work(), workflow: { start: () => starts.shift()() } };
  const dropped = [];
  const onDropped = (id) => dropped.push(id);
  const notifier = notifyOfEvents({ client, events: ['finished'], linkTo: () => undefined, onDropped });
  for (const id of ['taken', 'waiting'])
    await notifier.occurred({ event: finished, report: { ...report, id }, key: id });
  notifier.abandon();
  expect(dropped).toEqual(['waiting']);
});

test('a receipt is logged whatever the level', () => {
  const lines = [];
  const log = pino({ level: 'error' }, { write: (line) => lines.push(JSON.parse(line).msg) });
  for (const event of [{ name: 'released', count: 1 }, finished]) logEvents(log).occurred({ event, report });
  expect(lines).toEqual(['teardown finished']);
});

describe('the blocked gauges', () => {
  const blockedFor = (minutes, ...causes) => ({
    blockers: causes.map((cause) => ({ cause })),
    blockedSince: Object.fromEntries(
      causes.map((cause) => [cause, new Date(Date.now() - minutes * 60_000).toISOString()]),
    ),
  });
  function gauges(scans, timing) {
    const registry = new Registry();
    const scan = async (visit) => scans.shift()(visit);
    const refresh = addBlockedGauges(registry, scan, { warn() {} }, { reuseMs: 0, patienceMs: 20, ...timing });
    return async (temporalAnswers = true) => {
      await refresh(temporalAnswers);
      return samplesOf(await registry.metrics());
    };
  }
  const one = (visit) => visit(blockedFor(1, 'forbidden'));
  const summary = (samples) => [
    valueOf(samples, 'teardown_blocked_read_ok'),
    valueOf(samples, 'teardown_blocked', { cause: 'forbidden' }),
  ];

  test('count teardowns, not blockers, and give the age of the oldest', async () => {
    const two = (visit) => {
      visit(blockedFor(30, 'forbidden', 'forbidden', 'recreated'));
      one(visit);
    };
    const samples = await gauges([two], { keepMs: 60_000 })();
    const row = (cause) => [
      valueOf(samples, 'teardown_blocked', { cause }),
      Math.round(valueOf(samples, 'teardown_blocked_oldest_age_seconds', { cause }) / 60),
    ];
    expect(['forbidden', 'recreated', 'protected'].map(row)).toEqual([
      [2, 30],
      [1, 30],
      [0, 0],
    ]);
  });

  test('are absent after a read that fails half way, and while Temporal does not answer', async () => {
    const half = (visit) => {
      one(visit);
      throw new Error('the second page failed');
    };
    const scrape = gauges([one, half, one], { keepMs: 60_000 });
    expect([await scrape(), await scrape(), await scrape(), await scrape(false)].map(summary)).toEqual([
      [1, 1],
      [0, undefined],
      [1, 1],
      [0, undefined],
    ]);
  });

  test('outlast a slow read, but not for ever', async () => {
    const patient = gauges([one, never], { keepMs: 60_000 });
    await patient();
    expect(summary(await patient())).toEqual([1, 1]);
    const impatient = gauges([one, never], { keepMs: 10 });
    await impatient();
    expect(summary(await impatient())).toEqual([0, undefined]);
    expect(summary(await gauges([never], { keepMs: 60_000 })())).toEqual([0, undefined]);
  });
});
