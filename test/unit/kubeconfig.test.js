import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { stringify } from 'yaml';
import { loadKubeAccess } from '../../dist/clients/kubernetes/kubeconfig.js';
import { proxyFor } from '../../dist/clients/kubernetes/agent.js';

const original = process.env;
let home;
beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), 'teardown-kubeconfig-'));
  process.env = { HOME: home };
});
afterEach(() => {
  process.env = original;
  rmSync(home, { recursive: true });
});

function write(name, content) {
  mkdirSync(dirname(join(home, name)), { recursive: true });
  writeFileSync(join(home, name), content);
  return join(home, name);
}

const config = ({ name = 'dev', cluster, user = { token: 't' }, current = name } = {}) =>
  stringify({
    'current-context': current,
    clusters: [{ name, cluster: { server: 'https://127.0.0.1:1/', ...cluster } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  });
const load = (fields, options) => loadKubeAccess({ kubeconfig: write('config', config(fields)), ...options });
const authorization = async (access) => (await access.requestOptions()).headers.Authorization;
const plugin = (script) => ({
  exec: { apiVersion: 'client.authentication.k8s.io/v1', command: process.execPath, args: ['-e', script] },
});
const usageError = (message) => ({ name: 'UsageError', message: expect.stringMatching(message) });

test('the flag comes before KUBECONFIG, which comes before the home directory', async () => {
  write('.kube/config', config({ name: 'home' }));
  expect(await loadKubeAccess({})).toMatchObject({
    context: 'home',
    server: 'https://127.0.0.1:1',
    defaultNamespace: 'default',
  });
  process.env.KUBECONFIG = write('variable', config({ name: 'variable' }));
  expect((await loadKubeAccess({})).context).toBe('variable');
  expect((await load({ name: 'flag' })).context).toBe('flag');
});

test('among several files the first definition wins and missing ones are skipped', async () => {
  const files = [config({ current: '' }), config({ user: { token: 'second' } }), config({ name: 'third' }), ''];
  process.env.KUBECONFIG = [join(home, 'absent'), ...files.map((each, index) => write(`f${index}`, each))].join(
    delimiter,
  );
  const access = await loadKubeAccess({});
  expect([access.context, await authorization(access)]).toEqual(['dev', 'Bearer t']);
  expect((await loadKubeAccess({ context: 'third' })).context).toBe('third');
});

test('a KUBECONFIG that names no existing file never falls back to another cluster', async () => {
  write('.kube/config', config());
  process.env.KUBECONFIG = join(home, 'absent');
  await expect(loadKubeAccess({})).rejects.toMatchObject(usageError(/No kubeconfig found at .*absent/));
});

test('a pod uses its service account and namespace, and picks up a rotated token', async () => {
  Object.assign(process.env, { KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '1' });
  write('ca.crt', rootCertificates[0]);
  write('namespace', 'ci');
  write('token', 'old\n');
  const access = await loadKubeAccess({ serviceAccountDirectory: home });
  expect(access).toMatchObject({ server: 'https://[::1]:1', defaultNamespace: 'ci' });
  const before = await access.requestOptions();
  write('token', 'new\n');
  expect(await authorization(access)).toBe('Bearer old');
  access.refresh();
  expect(await authorization(access)).toBe('Bearer new');
  expect((await access.requestOptions()).agent).toBe(before.agent);
});

test('UTF-16, and names and tokens that look like numbers, are read as written', async () => {
  const content = config({ name: '012', user: { token: '0123' } }).replaceAll('"', '');
  const access = await loadKubeAccess({ kubeconfig: write('config', Buffer.from(`\uFEFF${content}`, 'utf16le')) });
  expect([access.context, await authorization(access)]).toEqual(['012', 'Bearer 0123']);
});

test('the fingerprint follows the server and its CA, however the CA is stored', async () => {
  const [one, other] = rootCertificates;
  write('ca.pem', `${one}\r\n`);
  const { fingerprint } = await load({ cluster: { 'certificate-authority': 'ca.pem' } });
  expect((await load({ name: 'b', cluster: { 'certificate-authority-data': btoa(one) } })).fingerprint).toBe(
    fingerprint,
  );
  expect((await load({ cluster: { 'certificate-authority-data': btoa(other) } })).fingerprint).not.toBe(fingerprint);
});

test('a refresh takes a new sign-in from the file but never a new cluster', async () => {
  const access = await load();
  write('config', config({ user: { token: 'new' }, current: 'elsewhere' }));
  access.refresh();
  expect(await authorization(access)).toBe('Bearer new');
  write('config', config({ cluster: { server: 'https://127.0.0.1:2' } }));
  access.refresh();
  await expect(access.requestOptions()).rejects.toMatchObject(usageError(/another server/));
});

test.each([
  [{}, { context: 'deb' }, /no context "deb".*Did you mean "dev"/],
  [{}, { context: '' }, /--context is empty/],
  [{ current: '' }, {}, /No current context.*one of: dev/],
  [{ cluster: { server: '' } }, {}, /config:3: cluster "dev" has no server/],
  [{ cluster: { 'certificate-authority': 'ca.pem' } }, {}, /certificate-authority file .*ca\.pem.*no such file/],
  [{ user: { 'client-key-data': 'hunter2' } }, {}, /client-key-data is not PEM encoded as base64\.$/],
  [{ user: { token: ['hunter2'] } }, {}, /config:9: not a valid kubeconfig: users.0.user.token/],
  [{ user: { 'as-groups': ['a'] } }, {}, /without "as"/],
  [{ user: { as: 'zoë' } }, {}, /printable ASCII/],
])('a kubeconfig that cannot work is a usage error (%#)', async (fields, options, message) => {
  await expect(load(fields, options)).rejects.toMatchObject(usageError(message));
});

test('a token is not sent in the clear beyond this machine', async () => {
  expect(await authorization(await load({ cluster: { server: 'http://cluster.test' } }))).toBeUndefined();
});

test('concurrent requests share one run of a credential plugin, which is told about the call', async () => {
  const runs = write('runs', '');
  const access = await load({
    user: plugin(`fs.appendFileSync(${JSON.stringify(runs)}, 'x');
      console.log(JSON.stringify({ status: { token: JSON.parse(process.env.KUBERNETES_EXEC_INFO).apiVersion } }))`),
  });
  const burst = (before) => Promise.all(Array.from({ length: 20 }, () => (before(), authorization(access))));
  expect([...new Set(await burst(() => {}))]).toEqual(['Bearer client.authentication.k8s.io/v1']);
  await burst(() => {});
  await burst(access.refresh);
  expect(readFileSync(runs, 'utf8')).toBe('xx');
});

test.each([
  ['fails', plugin('console.log("hunter2"); process.exit(3)'), /exit code 3/],
  ['prints something else', plugin('console.log("hunter2")'), /did not print an ExecCredential/],
  ['hangs', plugin('console.log("hunter2"); setInterval(() => {}, 1000)'), /did not finish within/, 300],
  ['is not installed', { exec: { command: 'absent-plugin', installHint: 'Install it.' } }, /no such file.*Install it/],
])('a plugin that %s is reported without its output', async (...[, user, message, pluginTimeout]) => {
  const error = await (await load({ user }, { pluginTimeout })).requestOptions().catch((thrown) => thrown);
  expect(error).toMatchObject(usageError(message));
  expect(error.stack).not.toContain('hunter2');
});

test('an OIDC auth-provider gives its token', async () => {
  const token = ['{}', '{"exp":99999999999}', ''].map((part) => Buffer.from(part).toString('base64url')).join('.');
  const access = await load({ user: { 'auth-provider': { name: 'oidc', config: { 'id-token': token } } } });
  expect(await authorization(access)).toBe(`Bearer ${token}`);
});

test.each([
  ['https://api.corp.test', '', true],
  ['https://api.corp.test', 'other.test, corp.test', false],
  ['https://api.notcorp.test', 'corp.test', true],
  ['https://api.corp.test:6443', '.corp.test:6443', false],
  ['https://192.0.2.7', '192.0.2.0/24', false],
  ['https://127.0.0.1:6443', '', false],
])('HTTPS_PROXY applies to %s with NO_PROXY=%j: %s', (server, NO_PROXY, applies) => {
  Object.assign(process.env, { HTTPS_PROXY: '127.0.0.1:1', NO_PROXY });
  expect(proxyFor({ server, cluster: {} })).toBe(applies ? 'http://127.0.0.1:1/' : undefined);
});
