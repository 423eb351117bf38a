import { once } from 'node:events';
import { createServer } from 'node:http';
import { readAll } from '../lab/http.js';

/** A webhook that fails now and then, and quotes its own secret URL when it does. */
export async function startReceiver(secretPath, random) {
  const bodies = [];
  const server = createServer(async (request, response) => {
    bodies.push(await readAll(request).catch(() => ''));
    response.writeHead(random.chance(0.15) ? 500 : 200).end(request.url);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}/${secretPath}`,
    read: () => bodies.join('\n'),
    close: () => void server.close().closeAllConnections(),
  };
}
