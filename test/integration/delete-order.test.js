import { readFileSync } from 'node:fs';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { installWidgetOperator, WIDGET_FINALIZER, widgetCrd } from '../lab/operator.js';
import { historyText, productWrites, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';

let lab;
let worker;
let proxy;

beforeAll(async () => {
  lab = await startLab();
  proxy = await lab.startProxy();
  [worker] = await Promise.all([
    lab.startWorker(['--kubeconfig', proxy.kubeconfig], { env: { TEARDOWN_LOG_LEVEL: 'trace' } }),
    lab.kube.installCrd(widgetCrd),
  ]);
});
afterAll(() => lab?.stop());

const isTerminating = async (object) => !!(await lab.kube.get(object)).metadata.deletionTimestamp;
const deletionsIn = (ns) => productWrites(lab, ns).filter(({ verb, code }) => verb === 'delete' && code !== 409);

/** The places in the audit log of the successful writes that match. */
function placesOf(verb, resource, ns) {
  return lab.audit().flatMap(({ objectRef, responseStatus, ...entry }, place) => {
    const matches = entry.verb === verb && objectRef?.resource === resource && objectRef.namespace === ns;
    return matches && responseStatus.code < 300 ? [place] : [];
  });
}

test.concurrent('an operator cleans up before it goes, its credentials go after it, and no secret leaks', async () => {
  const ns = make.uniqueName('shop');
  const operator = await installWidgetOperator(lab, { namespace: ns, cleanupMs: 200 });
  const stored = await lab.kube.get(make.secret(ns, 'widget-credentials'));
  expect(JSON.stringify(stored.metadata.annotations)).toContain(operator.secretValue);
  expect(operator.external.size).toBe(3);

  const env = { TEARDOWN_UI_URL: lab.temporalUi };
  const result = await lab.teardown(['delete', `namespace/${ns}`, '--yes', '-o', 'json'], { env });
  await operator.stop();

  expect(result).toMatchObject({ code: 0 });
  const { id, outcome, receipt, link } = result.json;
  expect(outcome).toBe('clean');
  expect(receipt.counts).toMatchObject({ deleted: receipt.counts.planned, left: 0, released: 0, unverified: 0 });
  expect([...operator.external]).toEqual([]);
  expect(await lab.kube.get(make.namespace(ns))).toBeUndefined();
  expect(result.stderr).toContain(link);
  expect(result.stderr).toMatch(/wave 1\/4 resources: 3 Widgets\n(.*\n)*wave 2\/4 workloads/);

  const order = [
    placesOf('patch', 'widgets', ns).at(-1),
    placesOf('delete', 'deployments', ns)[0],
    placesOf('delete', 'namespaces', ns)[0],
    placesOf('delete', 'secrets', ns)[0],
  ];
  expect(order).not.toContain(undefined);
  expect(order).toEqual(order.toSorted((a, b) => a - b));
  const deletedByUs = deletionsIn(ns).map(({ resource }) => resource);
  expect(deletedByUs).toContain('secrets');
  expect(deletedByUs.filter((resource) => /^(serviceaccounts|roles|rolebindings)$/.test(resource))).toEqual([]);

  const history = await historyText(lab, id);
  expect(history).toContain('widget-credentials');
  const everything = [history, result.stdout, result.stderr, worker.stdout(), worker.stderr()].join('\n');
  const [, token] = /token"?: "?([^"\s]+)/.exec(readFileSync(lab.kubeconfig, 'utf8'));
  for (const secret of [operator.secretValue, stored.data.token, token, 'BEGIN CERTIFICATE', 'certificate-authority'])
    expect(everything).not.toContain(secret);
});

test.concurrent('a namespace on which kubectl hangs is finished through its contents, never /finalize', async () => {
  const ns = make.uniqueName('hung');
  const operator = await installWidgetOperator(lab, { namespace: ns, cleanupMs: 1500 });
  await lab.kubectl(['delete', 'namespace', ns, '--wait=false']);
  await Promise.all([lab.kube.gone(operator.deployment), lab.kube.gone(make.secret(ns, 'widget-credentials'))]);
  await operator.stop();
  const stranded = await lab.kube.list('example.com/v1', 'Widget', { namespace: ns });
  expect(stranded.length).toBeGreaterThan(0);
  expect(operator.external.size).toBeGreaterThan(0);

  const id = await startTeardown(lab, [`namespace/${ns}`, '--stuck-after', '1s']);
  const { blockers } = await untilBlocked(lab, id, 'finalizer-pending');
  expect(blockers.map(({ object, finalizer }) => [object.uid, finalizer]).sort()).toEqual(
    stranded.map(({ metadata }) => [metadata.uid, WIDGET_FINALIZER]).sort(),
  );

  for (const widget of stranded) await lab.kube.patch(widget, { metadata: { finalizers: null } });
  expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', blockers: [] });
  expect(await lab.kube.get(make.namespace(ns))).toBeUndefined();
  expect(productWrites(lab, ns).filter(({ verb, dryRun }) => /update|patch/.test(verb) && !dryRun)).toEqual([]);
});

test.concurrent('a stuck namespace holds up no other, and keeps its credentials', async () => {
  const batch = make.uniqueName('batch');
  const [stuck, ...free] = Array.from({ length: 8 }, (_, index) => `${batch}-${index}`);
  const [held, credentials] = await lab.kube.createAll([
    make.custom(widgetCrd, stuck, 'held', { finalizers: [WIDGET_FINALIZER] }),
    ...[stuck, ...free].flatMap((ns) => [
      make.secret(ns, 'credentials', { token: 'x' }),
      make.namespace(ns, { labels: { batch } }),
      make.custom(widgetCrd, ns, 'plain'),
    ]),
  ]);

  const id = await startTeardown(lab, ['namespaces', '-l', `batch=${batch}`, '--stuck-after', '8s']);
  await Promise.all(free.map((ns) => lab.kube.gone(make.namespace(ns))));
  const { blockers } = await untilBlocked(lab, id);
  expect(blockers.map(({ object }) => object.uid)).toEqual([held.metadata.uid]);
  expect(await isTerminating(credentials)).toBe(false);
  expect(await isTerminating(make.namespace(stuck))).toBe(false);

  await lab.kube.patch(held, { metadata: { finalizers: null } });
  expect((await untilEnded(lab, id)).outcome).toBe('clean');
});

test.concurrent('an operator waits for another planned namespace that it serves, late arrivals included', async () => {
  const [home, ns] = [make.uniqueName('a-operators'), make.uniqueName('b-tenant')];
  const operator = await installWidgetOperator(lab, { namespace: ns, operatorNamespace: home, cleanupMs: 300 });
  operator.pause();
  const id = await startTeardown(lab, [`namespace/${home}`, `namespace/${ns}`]);
  await until('the first wave to begin', () => isTerminating(operator.widgets[0]));

  await lab.kube.createAll([
    make.custom(widgetCrd, ns, 'late', { finalizers: [WIDGET_FINALIZER] }),
    make.configMap(ns, 'late'),
  ]);
  operator.external.add(`${ns}/late`);
  operator.resume();

  expect((await untilEnded(lab, id)).outcome).toBe('clean');
  await operator.stop();
  expect([...operator.external]).toEqual([]);
  expect(placesOf('patch', 'widgets', ns).at(-1)).toBeLessThan(placesOf('delete', 'deployments', home)[0]);
});

test.concurrent('a selector never picks up a later arrival, and running it again when done is clean', async () => {
  const ns = make.uniqueName('selector');
  const labels = { app: 'old' };
  const [, held, other] = await lab.kube.createAll([
    make.namespace(ns),
    make.custom(widgetCrd, ns, 'held', { labels, finalizers: [WIDGET_FINALIZER] }),
    make.configMap(ns, 'other'),
    make.configMap(ns, 'planned', { labels }),
  ]);
  const target = ['widgets,configmaps', '-n', ns, '-l', 'app=old'];
  const id = await startTeardown(lab, target);
  await until('the first wave to begin', () => isTerminating(held));
  const late = await lab.kube.create(make.configMap(ns, 'late', { labels }));
  await lab.kube.patch(held, { metadata: { finalizers: null } });

  expect((await untilEnded(lab, id)).receipt.counts).toMatchObject({ planned: 2, deleted: 2 });
  expect(deletionsIn(ns).map(({ name }) => name)).toEqual(['held', 'planned']);
  expect([await isTerminating(late), await isTerminating(other)]).toEqual([false, false]);

  await lab.kube.delete(late);
  const again = await lab.teardown(['delete', ...target, '--yes', '-o', 'json']);
  expect([again.code, again.json.outcome]).toEqual([0, 'clean']);
});

test.concurrent('what keeps coming back blocks before any credentials go, until it stops', async () => {
  const ns = make.uniqueName('gitops');
  const app = make.deployment(ns, 'app', { replicas: 0 });
  const [, , credentials] = await lab.kube.createAll([make.namespace(ns), app, make.secret(ns, 'key', { a: 'b' })]);
  const recreator = proxy.keepRecreating(app);

  const id = await startTeardown(lab, [`namespace/${ns}`]);
  const { blockers } = await untilBlocked(lab, id, 'recreated');
  expect(blockers.map(({ object }) => object)).toContainEqual(expect.objectContaining({ kind: 'Deployment' }));
  expect(await isTerminating(credentials)).toBe(false);
  expect(await isTerminating(make.namespace(ns))).toBe(false);

  recreator.remove();
  expect((await untilEnded(lab, id)).outcome).toBe('clean');
});

test.concurrent('a recreator inside the namespace goes with the workloads, and blocks nothing', async () => {
  const ns = make.uniqueName('inside');
  const widget = make.custom(widgetCrd, ns, 'made');
  const [, maker] = await lab.kube.createAll([make.namespace(ns), make.deployment(ns, 'maker'), widget]);
  const recreator = proxy.keepRecreating(widget, () => lab.kube.get(maker));

  const id = await startTeardown(lab, [`namespace/${ns}`]);
  expect((await untilEnded(lab, id)).outcome).toBe('clean');
  recreator.remove();
  expect(recreator.hits).toBeGreaterThan(1);
  expect(await historyText(lab, id)).not.toContain('keeps coming back');
});

test.concurrent('an object does not wait for an owner that stays, or for a namespace that goes after it', async () => {
  const [home, doomed] = [make.uniqueName('home'), make.uniqueName('doomed')];
  await lab.kube.ensure(make.namespace(home));
  const [owner, namespace] = [make.configMap(home, 'owner'), make.namespace(doomed)];
  for (const object of [owner, namespace]) await lab.kube.ensure(object);
  const owned = make.configMap(home, 'owned', { ownerReferences: [make.ownedBy(await lab.kube.get(owner))] });
  const role = make.clusterRole(doomed, [], { ownerReferences: [make.ownedBy(await lab.kube.get(namespace))] });
  for (const object of [owned, role]) await lab.kube.ensure(object);

  const targets = [['configmap/owned', '-n', home], [`namespace/${doomed}`]];
  const flags = ['--yes', '--timeout', '30s', '-o', 'json'];
  const results = await Promise.all(targets.map((target) => lab.teardown(['delete', ...target, ...flags])));

  expect(results.map(({ json }) => json.outcome)).toEqual(['clean', 'clean']);
  const remaining = await Promise.all([owner, owned, role, namespace].map((object) => lab.kube.get(object)));
  expect(remaining.map(Boolean)).toEqual([true, false, false, false]);
});
