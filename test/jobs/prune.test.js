import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DEFAULT_TIMING } from '../../dist/model/execution/protocol.js';
import * as make from '../lab/fixtures.js';
import { startLab } from '../lab/index.js';
import { applied, createShop, numbered, OURS, whyByName, writeManifests } from '../lab/pruning.js';
import { untilTerminating } from '../lab/stuck.js';
import { historyText, productWrites, untilBlocked, untilEnded } from '../lab/teardowns.js';

const widgetCrd = make.crd({ group: 'example.com', kind: 'Widget' });
widgetCrd.spec.versions.push({ ...widgetCrd.spec.versions[0], name: 'v2', storage: false });
const HOLD = 'example.com/hold';
let lab, kube, proxy;

beforeAll(async () => {
  lab = await startLab();
  kube = lab.kube;
  proxy = await lab.startProxy();
  await Promise.all([kube.installCrd(widgetCrd), lab.startWorker(['--kubeconfig', proxy.kubeconfig])]);
});
afterAll(() => lab?.stop());

const guardsOf = ({ json }) => json.refusals.map(({ guard }) => guard);

/** Starts the workflow as a Schedule does. */
async function startUnattended(provider) {
  const id = make.uniqueName('prune');
  const request = {
    subject: { target: 'prune shop', cluster: lab.clusterId, kinds: [], namespaces: [] },
    job: { provider: { ...provider, fieldManagers: [] }, threshold: { percent: 50, count: 5 } },
    permits: [],
    timing: DEFAULT_TIMING,
    temporalFlags: [],
  };
  const taskQueue = `teardown:${lab.clusterId}`;
  await lab.temporalClient().workflow.start('prune', { workflowId: id, taskQueue, args: [request] });
  return id;
}

test.concurrent(
  'only what no source desires goes, whatever the API version, and no Secret value is stored',
  async () => {
    const shop = await createShop(lab, { desired: ['wanted'], stale: [] });
    const widget = (name) => make.custom(widgetCrd, shop.ns, name, OURS);
    const secret = (name) => make.secret(shop.ns, name, { password: 'hunter2-hunter2' }, OURS);
    const live = [shop.map('in-b'), widget('blue'), widget('red'), secret('current'), secret('old')];
    const [client, server] = [join(lab.dir, 'client.yaml'), join(lab.dir, 'server.yaml')];
    await lab.kubectl(['apply', '-f', writeManifests(client, live)]);
    await lab.kubectl(['apply', '--server-side', '-f', writeManifests(server, [shop.map('server-side')])]);
    const inV2 = { ...widget('blue'), apiVersion: 'example.com/v2', metadata: { name: 'blue' } };
    const b = writeManifests(join(lab.dir, 'b.yaml'), [shop.map('in-b'), inV2, secret('current')]);
    const options = { sources: [shop.dir, b], kinds: 'cm,widgets,secrets' };

    const preview = await shop.prune(['--dry-run'], options);
    expect(preview).toMatchObject({ code: 0, json: { outcome: 'planned', owned: 7, total: 3 } });
    expect(productWrites(lab, shop.ns)).toEqual([]);

    const { code, json, stdout, stderr } = await shop.prune([], options);
    expect(json).toMatchObject({
      outcome: 'clean',
      plan: preview.json.plan,
      receipt: { counts: { deleted: 3, left: 0 } },
    });
    expect(code).toBe(0);
    const deleted = productWrites(lab, shop.ns).map(({ name }) => name);
    expect(deleted.sort()).toEqual(['old', 'red', 'server-side']);
    const history = await historyText(lab, json.id);
    expect(history).toContain('current');
    for (const value of ['hunter2', btoa('hunter2-hunter2')]) expect(history + stdout + stderr).not.toContain(value);
  },
);

