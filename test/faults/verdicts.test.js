import { randomUUID } from 'node:crypto';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { newNamespace } from '../lab/namespaces.js';
import { playOpenShift } from '../lab/openshift.js';
import { widgetCrd } from '../lab/operator.js';
import { areUntouched, namesIn, planOf, refusalsIn } from '../lab/plans.js';
import { frozen, startReplacement } from '../lab/replacing.js';
import { createHeld, finalizersOf, HOLD, startDirectly } from '../lab/signalling.js';
import { histories, startTeardown, untilBlocked, untilEnded, untilReport } from '../lab/teardowns.js';

const PROTECTED = { labels: { 'durable-teardown.dev/protect': 'true' } };

let lab;
let proxy;
let streams;
let viaProxy;

beforeAll(async () => {
  lab = await startLab();
  proxy = await lab.startProxy();
  streams = playOpenShift(lab, proxy);
  viaProxy = { env: { KUBECONFIG: proxy.kubeconfig } };
  await Promise.all([lab.startWorker([], viaProxy), lab.kube.installCrd(widgetCrd)]);
});
afterAll(() => lab?.stop());

const letGo = (object) => lab.kube.patch(object, { metadata: { finalizers: null } });
const untilBegun = (object) =>
  until('its deletion to begin', async () => (await lab.kube.get(object)).metadata.deletionTimestamp);
const decide = (id, name, input = {}) =>
  lab
    .temporalClient()
    .workflow.getHandle(id)
    .executeUpdate(name, { args: [input] });
const blockedUids = ({ blockers }) => blockers.map(({ object }) => object.uid);
const untilWaiting = (id) =>
  until('the wait to begin', async () => JSON.stringify(await histories(lab, id)).includes('waitUntilGone'));
const answer = (code) => (_, controls) => controls.reply(code, { kind: 'Status', code, message: `HTTP ${code}` });

describe('what makes no progress is reported', () => {
  test.concurrent('when a pod outlasts everything, although nothing is wrong with it', async () => {
    const ns = await newNamespace(lab, 'grace');
    const pod = await lab.kube.create(make.pod(ns, 'slow', { nodeName: 'somewhere', gracePeriod: 604_800 }));
    const id = await startTeardown(lab, ['pod/slow', '-n', ns, '--stuck-after', '10s']);
    const { blockers } = await untilBlocked(lab, id, 'stalled');
    expect(blockers).toMatchObject([{ object: { name: 'slow' }, evidence: [expect.stringContaining('grace period')] }]);

    await lab.kube.delete(pod, { gracePeriodSeconds: 0 });
    await decide(id, 'retry');
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
  });

  test.concurrent('when a controller finishes only one of two objects', async () => {
    const { ns, objects } = await createHeld(lab, { count: 2 });
    const id = await startTeardown(lab, ['cm/held-0', 'cm/held-1', '-n', ns, '--stuck-after', '4s']);
    await untilWaiting(id);
    await letGo(objects[0]);
    await untilReport(
      lab,
      id,
      'only the other to block',
      (report) => `${blockedUids(report)}` === objects[1].metadata.uid,
    );

    const released = await lab.teardown(['release', id, '--finalizer', HOLD, '--reason', 'checked']);
    expect(released.code).toBe(0);
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'forced', receipt: { counts: { released: 1 } } });
  });

  test.concurrent.each([
    ['at once', []],
    ['with a finalizer', ['example.com/quick']],
  ])('when an object beside it keeps coming back %s', async (_, finalizers) => {
    const { ns, objects } = await createHeld(lab);
    const comeback = make.custom(widgetCrd, ns, 'comeback', { finalizers });
    await lab.kube.create(comeback);
    const maker = proxy.intercept(
      ({ method, path }) => method === 'DELETE' && path.endsWith(`/${ns}/widgets/comeback`),
      async (_, { forward }) => {
        await forward();
        if (finalizers.length > 0) await letGo(comeback);
        await lab.kube.create(comeback);
      },
    );
    const id = await startTeardown(lab, [`ns/${ns}`, '--stuck-after', '2s', '--release-finalizer', HOLD]);
    await lab.kube.gone(objects[0]);
    expect(maker.hits).toBeGreaterThan(1);

    maker.remove();
    await decide(id, 'abort');
    const { decisions } = (await untilEnded(lab, id)).receipt;
    expect(decisions.find(({ action }) => action === 'release').uids).toEqual([objects[0].metadata.uid]);
  });

  test.concurrent('when the object cannot be read by name, but its kind can', async () => {
    const { ns, objects } = await createHeld(lab);
    proxy.intercept(({ method, path }) => method === 'GET' && path.endsWith(`/${ns}/configmaps/held-0`), answer(500), {
      times: 3,
    });
    const id = await startTeardown(lab, ['cm/held-0', '-n', ns, '--stuck-after', '1s']);
    expect(blockedUids(await untilBlocked(lab, id, 'finalizer-pending'))).toEqual([objects[0].metadata.uid]);
    const { events } = (await histories(lab, id))[0];
    expect(events.filter((event) => event.activityTaskStartedEventAttributes?.attempt > 1)).toEqual([]);
    await decide(id, 'abort');
  });
});

