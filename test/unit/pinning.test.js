import { once } from 'node:events';
import { Agent, createServer } from 'node:http';
import { pinCluster } from '../../dist/clients/kubernetes/pin-cluster.js';
import { connectKube } from '../../dist/clients/kubernetes/transport.js';
import { until } from '../lab/until.js';

/** Each connection stays with the cluster that `dns.next()` named when it was opened. */
async function withTwoClusters({ limited = false, signed = true }, work) {
  const dns = { next: () => 'old' };
  const held = [];
  const server = createServer(({ url, socket: { cluster } }, response) => {
    const level = `${cluster}-${url === '/livez' ? 'exempt' : 'workload'}`;
    const status = limited && url.endsWith('/kube-system') ? 403 : 200;
    response.writeHead(status, signed ? { 'x-kubernetes-pf-prioritylevel-uid': level } : {});
    const answer = () => response.end(JSON.stringify({ metadata: { name: 'kube-system', uid: cluster } }));
    if (url === '/held') held.push({ cluster, answer });
    else if (url === '/watch') response.flushHeaders();
    else answer();
  });
  server.on('connection', (socket) => (socket.cluster = dns.next()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const agent = new Agent({ keepAlive: true });
  const access = { server: `http://127.0.0.1:${server.address().port}`, requestOptions: async () => ({ agent }) };
  const plain = connectKube(access, 1000);
  try {
    await work({ ...(await pinCluster(plain)), plain, dns, held });
  } finally {
    server.close().closeAllConnections();
  }
}

test.each([[{}], [{ limited: true }], [{ signed: false }]])(
  'an idle connection to the old cluster does not vouch for a reply of the new one (%j)',
  (setting) =>
    withTwoClusters(setting, async ({ kube, plain, dns, held, moved }) => {
      const busy = [1, 2].map(() => plain.request({ path: '/held' }));
      await until('both connections to be busy', () => held.length === 2);
      dns.next = () => 'new';
      const watching = kube.stream({ path: '/held' });
      await until('the watch to arrive', () => held.length === 3);
      expect(held.map(({ cluster }) => cluster)).toEqual(['old', 'old', 'new']);
      for (const { answer } of held.slice(0, 2)) answer();
      await Promise.all(busy);
      held[2].answer();
      await expect(watching).rejects.toThrow(/now reaches/);
      expect(moved.aborted).toBe(true);
    }),
);

test('a level is not trusted for good on the word of a reply that another level served', () =>
  withTwoClusters({}, async ({ kube, dns, moved }) => {
    const watch = () => kube.stream({ path: '/watch' });
    await Promise.all([watch(), watch()]);
    const answers = ['new', 'old'];
    dns.next = () => answers.shift() ?? 'new';
    await watch();
    expect(answers).toEqual([]);
    await until('the move to be noticed', () =>
      watch()
        .catch(() => undefined)
        .then(() => moved.aborted),
    );
    expect(moved.reason.message).toMatch(/now reaches cluster new/);
  }));
