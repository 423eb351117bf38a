import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { currentProcess, endProcess, isAlive, recordProcess } from '../../dist/workers/local/processes.js';
import { fileErrorCause, isOutOfSpace } from '../../dist/model/errors.js';
import { withLock } from '../../dist/workers/local/lock.js';
import { hasLocalHistory } from '../../dist/workers/local/server.js';
import { stateDirectory } from '../../dist/workers/local/state-directory.js';
import { findTemporalBinary } from '../../dist/workers/local/temporal-binary.js';

const original = process.env;
let home;
beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), 'teardown-state-'));
  process.env = { HOME: home, PATH: '/bin', XDG_STATE_HOME: join(home, 'state'), XDG_CACHE_HOME: join(home, 'cache') };
});
afterEach(() => {
  process.env = original;
  rmSync(home, { recursive: true });
});

test('the state directory is private, and TEARDOWN_STATE_DIR comes before XDG_STATE_HOME', () => {
  expect(stateDirectory()).toBe(join(home, 'state/durable-teardown'));
  expect(statSync(stateDirectory()).mode & 0o777).toBe(0o700);
  process.env.TEARDOWN_STATE_DIR = join(home, 'own');
  expect(stateDirectory()).toBe(join(home, 'own'));
});

test('a state directory from a newer release is refused', () => {
  writeFileSync(join(stateDirectory(), 'format'), '3\n');
  expect(stateDirectory).toThrow(/newer release \(format 3/);
});

test('a state directory that others could write to is closed to them', () => {
  chmodSync(stateDirectory(), 0o777);
  expect(statSync(stateDirectory()).mode & 0o777).toBe(0o755);
});

test.each([
  ['ENOSPC', 'the disk is full'],
  ['EDQUOT', 'your disk quota is used up'],
  ['Unknown system error -122', 'your disk quota is used up'],
])('%s is a lack of space, and says so', (code, words) => {
  expect([isOutOfSpace({ code }), fileErrorCause({ code })]).toEqual([true, words]);
});

test('asking for local history creates nothing', () => {
  expect(hasLocalHistory()).toBe(false);
  expect(readdirSync(home)).toEqual([]);
});

test('a process that only has the recorded pid is neither alive nor signalled', async () => {
  const child = spawn(process.execPath, ['-e', 'process.stdin.resume()']);
  const record = recordProcess(child.pid);
  const earlier = { pid: child.pid, started: 'earlier' };
  await endProcess(earlier, 'SIGKILL', 1000);
  expect([currentProcess(), record, earlier].map(isAlive)).toEqual([true, true, false]);
  child.stdin.end();
  expect(await once(child, 'exit')).toEqual([0, null]);
  expect(isAlive(record)).toBe(false);
});

describe('the temporal program', () => {
  const quiet = () => {};
  const broken = { name: 'broken', install: () => Promise.reject(new Error('no network')) };
  const program = (directory) => {
    writeFileSync(join(directory, 'temporal'), '#!/bin/sh\n', { mode: 0o755 });
    return join(directory, 'temporal');
  };
  beforeEach(() => (process.env.PATH = home));

  test('comes from PATH when it is there', async () => {
    const onPath = program(home);
    expect(await findTemporalBinary(quiet, [broken])).toBe(onPath);
  });

  test('is installed once for concurrent commands, by the first installer that works', async () => {
    const installed = [];
    const working = {
      name: 'working',
      install: async (directory) => (installed.push(program(directory)), installed.at(-1)),
    };
    const found = await Promise.all([1, 2, 3].map(() => findTemporalBinary(quiet, [broken, working])));
    expect(installed).toHaveLength(1);
    expect(found).toEqual([...installed, ...installed, ...installed]);
  });

  test('is not taken from an interrupted install, and the error says what to install', async () => {
    const interrupted = join(home, 'cache/durable-teardown/temporal-1.7.0/install-old');
    mkdirSync(interrupted, { recursive: true });
    program(interrupted);
    await expect(findTemporalBinary(quiet, [broken])).rejects.toThrow(/temporalio-cli=1\.7\.0.*broken: no network/s);
  });
});

test('a lock admits one holder at a time, and one who runs out of patience is told who is in the way', async () => {
  const path = join(home, 'server');
  const events = [];
  let patient;
  await withLock(path, 0, async () => {
    patient = withLock(path, 60_000, () => events.push('second'));
    await expect(withLock(path, 100, () => events.push('impatient'))).rejects.toThrow(
      /is still holding .*server\.lock/,
    );
    events.push('first');
  });
  await patient;
  expect(events).toEqual(['first', 'second']);
});

test('a lock that cannot be created is not waited for', async () => {
  await expect(withLock(join(home, 'absent/server'), 3_600_000, () => {})).rejects.toThrow(/Cannot create .*no such/);
});