test.concurrent('what a controller made, or copied metadata onto, is left alone', async () => {
  const shop = await createShop(lab);
  const original = await kube.get(shop.map('stale'));
  const service = applied(make.service(shop.ns, 'web', OURS));
  const serverSide = (name, manager) => {
    const file = writeManifests(join(lab.dir, `${name}.yaml`), [shop.map(name)]);
    return lab.kubectl(['apply', '--server-side', '--field-manager', manager, '-f', file]);
  };
  await Promise.all([serverSide('operators', 'widget-operator'), serverSide('from-ci', 'ci')]);
  await kube.createAll([
    shop.map('labelled'),
    shop.map('copy', { annotations: original.metadata.annotations }),
    shop.map('web', { annotations: service.metadata.annotations }),
    applied(shop.map('child', { ownerReferences: [make.ownedBy(await kube.get(shop.map('wanted')))] })),
    applied(make.configMap(shop.ns, 'relabelled')),
  ]);
  await kube.patch(shop.map('relabelled'), { metadata: OURS });

  const { json } = await shop.prune(['--field-manager', 'ci']);
  expect(json.outcome).toBe('clean');
  expect(await shop.names()).toEqual(['child', 'copy', 'labelled', 'operators', 'relabelled', 'wanted', 'web']);
  expect(whyByName(json.receipt.ignored)).toEqual({
    child: 'it belongs to ConfigMap wanted',
    copy: expect.stringContaining('describes another object'),
    web: expect.stringContaining('describes another object'),
    labelled: 'it was never applied',
    operators: expect.stringContaining('"widget-operator"'),
    relabelled: expect.stringContaining('label app was put on it'),
  });
});

test.concurrent('an undesired object that would take a desired one along is kept and reported', async () => {
  const shop = await createShop(lab, { stale: ['stale', 'owner'] });
  const owner = make.ownedBy(await kube.get(shop.map('owner')));
  await kube.patch(shop.map('wanted'), { metadata: { ownerReferences: [owner] } });
  const { json } = await shop.prune();
  expect(whyByName(json.receipt.leftovers)).toEqual({ owner: expect.stringMatching(/take along ConfigMap .*wanted/) });
  expect(await shop.names()).toEqual(['owner', 'wanted']);
});

test.concurrent(
  'an error, a null and an empty source delete nothing, and only the empty one can be allowed',
  async () => {
    const shop = await createShop(lab);
    const source = (name, text) => {
      writeFileSync(join(lab.dir, name), text);
      return { sources: [shop.dir, join(lab.dir, name)] };
    };
    const missing = await shop.prune(['--allow-empty'], { sources: [shop.dir, join(lab.dir, 'missing')] });
    expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining('missing') });
    const nothing = await shop.prune(['--allow-empty'], source('null.json', 'null\n'));
    expect(nothing).toMatchObject({ code: 1, stderr: expect.stringContaining('null') });
    const empty = source('empty.json', '{"apiVersion":"v1","kind":"List","items":[]}');
    const refused = await shop.prune([], empty);
    expect([refused.code, guardsOf(refused)]).toEqual([3, ['empty-source']]);
    expect(await shop.names()).toEqual(['stale', 'wanted']);

    expect((await shop.prune(['--allow-empty'], empty)).code).toBe(0);
    expect(await shop.names()).toEqual(['wanted']);
  },
);

test.concurrent('a prune in one namespace takes nothing of another, and -A does', async () => {
  const [shop, other, third] = await Promise.all([createShop(lab), createShop(lab), createShop(lab)]);
  const meta = { labels: { fleet: shop.ns } };
  const [owner, lone] = await kube.createAll(
    ['owner', 'lone'].map((name) => applied(make.clusterRole(`${shop.ns}-${name}`, [], meta))),
  );
  const { annotations } = applied(make.namespace(other.ns, meta)).metadata;
  await kube.patch(make.namespace(other.ns), { metadata: { ...meta, annotations } });
  await kube.patch(third.map('stale'), { metadata: { ownerReferences: [make.ownedBy(owner)] } });
  const spec = {
    capacity: { storage: '1Gi' },
    accessModes: ['ReadWriteOnce'],
    hostPath: { path: '/data' },
    claimRef: { namespace: third.ns, name: 'data' },
  };
  const volume = await kube.create(
    applied({ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: third.ns, ...meta }, spec }),
  );
  const prune = (...flags) =>
    lab.teardown([
      'prune',
      '-f',
      shop.dir,
      '-l',
      `fleet=${shop.ns}`,
      '--kinds',
      'ns,clusterroles,pv',
      '--yes',
      '-o',
      'json',
      ...flags,
    ]);

  const { json, stderr } = await prune('-n', shop.ns);
  expect(json).toMatchObject({ outcome: 'clean', receipt: { counts: { planned: 1, deleted: 1 } } });
  expect(stderr).toContain(`does not limit cluster-scoped kinds: ClusterRole ${lone.metadata.name}.`);
  expect(whyByName([...json.receipt.ignored, ...json.receipt.leftovers])).toEqual({
    [other.ns]: `the prune is limited to namespace ${shop.ns}`,
    [volume.metadata.name]: expect.stringContaining(`its claim is in namespace ${third.ns}`),
    [owner.metadata.name]: expect.stringContaining(`ConfigMap ${third.ns}/stale, which is outside`),
  });
  expect([await other.names(), await third.names(), await kube.get(lone)]).toEqual([
    ['stale', 'wanted'],
    ['stale', 'wanted'],
    undefined,
  ]);
  const [everywhere, unsaid] = await Promise.all([prune('--dry-run', '-A'), prune('--dry-run')]);
  expect(everywhere.json).toMatchObject({ outcome: 'planned', owned: 3, ignored: [] });
  expect(whyByName(unsaid.json.ignored)[other.ns]).toBe('the prune is limited to namespace default');
});

