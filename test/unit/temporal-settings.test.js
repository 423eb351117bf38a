import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findTemporal } from '../../dist/clients/temporal/settings.js';
import { createCertificate } from '../lab/certificates.js';

const home = mkdtempSync(join(tmpdir(), 'teardown-settings-'));
const original = process.env;
afterAll(() => {
  process.env = original;
  rmSync(home, { recursive: true });
});

const PROFILES =
  '[profile.default]\naddress = "a.test:1"\n[profile.cloud]\naddress = "b.test:2"\nnamespace = "b"\napi_key = "k"';

function find({ flags = {}, env = {}, toml }) {
  process.env = { HOME: home, ...env };
  if (toml !== undefined) writeFileSync((process.env.TEMPORAL_CONFIG_FILE = join(home, 'temporal.toml')), toml);
  return findTemporal(flags);
}

test('nothing is found when nothing is configured', () => {
  expect(find({})).toBeUndefined();
  expect(find({ env: { TEMPORAL_ADDRESS: '' } })).toBeUndefined();
  expect(find({ toml: '# no profile yet' })).toBeUndefined();
  expect(find({ toml: '[profile.other]\naddress = "a.test:1"' })).toBeUndefined();
});

test('flags win over variables, and variables over the profile', () => {
  const env = { TEMPORAL_ADDRESS: 'c.test:3', TEMPORAL_PROFILE: 'cloud' };
  expect(find({ toml: `\uFEFF${PROFILES}` })).toMatchObject({ address: 'a.test:1', namespace: 'default' });
  expect(find({ toml: PROFILES, env })).toMatchObject({ address: 'c.test:3', namespace: 'b' });
  expect(find({ toml: PROFILES, env, flags: { address: 'd.test:4' } }).connection.address).toBe('d.test:4');
});

test("the temporal CLI's own config file is read", () => {
  const base = process.platform === 'darwin' ? 'Library/Application Support' : '.config';
  mkdirSync(join(home, 'other', base, 'temporalio'), { recursive: true });
  writeFileSync(join(home, 'other', base, 'temporalio/temporal.toml'), PROFILES);
  expect(find({ env: { HOME: join(home, 'other') } }).address).toBe('a.test:1');
});

test("a namespace without an address means the temporal CLI's default address", () => {
  expect(find({ env: { TEMPORAL_NAMESPACE: 'n' } })).toMatchObject({ address: 'localhost:7233', namespace: 'n' });
});

test('an API key turns TLS on unless it is turned off', () => {
  const cloud = { toml: PROFILES, flags: { profile: 'cloud' } };
  expect(find(cloud).connection).toMatchObject({ apiKey: 'k', tls: true });
  expect(find({ ...cloud, env: { TEMPORAL_TLS: 'false' } }).connection.tls).toBe(false);
  expect(find({ ...cloud, env: { TEMPORAL_TLS: 'True' } }).connection.tls).toBeTruthy();
});

test('the newline that ends a Secret is no part of the API key', () => {
  expect(find({ env: { TEMPORAL_API_KEY: 'k\n' } }).connection.apiKey).toBe('k');
});

const issuer = createCertificate('ca');
const [client, expired] = [2, -1].map((days) => createCertificate('client', { issuer, days }));
const pair = (cert, key) => ({ env: { TEMPORAL_TLS_CLIENT_CERT_DATA: cert, TEMPORAL_TLS_CLIENT_KEY_DATA: key } });

test.each([
  [
    { env: { TEMPORAL_API_KEY: 'hunter\n2' } },
    /^The Temporal API key has a line break or a character that is not ASCII\.$/,
  ],
  [{ env: { TEMPORAL_TLS_CA_DATA: client.key } }, /server CA is not a PEM certificate\.$/],
  [pair(client.key, client.cert), /client certificate is not a PEM certificate\.$/],
  [pair(client.cert, client.cert), /client key is not an unencrypted PEM key\.$/],
  [pair(client.cert, expired.key), /does not belong to the client certificate\.$/],
  [pair(expired.cert, expired.key), /client certificate expired on/],
  [{ toml: PROFILES, flags: { profile: 'clod' } }, /no Temporal profile "clod".*Did you mean "cloud"/],
  [{ env: { TEMPORAL_PROFILE: 'cloud' } }, /no Temporal profile "cloud"/],
  [{ toml: '[profile.default]\napi_key = hunter2' }, /temporal\.toml:2: not valid TOML\.$/],
  [{ toml: '[profile.default]\naddress = 7233' }, /address must be text/],
  [{ env: { TEMPORAL_CONFIG_FILE: join(home, 'absent') } }, /absent: no such file/],
  [{ env: { TEMPORAL_TLS_CA: join(home, 'ca.pem') } }, /ca\.pem: no such file/],
  [{ env: { TEMPORAL_TLS_CLIENT_CERT_DATA: 'x' } }, /given together/],
  [{ flags: { address: 'http://a.test:1' } }, /HOST:PORT/],
])('bad settings are a usage error (%#)', (settings, message) => {
  expect(() => find(settings)).toThrow(
    expect.objectContaining({ name: 'UsageError', message: expect.stringMatching(message) }),
  );
});
