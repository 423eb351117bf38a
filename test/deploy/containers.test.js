import { chmodSync, copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';
import { defaultConfig } from '../../dist/model/config/config.js';
import * as make from '../lab/fixtures.js';
import { buildImage } from '../lab/image.js';
import { startLab } from '../lab/index.js';
import { CHECKOUT } from '../lab/installing.js';
import { newNamespace } from '../lab/namespaces.js';
import { reservePorts } from '../lab/ports.js';
import { superviseProcesses } from '../lab/processes.js';
import { findTools } from '../lab/tools.js';

const JOBS = ['temporal-schema', 'temporal-namespace'];
const NAMESPACE = 'composed';
let lab, services, volumes;

beforeAll(async () => {
  lab = await startLab();
  const tools = await findTools(['docker-compose']);
  const env = { TEARDOWN_KUBECONFIG: lab.kubeconfig, POSTGRES_PASSWORD: 'chosen' };
  // A developer's own .env stays out of it.
  const args = ['--env-file', '/dev/null', 'config', '--format', 'json'];
  ({ services, volumes } = (await lab.spawn(tools['docker-compose'], args, { cwd: CHECKOUT, env }).exited).json);
});
afterAll(() => lab?.stop());

const atLab = ({ environment }) => ({
  ...environment,
  TEMPORAL_ADDRESS: lab.temporalAddress,
  TEMPORAL_NAMESPACE: NAMESPACE,
});

function runNamespaceJob() {
  const job = services['temporal-namespace'];
  const { source } = job.volumes.find(({ target }) => target === job.command[0]);
  return lab.spawn(job.entrypoint[0], [source], { env: atLab(job) }).exited;
}

test('Compose binds every port to loopback, and keeps the database on a named volume with no port', () => {
  const ports = Object.values(services).flatMap(({ ports = [] }) => ports);
  expect(ports.map(({ host_ip, published }) => `${host_ip}:${published}`).sort()).toEqual(
    [7233, 8233, 9464, 9465].map((port) => `127.0.0.1:${port}`),
  );
  expect(services.postgres.volumes).toMatchObject([{ type: 'volume', source: Object.keys(volumes)[0] }]);
});

test('every server has a health check, and each service waits for the one before it', () => {
  const unchecked = Object.keys(services).filter((name) => !services[name].healthcheck);
  expect(unchecked.sort()).toEqual(JOBS.toSorted());
  const chainOf = (name) =>
    Object.entries(services[name].depends_on ?? {}).flatMap(([other, { condition }]) => {
      expect(condition).toBe(JOBS.includes(other) ? 'service_completed_successfully' : 'service_healthy');
      return [other, ...chainOf(other)];
    });
  const order = ['temporal-namespace', 'temporal', 'temporal-schema', 'postgres'];
  expect(['worker', 'watcher', 'temporal-ui'].map(chainOf)).toEqual([order, order, order.slice(1)]);
});

test('the services agree on the database, the version and the address of Temporal, and their files exist', async () => {
  const { postgres, temporal, 'temporal-schema': schema, worker } = services;
  expect(postgres.environment).toEqual({ POSTGRES_USER: 'temporal', POSTGRES_PASSWORD: 'chosen' });
  expect(schema.environment).toMatchObject({ SQL_HOST: 'postgres', SQL_USER: 'temporal', SQL_PASSWORD: 'chosen' });
  expect(temporal.environment).toMatchObject({
    POSTGRES_SEEDS: 'postgres',
    POSTGRES_USER: 'temporal',
    POSTGRES_PWD: 'chosen',
    DYNAMIC_CONFIG_FILE_PATH: temporal.volumes[0].target,
  });
  expect(schema.image.split(':')[1]).toBe(temporal.image.split(':')[1]);
  for (const name of ['worker', 'watcher', 'temporal-ui', 'temporal-namespace'])
    expect(services[name].environment.TEMPORAL_ADDRESS).toBe(`temporal:${temporal.ports[0].target}`);
  expect(parseInt(worker.stop_grace_period) * 1000).toBeGreaterThan(defaultConfig().worker.drainTimeout);

  const binds = Object.values(services).flatMap(({ volumes = [] }) => volumes.filter(({ type }) => type === 'bind'));
  expect(binds.filter(({ source, read_only }) => !existsSync(source) || !read_only)).toEqual([]);
  expect((await lab.spawn('/bin/sh', ['-n', schema.volumes[0].source]).exited).code).toBe(0);
});

test('the namespace job creates the namespace with its retention, and can run again', async () => {
  expect([(await runNamespaceJob()).code, (await runNamespaceJob()).code]).toEqual([0, 0]);
  const { config } = await lab.temporalClient().workflowService.describeNamespace({ namespace: NAMESPACE });
  expect(Number(config.workflowExecutionRetentionTtl.seconds)).toBe(30 * 24 * 3600);
});

test("the Dockerfile's steps make a program that runs both services unprivileged, healthy and draining", async () => {
  const parent = mkdtempSync(join(tmpdir(), 'teardown-image-'));
  chmodSync(parent, 0o755);
  // An image has no home to write to.
  const processes = superviseProcesses(parent, { PATH: process.env.PATH, HOME: '/nonexistent' });
  lab.onStop(processes.stop);
  const [image] = await Promise.all([buildImage(parent), runNamespaceJob()]);
  const { podSecurityContext } = parse(readFileSync(join(CHECKOUT, 'deploy/values.yaml'), 'utf8'));
  expect(image.user).toBe(`${podSecurityContext.runAsUser}:${podSecurityContext.runAsGroup}`);
  expect(image.base).not.toContain('alpine');
  expect(image.skipped).toEqual([expect.stringMatching(`ca-certificates .* ln -s ${image.entrypoint[0]} `)]);
  expect(['node_modules/jest', 'model'].filter((path) => existsSync(join(image.cwd, path)))).toEqual([]);

  const [uid, gid] = image.user.split(':');
  const asUser = process.getuid() === 0 ? ['setpriv', `--reuid=${uid}`, `--regid=${gid}`, '--clear-groups'] : [];
  const { ports, release } = await reservePorts(['worker', 'watcher']);
  lab.onStop(release);

  async function startService(name) {
    const { command, healthcheck, volumes: mounts, ports: published } = services[name];
    const env = { ...image.env, ...atLab(services[name]) };
    for (const { source, target } of mounts) {
      const file = join(image.root, name, target);
      mkdirSync(dirname(file), { recursive: true });
      copyFileSync(source, file);
      chmodSync(file, 0o644);
      env[Object.keys(env).find((key) => env[key] === target)] = file;
    }
    const start = (words) => {
      const onLoopback = words.map((word) =>
        word.replace('0.0.0.0', '127.0.0.1').replace(new RegExp(`(?<=[=:])${published[0].target}\\b`), ports[name]),
      );
      const [program, ...args] = [...asUser, ...onLoopback];
      return processes.start(program, args, { env, cwd: image.cwd });
    };
    const health = async () => (await start(healthcheck.test.slice(1)).exited).code;
    expect(await health()).not.toBe(0);
    const running = start([join(image.root, image.entrypoint[0]), ...command]);
    await running.waitForOutput(new RegExp(`${name} ready`));
    await running.waitFor(`${name} to be healthy`, async () => (await health()) === 0);
    expect(readFileSync(`/proc/${running.pid}/status`, 'utf8')).toMatch(/^Uid:\s+[1-9]/m);
    return running;
  }

  const running = await Promise.all(['worker', 'watcher'].map(startService));
  const doomed = await lab.kube.create(make.configMap(await newNamespace(lab, 'shop'), 'doomed'));
  const { json } = await lab.teardown(
    ['delete', 'configmap/doomed', '-n', doomed.metadata.namespace, '--yes', '-o', 'json'],
    { env: { TEMPORAL_NAMESPACE: NAMESPACE } },
  );
  expect([json.outcome, await lab.kube.get(doomed)]).toEqual(['clean', undefined]);
  expect(await Promise.all(running.map(async (one) => (await one.kill()).code))).toEqual([0, 0]);
}, 900_000);