test.concurrent(
  'an unattended prune in one namespace leaves another, and respects a request for confirmation',
  async () => {
    const [shop, other] = await Promise.all([createShop(lab, { stale: [] }), createShop(lab)]);
    const meta = { labels: { fleet: shop.ns } };
    const { annotations } = applied(make.namespace(other.ns, meta)).metadata;
    await kube.patch(make.namespace(other.ns), { metadata: { ...meta, annotations } });
    const provider = { ...shop.provider, kinds: ['namespaces', 'configmaps'], selector: `fleet=${shop.ns}` };
    expect(await untilEnded(lab, await startUnattended(provider))).toMatchObject({
      outcome: 'clean',
      receipt: { counts: { planned: 0 }, ignored: [{ object: { name: other.ns } }] },
    });

    await kube.create(
      applied(shop.map('asks', { ...meta, annotations: { 'argocd.argoproj.io/sync-options': 'Prune=confirm' } })),
    );
    expect((await untilEnded(lab, await startUnattended(provider))).refusals).toMatchObject([{ guard: 'keep-marker' }]);
    expect([await shop.names(), await other.names()]).toEqual([
      ['asks', 'wanted'],
      ['stale', 'wanted'],
    ]);
  },
);

test.concurrent('pages are followed to their end or restarted, and a list that fails prunes nothing', async () => {
  const shop = await createShop(lab, { stale: ['stale-a', 'stale-b'] });
  const isOurs = ({ path, query }) => path.endsWith(`${shop.ns}/configmaps`) && query.has('labelSelector');
  const isLaterPage = (request) => isOurs(request) && request.query.has('continue');
  const status =
    (code) =>
    (_, { reply }) =>
      reply(code, { kind: 'Status', code, message: 'no second page' });
  const failing = proxy.intercept(isLaterPage, status(403));
  const expired = proxy.intercept(isLaterPage, status(410), { times: 1 });
  proxy.intercept(isOurs, ({ query }, { forward, reply }) => {
    if (!query.has('continue')) return reply(200, { metadata: { continue: 'first' }, items: [] });
    const token = query.get('continue').replace(/^first$/, '');
    return forward({ query: { ...Object.fromEntries(query), limit: '1', continue: token } });
  });

  const incomplete = await shop.prune(['--kubeconfig', proxy.kubeconfig]);
  expect(incomplete).toMatchObject({ code: 1, stderr: expect.stringContaining('could not be read to its end') });
  expect(await shop.names()).toHaveLength(3);

  failing.remove();
  expect((await shop.prune(['--kubeconfig', proxy.kubeconfig])).json.outcome).toBe('clean');
  expect(expired.hits).toBe(1);
  expect(await shop.names()).toEqual(['wanted']);
});

test.concurrent('an object that moves to another owner while its delete is on the way survives', async () => {
  const shop = await createShop(lab, { stale: ['stale', 'moving'] });
  const moved = proxy.intercept(
    ({ method, path }) => method === 'DELETE' && path.endsWith(`${shop.ns}/configmaps/moving`),
    () => kube.patch(shop.map('moving'), { metadata: { labels: { app: 'other' } } }),
    { times: 1 },
  );
  const { json } = await shop.prune();
  expect(moved.hits).toBe(1);
  expect(json).toMatchObject({ outcome: 'clean', receipt: { counts: { planned: 2, deleted: 1, left: 1 } } });
  expect(whyByName(json.receipt.leftovers)).toEqual({ moving: expect.stringContaining('another owner') });
  expect(await shop.names()).toEqual(['moving', 'wanted']);
});

