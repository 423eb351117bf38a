// A process of its own that cleans up after a lab. Its input closes however the lab's process ends, even by SIGKILL.
import { rmSync } from 'node:fs';
import { createInterface } from 'node:readline';

const groups = new Set();
for await (const line of createInterface({ input: process.stdin })) {
  const [change, pid] = line.split(' ');
  if (change === 'started') groups.add(Number(pid));
  else groups.delete(Number(pid));
}

for (const pid of groups) {
  try {
    process.kill(-pid, 'SIGKILL');
  } catch {
    // It ended by itself.
  }
}
rmSync(process.argv[2], { recursive: true, force: true, maxRetries: 10 });
