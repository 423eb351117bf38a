import { once } from 'node:events';
import { Agent, createServer } from 'node:http';
import { connectKube } from '../../dist/clients/kubernetes/transport.js';

// Only lower bounds are asserted, which a slow machine cannot break. Timers may fire this much early.
const SLACK_MS = 20;

/** `throttle` gives the Retry-After of each request that is to get a 429. */
async function withServer(requestsPerSecond, throttle, work) {
  const arrivals = [];
  const server = createServer(({ url }, response) => {
    const retryAfter = throttle(url, arrivals.push({ url, at: performance.now() }));
    response.writeHead(retryAfter ? 429 : 200, retryAfter ? { 'retry-after': retryAfter } : {}).end('{}\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const agent = new Agent();
  const access = { server: `http://127.0.0.1:${server.address().port}`, requestOptions: async () => ({ agent }) };
  try {
    await work(connectKube(access, requestsPerSecond), arrivals);
  } finally {
    server.close().closeAllConnections();
  }
}

test.concurrent('reads, writes and watches share one rate', () =>
  withServer(
    20,
    () => undefined,
    async (kube, arrivals) => {
      const startedAt = performance.now();
      const one = () => [
        kube.request({ path: '/a' }),
        kube.request({ method: 'DELETE', path: '/b' }),
        kube.stream({ path: '/c' }),
      ];
      await Promise.all([...one(), ...one(), ...one(), ...one()]);
      expect(arrivals).toHaveLength(12);
      // A tenth of a second's worth may go at once.
      for (const [index, { at }] of arrivals.entries())
        expect(at - startedAt).toBeGreaterThan(index * 50 - 100 - SLACK_MS);
    },
  ),
);

test.concurrent('a short Retry-After also holds requests that were already waiting for their turn', () =>
  withServer(
    0.25,
    (_url, count) => count === 1 && '5',
    async (kube, arrivals) => {
      await Promise.all([kube.request({ path: '/a' }), kube.request({ path: '/b' })]);
      const [throttled, ...later] = arrivals;
      expect(later.map(({ url }) => url).sort()).toEqual(['/a', '/b']);
      for (const { at } of later) expect(at - throttled.at).toBeGreaterThan(5000 - SLACK_MS);
    },
  ),
);

test.concurrent('the Retry-After of the last try holds for whoever asks again', () =>
  withServer(
    1000,
    (_url, count) => count <= 3 && '0.2',
    async (kube, arrivals) => {
      await expect(kube.request({ path: '/a' })).rejects.toMatchObject({ reply: { status: 429 } });
      await kube.request({ path: '/a' });
      expect(arrivals[3].at - arrivals[2].at).toBeGreaterThan(200 - SLACK_MS);
    },
  ),
);

test.concurrent.each([['300'], [new Date(Date.now() + 300_000).toUTCString()]])(
  'during a long Retry-After the same request fails without being sent, and others go on (%#)',
  (retryAfter) =>
    withServer(
      1000,
      (url) => url === '/a' && retryAfter,
      async (kube, arrivals) => {
        for (let tries = 0; tries < 3; tries++) {
          const { reply } = await kube.request({ path: '/a' }).catch((error) => error);
          expect([reply.status, reply.retryAfterMs > 60_000]).toEqual([429, true]);
        }
        await kube.request({ path: '/b' });
        expect(arrivals.map(({ url }) => url)).toEqual(['/a', '/b']);
      },
    ),
);