describe('what cannot be read is not gone', () => {
  test.concurrent.each([
    [401, []],
    [403, ['--allow-unverified']],
  ])('a Terminating namespace blocks while the server answers %i, and then goes on', async (code, flags) => {
    const { ns, objects } = await createHeld(lab);
    await lab.kube.delete(make.namespace(ns));
    const id = await startTeardown(lab, [`ns/${ns}`, '--stuck-after', '1s', ...flags]);
    await untilBlocked(lab, id, 'finalizer-pending');

    const lockout = proxy.intercept(({ path }) => path.includes(`/namespaces/${ns}`), answer(code));
    await decide(id, 'retry');
    await untilBlocked(lab, id, 'forbidden');
    lockout.remove();
    await letGo(objects[0]);
    await lab.kube.gone(make.namespace(ns));
    await decide(id, 'retry');
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { unverified: 0 } } });
  });

  test.concurrent.each([401, 403])('a %i just before the receipt blocks until access returns', async (code) => {
    const ns = await newNamespace(lab, 'receipt');
    await lab.kube.create(make.configMap(ns, 'settings'));
    let lockout;
    proxy.intercept(
      ({ method, path }) => method === 'DELETE' && path.includes(`/${ns}/`),
      async (_, { forward }) => {
        await forward();
        lockout = proxy.intercept(({ path }) => path.includes(`/${ns}/`), answer(code));
      },
    );
    const id = await startTeardown(lab, ['cm/settings', '-n', ns, '--allow-unverified']);
    await untilBlocked(lab, id, 'forbidden');
    lockout.remove();
    await decide(id, 'retry');
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 1 } } });
  });

  test.concurrent('a replacement whose worker cannot check the guards blocks, and then goes on', async () => {
    const ns = await newNamespace(lab, 'replace');
    const old = await lab.kube.create(frozen(ns, 'settings', '1'));
    const lockout = proxy.intercept(({ path }) => path.endsWith(`/${ns}/secrets`), answer(403));
    const id = await startReplacement(lab, frozen(ns, 'settings', '2'));
    await untilBlocked(lab, id, 'forbidden');
    expect(await lab.kube.get(old)).toEqual(old);
    lockout.remove();
    await decide(id, 'retry');
    expect((await untilEnded(lab, id)).replacements).toMatchObject([{ state: 'recreated' }]);
  });

  test.concurrent('a replacement that may not remove its copy of a Secret blocks until it may', async () => {
    const ns = await newNamespace(lab, 'copy');
    await lab.kube.create({ ...make.secret(ns, 'key', { a: '1' }), immutable: true });
    const isDiscard = ({ method, path }) => method === 'DELETE' && path.includes(`/${ns}/secrets/teardown-replace-`);
    const lockout = proxy.intercept(isDiscard, answer(401));
    const id = await startReplacement(lab, make.secret(ns, 'key', { a: '2' }));
    await untilBlocked(lab, id, 'forbidden');
    lockout.remove();
    await decide(id, 'retry');
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
    expect((await lab.kube.list('v1', 'Secret', { namespace: ns })).map(({ metadata }) => metadata.name)).toEqual([
      'key',
    ]);
  });

  test.concurrent('a release whose reply is lost just before access is, still ends forced', async () => {
    const { ns } = await createHeld(lab);
    const id = await startTeardown(lab, ['cm/held-0', '-n', ns, '--stuck-after', '1s']);
    await untilBlocked(lab, id, 'finalizer-pending');
    const isAboutIt = ({ path }) => path.endsWith(`/${ns}/configmaps/held-0`);
    proxy.intercept(
      (request) => request.method === 'PATCH' && isAboutIt(request) && !request.query.has('dryRun'),
      async (_, { forward, drop }) => {
        await forward();
        proxy.intercept(isAboutIt, answer(403), { times: 1 });
        drop();
      },
    );
    await decide(id, 'release', { finalizer: HOLD, reason: 'checked' });
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'forced', receipt: { counts: { released: 1 } } });
  });

  /** An instance waits for its finalizer and needs its Secret, and then its CRD changes `versions`. */
  async function changeVersions(versions) {
    const ns = await newNamespace(lab, 'served');
    const crd = make.crd({ group: `${ns}.example.com`, kind: 'Gadget' });
    await lab.kube.installCrd(crd);
    const [gadget, secret] = await lab.kube.createAll([
      make.custom(crd, ns, 'held', { finalizers: [HOLD] }),
      make.secret(ns, 'credentials', { a: 'b' }),
    ]);
    const id = await startTeardown(lab, [`${crd.metadata.name}/held`, 'secret/credentials', '-n', ns]);
    await untilBegun(gadget);
    await lab.kube.patch(crd, { spec: { versions: versions(crd.spec.versions[0]) } });
    return { id, crd, gadget, secret };
  }
  const unserved = (v1) => [{ ...v1, served: false }];

  test.concurrent('an instance of a CRD that serves no version blocks, and keeps its Secret', async () => {
    const { id, crd, gadget, secret } = await changeVersions(unserved);
    const { blockers } = await untilBlocked(lab, id, 'api-unavailable');
    expect(blockers).toMatchObject([{ object: { name: crd.metadata.name }, evidence: ['v1 has served: false'] }]);
    expect(await areUntouched(lab, [secret])).toBe(true);

    await lab.kube.patch(crd, { spec: { versions: crd.spec.versions } });
    await until('the instance to be served again', () => letGo(gadget));
    await decide(id, 'retry');
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 2 } } });
  });

  test.concurrent('skipping what is not served ends incomplete, and keeps its Secret', async () => {
    const { id, secret } = await changeVersions(unserved);
    await untilBlocked(lab, id, 'api-unavailable');
    await decide(id, 'skip', { reason: 'later' });
    const counts = { deleted: 0, left: 1, unverified: 1 };
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'incomplete', receipt: { counts } });
    expect(await areUntouched(lab, [secret])).toBe(true);
  });

  test.concurrent('an instance whose CRD moves to another version is waited for there', async () => {
    const { id, gadget, secret } = await changeVersions((v1) => [
      ...unserved(v1),
      { ...v1, name: 'v2', storage: false },
    ]);
    const moved = { ...gadget, apiVersion: gadget.apiVersion.replace('/v1', '/v2') };
    const [group] = gadget.apiVersion.split('/');
    await until('the wait to move to v2', () =>
      proxy.requests.some(({ path, query }) => path.startsWith(`/apis/${group}/v2/`) && query.has('watch')),
    );
    expect(await areUntouched(lab, [secret])).toBe(true);
    await letGo(moved);
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
  });
});

