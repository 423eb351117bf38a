import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { readStateFile } from './records.js';
import { liveMembers, type Ports, type ServerFiles } from './server-files.js';

export const LOOPBACK = '127.0.0.1';

/** Below the ranges that systems hand to outgoing connections, and clear of Temporal's own 7233 and 8233. */
export const LOWEST_PORT = 20_000;
const HIGHEST_PORT = 30_000;

/** The previous ports where possible, so that links to the Web UI stay valid. */
export async function choosePorts(files: ServerFiles): Promise<Ports> {
  const previous = readStateFile(files.ports) as Partial<Ports> | undefined;
  const inUseByMembers = liveMembers(files).some((member) => member.connected);
  const grpc = inUseByMembers && previous?.grpc !== undefined ? previous.grpc : await freePort(previous?.grpc);
  return { grpc, ui: await freePort(previous?.ui, grpc) };
}

async function freePort(preferred: number | undefined, taken?: number): Promise<number> {
  let port = preferred ?? randomInt(LOWEST_PORT, HIGHEST_PORT);
  for (let attempt = 0; attempt < 100; attempt += 1) {
    if (port !== taken && (await isFree(port))) return port;
    port = randomInt(LOWEST_PORT, HIGHEST_PORT);
  }
  throw new Error(`no free port on ${LOOPBACK}`);
}

async function isFree(port: number): Promise<boolean> {
  const probe = createServer((socket) => socket.destroy());
  const listens = await once(probe.listen(port, LOOPBACK), 'listening').then(Boolean, () => false);
  if (listens) await once(probe.close(), 'close');
  return listens;
}
