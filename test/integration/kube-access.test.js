import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import tls from 'node:tls';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { parse, stringify } from 'yaml';
import { loadKubeAccess } from '../../dist/clients/kubernetes/kubeconfig.js';
import { closeIdleConnections } from '../../dist/clients/kubernetes/agent.js';
import { createCertificate } from '../lab/certificates.js';
import { startLab } from '../lab/index.js';

let lab;
beforeAll(async () => (lab = await startLab({ temporal: false })));
afterAll(() => lab?.stop());

function writeConfig({ cluster, user }) {
  const config = parse(readFileSync(lab.kubeconfig, 'utf8'));
  Object.assign(config.clusters[0].cluster, cluster);
  Object.assign(config.users[0].user, user);
  writeFileSync(join(lab.dir, 'changed'), stringify(config));
  return join(lab.dir, 'changed');
}

async function accessWith(changes) {
  const access = await loadKubeAccess({ kubeconfig: writeConfig(changes) });
  lab.onStop(access.close);
  return access;
}

async function whoAmI(access) {
  const { agent, headers } = await access.requestOptions();
  const url = `${access.server}/apis/authentication.k8s.io/v1/selfsubjectreviews`;
  const request = https.request(url, {
    method: 'POST',
    agent,
    headers: { ...headers, 'content-type': 'application/json' },
  });
  const [reply] = await once(request.end('{}'), 'response');
  return (await json(reply)).status.userInfo;
}

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  lab.onStop(() => server.close());
  return `127.0.0.1:${server.address().port}`;
}

function tunnel(socket) {
  const upstream = net.connect(new URL(lab.server).port, '127.0.0.1');
  upstream.on('error', () => socket.destroy());
  socket.on('error', () => upstream.destroy());
  socket.pipe(upstream).pipe(socket);
}

const PROXIES = {
  http: () =>
    http.createServer().on('connect', (_, socket) => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      tunnel(socket);
    }),
  socks5: () =>
    net.createServer(async (socket) => {
      await once(socket, 'data');
      socket.write(Buffer.from([5, 0]));
      await once(socket, 'data');
      socket.write(Buffer.from([5, 0, 0, 1, 127, 0, 0, 1, 0, 0]));
      tunnel(socket);
    }),
};

test('the API server sees the same impersonated user as it does from kubectl', async () => {
  const user = {
    as: 'zoe',
    'as-uid': '7',
    'as-groups': ['a', 'b,c'],
    'as-user-extra': { 'example.com/team': ['x', 'z'] },
  };
  const seen = await whoAmI(await accessWith({ user }));
  const { stdout } = await lab.kubectl(['--kubeconfig', writeConfig({ user }), 'auth', 'whoami', '-o', 'json']);
  expect(seen.groups).toEqual(['a', 'b,c', 'system:authenticated']);
  expect(seen).toEqual(JSON.parse(stdout).status.userInfo);
});

test('the server is verified against the CA and tls-server-name, unless the kubeconfig says not to', async () => {
  const noCa = { 'certificate-authority-data': undefined };
  await expect(whoAmI(await accessWith({ cluster: noCa }))).rejects.toThrow(/self-signed/);
  await expect(whoAmI(await accessWith({ cluster: { 'tls-server-name': 'other.test' } }))).rejects.toThrow(/altnames/);
  const insecure = await accessWith({ cluster: { ...noCa, 'insecure-skip-tls-verify': true } });
  expect((await whoAmI(insecure)).username).toBe('admin');
});

test.each(Object.keys(PROXIES))('requests through a %s proxy share one connection', async (scheme) => {
  let connections = 0;
  const address = await listen(PROXIES[scheme]().on('connection', () => (connections += 1)));
  const access = await accessWith({ cluster: { 'proxy-url': `${scheme}://${address}` } });
  for (let request = 0; request < 5; request += 1) expect((await whoAmI(access)).username).toBe('admin');
  expect(connections).toBe(1);
  closeIdleConnections((await access.requestOptions()).agent);
  await whoAmI(access);
  expect(connections).toBe(2);
});

test.each(Object.keys(PROXIES))('the server is still verified through a %s proxy', async (scheme) => {
  const cluster = { 'proxy-url': `${scheme}://${await listen(PROXIES[scheme]())}` };
  const through = async (more) => whoAmI(await accessWith({ cluster: { ...cluster, ...more } }));
  await expect(through({ 'certificate-authority-data': undefined })).rejects.toThrow(/self-signed/);
  await expect(through({ 'tls-server-name': 'other.test' })).rejects.toThrow(/altnames/);
  await expect(through({ server: 'https://127.0.0.2:1' })).rejects.toThrow(/altnames/);
});

test("a proxy's refusal is not taken for the API server's", async () => {
  const proxy = http
    .createServer()
    .on('connect', (_, socket) => socket.on('error', () => {}).end('HTTP/1.1 403 Forbidden\r\n\r\n'));
  const kubeconfig = writeConfig({ cluster: { 'proxy-url': `http://${await listen(proxy)}` } });
  const { code, stderr } = await lab.teardown(['plan', 'cm/a', '--kubeconfig', kubeconfig]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/cannot be reached.* the proxy answered 403/)]);
});

test('an intermediate CA is enough, as for kubectl, and its sibling or an unrelated CA is not', async () => {
  const root = createCertificate('root');
  const [own, sibling] = ['own', 'sibling'].map((name) => createCertificate(name, { issuer: root, isCa: true }));
  const { cert, key } = createCertificate('front.test', { issuer: own });
  const front = tls.createServer({ cert: cert + own.cert, key }, (socket) => {
    const upstream = tls.connect({ host: '127.0.0.1', port: new URL(lab.server).port, ca: lab.ca });
    upstream.on('error', () => socket.destroy());
    socket.on('error', () => upstream.destroy());
    socket.pipe(upstream).pipe(socket);
  });
  const server = `https://${await listen(front)}`;
  const trusting = (ca) => [
    '--kubeconfig',
    writeConfig({ cluster: { server, 'certificate-authority-data': btoa(ca.cert) } }),
  ];

  expect((await lab.kubectl([...trusting(own), 'get', 'namespace/default'])).code).toBe(0);
  for (const ca of [own, root]) expect((await lab.teardown(['plan', 'cm/a', ...trusting(ca)])).code).toBe(0);
  for (const ca of [sibling, createCertificate('own')]) {
    const { code, stderr } = await lab.teardown(['plan', 'cm/a', ...trusting(ca)]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/cannot be reached.*certificate/)]);
  }
});

test('a new client certificate is presented after a refresh', async () => {
  const key = readFileSync(join(lab.dir, 'certs/apiserver.key'), 'utf8');
  const server = https.createServer(
    { cert: lab.ca, key, requestCert: true, rejectUnauthorized: false },
    (request, reply) =>
      reply.end(
        JSON.stringify({ status: { userInfo: { certified: 'subject' in request.socket.getPeerCertificate() } } }),
      ),
  );
  const cluster = { server: `https://${await listen(server)}` };
  const access = await accessWith({ cluster });
  expect(await whoAmI(access)).toEqual({ certified: false });
  writeConfig({ cluster, user: { 'client-certificate-data': btoa(lab.ca), 'client-key': 'certs/apiserver.key' } });
  access.refresh();
  expect(await whoAmI(access)).toEqual({ certified: true });
});