describe('what arrives in a planned namespace', () => {
  const configMaps = (ns, count, meta) =>
    Array.from({ length: count }, (_, index) => make.configMap(ns, `new-${index}`, meta));

  /** A namespace whose first wave waits until `goOn` is called. */
  async function startWaiting(start) {
    const { ns, objects } = await createHeld(lab);
    await lab.kube.create(make.secret(ns, 'credentials', { a: 'b' }));
    const id = await start(ns);
    await untilBegun(objects[0]);
    return { ns, id, held: objects[0], goOn: () => letGo(objects[0]) };
  }
  const withFlags = (...flags) => startWaiting((ns) => startTeardown(lab, [`ns/${ns}`, ...flags]));
  const approvalOf = async (id) =>
    (await untilBlocked(lab, id, 'approval-needed')).blockers.find(({ cause }) => cause === 'approval-needed');

  test.concurrent('needs approval if it holds data, and is counted and named', async () => {
    const { ns, id, goOn } = await withFlags();
    const arrivals = await lab.kube.createAll([make.claim(ns, 'data'), ...configMaps(ns, 2)]);
    await goOn();
    const first = await approvalOf(id);
    expect(first.evidence).toEqual([`Holds data: PersistentVolumeClaim ${ns}/data`]);

    arrivals.push(await lab.kube.create(make.claim(ns, 'more')));
    await decide(id, 'retry');
    const { blockers, plan } = await untilReport(lab, id, 'the second claim to be found', ({ blockers: [blocker] }) =>
      blocker?.evidence[0].includes('more'),
    );
    for (const stale of [plan, first.plan]) expect((await decide(id, 'approve', { plan: stale })).accepted).toBe(false);
    expect(await areUntouched(lab, [...arrivals, make.secret(ns, 'credentials')])).toBe(true);

    expect((await lab.teardown(['approve', id, '--plan', blockers[0].plan])).code).toBe(0);
    const { outcome, receipt } = await untilEnded(lab, id);
    expect([outcome, receipt.counts.arrived, receipt.decisions.at(-1).count]).toEqual(['clean', 4, 2]);
    const { json } = await lab.teardown(['status', id, '--objects', '-o', 'json']);
    const named = json.objects.filter(({ via }) => via === 'arrival').map(({ name, fate }) => `${name} ${fate}`);
    expect(named.sort()).toEqual(['data deleted', 'more deleted', 'new-0 deleted', 'new-1 deleted']);
    expect(json.missing).toEqual([]);
  });

  test.concurrent('holds back the owner of its namespace too', async () => {
    const owner = await lab.kube.create(make.clusterRole(make.uniqueName('tenant'), []));
    const { ns, id, goOn } = await startWaiting(async (name) => {
      await lab.kube.patch(make.namespace(name), { metadata: { ownerReferences: [make.ownedBy(owner)] } });
      return startTeardown(lab, [`clusterrole/${owner.metadata.name}`]);
    });
    const claim = await lab.kube.create(make.claim(ns, 'data'));
    await goOn();
    await approvalOf(id);
    await decide(id, 'skip', { reason: 'in use again' });
    expect((await untilEnded(lab, id)).outcome).toBe('incomplete');
    expect(await areUntouched(lab, [owner, claim])).toBe(true);
  });

  test.concurrent('stays held when it can no longer be read, even with --allow-unverified', async () => {
    const { ns, id, goOn } = await withFlags('--allow-unverified');
    const claim = await lab.kube.create(make.claim(ns, 'data'));
    await goOn();
    await approvalOf(id);
    proxy.intercept(({ path }) => path.includes(`/${ns}/persistentvolumeclaims`), answer(403));
    await decide(id, 'retry');
    await untilBlocked(lab, id, 'forbidden');
    expect(await areUntouched(lab, [claim, make.namespace(ns)])).toBe(true);
    await decide(id, 'abort');
  });

  test.concurrent('blocks when its kind is no longer served, which a new plan lists as unverified', async () => {
    const { ns, id, goOn } = await withFlags('--stuck-after', '1s');
    const crd = make.crd({ group: `${ns}.example.com`, kind: 'Gadget' });
    await lab.kube.installCrd(crd);
    const gadget = await lab.kube.create(make.custom(crd, ns, 'late', { finalizers: [HOLD] }));
    await decide(id, 'retry');
    await untilBegun(gadget);
    await untilReport(lab, id, 'it to be counted', ({ receipt }) => receipt.counts.arrived === 1);
    await lab.kube.patch(crd, { spec: { versions: [{ ...crd.spec.versions[0], served: false }] } });
    await goOn();
    await untilBlocked(lab, id, 'api-unavailable');
    expect(await areUntouched(lab, [make.secret(ns, 'credentials')])).toBe(true);
    const { unverified } = await planOf(lab, [`ns/${ns}`]);
    expect(unverified.flatMap(({ resources }) => resources)).toContain(crd.metadata.name);
    await decide(id, 'abort');
  });

  test.concurrent('needs approval if it passes the cap, and a skip leaves it', async () => {
    const { ns, id, goOn } = await withFlags('--max-objects', '10');
    const arrivals = await lab.kube.createAll(configMaps(ns, 12));
    await goOn();
    expect((await approvalOf(id)).evidence).toEqual([expect.stringContaining('past its cap')]);
    await decide(id, 'skip', { reason: 'in use again' });
    expect((await untilEnded(lab, id)).outcome).toBe('incomplete');
    expect(await areUntouched(lab, [...arrivals, make.namespace(ns)])).toBe(true);
  });

  test.concurrent('needs approval after a standstill, unless it was made by the plan or is a copy', async () => {
    const timing = { standstillMs: 1, firstRecheckMs: 500 };
    const { ns, id, held, goOn } = await startWaiting((name) => startDirectly(lab, [make.namespace(name)], timing));
    const [source] = await lab.kube.createAll([make.clusterRole(ns, []), make.configMap('kube-public', ns)]);
    const copy = make.custom(widgetCrd, ns, 'copied', { labels: { 'olm.copiedFrom': 'operators' } });
    proxy.keepRecreating(copy);
    await lab.kube.createAll([
      copy,
      make.configMap(ns, ns),
      make.configMap(ns, 'synced', { ownerReferences: [make.ownedBy(source, { controller: true })] }),
      make.claim(ns, 'scratch', { ownerReferences: [make.ownedBy(held)] }),
    ]);
    await lab.kube.create(make.configMap(ns, 'stranger'));
    const { related, plan } = await approvalOf(id);
    expect(related.map(({ name }) => name)).toEqual(['stranger']);

    await decide(id, 'approve', { plan });
    await goOn();
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { arrived: 5 } } });
  });

  test.concurrent('gets the whole of --stuck-after before its finalizer is released', async () => {
    const flags = ['--stuck-after', '4s', '--release-finalizer', 'example.com/late'];
    const { ns, id, goOn } = await withFlags(...flags);
    await untilBlocked(lab, id, 'finalizer-pending');
    const late = await lab.kube.create(make.custom(widgetCrd, ns, 'late', { finalizers: ['example.com/late'] }));
    await decide(id, 'retry');
    const deletedAt = await untilBegun(late);
    await until('the release', () => decide(id, 'retry').then(async () => !(await finalizersOf(lab, late))));
    await goOn();
    await decide(id, 'retry');
    const release = (await untilEnded(lab, id)).receipt.decisions.find(({ action }) => action === 'release');
    expect(Date.parse(release.at) - Date.parse(deletedAt)).toBeGreaterThanOrEqual(4000);
  });

  test.concurrent('is shown to a command that attaches, which asks before it changes anything', async () => {
    const { ns, id, goOn } = await withFlags('--release-finalizer', 'example.com/standing');
    const attach = (...flags) => lab.teardown(['delete', `ns/${ns}`, '-o', 'json', ...flags]);
    const following = await attach('--no-wait');
    expect([following.code, following.stderr]).toEqual([0, expect.stringContaining('example.com/standing')]);

    const claim = await lab.kube.create(make.claim(ns, 'data'));
    await goOn();
    const unasked = await attach();
    expect([unasked.code, ...refusalsIn(unasked.json)]).toEqual([3, 'unconfirmed']);
    expect(unasked.stderr).toContain(`PersistentVolumeClaim ${ns}/data, which holds data`);
    await approvalOf(id);
    expect(await areUntouched(lab, [claim])).toBe(true);

    const { code, json } = await attach('--yes');
    expect([code, json.id, json.outcome]).toEqual([0, id, 'clean']);
    expect(json.receipt.decisions).toMatchObject([{ action: 'allow-arrivals', uids: [claim.metadata.uid] }]);
  });
});

