import { execFile } from 'node:child_process';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createTransport } from '../../dist/clients/openstack/transport.js';
import { createWebhook } from '../../dist/clients/webhook.js';
import { createCertificate } from '../lab/certificates.js';
import { directoryOf } from './support/scratch.js';

// No resolver knows this name, so only a request that goes to the proxy can arrive.
const HOST = 'service.invalid';
const root = createCertificate('root');
const intermediate = createCertificate('intermediate', { issuer: root, isCa: true });
const { cert, key } = createCertificate(HOST, { issuer: intermediate });
const original = process.env;
const sockets = [];
let server, proxy, proxyUrl, seen, onConnect;

const portOf = (listener) => listener.address().port;

function tunnel(socket) {
  socket.write('HTTP/1.1 200 OK\r\n\r\n');
  const upstream = net.connect(portOf(server), '127.0.0.1').on('error', () => socket.destroy());
  socket.pipe(upstream).pipe(socket);
}

beforeAll(async () => {
  server = https.createServer({ cert: cert + intermediate.cert, key }, (_, reply) => reply.end('{}'));
  proxy = http.createServer((request, reply) => {
    seen.push(`${request.method} ${request.url}`);
    reply.end('{}');
  });
  proxy.on('connect', ({ url, headers }, socket) => {
    seen.push(`CONNECT ${url} ${atob(headers['proxy-authorization'].slice('Basic '.length))}`);
    sockets.push(socket.on('error', () => {}));
    onConnect(socket);
  });
  await Promise.all([server, proxy].map((one) => once(one.listen(0, '127.0.0.1'), 'listening')));
  proxyUrl = `http://me:planted@127.0.0.1:${portOf(proxy)}`;
});
afterAll(() => {
  process.env = original;
  for (const socket of sockets) socket.destroy();
  for (const one of [server, proxy]) one.close().closeAllConnections();
});
beforeEach(() => {
  [seen, onConnect] = [[], tunnel];
  process.env = { HTTPS_PROXY: proxyUrl, http_proxy: proxyUrl };
});

const TUNNEL = `CONNECT ${HOST}:443 me:planted`;
const dist = (path) => new URL(`../../dist/${path}`, import.meta.url);

/** Node reads NODE_EXTRA_CA_CERTS only when it starts. */
async function trustingRoot(script, variables) {
  const NODE_EXTRA_CA_CERTS = join(directoryOf({ 'ca.pem': root.cert }), 'ca.pem');
  const env = { ...process.env, NODE_EXTRA_CA_CERTS, ...variables };
  return (await promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], { env })).stdout.trim();
}

describe('the webhook', () => {
  const post = (url, timeoutMs) => createWebhook(url, timeoutMs).post({}, 'key');

  test('goes through HTTPS_PROXY, which does not see its path', async () => {
    const script = `import { createWebhook } from '${dist('clients/webhook.js')}';
      console.log((await createWebhook('https://${HOST}/secret').post({}, 'key')).delivered)`;
    expect([await trustingRoot(script), seen]).toEqual(['true', [TUNNEL]]);
  });

  test('is still verified behind the proxy', async () => {
    expect((await post(`https://${HOST}/`)).why).toMatch(/through the proxy: UNABLE_TO_GET_ISSUER_CERT/);
  });

  test('goes through HTTP_PROXY without a tunnel if it is plain HTTP', async () => {
    expect([await post(`http://${HOST}/a`), seen]).toEqual([{ delivered: true }, [`POST http://${HOST}/a`]]);
  });

  test('goes directly to loopback, and to what NO_PROXY names', async () => {
    const { port } = new URL(proxyUrl);
    process.env.NO_PROXY = 'other.test, ::ffff:7f00:1';
    for (const host of ['127.0.0.1', '[::ffff:127.0.0.1]']) await post(`http://${host}:${port}/a`);
    expect(seen).toContain('POST /a');
    expect(seen.filter((line) => line !== 'POST /a')).toEqual([]);
  });

  test.each([204, 400, 407])("does not take the proxy's %i for its own answer", async (status) => {
    onConnect = (socket) => socket.end(`HTTP/1.1 ${status} No\r\n\r\n`);
    const why = `Cannot reach the webhook through the proxy: the proxy answered ${status}`;
    expect(await post(`https://${HOST}/`)).toEqual({ delivered: false, final: false, why });
  });

  test('gives up on a proxy that stays silent', async () => {
    onConnect = () => {};
    expect(await post(`https://${HOST}/`, 100)).toMatchObject({ delivered: false, final: false });
  });

  test('turns down a proxy that is no URL, without showing it', () => {
    process.env.HTTPS_PROXY = 'ftp://me:planted@proxy';
    expect(() => createWebhook(`https://${HOST}/`)).toThrow(/^HTTPS_PROXY is not an http, https or socks5 URL\.$/);
  });
});

describe('OpenStack', () => {
  async function get(ca, url) {
    const send = await createTransport({ verify: true, ca: { pem: ca.cert } }, 'secret');
    return (await send({ service: 'Keystone', method: 'GET', url })).status;
  }

  test('goes through the proxies of the environment', async () => {
    expect([await get(root, `https://${HOST}/`), await get(root, `http://${HOST}:5000/v3`)]).toEqual([200, 200]);
    expect(seen).toEqual([TUNNEL, `GET http://${HOST}:5000/v3`]);
  });

  test('trusts an intermediate CA and no unrelated one, with or without a proxy', async () => {
    for (const url of [`https://${HOST}/`, `https://127.0.0.1:${portOf(server)}/`]) {
      expect(await get(intermediate, url)).toBe(200);
      await expect(get(createCertificate('other'), url)).rejects.toThrow(/issuer certificate/);
    }
  });
});

test('AWS goes through HTTPS_PROXY', async () => {
  const script = `import { probeAccount } from '${dist('clients/aws/organizations.js')}';
    const gateway = { call: (operation, signal, send) => send({}) };
    console.log((await probeAccount(gateway, 'aws', '111111111111')).problem)`;
  const variables = {
    AWS_ENDPOINT_URL: `https://${HOST}`,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ACCESS_KEY_ID: 'dummy',
    AWS_SECRET_ACCESS_KEY: 'dummy',
    HOME: directoryOf({}),
  };
  expect([await trustingRoot(script, variables), seen]).toEqual(['DescribeAccount gave no state', [TUNNEL]]);
});
