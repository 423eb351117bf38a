import { once } from 'node:events';
import { createServer } from 'node:http';
import { messageOf, UsageError } from '../model/errors.js';

/** Serves /healthz, and /readyz with a line for each problem. Returns the function that closes the port. */
export async function serveHealth(host: string, port: number, problems: () => string[]): Promise<() => void> {
  const server = createServer(({ url = '' }, response) => {
    const [path] = url.split('?');
    const found = path === '/readyz' ? problems() : [];
    const status = path !== '/healthz' && path !== '/readyz' ? 404 : found.length > 0 ? 503 : 200;
    response
      .writeHead(status, { 'content-type': 'text/plain' })
      .end(status === 404 ? '' : `${found.join('\n') || 'ok'}\n`);
  });
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw new UsageError(`Cannot listen on ${host}:${port} for --health-port: ${messageOf(error)}`);
  });
  return () => {
    server.close().closeAllConnections();
  };
}
