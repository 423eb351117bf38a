import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createCertificate } from '../lab/certificates.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { createHeld, HOLD } from '../lab/signalling.js';
import { historyText, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';
import { startTemporalFront } from '../lab/temporal-front.js';
import { endOf, startWatcher, writeConfig } from '../lab/watching.js';

const API_KEY = 'the-api-key-4f1c9a';
const FINALIZER = 'example.com/cleanup';
const [ca, otherCa] = ['ca', 'other ca'].map((name) => createCertificate(name));
const [client, stranger] = [ca, otherCa].map((issuer) => createCertificate('client', { issuer }));
let lab, cloudFront, environments;

function fileOf(text) {
  const file = join(lab.dir, make.uniqueName('pem'));
  writeFileSync(file, text);
  return file;
}
const presenting = ({ cert, key }) => ({
  TEMPORAL_TLS_CLIENT_CERT_PATH: fileOf(cert),
  TEMPORAL_TLS_CLIENT_KEY_PATH: fileOf(key),
});

beforeAll(async () => {
  lab = await startLab();
  cloudFront = await startTemporalFront(lab, { ...createCertificate('cloud.test', { issuer: ca }), apiKey: API_KEY });
  const intermediate = createCertificate('intermediate', { issuer: ca, isCa: true });
  const named = createCertificate('temporal.test', { issuer: intermediate, loopback: false });
  const mutualFront = await startTemporalFront(lab, { ...named, clientCa: ca.cert });
  const trust = { TEMPORAL_TLS_SERVER_CA_CERT_PATH: fileOf(ca.cert) };
  environments = {
    'an API key': { ...trust, TEMPORAL_ADDRESS: cloudFront.address, TEMPORAL_API_KEY: `${API_KEY}\n` },
    'a client certificate': {
      // An intermediate is enough, without its root.
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: fileOf(intermediate.cert),
      ...presenting(client),
      TEMPORAL_ADDRESS: mutualFront.address,
      TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
    },
  };
});
afterAll(() => lab?.stop());

// The API key comes first, while the namespace has no search attributes.
test.each(['an API key', 'a client certificate'])(
  'the command, the worker and the watcher work with %s',
  async (name) => {
    const options = { env: { ...environments[name], TEARDOWN_LOG_LEVEL: 'trace' } };
    const cleanup = { type: 'dependants', kinds: ['configmaps'], label: 'owner' };
    const config = writeConfig(lab, { rules: [{ name: 'owners', kinds: ['secrets'], finalizer: FINALIZER, cleanup }] });
    const processes = await Promise.all([lab.startWorker([], options), startWatcher(lab, config, [], options)]);
    const { ns } = await createHeld(lab);
    const owner = await lab.kube.create(make.secret(ns, 'owner', {}, { finalizers: [FINALIZER] }));
    await lab.kube.delete(owner);
    expect((await endOf(lab, owner)).outcome).toBe('clean');

    const id = await startTeardown(lab, ['cm/held-0', '-n', ns, '--stuck-after', '1s'], options);
    await untilBlocked(lab, id);
    const list = () => lab.teardown(['list', '--phase', 'blocked', '-n', ns, '-o', 'json'], options);
    await until('the list to have it', async () => (await list()).json.items[0].id === id);
    const released = await lab.teardown(['release', id, '--finalizer', HOLD, '--reason', 'test'], options);
    expect([released.code, (await untilEnded(lab, id)).outcome]).toEqual([0, 'forced']);

    const ends = await Promise.all(processes.map((process) => process.kill()));
    expect(ends.map(({ code }) => code)).toEqual([0, 0]);
    const written = [
      await historyText(lab, id),
      ...[released, ...ends].map(({ stdout, stderr }) => stdout + stderr),
    ].join();
    for (const secret of [API_KEY, client.key.split('\n')[1]]) expect(written).not.toContain(secret);
    const { typedSearchAttributes } = await lab.temporalClient().workflow.getHandle(id).describe();
    const isSearchable = typedSearchAttributes.getAll().some(({ key }) => key.name === 'TeardownPhase');
    expect(isSearchable).toBe(name !== 'an API key');
    expect(cloudFront.calls).toContainEqual({ method: 'ListSearchAttributes', status: 7 });
  },
);

const NO_PAIR = { TEMPORAL_TLS_CLIENT_CERT_PATH: '', TEMPORAL_TLS_CLIENT_KEY_PATH: '' };
const NO_CA = { TEMPORAL_TLS_SERVER_CA_CERT_PATH: '' };

test.concurrent.each([
  [
    'a wrong key',
    'worker',
    'an API key',
    () => ({ TEMPORAL_API_KEY: `${API_KEY}-old` }),
    /denies access.*Check the API key/,
  ],
  ['no key', 'list', 'an API key', () => ({ TEMPORAL_API_KEY: '' }), /No API key was given/],
  ['no CA', 'list', 'an API key', () => NO_CA, /not signed by a CA that this machine trusts/],
  ['no TLS', 'list', 'an API key', () => ({ TEMPORAL_TLS: 'false' }), /expects TLS/],
  [
    'TLS to a plain server',
    'list',
    'an API key',
    () => ({ TEMPORAL_ADDRESS: lab.temporalAddress }),
    /does not speak TLS/,
  ],
  [
    'a wrong CA',
    'worker',
    'a client certificate',
    () => ({ TEMPORAL_TLS_SERVER_CA_CERT_PATH: fileOf(otherCa.cert) }),
    /not signed by the given CA/,
  ],
  ['a wrong name', 'list', 'a client certificate', () => ({ TEMPORAL_TLS_SERVER_NAME: '' }), /for another name/],
  ['no certificate', 'list', 'a client certificate', () => NO_PAIR, /wants a client certificate/],
  [
    "another CA's certificate",
    'list',
    'a client certificate',
    () => presenting(stranger),
    /turned the client certificate down/,
  ],
])('%s is named in one line, without the key', async (_, command, name, change, message) => {
  // gRPC names a server even by an IP address, about which Node warns.
  const env = { ...environments[name], ...change(), NODE_OPTIONS: '--no-deprecation' };
  const { code, stderr } = await lab.teardown([command], { env });
  expect({ code, lines: stderr.trim().split('\n') }).toEqual({ code: 1, lines: [expect.stringMatching(message)] });
  expect(stderr).not.toContain(API_KEY);
});
