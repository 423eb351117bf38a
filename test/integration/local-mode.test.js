import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { isAlive } from '../../dist/workers/local/processes.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { paste } from '../lab/pasting.js';
import { createHeld, currentDetails, eventsOf, finalizersOf, HOLD } from '../lab/signalling.js';
import { announcedId, startTeardown, untilBlocked, untilEnded, untilReport } from '../lab/teardowns.js';
import { writeConfig } from '../lab/watching.js';

const FINALIZER = 'example.com/cleanup';
const NS = 'local';
let lab;

beforeAll(async () => {
  lab = await startLab({ temporal: false });
  await lab.kube.create(make.namespace(NS));
});
afterAll(() => lab?.stop());

const localServer = () =>
  JSON.parse(readFileSync(join(lab.env.XDG_STATE_HOME, 'durable-teardown/temporal/server.json'), 'utf8')).server;
const isTerminating = async (object) => !!(await lab.kube.get(object)).metadata.deletionTimestamp;

/** Two waves: the second goes only if something runs the teardown after the first has been let go. */
async function twoWaves(name) {
  const [first, second] = await lab.kube.createAll([
    make.configMap(NS, `${name}-first`, { finalizers: [FINALIZER] }),
    make.configMap(NS, `${name}-second`),
  ]);
  return {
    second,
    args: ['delete', `cm/${name}-first`, `cm/${name}-second`, '-n', NS, '--yes', '-o', 'json'],
    begun: () => until(`the teardown of ${name} to begin`, () => isTerminating(first)),
    letGo: () => lab.kube.patch(first, { metadata: { finalizers: null } }),
  };
}

// Each test goes on from the paused teardown that the one before it left.
let paused;

test('--no-wait is refused while nothing could go on with the teardown', async () => {
  const { args, second } = await twoWaves('refused');
  const result = await lab.teardown([...args, '--no-wait']);
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('teardown up') });
  expect(await lab.kube.get(second)).toEqual(second);
});

test('commands share one server, each runs only its own teardown, and one that leaves pauses it', async () => {
  const [one, other] = await Promise.all([twoWaves('one'), twoWaves('other')]);
  const [leaving, staying] = [lab.spawnTeardown(one.args), lab.spawnTeardown(other.args)];
  await Promise.all([one.begun(), other.begun()]);
  const server = localServer();

  const left = await leaving.kill('SIGINT');
  expect([left.code, left.json.paused]).toEqual([2, true]);
  expect(left.stderr).toContain(`teardown retry ${left.json.handle} --local`);
  expect(isAlive(server)).toBe(true);

  await one.letGo();
  await other.letGo();
  const stayed = await staying.exited;
  expect([stayed.code, stayed.json.outcome]).toEqual([0, 'clean']);
  expect(new URL(stayed.json.link).origin).toBe(new URL(left.json.link).origin);
  expect(await lab.kube.get(one.second)).toEqual(one.second);
  expect(isAlive(server)).toBe(false);
  paused = { ...one, id: left.json.id, handle: left.json.handle };
});

test('up lists paused teardowns, resumes none unasked, and runs those of other commands', async () => {
  const up = lab.spawnTeardown(['up']);
  await up.waitForOutput(/worker ready/);
  await up.waitForOutput(/Press Ctrl-C/);
  expect(up.stdout()).toContain(`teardown retry ${paused.handle} --local`);

  const hosted = await twoWaves('hosted');
  const started = await lab.teardown([...hosted.args, '--no-wait']);
  expect([started.code, started.json.paused]).toEqual([0, false]);
  await hosted.begun();
  await hosted.letGo();
  await lab.kube.gone(hosted.second);

  const { json } = await lab.teardown(['list', '-o', 'json']);
  expect(json.items.filter((item) => item.paused).map(({ id }) => id)).toEqual([paused.id]);
  expect(await lab.kube.get(paused.second)).toEqual(paused.second);
  expect((await up.kill('SIGINT')).code).toBe(0);
});

test('running the command again resumes a paused teardown on a new server', async () => {
  const again = lab.spawnTeardown(paused.args);
  expect(await announcedId(again)).toBe(paused.id);
  const { code, json } = await again.exited;
  expect([code, json.outcome, json.receipt.counts.deleted]).toEqual([0, 'clean', 2]);
  expect(await lab.kube.get(paused.second)).toBeUndefined();
});

test('a command that is killed leaves no server behind, and retry resumes its teardown', async () => {
  const { args, second, letGo } = await twoWaves('killed');
  const command = lab.spawnTeardown([...args, '--stuck-after', '500ms']);
  const id = await announcedId(command);
  await command.waitForOutput(/finalizer-pending/);
  const server = localServer();
  await command.kill('SIGKILL');
  await until('the abandoned server to stop', () => !isAlive(server));

  await letGo();
  const { code, json } = await lab.teardown(['retry', id, '-o', 'json']);
  expect([code, json.outcome]).toEqual([0, 'clean']);
  expect(await lab.kube.get(second)).toBeUndefined();
});