describe('objects that share a UID', () => {
  async function createStream() {
    const namespace = await newNamespace(lab, 'images');
    const metadata = { namespace, name: 'app', uid: randomUUID(), resourceVersion: '1' };
    const stream = { apiVersion: 'image.openshift.io/v1', kind: 'ImageStream', metadata, tags: ['v1', 'v2', 'v3'] };
    streams.set(`${namespace}/app`, stream);
    const owned = await lab.kube.create(
      make.configMap(namespace, 'owned', { ownerReferences: [make.ownedBy(stream)] }),
    );
    return { ns: namespace, stream, owned };
  }
  const remove = (args, options = viaProxy) => lab.teardown(['delete', ...args, '--yes', '-o', 'json'], options);

  test.concurrent.each([[['v1']], [['v1', 'v3']]])('deleting the tags %j deletes those alone', async (tags) => {
    const { ns, stream, owned } = await createStream();
    const { json } = await remove([...tags.map((tag) => `imagestreamtag/app:${tag}`), '-n', ns]);
    expect(json).toMatchObject({
      outcome: 'clean',
      receipt: { counts: { planned: tags.length, deleted: tags.length } },
    });
    expect(streams.get(`${ns}/app`).tags).toEqual(['v1', 'v2', 'v3'].filter((tag) => !tags.includes(tag)));
    expect(await areUntouched(lab, [owned])).toBe(true);
    const record = await lab.teardown(['status', json.id, '--objects', '-o', 'json']);
    expect(record.json.objects).toMatchObject(tags.map((tag) => ({ name: `app:${tag}`, uid: stream.metadata.uid })));
  });

  test.concurrent('a stream takes along what it owns, and its namespace takes every tag', async () => {
    const { ns } = await createStream();
    expect(namesIn(await planOf(lab, ['imagestream/app', '-n', ns], viaProxy))).toEqual(['app', 'owned']);
    const { json } = await remove([`ns/${ns}`]);
    expect(json).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: json.receipt.counts.planned } } });
    expect(streams.has(`${ns}/app`)).toBe(false);
  });

  test.concurrent('a Project is guarded as its namespace, for someone who may not list namespaces', async () => {
    const ns = await newNamespace(lab, 'project');
    const rules = [
      { apiGroups: [''], resources: ['namespaces'], verbs: ['get'] },
      { apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: ['*'] },
      { apiGroups: ['project.openshift.io'], resources: ['projects'], verbs: ['*'] },
    ];
    const [claim] = await lab.kube.createAll([
      make.claim(ns, 'data', PROTECTED),
      make.serviceAccount(ns, 'admin'),
      make.role(ns, 'admin', rules),
      make.roleBinding(ns, 'admin', { role: 'admin', serviceAccount: 'admin' }),
    ]);
    const env = { KUBECONFIG: await lab.kubeconfigFor({ namespace: ns, serviceAccount: 'admin', server: proxy.url }) };
    const args = [`project/${ns}`, '--allow-unverified', '--cluster-id', lab.clusterId];
    const blind = proxy.intercept(({ path }) => path === `/api/v1/namespaces/${ns}`, answer(403));
    expect(refusalsIn((await remove(args, { env })).json)).toContain(`unreadable ${ns}`);
    blind.remove();
    expect(refusalsIn((await remove(args, { env })).json)).toEqual(['protect-marker data']);

    await lab.kube.patch(claim, { metadata: { labels: null } });
    expect((await remove(args, { env })).json.outcome).toBe('clean');
    expect(await lab.kube.get(make.namespace(ns))).toBeUndefined();
    const deletes = proxy.requests.filter(({ method, path }) => method === 'DELETE' && path.endsWith(`/${ns}`));
    expect(deletes.map(({ path }) => path)).toEqual([`/apis/project.openshift.io/v1/projects/${ns}`]);
  });
});
