import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import { LOWEST_PORT } from '../../dist/workers/local/ports.js';

const BLOCK_SIZE = 16;
const BLOCKS = 600;
// Local mode and outgoing connections know nothing of the lock, and would take a port while its server is down.
const FIRST_PORT = LOWEST_PORT - BLOCKS * BLOCK_SIZE;

/**
 * Reserves one loopback port per name until `release`. Listening on a block's first port is the lock on the
 * whole block: other labs see it, and the system frees it however this process ends.
 */
export async function reservePorts(names) {
  for (let attempt = 0; attempt < BLOCKS; attempt++) {
    const base = FIRST_PORT + randomInt(BLOCKS) * BLOCK_SIZE;
    const lock = await tryListen(base);
    if (!lock) continue;
    const entries = names.map((name, index) => [name, base + 1 + index]);
    const probes = await Promise.all(entries.map(([, port]) => tryListen(port)));
    await Promise.all(probes.filter(Boolean).map(close));
    if (probes.every(Boolean)) return { ports: Object.fromEntries(entries), release: () => close(lock) };
    await close(lock);
  }
  throw new Error(`No free block of loopback ports from ${FIRST_PORT} up`);
}

function tryListen(port) {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.once('error', () => resolve(undefined)).listen(port, '127.0.0.1', () => resolve(server));
  });
}

const close = (server) => new Promise((resolve) => server.close(resolve));
