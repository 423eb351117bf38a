import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isAlive } from '../../dist/workers/local/processes.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { announcedId } from '../lab/teardowns.js';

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
  expect(left.stderr).toContain(`teardown retry ${left.json.id} --local`);
  expect(isAlive(server)).toBe(true);

  await one.letGo();
  await other.letGo();
  const stayed = await staying.exited;
  expect([stayed.code, stayed.json.outcome]).toEqual([0, 'clean']);
  expect(new URL(stayed.json.link).origin).toBe(new URL(left.json.link).origin);
  expect(await lab.kube.get(one.second)).toEqual(one.second);
  expect(isAlive(server)).toBe(false);
  paused = { ...one, id: left.json.id };
});

test('up lists paused teardowns, resumes none unasked, and runs those of other commands', async () => {
  const up = lab.spawnTeardown(['up']);
  await up.waitForOutput(/worker ready/);
  await up.waitForOutput(/Press Ctrl-C/);
  expect(up.stdout()).toContain(`teardown retry ${paused.id} --local`);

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
