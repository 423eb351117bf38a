import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { hashOf } from '../../model/plan/digest.js';
import { currentProcess, type ProcessRecord } from './processes.js';
import { readLive, writeRecord } from './records.js';
import { stateDirectory } from './state-directory.js';

/**
 * In local mode a teardown runs only while some process polls its queue. These files say which processes do,
 * and carry a command's request to a running `up`. None of them matters once its process has ended.
 */
function folder(purpose: 'pollers' | 'requests'): string {
  const path = join(stateDirectory(), 'workers', purpose);
  mkdirSync(path, { recursive: true, mode: 0o700 });
  return path;
}

interface Poller extends ProcessRecord {
  taskQueue: string;
}

interface Request {
  host: ProcessRecord;
  id: string;
  taskQueue: string;
}

const liveRequests = (): [string, Request][] => readLive<Request>(folder('requests'), ({ host }) => host);

function write(purpose: 'pollers' | 'requests', entry: Poller | Request): string {
  const file = join(folder(purpose), `${hashOf(entry).slice(0, 24)}.json`);
  writeRecord(file, entry);
  return file;
}

/** Returns the function that takes the announcement back. */
export function announcePolling(taskQueue: string): () => void {
  const file = write('pollers', { ...currentProcess(), taskQueue });
  return () => {
    rmSync(file, { force: true });
  };
}

export function findPoller(taskQueue: string): ProcessRecord | undefined {
  return readLive<Poller>(folder('pollers'), (one) => one).find(([, one]) => one.taskQueue === taskQueue)?.[1];
}

export function askHost(host: ProcessRecord, id: string, taskQueue: string): void {
  write('requests', { host: { pid: host.pid, started: host.started }, id, taskQueue });
}

/** The requests made of this very process. A later `up` never sees those made of an earlier one. */
export function myRequests(): { id: string; taskQueue: string; forget(): void }[] {
  return liveRequests()
    .filter(([, { host }]) => host.pid === process.pid)
    .map(([file, { id, taskQueue }]) => ({
      id,
      taskQueue,
      forget(): void {
        rmSync(file, { force: true });
      },
    }));
}

/** Nothing runs it, and nothing has been asked to. */
export function isPaused(taskQueue: string): boolean {
  const requested = liveRequests().some(([, request]) => request.taskQueue === taskQueue);
  return !requested && findPoller(taskQueue) === undefined;
}
