import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { endProcess, isAlive } from '../../dist/workers/local/processes.js';
import { hasLocalHistory, joinLocalServer } from '../../dist/workers/local/server.js';
import { findTools } from '../lab/tools.js';
import { until } from '../lab/until.js';

const home = mkdtempSync(join(tmpdir(), 'teardown-local-'));
const original = process.env;
const cleanups = [];
let state;

beforeAll(async () => {
  mkdirSync(join(home, 'bin'));
  symlinkSync((await findTools()).temporal, join(home, 'bin/temporal'));
});
beforeEach(() => {
  state = mkdtempSync(join(home, 'state-'));
  process.env = { HOME: home, PATH: [join(home, 'bin'), original.PATH].join(delimiter), TEARDOWN_STATE_DIR: state };
});
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  process.env = original;
});
afterAll(() => rmSync(home, { recursive: true }));

const record = (name) => JSON.parse(readFileSync(join(state, 'temporal', name), 'utf8'));
const running = () => ({ supervisor: record('supervisor.json'), server: record('server.json').server });
const kill = (process) => endProcess(process, 'SIGKILL', 10_000);

async function joinHere(searchAttributes = { Target: 'Keyword' }) {
  const member = await joinLocalServer({ searchAttributes, log() {} });
  cleanups.push(member.leave);
  return member;
}

/** A command in a process group of its own, as a shell would start it. */
async function joinElsewhere() {
  const script = `const { joinLocalServer } = await import('${new URL('../../dist/workers/local/server.js', import.meta.url)}');
    console.log((await joinLocalServer({ searchAttributes: { Target: 'Keyword' }, log() {} })).address);
    process.stdin.resume();`;
  const options = { env: process.env, detached: true, stdio: ['pipe', 'pipe', 'inherit'] };
  const child = spawn(process.execPath, ['--input-type=module', '-e', script], options);
  cleanups.push(() => child.kill('SIGKILL'));
  const exited = once(child, 'exit');
  const [address] = await Promise.race([once(child.stdout, 'data'), exited]);
  return { address: String(address).trim(), killGroup: () => (process.kill(-child.pid, 'SIGKILL'), exited) };
}

async function withClient({ address }, use) {
  const connection = await Connection.connect({ address });
  return use(new Client({ connection })).finally(() => connection.close());
}

const startWorkflow = (member, workflowId, searchAttributes) =>
  withClient(member, (client) => client.workflow.start('any', { workflowId, taskQueue: 'none', searchAttributes }));
const statusOf = (member, id) =>
  withClient(member, async (client) => (await client.workflow.getHandle(id).describe()).status.name);

test('commands that start together share one server, which outlives its starter and ends with the last', async () => {
  const [one, other] = await Promise.all([joinElsewhere(), joinElsewhere()]);
  const before = running();
  const member = await joinHere();
  expect([one.address, other.address]).toEqual([member.address, member.address]);
  await Promise.all([one.killGroup(), other.killGroup()]);
  await (await joinHere()).leave();

  await startWorkflow(member, 'a', { Target: ['x'] });
  await until('the Web UI answers', async () => (await fetch(member.uiUrl)).ok);
  const { config } = await withClient(member, (client) =>
    client.workflowService.describeNamespace({ namespace: member.namespace }),
  );
  expect(Number(config.workflowExecutionRetentionTtl.seconds)).toBe(30 * 24 * 3600);
  expect(running()).toEqual(before);

  await member.leave();
  expect(Object.values(before).map(isAlive)).toEqual([false, false]);
});

test('history survives restarts, on the same ports when they are free and on others when not', async () => {
  const first = await joinHere();
  await startWorkflow(first, 'a');
  await first.leave();
  expect(hasLocalHistory()).toBe(true);

  const second = await joinHere({ Target: 'Keyword', AddedLater: 'KeywordList' });
  expect([second.address, second.uiUrl]).toEqual([first.address, first.uiUrl]);
  await startWorkflow(second, 'b', { AddedLater: ['x', 'y'] });
  await second.leave();

  let callers = 0;
  const stranger = createServer(() => (callers += 1)).listen(record('ports.json').grpc, '127.0.0.1');
  cleanups.push(() => stranger.close());
  await once(stranger, 'listening');
  const third = await joinHere();
  expect(third.address).not.toBe(first.address);
  expect([await statusOf(third, 'a'), await statusOf(third, 'b'), callers]).toEqual(['RUNNING', 'RUNNING', 0]);
});

test('a killed server or supervisor comes back at the same address while a member remains', async () => {
  const member = await joinHere();
  await startWorkflow(member, 'a');
  for (const victim of ['server', 'supervisor']) {
    const before = running();
    await kill(before[victim]);
    await until(
      'a new server is ready',
      () => record('server.json').ports && running().server.pid !== before.server.pid,
    );
    expect(isAlive(before.server)).toBe(false);
    expect(await statusOf(member, 'a')).toBe('RUNNING');
  }
});

test('after an interrupted first start a server starts afresh, and ends by itself when its members are killed', async () => {
  mkdirSync(join(state, 'temporal'));
  for (const name of ['history.sqlite', 'history.unfinished']) writeFileSync(join(state, 'temporal', name), '');
  expect(hasLocalHistory()).toBe(false);
  const member = await joinElsewhere();
  const processes = Object.values(running());
  await member.killGroup();
  await until('the server and its supervisor have ended', () => !processes.some(isAlive));
});

test('a damaged database is reported and left as it is', async () => {
  const database = join(state, 'temporal/history.sqlite');
  mkdirSync(join(state, 'temporal'));
  writeFileSync(database, 'not a database '.repeat(100));
  await expect(joinHere()).rejects.toMatchObject({
    name: 'UsageError',
    message: expect.stringMatching(/did not start/),
  });
  expect(readFileSync(database, 'utf8')).toBe('not a database '.repeat(100));
});
