import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { defaultConfig } from '../../dist/model/config/config.js';
import { CHART, HOME, prepareChart } from '../lab/chart.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';

let lab, chart;

beforeAll(async () => {
  lab = await startLab({ temporal: false });
  chart = await prepareChart(lab);
});
afterAll(() => lab?.stop());

const read = (path) => readFileSync(join(CHART, path), 'utf8');
const podSpecs = (objects) => objects.filter(({ kind }) => kind === 'Deployment').map(({ spec }) => spec.template.spec);

test('the chart lints, and has the version of the package', async () => {
  expect(await chart.lint()).toContain('0 chart(s) failed');
  expect(parse(read('Chart.yaml')).appVersion).toBe(JSON.parse(read('../package.json')).version);
});

test('values.schema.json is current. If not, run "npm run schema"', async () => {
  const generated = await lab.spawn(process.execPath, [join(CHART, '../scripts/chart-schema.js')]).exited;
  expect(JSON.parse(read('values.schema.json'))).toEqual(generated.json);
});

test('a restricted namespace admits the pods, and would not with a laxer security context', async () => {
  const release = await chart.install();
  for (const role of ['worker', 'watcher']) {
    const [container] = (await release.podOf(role)).spec.containers;
    expect(container.securityContext.readOnlyRootFilesystem).toBe(true);
    expect(container.resources).toMatchObject({ requests: { cpu: expect.any(String) }, limits: {} });
  }

  const lax = await chart.install({ securityContext: { allowPrivilegeEscalation: true } });
  const { message } = await until('the pods to be refused', async () => {
    const { status } = await lab.kube.get(make.deployment(HOME, `${lax.name}-worker`));
    return status.conditions.find(({ type }) => type === 'ReplicaFailure');
  });
  expect([message, await lax.podsOf('worker')]).toEqual([expect.stringContaining('PodSecurity "restricted'), []]);
});

test('a new config rolls both Deployments, and uninstalling takes every right away', async () => {
  const release = await chart.install({ config: { adopt: [{ kinds: ['pods'], namespaces: ['default'] }] } });
  const questions = ['patch pods default', 'list leases.coordination.k8s.io', 'patch services'];
  const untilAllowed = (wanted) =>
    until(`the rights ${wanted}`, async () => `${await release.allowed(questions)}` === `${wanted}`);
  await untilAllowed(questions.slice(0, 2));

  await release.upgrade({ config: { adopt: [{ kinds: ['services'] }] } });
  await untilAllowed(questions.slice(1));
  for (const role of ['worker', 'watcher']) {
    await until(`a ${role} with the new config`, async () => {
      const checksums = (await release.podsOf(role)).map(({ metadata }) => metadata.annotations['checksum/config']);
      return new Set(checksums).size === 2;
    });
  }

  await release.uninstall();
  await untilAllowed([]);
});

test.each([
  [undefined, defaultConfig().worker.drainTimeout / 1000],
  ['1h2m3.5s', 3724],
  ['500ms', 1],
])('a pod with the drain timeout %s has 20 s more before it is killed', async (drainTimeout, seconds) => {
  const pods = podSpecs(await chart.render({ config: { worker: { drainTimeout } } }));
  expect(pods.map((pod) => pod.terminationGracePeriodSeconds)).toEqual([seconds + 20, seconds + 20]);
});

test('only the worker gets the credentials for AWS and the webhook', async () => {
  const [worker, watcher] = podSpecs(
    await chart.render({ aws: { credentialsSecret: { name: 'aws-keys' } }, webhook: { urlSecret: { name: 'hook' } } }),
  );
  expect(JSON.stringify(worker)).toMatch(/"hook".*"aws-keys"/);
  expect(JSON.stringify(watcher)).not.toMatch(/"hook"|"aws-keys"/);
});

test('the optional parts install, select both pods, and carry the shipped alerts', async () => {
  const group = 'monitoring.coreos.com';
  await Promise.all(['PodMonitor', 'PrometheusRule'].map((kind) => lab.kube.installCrd(make.crd({ group, kind }))));
  const annotations = { 'eks.amazonaws.com/role-arn': 'arn:aws:iam::111122223333:role/teardown' };
  const digest = `sha256:${'0'.repeat(64)}`;
  const release = await chart.install({
    image: { repository: 'example.com/teardown', digest },
    serviceAccount: { annotations },
    metrics: { podMonitor: { enabled: true }, prometheusRule: { enabled: true } },
    watcher: { dryRun: true, nodeSelector: { pool: 'system' }, podLabels: { team: 'platform' } },
  });
  const stored = (kind) => lab.kube.get(make.custom(make.crd({ group, kind }), HOME, release.name));
  const [worker, watcher] = await Promise.all(['worker', 'watcher'].map(release.podOf));

  expect((await stored('PrometheusRule')).spec).toEqual(parse(read('prometheus/alerts.yaml')));
  const { spec: monitor } = await stored('PodMonitor');
  const { spec: service } = await lab.kube.get(make.service(HOME, `${release.name}-metrics`));
  for (const { metadata, spec } of [worker, watcher]) {
    const [{ name, containerPort }] = spec.containers[0].ports;
    expect(metadata.labels).toMatchObject({ ...monitor.selector.matchLabels, ...service.selector });
    expect([monitor.podMetricsEndpoints[0].port, service.ports[0].targetPort]).toEqual([name, name]);
    expect(metadata.annotations['prometheus.io/port']).toBe(String(containerPort));
    expect(spec.containers[0].image).toBe(`example.com/teardown@${digest}`);
  }
  expect([watcher.spec.containers[0].args.at(-1), watcher.spec.nodeSelector]).toEqual([
    '--dry-run',
    { pool: 'system' },
  ]);
  expect((await lab.kube.get(make.serviceAccount(HOME, release.name))).metadata.annotations).toMatchObject(annotations);
});

test.each([
  ['no Temporal', { temporal: {} }, 'temporal.address is required'],
  ['no image', { image: {} }, 'image.repository is required'],
  ['a URL for an address', { temporal: { address: 'https://temporal:7233' } }, 'address'],
  ['a misspelt value', { rbac: { deleteAnythng: true } }, 'deleteAnythng'],
  ['"false" in quotes', { rbac: { deleteAnything: 'false' } }, 'deleteAnything'],
  ['a misspelt guard', { config: { guards: { protectedNamespace: ['prod'] } } }, 'protectedNamespace'],
  ['an unknown preset', { config: { rules: [{ preset: 'k3k' }] } }, 'k3k-policy'],
  ['a bad duration', { config: { worker: { drainTimeout: '5 minutes' } } }, '"5 minutes" is not a duration'],
  ['a short name', { config: { adopt: [{ kinds: ['pvc'] }] } }, 'Write its plural'],
  ['a singular', { config: { adopt: [{ kinds: ['ingress.networking.k8s.io'] }] } }, 'Write its plural'],
  ['a custom kind with no group', { config: { adopt: [{ kinds: ['widgets'] }] } }, 'Write its plural'],
  ['expiring namespaces unasked', { config: { expire: [{ kinds: ['Namespaces'] }] } }, 'Set rbac.deleteAnything'],
  ['a reader of every group', { rbac: { reader: { apiGroups: ['*'] } } }, 'apiGroups'],
])('Helm refuses %s, and names the cause', async (_, values, cause) => {
  await expect(chart.render(values)).rejects.toThrow(cause);
});
