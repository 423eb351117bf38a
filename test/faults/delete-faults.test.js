import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { newNamespace } from '../lab/namespaces.js';
import { widgetCrd } from '../lab/operator.js';
import { announcedId, productWrites, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';

const [OURS, OTHER] = ['example.com/ours', 'example.com/other'];
let lab;
let proxy;
let worker;

const startWorker = () => lab.startWorker(['--kubeconfig', proxy.kubeconfig]);

beforeAll(async () => {
  lab = await startLab();
  proxy = await lab.startProxy();
  [worker] = await Promise.all([startWorker(), lab.kube.installCrd(widgetCrd)]);
});
afterAll(() => lab?.stop());

const call = (verb, suffix) => (request) =>
  request.method === verb && request.path.endsWith(suffix) && !request.query.has('dryRun') && !request.body?.dryRun;
const finalizersOf = async (object) => (await lab.kube.get(object)).metadata.finalizers;
const isTerminating = async (object) => !!(await lab.kube.get(object)).metadata.deletionTimestamp;
const setFinalizers = (object, finalizers) => lab.kube.patch(object, { metadata: { finalizers } });
const labelled = (ns, count) =>
  Array.from({ length: count }, (_, index) => make.configMap(ns, `item-${index}`, { labels: { app: 'old' } }));
const allLabelled = (ns) => ['configmaps', '-n', ns, '-l', 'app=old'];
const remainingIn = (ns) => lab.kube.list('v1', 'ConfigMap', { namespace: ns, labelSelector: 'app=old' });

describe('races and bad replies', () => {
  test.concurrent('a namespace whose requests keep failing holds back no other', async () => {
    const [sick, ...healthy] = await Promise.all(
      ['sick', 'healthy', 'healthy'].map((prefix) => newNamespace(lab, prefix)),
    );
    const failing = proxy.intercept(
      ({ path }) => path.endsWith(`/${sick}/secrets`),
      (_request, { reply }) => reply(500, { message: 'cannot decode an object' }),
    );
    // The guards and the first wave share one reading, so the trouble begins after them.
    await lab.kube.createAll([sick, ...healthy].map((ns) => make.deployment(ns, 'app', { replicas: 0 })));
    const { match } = failing;
    let checked = 0;
    failing.match = (request) => request.path === '/api/v1/secrets' || (match(request) && checked++ > 0);
    const targets = [sick, ...healthy].map((name) => `namespace/${name}`);
    const id = await startTeardown(lab, [...targets, '--stuck-after', '2s']);
    for (const name of healthy) await lab.kube.gone(make.namespace(name));
    const { blockers } = await untilBlocked(lab, id, 'api-unavailable');
    expect(blockers[0].evidence[0]).toContain(`secrets in namespace ${sick}`);
    expect(await isTerminating(make.namespace(sick))).toBe(false);

    failing.remove();
    await lab.temporalClient().workflow.getHandle(id).signal('retry');
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
  });

  test.concurrent('errors that outlast the retries block the teardown, which resumes when they end', async () => {
    const ns = await newNamespace(lab, 'failing');
    const object = await lab.kube.create(make.configMap(ns, 'settings'));
    const failing = proxy.intercept(call('DELETE', `${ns}/configmaps/settings`), (_request, { reply }) =>
      reply(500, { message: 'etcdserver: no leader' }),
    );

    const id = await startTeardown(lab, ['cm/settings', '-n', ns, '--stuck-after', '1s']);
    const { blockers } = await untilBlocked(lab, id, 'api-unavailable');
    expect(blockers[0].evidence).toEqual(['etcdserver: no leader']);
    failing.remove();
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', blockers: [] });
    expect(await lab.kube.get(object)).toBeUndefined();
  });

  test.concurrent('a finalizer that goes while ours is being removed does not come back', async () => {
    const ns = await newNamespace(lab, 'race');
    const object = await lab.kube.create(make.configMap(ns, 'held', { finalizers: ['example.com/a', OURS, OTHER] }));
    const race = proxy.intercept(call('PATCH', `${ns}/configmaps/held`), () => setFinalizers(object, [OURS, OTHER]), {
      times: 1,
    });

    const id = await startTeardown(lab, ['cm/held', '-n', ns, '--stuck-after', '1s', '--release-finalizer', OURS]);
    await until('ours to go', async () => !(await finalizersOf(object)).includes(OURS));
    expect(race.hits).toBe(1);
    expect(await finalizersOf(object)).toEqual([OTHER]);

    await setFinalizers(object, null);
    expect((await untilEnded(lab, id)).outcome).toBe('forced');
  });

  test.concurrent('a release never reaches a new object that has taken the name and the finalizer', async () => {
    const ns = await newNamespace(lab, 'race');
    const manifest = make.configMap(ns, 'held', { finalizers: [OURS] });
    await lab.kube.create(manifest);
    const replace = async () => {
      await setFinalizers(manifest, null);
      await lab.kube.create(manifest);
    };
    proxy.intercept(call('PATCH', `${ns}/configmaps/held`), replace, { times: 1 });

    const id = await startTeardown(lab, ['cm/held', '-n', ns, '--stuck-after', '1s', '--release-finalizer', OURS]);
    const { outcome, receipt } = await untilEnded(lab, id);
    expect([outcome, receipt.counts]).toMatchObject(['clean', { replaced: 1, released: 0 }]);
    expect(await finalizersOf(manifest)).toEqual([OURS]);
    expect(await isTerminating(manifest)).toBe(false);
  });

  test.concurrent('when the reply to a delete is lost and the name is taken again, the new object stays', async () => {
    const ns = await newNamespace(lab, 'lost');
    const old = await lab.kube.create(make.configMap(ns, 'settings'));
    let successor;
    const loseReply = async (_request, { forward, drop }) => {
      await forward();
      successor = await lab.kube.create(make.configMap(ns, 'settings'));
      drop();
    };
    proxy.intercept(call('DELETE', `${ns}/configmaps/settings`), loseReply, { times: 1 });

    const { outcome, receipt } = await untilEnded(lab, await startTeardown(lab, ['cm/settings', '-n', ns]));
    expect([outcome, receipt.counts]).toMatchObject(['clean', { planned: 1, deleted: 0, replaced: 1 }]);
    expect(receipt.replaced).toMatchObject([{ uid: old.metadata.uid }]);
    expect(await lab.kube.get(old)).toEqual(successor);
  });

  test.concurrent('a late arrival that gains a finalizer just before its delete keeps its operator', async () => {
    const ns = await newNamespace(lab, 'late');
    const [first, operator] = await lab.kube.createAll([
      make.custom(widgetCrd, ns, 'first'),
      make.deployment(ns, 'operator', { replicas: 0 }),
    ]);
    const late = make.custom(widgetCrd, ns, 'late');
    proxy.intercept(call('DELETE', `${ns}/widgets/${first.metadata.name}`), () => lab.kube.create(late), { times: 1 });
    proxy.intercept(call('DELETE', `${ns}/widgets/late`), () => setFinalizers(late, [OURS]), { times: 1 });

    const id = await startTeardown(lab, [`namespace/${ns}`, '--stuck-after', '1s']);
    await untilBlocked(lab, id, 'finalizer-pending');
    expect(await lab.kube.get(operator)).toMatchObject({ metadata: { uid: operator.metadata.uid } });
    await lab.temporalClient().workflow.getHandle(id).signal('abort');
    await untilEnded(lab, id);
  });

  test.concurrent('a server that throttles, and fails one request in five, still gets everything deleted', async () => {
    const ns = await newNamespace(lab, 'flaky');
    await lab.kube.createAll(labelled(ns, 200));
    const isOurs = ({ path }) => path.includes(`/${ns}/`);
    const throttle = (_request, { reply }) => reply(429, { message: 'slow down' }, { 'retry-after': '1' });
    const throttled = proxy.intercept((one) => isOurs(one) && one.method === 'DELETE', throttle, { times: 20 });
    let seen = 0;
    const failed = proxy.intercept(
      (one) => isOurs(one) && ++seen % 5 === 0,
      (_request, { reply }) => reply(500, { message: 'etcdserver: leader changed' }),
    );

    const { outcome, receipt } = await untilEnded(lab, await startTeardown(lab, allLabelled(ns)));
    expect([outcome, receipt.counts.deleted]).toEqual(['clean', 200]);
    expect(await remainingIn(ns)).toEqual([]);
    expect(throttled.hits).toBe(20);
    expect(failed.hits).toBeGreaterThan(40);
  });
});

describe('crashes', () => {
  test('killing the command, the worker and Temporal in the middle of a batch loses nothing', async () => {
    const ns = await newNamespace(lab, 'crash');
    await lab.kube.createAll(labelled(ns, 100));
    let deletes = 0;
    const hold = proxy.intercept(
      ({ method, path }) => method === 'DELETE' && path.includes(`/${ns}/`) && ++deletes > 40,
      () => new Promise(() => {}),
    );
    const command = lab.spawnTeardown(['delete', ...allLabelled(ns), '--yes']);
    const follower = lab.spawnTeardown(['delete', ...allLabelled(ns), '--yes', '-o', 'json']);
    const [id, sameId] = await Promise.all([announcedId(command), announcedId(follower)]);
    expect(sameId).toBe(id);
    await until('the batch to be half done', async () => hold.hits > 0 && (await remainingIn(ns)).length === 60);

    await Promise.all([command.kill('SIGKILL'), worker.kill('SIGKILL'), lab.killTemporal()]);
    hold.remove();
    await lab.startTemporal();
    worker = await startWorker();

    await until('the new worker to go on', async () => (await remainingIn(ns)).length === 0, { timeout: 30_000 });
    const { code, json } = await follower.exited;
    expect([code, json.id, json.outcome, json.receipt.counts.deleted]).toEqual([0, id, 'clean', 100]);
  });

  test('an API server that goes away is not taken for an empty cluster', async () => {
    const ns = await newNamespace(lab, 'outage');
    const [held, later] = await lab.kube.createAll([
      make.custom(widgetCrd, ns, 'held', { finalizers: [OURS] }),
      make.configMap(ns, 'later'),
    ]);
    const id = await startTeardown(lab, ['widget/held', 'cm/later', '-n', ns]);
    await until('the wait to begin', async () => (await isTerminating(held)) && proxy.openWatches() > 0);

    await lab.killApiServer();
    const before = proxy.requests.length;
    await until('the worker to meet the outage', () => proxy.requests.length > before + 3);
    await lab.startApiServer();
    await until('Widgets to be served again', () => lab.kube.get(held));
    expect(await isTerminating(later)).toBe(false);

    await setFinalizers(held, null);
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 2 } } });
    expect(productWrites(lab, ns).map(({ name }) => name)).toEqual(['held', 'later']);
  });
});
