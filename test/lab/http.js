import { once } from 'node:events';
import { createServer } from 'node:https';

export async function readAll(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return Buffer.concat(chunks);
}

/** JSON when it is JSON, else text: the API server answers in plain text for a kind that it does not serve. */
export function parseBody(buffer) {
  if (buffer.length === 0) return undefined;
  const text = buffer.toString();
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** An HTTPS server on a free loopback port. A handler that rejects drops its connection. */
export async function serveHttps(tls, handler) {
  const server = createServer(tls, (request, response) => handler(request, response).catch(() => response.destroy()));
  // Closing idle connections would race with their reuse: a fault that no test asked for.
  server.keepAliveTimeout = 0;
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `https://127.0.0.1:${server.address().port}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        for (const socket of sockets) socket.destroy();
      }),
  };
}
