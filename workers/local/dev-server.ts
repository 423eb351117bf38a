import { spawn, type ChildProcess } from 'node:child_process';
import { appendFileSync, existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { MINUTE } from '../../model/duration.js';
import { LOOPBACK } from './ports.js';
import type { Ports, ServerFiles } from './server-files.js';

export const START_TIMEOUT = MINUTE;

const MAX_LOG_BYTES = 10 * 1024 * 1024;

const SETTINGS = [
  'frontend.enableServerVersionCheck=false',
  // Retention and search attributes are set right after the start, and must hold for the first workflow.
  'system.namespaceCacheRefreshInterval="250ms"',
];

export interface DevServer {
  child: ChildProcess;
  /** False if it ended first. */
  ready: Promise<boolean>;
  ended: Promise<unknown>;
}

export function startDevServer(binary: string, files: ServerFiles, ports: Ports): DevServer {
  prepareDatabase(files);
  if (existsSync(files.log)) renameSync(files.log, `${files.log}.1`);
  const child = spawn(
    binary,
    [
      ...['server', 'start-dev', '--db-filename', files.database, '--sqlite-pragma', 'journal_mode=WAL'],
      ...['--ip', LOOPBACK, '--port', String(ports.grpc), '--ui-ip', LOOPBACK, '--ui-port', String(ports.ui)],
      ...['--log-level', 'info'],
      ...SETTINGS.flatMap((setting) => ['--dynamic-config-value', setting]),
    ],
    { stdio: ['ignore', 'pipe', 'pipe'], windowsHide: true },
  );
  const log = logTo(files.log);
  child.once('error', (error) => {
    log(error.message);
  });
  // Its last words arrive before 'close', which never comes if a wrapper script has left a child holding the pipes.
  const ended = new Promise((resolve) => child.once('close', resolve).once('exit', () => setTimeout(resolve, 500)));

  // Only the child's own word shows that it holds the port: an answer on it could come from anyone's Temporal.
  // Its log says so a second before its banner does. The banner serves releases that word the log differently.
  const announcement = new RegExp(`Starting to serve on frontend listener|server:\\s+\\S+:${ports.grpc}\\b`, 'i');
  const announced = new Promise<true>((resolve) => {
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on('line', (line) => {
        if (announcement.test(line)) resolve(true);
        if (input === child.stderr && !/\bINFO\b/.test(line)) log(line);
      });
    }
  });
  const timer = setTimeout(() => child.kill('SIGKILL'), START_TIMEOUT);
  const ready = Promise.race([announced, ended.then(() => false)]).then((started) => {
    clearTimeout(timer);
    if (started) rmSync(files.unfinished, { force: true });
    return started;
  });
  return { child, ready, ended };
}

function logTo(file: string): (line: string) => void {
  let size = 0;
  return (line) => {
    size += line.length;
    try {
      if (size <= MAX_LOG_BYTES) appendFileSync(file, `${line}\n`, { mode: 0o600 });
    } catch {
      // A full disk costs this line, and not the server. The commands report it.
    }
  };
}

/** Temporal creates its tables only in a file that does not exist, so an interrupted first start would fail for ever. */
function prepareDatabase(files: ServerFiles): void {
  if (existsSync(files.database) && !existsSync(files.unfinished)) return;
  writeFileSync(files.unfinished, '');
  for (const suffix of ['', '-wal', '-shm', '-journal']) rmSync(files.database + suffix, { force: true });
}

/** The line of the log that best says why the server ended. */
export function lastWords(files: ServerFiles): string {
  const lines = existsSync(files.log) ? readFileSync(files.log, 'utf8').trim().split('\n') : [];
  const line = lines.findLast((each) => /^(?:error|panic):/i.test(each)) ?? lines.at(-1);
  return line?.slice(0, 300) || 'it ended without a message';
}
