// A detached process that keeps the local server running for as long as any command uses it.
import { rmSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../model/errors.js';
import { SECOND } from '../../model/text/duration.js';
import { lastWords, startDevServer, type DevServer } from './dev-server.js';
import { choosePorts } from './ports.js';
import { endProcess, recordProcess } from './processes.js';
import { writeRecord } from './records.js';
import {
  liveMembers,
  readStatus,
  readSupervisor,
  serverFiles,
  withServerLock,
  type Orders,
  type ServerStatus,
} from './server-files.js';

/** Another process can take a port between our check and the server's start. */
const ATTEMPTS = 3;

// Orders come only after this process is on record. If the command died before that, there are none.
const input = await text(process.stdin);
if (input === '') process.exit();
const orders = JSON.parse(input) as Orders;
const files = serverFiles(orders.stateDirectory);
let server: DevServer | undefined;
let stopping = false;

function report(status: Omit<ServerStatus, 'supervisorPid'>): void {
  writeRecord(files.status, { supervisorPid: process.pid, ...status });
}

/** All progress is committed to SQLite before it is acknowledged, and a graceful stop only adds a second's wait. */
async function stopServer(): Promise<void> {
  stopping = true;
  server?.child.kill('SIGKILL');
  await server?.ended;
}

/** Runs the server until it ends, and says whether it was ever ready. */
async function runServer(): Promise<boolean> {
  const ports = await choosePorts(files);
  if (stopping) return false;
  server = startDevServer(orders.binary, files, ports);
  const record = server.child.pid === undefined ? undefined : recordProcess(server.child.pid);
  report({ server: record });
  if (!(await server.ready)) return false;
  writeRecord(files.ports, ports);
  report({ server: record, ports });
  await server.ended;
  return true;
}

async function keepServerRunning(): Promise<void> {
  // A supervisor that was killed leaves its server behind, holding the database and the ports.
  const orphan = readStatus(files)?.server;
  if (orphan !== undefined && !(await endProcess(orphan, 'SIGKILL', 10 * SECOND))) {
    report({ server: orphan, failure: `an earlier server (process ${orphan.pid}) is still running` });
    return;
  }
  let failures = 0;
  while (!stopping) {
    failures = (await runServer()) ? 0 : failures + 1;
    if (failures < ATTEMPTS) continue;
    report({ failure: lastWords(files) });
    if (!liveMembers(files).some((member) => member.connected)) return;
    await sleep(2 * SECOND);
  }
}

async function waitUntilAbandoned(): Promise<void> {
  while (!stopping && readSupervisor(files)?.pid === process.pid) {
    await sleep(SECOND / 2);
    if (liveMembers(files).length > 0) continue;
    await withServerLock(files, async () => {
      if (liveMembers(files).length > 0) return;
      await stopServer();
      rmSync(files.supervisor, { force: true });
    });
  }
}

const signalled = new Promise((resolve) => {
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, resolve);
});
process.on('exit', () => server?.child.kill('SIGKILL'));
try {
  await Promise.race([keepServerRunning(), waitUntilAbandoned(), signalled]);
} catch (error) {
  await stopServer();
  report({ failure: messageOf(error) });
}
await stopServer();
process.exit();
