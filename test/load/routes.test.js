import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { policy, route, ROUTE_FINALIZER, target } from '../lab/routes.js';
import { productWrites } from '../lab/teardowns.js';
import { installPresetCrds, logOf, startWatcher, writeConfig } from '../lab/watching.js';

const RIVAL = 'example.com/rival';
let lab, kube, config;

beforeAll(async () => {
  lab = await startLab();
  kube = lab.kube;
  await installPresetCrds(lab, /^gateway/);
  config = writeConfig(lab, { rules: [{ preset: 'vitistack-security-policy' }] });
});
afterAll(() => lab?.stop());

test('200 routes are cleaned up once each, by two replicas that are killed, against a rival on the finalizer list', async () => {
  const ns = (await kube.create(make.namespace(make.uniqueName('burst')))).metadata.name;
  const names = Array.from({ length: 200 }, (_, index) => `route-${index}`);
  const fleeting = Array.from({ length: 6 }, (_, index) => `${RIVAL}-${index}`);
  const finalizers = [fleeting[0], ROUTE_FINALIZER, RIVAL, ...fleeting.slice(1)];
  await kube.createAll(
    names.flatMap((name) => [route(ns, name, { finalizers }), policy(ns, `httproute-${name}`, [target(name)])]),
  );
  const listRoutes = () => kube.list('gateway.networking.k8s.io/v1', 'HTTPRoute', { namespace: ns });

  // The rival gives up one of its finalizers between each of our first reads of a route and our write.
  const proxy = await lab.startProxy();
  async function dropOne(name) {
    const { metadata } = await kube.get(route(ns, name));
    const index = metadata.finalizers.findIndex((finalizer) => fleeting.includes(finalizer));
    await kube.patch(route(ns, name), [{ op: 'remove', path: `/metadata/finalizers/${index}` }]);
  }
  const raced = new Set();
  const isFirstRelease = ({ method, path }) =>
    method === 'PATCH' && path.includes('/httproutes/') && !raced.has(path) && raced.add(path);
  proxy.intercept(isFirstRelease, ({ path }) => dropOne(path.split('/').at(-1)));
  const worker = await lab.startWorker(['--kubeconfig', proxy.kubeconfig]);

  const first = await Promise.all([startWatcher(lab, config), startWatcher(lab, config)]);
  await Promise.all(names.slice(0, 120).map((name) => kube.delete(route(ns, name))));
  await until('the burst to begin', () => first.some((watcher) => watcher.stderr().includes('started a workflow')));
  await Promise.all(first.map((watcher) => watcher.kill('SIGKILL')));
  await Promise.all(names.slice(120).map((name) => kube.delete(route(ns, name))));
  const second = await Promise.all([startWatcher(lab, config), startWatcher(lab, config)]);
  const isReleased = ({ metadata }) => !metadata.finalizers.includes(ROUTE_FINALIZER);
  await until('every release', async () => raced.size === names.length && (await listRoutes()).every(isReleased), {
    timeout: 150_000,
  });

  expect((await listRoutes()).map(({ metadata }) => metadata.finalizers)).toEqual(
    names.map(() => [RIVAL, ...fleeting.slice(1)]),
  );
  expect(await kube.list('gateway.envoyproxy.io/v1alpha1', 'SecurityPolicy', { namespace: ns })).toEqual([]);
  expect(productWrites(lab, ns).filter(({ code }) => code === 409)).toHaveLength(names.length);
  const outcomes = await until('every workflow to end', async () => {
    const runs = [];
    for await (const run of lab.temporalClient().workflow.list()) if (run.workflowId.includes(ns)) runs.push(run);
    return (
      runs.every(({ status }) => status.name !== 'RUNNING') &&
      runs.map(({ memo }) => [memo.report.outcome, memo.report.receipt.counts.deleted])
    );
  });
  expect(outcomes).toEqual(names.map(() => ['clean', 1]));
  for (const command of [worker, ...second]) {
    expect(logOf(command).filter(({ level }) => level === 'error')).toEqual([]);
    expect(command.stderr()).not.toMatch(/ {4}at |has been modified|Activity failed/);
  }
});
