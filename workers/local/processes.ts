import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../model/errors.js';

/** One process for all time: the system reuses a pid, but never with the same start. */
export interface ProcessRecord {
  pid: number;
  /** Opaque. Empty where the system does not tell. */
  started: string;
}

export function currentProcess(): ProcessRecord {
  return recordProcess(process.pid);
}

export function recordProcess(pid: number): ProcessRecord {
  return { pid, started: startOf(pid) ?? 'ended' };
}

export function isAlive(record: ProcessRecord | undefined): boolean {
  if (record === undefined || !Number.isInteger(record.pid) || record.pid <= 0) return false;
  const started = startOf(record.pid);
  return started !== undefined && started === record.started;
}

/** Signals a process only if it is provably the recorded one, and says whether it is gone within `patience`. */
export async function endProcess(
  record: ProcessRecord | undefined,
  signal: NodeJS.Signals,
  patience: number,
): Promise<boolean> {
  if (record === undefined || !isAlive(record)) return true;
  if (record.started === '') return false;
  try {
    process.kill(record.pid, signal);
  } catch {
    return !isAlive(record);
  }
  const deadline = performance.now() + patience;
  while (isAlive(record) && performance.now() < deadline) await sleep(10);
  return !isAlive(record);
}

/** Undefined for a process that has ended, even if its parent has not collected it yet. */
function startOf(pid: number): string | undefined {
  if (!exists(pid)) return undefined;
  if (process.platform === 'linux') return startFromProc(pid);
  if (process.platform === 'win32') return '';
  const env = { ...process.env, LC_ALL: 'C', TZ: 'UTC' };
  const listing = spawnSync('ps', ['-o', 'stat=', '-o', 'lstart=', '-p', String(pid)], { encoding: 'utf8', env });
  if (listing.error) return '';
  const [state, ...start] = listing.stdout.trim().split(/\s+/);
  return !state || state.startsWith('Z') ? undefined : start.join(' ');
}

function exists(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return true;
  } catch (error) {
    return codeOf(error) === 'EPERM';
  }
}

function startFromProc(pid: number): string | undefined {
  let stat: string;
  try {
    stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ESRCH') return undefined;
    throw error;
  }
  // The command name before the fields may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [state, threads, ticksSinceBoot] = [fields[0], fields[17], fields[19] ?? ''];
  // A killed process keeps its ports and files until its last thread has gone.
  if ((state === 'Z' || state === 'X') && Number(threads) <= 1) return undefined;
  return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}/${ticksSinceBoot}`;
}
