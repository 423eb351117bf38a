import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { outsideCode } from '../lab/markdown.js';
import {
  createHeld,
  currentDetails,
  eventsOf,
  HOLD,
  replayAll,
  startBlocked,
  startDirectly,
  summaryOf,
} from '../lab/signalling.js';
import { histories, readReport, startTeardown, untilBlocked, untilEnded, untilReport } from '../lab/teardowns.js';

const release = { finalizer: HOLD, reason: 'checked by a test' };
let lab;
let worker;
let early;

const handleOf = (id) => lab.temporalClient().workflow.getHandle(id);
const attributesOf = async (id) => (await handleOf(id).describe()).searchAttributes;
const listed = async (...flags) =>
  (await lab.teardown(['list', ...flags, '-o', 'json'])).json.items.map(({ id }) => id);
const untilVisible = (query) => until(query, async () => (await lab.temporalClient().workflow.count(query)).count > 0);

beforeAll(async () => {
  lab = await startLab();
  // Started before any worker could register the search attributes.
  const { ns, objects } = await createHeld(lab);
  early = { ns, id: await startDirectly(lab, objects) };
  worker = await lab.startWorker();
  await untilVisible('TeardownCluster IS NULL');
});
afterAll(() => lab?.stop());

describe('the Web UI', () => {
  test.concurrent('gets a readable ID, summaries, and details with the signal that gets past the blocker', async () => {
    const { ns } = await createHeld(lab);
    const { metadata } = await lab.kube.get(make.namespace(ns));
    const id = await startTeardown(lab, [`namespace/${ns}`, '--stuck-after', '1s']);
    expect(id).toBe(`delete:namespace:${ns}:${metadata.uid}:${lab.clusterId}`);
    await untilBlocked(lab, id);

    const details = await currentDetails(lab, id);
    expect(details).toMatch(/^\*\*blocked\*\*[^]*Wave 1 of 3[^]*### finalizer-pending: ConfigMap/);
    const [, input] = /\*\*release\*\* with:\s+```([^]*?)```/.exec(details);
    await handleOf(id).signal('release', { ...JSON.parse(input), reason: 'checked by hand' });
    expect((await untilEnded(lab, id)).outcome).toBe('forced');

    const [history] = await histories(lab, id);
    expect(summaryOf(history.events[0])).toMatch(new RegExp(`^Delete namespace/${ns} \\(\\d objects\\)$`));
    const summaries = ['activityTaskScheduled', 'timerStarted']
      .flatMap((kind) => eventsOf(history, kind))
      .map(summaryOf);
    expect(summaries).not.toContain(null);
    expect(summaries).not.toContain(undefined);
    expect(summaries).toEqual(
      expect.arrayContaining([
        'wave 1: delete 1 ConfigMap',
        `remove ${HOLD} from 1 object`,
        expect.stringMatching(/^blocked \(finalizer-pending\): check again in/),
      ]),
    );
  });

  test.concurrent('and the terminal show hostile text as text', async () => {
    const name = '`[click](javascript:x) <img src=x> **$(id)** \u001b[2J';
    const role = await lab.kube.create(make.clusterRole(name, [], { finalizers: [HOLD] }));
    const id = await startDirectly(lab, [role]);
    await untilBlocked(lab, id);
    await handleOf(id).signal('![seen](x)\n# title');
    await untilReport(lab, id, 'the rejection', ({ rejections }) => rejections.length === 1);

    const details = await currentDetails(lab, id);
    expect(details).toMatch(/click[^]*seen|seen[^]*click/);
    expect(outsideCode(details)).not.toMatch(/[`[\]<>$!]|^# /m);
    expect(summaryOf((await histories(lab, id))[0].events[0])).not.toMatch(/[`[\]<>*]/);
    for (const args of [['status', id], ['list']]) {
      const { stdout } = await lab.teardown(args);
      expect(stdout).toContain('\\u001b[2J');
      expect(stdout).not.toContain('\u001b');
    }
  });
});

describe('a parked teardown', () => {
  const delaysOf = async (id) =>
    eventsOf((await histories(lab, id))[0], 'timerStarted')
      .filter((event) => summaryOf(event).startsWith('blocked'))
      .map(
        ({ timerStartedEventAttributes: { startToFireTimeout: wait } }) =>
          Number(wait.seconds) * 1000 + wait.nanos / 1e6,
      );

  test.concurrent(
    'holds no activity, backs off to a limit, starts over after a signal and resumes unprompted',
    async () => {
      const { id, handle, objects } = await startBlocked(lab, {
        timing: { firstRecheckMs: 300, longestRecheckMs: 2000 },
      });
      await until('the longest wait', async () => (await delaysOf(id)).length >= 5);
      expect((await delaysOf(id)).slice(0, 5)).toEqual([300, 600, 1200, 2000, 2000]);
      await until(
        'no activity to be pending',
        async () => (await handle.describe()).raw.pendingActivities.length === 0,
      );

      await handle.signal('retry');
      await until('the waits to start over', async () => (await delaysOf(id)).slice(5).includes(600));
      await lab.kube.patch(objects[0], { metadata: { finalizers: [] } });
      expect((await untilEnded(lab, id)).outcome).toBe('clean');
    },
  );

  test.concurrent('keeps its blockers, decisions and search attributes from run to run', async () => {
    const timing = { firstRecheckMs: 100, longestRecheckMs: 300, eventsPerRun: 50 };
    const { id, ns, handle, report } = await startBlocked(lab, { count: 2, timing });
    const [first, second] = report.blockers;
    await handle.signal('release', { ...release, uid: first.object.uid });
    await handle.signal('nonsense');
    await untilReport(lab, id, 'the release', ({ receipt }) => receipt.counts.released === 1);
    const runsBefore = (await histories(lab, id)).length;
    await until('two more runs', async () => (await histories(lab, id)).length >= runsBefore + 2);

    const runs = await histories(lab, id);
    for (const { events } of runs) expect(events.length).toBeLessThan(100);
    // What `status` shows before any worker has touched the new run.
    const { memo } = runs.at(-1).events[0].workflowExecutionStartedEventAttributes;
    expect(JSON.parse(Buffer.from(memo.fields.report.data))).toMatchObject({
      outcome: 'blocked',
      blockers: [{ object: second.object, since: second.since }],
      receipt: { decisions: [{ action: 'release', uids: [first.object.uid] }] },
      rejections: [{ signal: 'nonsense' }],
    });
    expect(await attributesOf(id)).toMatchObject({
      TeardownPhase: ['blocked'],
      TeardownCause: ['finalizer-pending'],
      TeardownKind: ['configmap'],
      TeardownNamespace: [ns],
      TeardownCluster: [lab.clusterId],
    });
    expect(await listed('-n', ns)).toEqual([id]);

    expect((await lab.teardown(['release', id, '--finalizer', HOLD, '--reason', 'last one'])).code).toBe(0);
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'forced', receipt: { counts: { released: 2 } } });
  });

  test.concurrent('that awaits approval still shows how to approve it in its next run', async () => {
    const { objects } = await createHeld(lab);
    const id = await startDirectly(lab, objects, { approveAfterMs: 0, eventsPerRun: 30 });
    await untilBlocked(lab, id, 'approval-needed');
    await until('a second run', async () => {
      await handleOf(id).executeUpdate('approve');
      return (await histories(lab, id)).length > 1;
    });
    expect(await currentDetails(lab, id)).toContain('**approve**');
  });
});

