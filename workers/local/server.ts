import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { messageOf, UsageError } from '../../model/errors.js';
import { SECOND } from '../../model/text/duration.js';
import { START_TIMEOUT } from './dev-server.js';
import { NAMESPACE, prepareNamespace, type SearchAttributes } from './namespace.js';
import { hasKey, openOwner, type StateOwner } from './owner/key.js';
import { LOOPBACK } from './ports.js';
import { currentProcess, endProcess, isAlive, recordProcess } from './processes.js';
import { writeRecord } from './records.js';
import {
  liveMembers,
  readStatus,
  readSupervisor,
  serverFiles,
  withServerLock,
  type Ports,
  type ServerFiles,
} from './server-files.js';
import { checkStateSpace, markFormat, stateDirectory, stateDirectoryPath } from './state-directory.js';
import { findTemporalBinary } from './temporal-binary.js';

const CHECK_SPACE_EVERY = 5 * SECOND;

export interface LocalServerOptions {
  searchAttributes: SearchAttributes;
  log: (line: string) => void;
  /** Work for the time that the server takes to start. */
  meanwhile?: () => void;
}

export interface LocalServer {
  address: string;
  namespace: string;
  uiUrl: string;
  owner: StateOwner;
  /** The last member to leave stops the server. Close your connections first. */
  leave(): Promise<void>;
}

/** Creates nothing, so that a command that only reads can answer without starting a server. */
export function hasLocalHistory(): boolean {
  const files = serverFiles(stateDirectoryPath());
  return existsSync(files.database) && !existsSync(files.unfinished);
}

/** Starts this user's local Temporal server, or shares the one that is running. */
export async function joinLocalServer(options: LocalServerOptions): Promise<LocalServer> {
  const state = stateDirectory();
  const full = checkStateSpace();
  if (full) throw full;
  const files = serverFiles(state);
  const memberFile = join(files.members, `${process.pid}-${randomUUID()}.json`);
  const supervise = (): Promise<void> => ensureSupervisor(state, memberFile, options);
  let watchdog: NodeJS.Timeout | undefined;
  let leaving: Promise<void> | undefined;
  const leave = (): Promise<void> => {
    clearTimeout(watchdog);
    clearInterval(spaceWatch);
    return (leaving ??= leaveServer(files, memberFile));
  };
  // The supervisor restarts the server, and the members restart the supervisor.
  const watch = (): void => {
    if (leaving !== undefined) return;
    const check = (): Promise<void> =>
      supervise().catch((error: unknown) => {
        options.log(`Cannot restart the local Temporal server: ${messageOf(error)}`);
      });
    watchdog = setTimeout(() => void check().then(watch), SECOND).unref();
  };
  let wasFull = false;
  const spaceWatch = setInterval(() => {
    const problem = checkStateSpace();
    if (problem && !wasFull) options.log(`warning: ${problem.message}`);
    wasFull = problem !== undefined;
  }, CHECK_SPACE_EVERY).unref();

  try {
    mkdirSync(files.members, { recursive: true, mode: 0o700 });
    const owner = await withServerLock(files, () => {
      const opened = takeOwnership(state, files);
      writeRecord(memberFile, { ...currentProcess(), connected: false });
      return opened;
    });
    await supervise();
    options.meanwhile?.();
    const ports = await waitUntilReady(files, supervise);
    writeRecord(memberFile, { ...currentProcess(), connected: true });
    watch();
    const address = `${LOOPBACK}:${ports.grpc}`;
    await prepareNamespace(address, options.searchAttributes);
    return { address, namespace: NAMESPACE, uiUrl: `http://${LOOPBACK}:${ports.ui}`, owner, leave };
  } catch (error) {
    const cause = checkStateSpace() ?? error;
    await leave().catch(() => undefined);
    throw cause;
  }
}

function takeOwnership(state: string, files: ServerFiles): StateOwner {
  // What their workers did from now on would have no proof, and could not be replayed.
  const [earlier] = hasKey(state) ? [] : liveMembers(files);
  if (earlier)
    throw new UsageError(
      `A command of an earlier release (process ${earlier.pid}) is using the state directory ${state}. Stop it first: its teardowns are paused, and this release resumes them.`,
    );
  markFormat(state);
  return openOwner(state, hasLocalHistory());
}

async function ensureSupervisor(state: string, memberFile: string, options: LocalServerOptions): Promise<void> {
  const files = serverFiles(state);
  const needed = (): boolean => existsSync(memberFile) && !isAlive(readSupervisor(files));
  if (!needed()) return;
  const binary = await findTemporalBinary(options.log);
  await withServerLock(files, async () => {
    if (!needed()) return;
    // Settings meant for a remote Temporal, or for this Node process, must not reach the local server.
    const inherited = Object.entries(process.env).filter(([name]) => !/^(?:TEMPORAL_|NODE_OPTIONS$)/.test(name));
    const child = spawn(process.execPath, [fileURLToPath(new URL('supervisor.js', import.meta.url))], {
      cwd: files.directory,
      env: Object.fromEntries(inherited),
      detached: true,
      windowsHide: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    await once(child, 'spawn');
    child.unref();
    writeRecord(files.supervisor, recordProcess(child.pid ?? 0));
    const orders = JSON.stringify({ stateDirectory: state, binary });
    await new Promise((resolve) => child.stdin.once('error', resolve).once('finish', resolve).end(orders));
  });
}

async function waitUntilReady(files: ServerFiles, supervise: () => Promise<void>): Promise<Ports> {
  const deadline = performance.now() + START_TIMEOUT;
  let failure = 'it was not ready in time';
  while (performance.now() < deadline) {
    const supervisor = readSupervisor(files);
    // Checked before the status is read, so that the last report of a supervisor that gave up is not missed.
    const supervised = isAlive(supervisor);
    const status = readStatus(files);
    if (status !== undefined && status.supervisorPid === supervisor?.pid) {
      if (supervised && status.ports !== undefined && isAlive(status.server)) return status.ports;
      if (status.failure !== undefined) {
        failure = status.failure;
        break;
      }
    }
    // A supervisor with no room for its report ends without one.
    if (!supervised && checkStateSpace()) break;
    if (!supervised) await supervise();
    await sleep(20);
  }
  throw new UsageError(
    `The local Temporal server did not start: ${failure}. Its database and log are in ${files.directory}.`,
  );
}

async function leaveServer(files: ServerFiles, memberFile: string): Promise<void> {
  if (!existsSync(files.members)) return;
  await withServerLock(files, async () => {
    rmSync(memberFile, { force: true });
    if (liveMembers(files).length > 0) return;
    // Where it cannot be signalled safely, the supervisor sees for itself that nobody is left.
    const supervisor = readSupervisor(files);
    if (!(await endProcess(supervisor, 'SIGTERM', 3 * SECOND)) && !(await endProcess(supervisor, 'SIGKILL', SECOND)))
      return;
    rmSync(files.supervisor, { force: true });
    if (await endProcess(readStatus(files)?.server, 'SIGKILL', 3 * SECOND)) rmSync(files.status, { force: true });
  });
}