test.concurrent('a round that is tried again spares a manifest that was restored in between', async () => {
  const shop = await createShop(lab, { stale: ['restored'] });
  const restoreAndFail = (_, { reply }) => {
    shop.desire(['wanted', 'restored']);
    reply(504, { kind: 'Status', code: 504, message: 'timed out' });
  };
  const isDelete = ({ method, path }) => method === 'DELETE' && path.endsWith(`${shop.ns}/configmaps/restored`);
  proxy.intercept(isDelete, restoreAndFail, { times: 1 });
  const id = await startUnattended(shop.provider);

  const { outcome, receipt } = await untilEnded(lab, id);
  expect([outcome, await shop.names()]).toEqual(['clean', ['restored', 'wanted']]);
  expect(whyByName(receipt.leftovers)).toEqual({ restored: expect.stringContaining('desired again') });
  expect(proxy.requests.filter(isDelete)).toHaveLength(1);
  // It was the retry that noticed, and not the recheck before a later round.
  expect(await historyText(lab, id)).toContain('What is desired has to be read again');
});

test.concurrent('a stuck wave holds back the next, and only the same sources can attach to it', async () => {
  const shop = await createShop(lab, { stale: ['stale', 'adopted'] });
  const widget = await kube.create(applied(make.custom(widgetCrd, shop.ns, 'held', { ...OURS, finalizers: [HOLD] })));
  const prune = (args) => shop.prune(args, { kinds: 'configmaps,widgets' });
  const { id } = (await prune(['--no-wait', '--stuck-after', '1s'])).json;
  await untilBlocked(lab, id, 'finalizer-pending');
  expect(await shop.names()).toEqual(['adopted', 'stale', 'wanted']);

  shop.desire(['wanted', 'stale']);
  expect(guardsOf(await prune([]))).toEqual(['changed-source']);
  shop.desire(['wanted']);
  const owner = make.ownedBy(await kube.get(shop.map('wanted')), { controller: true });
  await kube.patch(shop.map('adopted'), { metadata: { ownerReferences: [owner] } });
  const attached = await prune(['--release-finalizer', HOLD]);
  expect(attached.stderr).toContain(`Attached to ${id}`);
  expect((await untilEnded(lab, id)).outcome).toBe('forced');
  await kube.gone(widget);
  expect(await shop.names()).toEqual(['adopted', 'wanted']);
  expect((await lab.teardown(['list', '-n', shop.ns, '-v'])).stdout).toContain(id);
});

test.concurrent('more than half of the owned set is refused until the threshold is raised', async () => {
  const shop = await createShop(lab, { stale: numbered('stale', 6) });
  const refused = await shop.prune();
  expect([refused.code, guardsOf(refused)]).toEqual([3, ['prune-threshold']]);
  expect(await shop.names()).toHaveLength(7);
  expect((await shop.prune(['--threshold-count', '6'])).code).toBe(0);
  expect(await shop.names()).toEqual(['wanted']);
});

test.concurrent('a guard, or the lack of a confirmation, refuses the whole prune', async () => {
  const shop = await createShop(lab, { stale: ['stale', 'precious'] });
  const unconfirmed = await lab.teardown(['prune', '-f', shop.dir, ...shop.scope()]);
  expect(unconfirmed).toMatchObject({ code: 3, stderr: expect.stringContaining(`ConfigMap ${shop.ns}/stale`) });
  await kube.patch(shop.map('precious'), { metadata: { labels: { 'durable-teardown.dev/protect': 'true' } } });
  expect(guardsOf(await shop.prune())).toEqual(['protect-marker']);
  expect(await shop.names()).toHaveLength(3);
});

test.concurrent('in local mode, an object that is written back to its source while it waits survives', async () => {
  const shop = await createShop(lab, { stale: ['stale', 'back'] });
  const widget = await kube.create(applied(make.custom(widgetCrd, shop.ns, 'held', { ...OURS, finalizers: [HOLD] })));
  const running = shop.prune(['--local'], { kinds: 'configmaps,widgets' });
  await untilTerminating(lab, widget);
  shop.desire(['wanted', 'back']);
  await kube.patch(widget, { metadata: { finalizers: null } });
  const { json } = await running;
  expect(json.outcome).toBe('clean');
  expect(whyByName(json.receipt.leftovers)).toEqual({ back: expect.stringContaining('desired again') });
  expect(await shop.names()).toEqual(['back', 'wanted']);
});
