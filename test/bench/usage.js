// CPU time and memory of the processes that the benchmark started, from Linux's /proc.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const TICKS_PER_SECOND = 100;
const QUIET_WINDOW_MS = 250;
const QUIET_CORES = 0.25;
const LONGEST_SETTLING_MS = 10_000;

function readStat(pid) {
  try {
    const [, program, rest] = /^\d+ \((.*)\) (.*)/s.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    const fields = rest.split(' ').map(Number);
    const seconds = (index) => (fields[index] + fields[index + 1]) / TICKS_PER_SECOND;
    return { pid: Number(pid), program, parent: fields[1], own: seconds(11), ofEndedChildren: seconds(13) };
  } catch {
    return undefined;
  }
}

/** CPU seconds so far, by process. `names` maps process IDs to names. All that have ended count as `commands`. */
export function readCpu(names) {
  const self = readStat(process.pid);
  const cpu = { bench: self.own, commands: self.ofEndedChildren };
  for (const stat of readdirSync('/proc')
    .filter((entry) => /^\d+$/.test(entry))
    .map(readStat)) {
    if (stat?.parent !== process.pid) continue;
    const name = names.get(stat.pid) ?? stat.program;
    cpu[name] = (cpu[name] ?? 0) + stat.own;
  }
  return cpu;
}

export function cpuSince(before, names) {
  const spent = Object.entries(readCpu(names)).map(([name, total]) => [
    name,
    +(total - (before[name] ?? 0)).toFixed(2),
  ]);
  return Object.fromEntries(spent.filter(([, seconds]) => seconds > 0));
}

/** Lets the servers digest what was just seeded or deleted, so that no contender pays for that. */
export async function untilQuiet(names) {
  for (const deadline = Date.now() + LONGEST_SETTLING_MS; Date.now() < deadline;) {
    const before = readCpu(names);
    await sleep(QUIET_WINDOW_MS);
    const spent = Object.values(cpuSince(before, names)).reduce((sum, seconds) => sum + seconds, 0);
    if (spent <= (QUIET_CORES * QUIET_WINDOW_MS) / 1000) return;
  }
}

/** The most resident memory that a running process has had, in MB. */
export function peakMemory({ pid }) {
  const [, kibibytes] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
  return (kibibytes * 1024) / 1e6;
}