describe('list', () => {
  test('filters by phase, cause, kind, namespace and cluster, with or without attributes on a teardown', async () => {
    const [open, ended] = await Promise.all([startBlocked(lab), startBlocked(lab)]);
    await untilBlocked(lab, early.id);
    await ended.handle.terminate();
    await untilVisible(`WorkflowId = '${ended.id}' AND ExecutionStatus = 'Terminated'`);
    await untilVisible(`WorkflowId = '${open.id}' AND TeardownCause = 'finalizer-pending'`);
    expect(await attributesOf(early.id)).not.toHaveProperty('TeardownPhase');

    const [blocked, incomplete, elsewhere] = await Promise.all([
      listed('--phase', 'blocked', '--cause', 'finalizer-pending', '--kind', 'ConfigMap', '--cluster', lab.clusterId),
      listed('--phase', 'incomplete'),
      listed('-n', "it's \\ not there"),
    ]);
    expect(blocked.sort()).toEqual([open.id, early.id].sort());
    expect(incomplete).toEqual([ended.id]);
    expect(elsewhere).toEqual([]);
  });

  test('works, like the teardown itself, where the attributes cannot be registered', async () => {
    // The server has room for three lists in a namespace.
    const taken = ['A', 'B', 'C'].flatMap((name) => ['--name', `Taken${name}`, '--type', 'KeywordList']);
    expect((await lab.temporal(['operator', 'namespace', 'create', '--namespace', 'full'])).code).toBe(0);
    const options = { env: { TEMPORAL_NAMESPACE: 'full' } };
    await until(
      'the lists to be taken',
      async () => (await lab.temporal(['operator', 'search-attribute', 'create', ...taken], options)).code === 0,
    );
    const [other, { ns }] = await Promise.all([lab.startWorker([], options), createHeld(lab, { finalizers: [] })]);
    expect(other.stdout() + other.stderr()).toContain('cannot register search attributes');

    const { json } = await lab.teardown(['delete', 'cm/held-0', '-n', ns, '--yes', '-o', 'json'], options);
    expect(json.outcome).toBe('clean');
    const list = async (phase) =>
      (await lab.teardown(['list', '-n', ns, '--phase', phase, '-o', 'json'], options)).json.items;
    expect(await list('blocked')).toEqual([]);
    expect(await list('clean')).toMatchObject([{ id: json.id }]);
    await other.kill();
  });
});

describe('afterwards', () => {
  test('a flood of signals that waited for a worker leaves a bounded report, and loses no decision', async () => {
    const { id, handle } = await startBlocked(lab, {
      count: 50,
      timing: { firstRecheckMs: 300_000, eventsPerRun: 200 },
    });
    const size = JSON.stringify(await readReport(lab, id)).length;
    await worker.kill();
    const flood = Array.from({ length: 150 }, (_, i) => handle.signal(i % 2 ? 'retry' : 'skip', { by: `sender ${i}` }));
    // One report for each signal would be more than a workflow task can carry.
    expect(size * flood.length).toBeGreaterThan(8_000_000);
    await Promise.all(flood);
    await handle.signal('release', release);

    worker = await lab.startWorker();
    const { outcome, rejections, receipt } = await untilEnded(lab, id);
    expect(outcome).toBe('forced');
    expect(rejections).toHaveLength(20);
    expect(receipt.decisions).toHaveLength(11);
  });

  test('no workflow task has failed, and every history replays', async () => {
    const { runs, failures } = await replayAll(lab);
    expect(failures).toEqual([]);
    expect(runs).toBeGreaterThan(0);
  });
});
