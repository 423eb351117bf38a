import { createCertificate } from '../lab/certificates.js';
import { HOME, prepareChart } from '../lab/chart.js';
import * as make from '../lab/fixtures.js';
import { startLab } from '../lab/index.js';
import { areUntouched } from '../lab/plans.js';
import { newNamespace } from '../lab/namespaces.js';
import { startTemporalFront } from '../lab/temporal-front.js';

let lab;

beforeAll(async () => {
  lab = await startLab();
});
afterAll(() => lab?.stop());

test('with a private CA, a client certificate and an API key from Secrets, a worker deletes in its one namespace', async () => {
  const issuer = createCertificate('authority');
  const server = createCertificate('temporal.example.com', { issuer, loopback: false });
  const client = createCertificate('worker', { issuer });
  const [chart, ns, front] = await Promise.all([
    prepareChart(lab),
    newNamespace(lab, 'team'),
    startTemporalFront(lab, { ...server, clientCa: issuer.cert, apiKey: 'the-key' }),
  ]);
  const [doomed, kept] = await lab.kube.createAll([
    make.configMap(ns, 'doomed'),
    make.configMap(ns, 'kept'),
    make.secret(HOME, 'ca', { 'bundle.pem': issuer.cert }),
    make.secret(HOME, 'client', { 'tls.crt': client.cert, 'tls.key': client.key }),
    make.secret(HOME, 'key', { 'api-key': 'the-key' }),
  ]);
  const tls = {
    serverName: server.name,
    caSecret: { name: 'ca', key: 'bundle.pem' },
    clientSecret: { name: 'client' },
  };
  const release = await chart.deploy({
    temporal: { address: front.address, apiKeySecret: { name: 'key' }, tls },
    rbac: { deleteAnythingIn: [ns] },
  });

  const { json } = await lab.teardown(['delete', 'configmap/doomed', '-n', ns, '--yes', '-o', 'json']);
  expect([json.outcome, await lab.kube.get(doomed), await areUntouched(lab, [kept])]).toEqual([
    'clean',
    undefined,
    true,
  ]);
  expect(front.calls).toContainEqual({ method: 'RespondActivityTaskCompleted', status: undefined });
  expect([release.refusals(), await release.stop()]).toEqual([[], [0, 0]]);
});