describe('a client without the key of the state directory', () => {
  const namespace = 'default';
  const release = { finalizer: HOLD, reason: 'test' };
  let up, address, client;
  const outside = { temporalClient: () => client };

  async function startUp(...flags) {
    await up?.kill('SIGINT');
    await client?.connection.close();
    up = lab.spawnTeardown(['up', ...flags]);
    [, address] = await up.waitForOutput(/Temporal: (\S+)/);
    await up.waitForOutput(/worker ready/);
    client = new Client({ connection: await Connection.connect({ address }) });
  }
  afterAll(() => Promise.all([up?.kill('SIGINT'), client?.connection.close()]));

  async function startHeld(options, ...flags) {
    const { ns, objects } = await createHeld(lab, options);
    const id = await startTeardown(lab, ['cm/held-0', '-n', ns, '--stuck-after', '300ms', ...flags]);
    await untilBlocked(outside, id);
    return { id, held: objects[0], handle: client.workflow.getHandle(id) };
  }

  async function whyTerminated(id, runId) {
    const handle = client.workflow.getHandle(id, runId);
    await until(`${id} to be terminated`, async () => (await handle.describe()).status.name === 'TERMINATED');
    const { events } = await handle.fetchHistory();
    return events.at(-1).workflowExecutionTerminatedEventAttributes.reason;
  }

  describe('by default', () => {
    beforeAll(async () => {
      const desired = join(lab.dir, 'desired.yaml');
      const labels = { pruned: 'yes' };
      writeFileSync(desired, JSON.stringify(make.configMap(NS, 'desired', { labels })));
      const provider = {
        type: 'kubernetes',
        sources: [desired],
        selector: 'pruned=yes',
        kinds: ['configmaps'],
        namespace: NS,
      };
      await startUp('--config', writeConfig(lab, { prune: [{ name: 'often', every: '3s', provider }] }));
    });

    test.concurrent('forces nothing, in the first run or the next, and the printed command does', async () => {
      const { id, held, handle } = await startHeld();
      for (const name of ['release', 'skip', 'approve']) await handle.signal(name, release);
      const amendment = { by: 'someone', releaseFinalizers: [HOLD], allowUnverified: false };
      expect(await handle.executeUpdate('amend', { args: [amendment] })).toMatchObject({ accepted: false });
      const { runId } = await handle.describe();
      // Enough history for a new run.
      for (let i = 0; i < 5; i++) await handle.signal('retry', 'x'.repeat(900_000));
      await until('a second run', async () => (await handle.describe()).runId !== runId);
      expect(await handle.executeUpdate('release', { args: [release] })).toEqual({
        accepted: false,
        message: expect.stringMatching(/teardown release \S+ --local.*teardown up --allow-plain-signals/),
      });
      const { rejections } = await untilBlocked(outside, id);
      expect(rejections.map(({ signal, why }) => [signal, /only the owner/.test(why)])).toEqual(
        ['release', 'skip', 'approve', 'amend', 'release'].map((name) => [name, true]),
      );
      expect(await finalizersOf(lab, held)).toEqual([HOLD]);

      const details = await currentDetails(outside, id);
      const { stdout } = await lab.teardown(['status', id, '-v']);
      expect(details + stdout).not.toMatch(/temporal workflow signal|send the signal/);
      const [, command] = /^`(teardown release .*)`$/m.exec(details);
      expect(stdout).toContain(command);
      expect(await paste(lab, command)).toMatchObject({ code: 0 });
      expect((await untilEnded(outside, id)).outcome).toBe('forced');
    });

    test.concurrent('may abort, and cannot start the teardown again with a copy of its proof', async () => {
      const { id, handle } = await startHeld();
      await handle.signal('abort');
      expect((await untilEnded(outside, id)).outcome).toBe('incomplete');
      const history = await handle.fetchHistory();
      const { workflowType, taskQueue, input, header } = history.events[0].workflowExecutionStartedEventAttributes;
      // The queue of the teardown itself has a worker only for a moment longer.
      const shared = { name: taskQueue.name.replace(/:\w+$/, '') };
      const copy = { namespace, workflowId: id, workflowType, taskQueue: shared, input, header, requestId: 'copy' };
      const { runId } = await client.workflowService.startWorkflowExecution(copy);
      expect(await whyTerminated(id, runId)).toMatch(/only the owner/);
    });

    test.concurrent('starts no workflow of any type, while a Schedule of the config does', async () => {
      const types = ['teardown', 'cleanup', 'prune', 'replace', 'zombieSweep', 'planPage', 'notify'];
      const taskQueue = `teardown:${lab.clusterId}`;
      for (const type of types) await client.workflow.start(type, { workflowId: type, taskQueue, args: [{}] });
      for (const type of types) expect(await whyTerminated(type)).toMatch(/only the owner/);

      const query = "WorkflowType = 'prune' AND ExecutionStatus = 'Completed'";
      const { workflowId, runId } = await until('a scheduled prune to complete', async () => {
        for await (const run of client.workflow.list({ query })) return run;
      });
      const history = await client.workflow.getHandle(workflowId, runId).fetchHistory();
      const reset = await client.workflowService.resetWorkflowExecution({
        namespace,
        workflowExecution: { workflowId, runId },
        workflowTaskFinishEventId: eventsOf(history, 'workflowTaskCompleted')[0].eventId,
        requestId: 'reset',
      });
      expect(await whyTerminated(workflowId, reset.runId)).toMatch(/cannot be reset/);
    });
  });

  test('releases under up --allow-plain-signals, and a worker without the flag replays that', async () => {
    await startUp('--allow-plain-signals');
    const other = 'other.example.org/hold';
    const { id, held, handle } = await startHeld({ finalizers: [HOLD, other] });
    expect(await currentDetails(outside, id)).toContain('send the signal **release**');
    await handle.signal('release', release);
    await untilReport(outside, id, 'the release', ({ receipt }) => receipt.counts.released === 1);
    expect(await finalizersOf(lab, held)).toEqual([other]);
    await untilBlocked(outside, id);
    await up.kill('SIGINT');

    const { json } = await lab.teardown(['release', id, '--finalizer', other, '--reason', 'test', '-o', 'json']);
    expect([json.outcome, json.receipt.counts.released]).toEqual(['forced', 2]);
  });

  test('is trusted for what it did before there was a key, so the teardowns of 0.1.0 go on', async () => {
    await startUp();
    // With an address, a command and a worker know of no key, like those of 0.1.0.
    const options = { env: { TEMPORAL_ADDRESS: address } };
    const { ns, objects } = await createHeld(lab, { finalizers: [HOLD, FINALIZER] });
    const keeper = lab.spawnTeardown(['watch', '--config', writeConfig(lab, { expire: [{ kinds: ['secrets'] }] })]);
    await keeper.waitForOutput(/watcher ready/);
    await up.kill('SIGINT');
    const worker = await lab.startWorker([], options);
    const id = await startTeardown(lab, ['cm/held-0', '-n', ns, '--stuck-after', '300ms'], options);
    await untilBlocked(outside, id);
    await client.workflow.getHandle(id).signal('release', release);
    await untilReport(outside, id, 'the release', ({ receipt }) => receipt.counts.released === 1);
    await untilBlocked(outside, id);
    await worker.kill();
    const state = join(lab.env.XDG_STATE_HOME, 'durable-teardown');
    rmSync(join(state, 'owner'), { recursive: true });
    writeFileSync(join(state, 'format'), '1\n');
    expect(await lab.teardown(['list'])).toMatchObject({ code: 1, stderr: expect.stringMatching(/earlier release/) });
    await keeper.kill();

    await startUp();
    const answer = await client.workflow
      .getHandle(id)
      .executeUpdate('release', { args: [{ ...release, finalizer: FINALIZER }] });
    expect(answer.accepted).toBe(false);
    // An answer that no worker had read by the upgrade has no proof, so its round is made again.
    await untilReport(outside, id, 'the finalizer', ({ blockers }) => blockers[0]?.finalizer === FINALIZER);
    const released = await lab.teardown(['release', id, '--finalizer', FINALIZER, '--reason', 'test']);
    expect(released).toMatchObject({ code: 0 });
    expect((await untilEnded(outside, id)).outcome).toBe('forced');
    expect(await lab.kube.get(objects[0])).toBeUndefined();
  });
});

test('a full state directory is named, with the cause', async () => {
  // Every write below the state directory meets the error of a full disk.
  const preload = join(lab.dir, 'full-disk.cjs');
  writeFileSync(
    preload,
    `const fs = require('node:fs'), write = fs.writeFileSync;
    fs.writeFileSync = (file, ...rest) => write(String(file).startsWith(process.env.XDG_STATE_HOME) ? '/dev/full' : file, rest[0]);
    require('node:module').syncBuiltinESMExports();`,
  );
  const { code, stderr } = await lab.teardown(['list'], { env: { NODE_OPTIONS: `--require ${preload}` } });
  expect(code).toBe(1);
  expect(stderr).toContain(`state directory ${join(lab.env.XDG_STATE_HOME, 'durable-teardown')}: the disk is full`);
});
