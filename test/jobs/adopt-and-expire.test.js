import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { installWidgetOperator } from '../lab/operator.js';
import { untilTerminating } from '../lab/stuck.js';
import { productWrites, readReport, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';
import { endOf, eventsOn, runsFor, startWatcher, workflowFor, writeConfig } from '../lab/watching.js';

const TTL = 'durable-teardown.dev/ttl';
const EXPIRES = 'durable-teardown.dev/expires';
const HOLD = 'example.com/hold';
const expired = { annotations: { [EXPIRES]: '2020-01-01' } };
const CAPPED = ['approved', 'aborted', 'terminated', 'dripping'];
let lab, kube, proxy, watcher;

beforeAll(async () => {
  lab = await startLab();
  kube = lab.kube;
  proxy = await lab.startProxy();
  await kube.createAll(['adopting', 'ours', 'theirs', 'unwatched', ...CAPPED].map((name) => make.namespace(name)));
  await kube.createAll(
    ['approved', 'aborted', 'terminated'].flatMap((ns) =>
      ['a', 'b', 'c'].map((name) => make.configMap(ns, name, expired)),
    ),
  );
  const config = writeConfig(lab, {
    adopt: [{ kinds: ['configmaps'], namespaces: ['adopt*'], selector: '!exempt', after: '1s' }],
    expire: [
      { kinds: ['namespaces'], selector: 'env=preview' },
      { kinds: ['cm'], namespaces: ['ours'] },
      { kinds: ['configmaps'], namespaces: ['theirs'], spellings: ['kube-janitor', 'kyverno'] },
      ...CAPPED.map((ns) => ({ kinds: ['configmaps'], namespaces: [ns], maxAtOnce: 2 })),
    ],
  });
  [watcher] = await Promise.all([startWatcher(lab, config), lab.startWorker(['--kubeconfig', proxy.kubeconfig])]);
});
afterAll(() => lab?.stop());

const namesIn = async (namespace) =>
  (await kube.list('v1', 'ConfigMap', { namespace }))
    .map(({ metadata }) => metadata.name)
    .filter((name) => name !== 'kube-root-ca.crt');
const untilEvent = (object, reason) =>
  until(reason, async () => (await eventsOn(lab, object)).find((event) => event.reason === reason));

async function batchFor(namespace) {
  const id = await until(`the batch for ${namespace}`, async () => {
    for await (const { workflowId, memo } of lab
      .temporalClient()
      .workflow.list({ query: "WorkflowId STARTS_WITH 'expire'" })) {
      if (memo.report.namespaces.includes(namespace)) return workflowId;
    }
  });
  return untilBlocked(lab, id, 'approval-needed');
}

describe('adoption', () => {
  async function stuck(namespace, name, meta) {
    const object = await kube.create(make.configMap(namespace, name, { finalizers: [HOLD], ...meta }));
    await kube.delete(object);
    return object;
  }

  test.concurrent('diagnoses and parks what is in scope, forces nothing, and ends when the object goes', async () => {
    const ignored = await Promise.all([
      stuck('unwatched', 'elsewhere'),
      stuck('adopting', 'exempt', { labels: { exempt: 'yes' } }),
    ]);
    const object = await stuck('adopting', 'held', { labels: { 'durable-teardown.dev/protect': 'true' } });
    const id = await workflowFor(lab, object, 'delete');
    expect(await untilBlocked(lab, id)).toMatchObject({
      trigger: 'adopted',
      blockers: [{ cause: 'finalizer-pending', finalizer: HOLD }],
    });
    expect(productWrites(lab, 'adopting').filter(({ name }) => name === 'held')).toEqual([]);
    expect(await Promise.all(ignored.map((other) => runsFor(lab, other, 'delete')))).toEqual([[], []]);
    await kube.patch(object, { metadata: { finalizers: null } });
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
  });

  test.concurrent('is the teardown that the command line attaches to', async () => {
    const object = await stuck('adopting', 'released');
    const id = await workflowFor(lab, object, 'delete');
    const { json } = await lab.teardown([
      'delete',
      'cm/released',
      '-n',
      'adopting',
      '--release-finalizer',
      HOLD,
      '--yes',
      '-o',
      'json',
    ]);
    expect([json.id, json.outcome, await kube.get(object)]).toEqual([id, 'forced', undefined]);
  });

  test.concurrent('marks an object whose teardown is aborted', async () => {
    const object = await stuck('adopting', 'given-up');
    const id = await workflowFor(lab, object, 'delete');
    await lab.temporalClient().workflow.getHandle(id).signal('abort');
    expect((await untilEnded(lab, id)).outcome).toBe('incomplete');
    expect((await kube.get(object)).metadata).toMatchObject({
      finalizers: [HOLD],
      annotations: { 'durable-teardown.dev/aborted.adopt': expect.any(String) },
    });
  });
});

describe('expiry', () => {
  test.concurrent('tears a namespace down in order', async () => {
    const operator = await installWidgetOperator(lab, { namespace: 'preview' });
    const namespace = await kube.patch(make.namespace('preview'), {
      metadata: { labels: { env: 'preview' }, annotations: { [TTL]: '1s' } },
    });
    expect(await endOf(lab, namespace, 'delete')).toMatchObject({ outcome: 'clean', trigger: 'expired' });
    expect([operator.external.size, await kube.get(namespace)]).toEqual([0, undefined]);
  });

  test.concurrent("takes only what is due, and other tools' spellings only where they are switched on", async () => {
    const marks = {
      janitor: { annotations: { 'janitor/ttl': '0s' } },
      'janitor-date': { annotations: { 'janitor/expires': '2020-01-31T20:40' } },
      kyverno: { labels: { 'cleanup.kyverno.io/ttl': '2020-01-31T204000Z' } },
      later: { annotations: { [TTL]: '1w' } },
      forever: { annotations: { [TTL]: 'forever' } },
    };
    await kube.createAll(
      ['ours', 'theirs'].flatMap((ns) => Object.entries(marks).map(([name, meta]) => make.configMap(ns, name, meta))),
    );
    const outside = await kube.create(make.configMap('unwatched', 'due', expired));
    const last = await Promise.all(
      ['ours', 'theirs'].map((ns) => kube.create(make.configMap(ns, 'soon', { annotations: { [TTL]: '3s' } }))),
    );
    await Promise.all(last.map(kube.gone));
    await until('the others to go', async () => (await namesIn('theirs')).length === 2);
    expect(await namesIn('theirs')).toEqual(['forever', 'later']);
    expect(await namesIn('ours')).toEqual(expect.arrayContaining(Object.keys(marks)));
    expect(await kube.get(outside)).toBeDefined();
  });

  test.concurrent(
    'gives an Event, and deletes nothing, for a TTL that cannot be read or a guard that refuses',
    async () => {
      const unreadable = await kube.create(
        make.configMap('ours', 'unreadable', { annotations: { [TTL]: '30', ...expired.annotations } }),
      );
      const guarded = await kube.create(
        make.configMap('ours', 'guarded', { ...expired, labels: { 'durable-teardown.dev/protect': 'true' } }),
      );
      expect((await untilEvent(unreadable, 'ExpiryUnreadable')).message).toContain('"30" cannot be read');
      expect((await untilEvent(guarded, 'ExpiryRefused')).message).toContain('durable-teardown.dev/protect');
      expect(await Promise.all([unreadable, guarded].map((object) => runsFor(lab, object, 'delete')))).toEqual([
        [],
        [],
      ]);
      expect(await namesIn('ours')).toEqual(expect.arrayContaining(['guarded', 'unreadable']));
    },
  );

  test.concurrent('spares an object whose time is extended just before the delete', async () => {
    const manifest = make.configMap('ours', 'extended', expired);
    const extend = () => kube.patch(manifest, { metadata: { annotations: { [EXPIRES]: '2999-01-01' } } });
    const rule = proxy.intercept(({ method, path }) => method === 'DELETE' && path.endsWith('/extended'), extend);
    const object = await kube.create(manifest);
    const { blockers } = await untilBlocked(lab, await workflowFor(lab, object, 'delete'), 'protected');
    expect(blockers[0].message).toContain('no longer marked as expired');
    expect([rule.hits, (await kube.get(object)).metadata.deletionTimestamp]).toEqual([1, undefined]);
  });

  test.concurrent('above the cap waits for one approval of that plan', async () => {
    const { id, plan } = await batchFor('approved');
    expect(await namesIn('approved')).toEqual(['a', 'b', 'c']);
    const { json } = await lab.teardown(['approve', id, '--plan', plan, '--timeout', '1m', '-o', 'json']);
    expect([json.outcome, await namesIn('approved')]).toEqual(['clean', []]);
  });

  test.concurrent('that is aborted keeps its objects, and later ones expire as usual', async () => {
    const { id } = await batchFor('aborted');
    await lab.temporalClient().workflow.getHandle(id).signal('abort');
    expect((await untilEnded(lab, id)).outcome).toBe('incomplete');
    await kube.gone(await kube.create(make.configMap('aborted', 'next', expired)));
    expect(await namesIn('aborted')).toEqual(['a', 'b', 'c']);
  });

  test.concurrent('that is terminated keeps its objects too', async () => {
    await lab
      .temporalClient()
      .workflow.getHandle((await batchFor('terminated')).id)
      .terminate();
    await kube.gone(await kube.create(make.configMap('terminated', 'next', expired)));
    const isMarked = async (name) =>
      (await kube.get(make.configMap('terminated', name))).metadata.annotations['durable-teardown.dev/aborted.expire'];
    await until('the marks', async () => (await Promise.all(['a', 'b', 'c'].map(isMarked))).every(Boolean));
    expect(await namesIn('terminated')).toEqual(['a', 'b', 'c']);
  });

  test.concurrent('does not take up a teardown that a person started and terminated', async () => {
    const ns = make.uniqueName('preview');
    const [namespace, held] = await kube.createAll([
      make.namespace(ns, { labels: { env: 'preview' } }),
      make.configMap(ns, 'held', { finalizers: [HOLD] }),
    ]);
    const id = await startTeardown(lab, [`namespace/${ns}`]);
    await untilTerminating(lab, held);
    await lab.temporalClient().workflow.getHandle(id).terminate();
    await kube.patch(namespace, { metadata: expired });
    await until(
      'the mark',
      async () => (await kube.get(namespace)).metadata.annotations['durable-teardown.dev/aborted.expire'],
    );
    expect(await runsFor(lab, namespace, 'delete')).toHaveLength(1);
  });

  test.concurrent('leaves what an abort kept, even if its TTL could not be read at the time', async () => {
    const [held, kept] = await kube.createAll([
      make.deployment('ours', 'first-wave', { finalizers: [HOLD], replicas: 0 }),
      make.configMap('ours', 'mistyped', { annotations: { [TTL]: '1' } }),
    ]);
    const id = await startTeardown(lab, ['deployment/first-wave', 'cm/mistyped', '-n', 'ours']);
    await untilTerminating(lab, held);
    await lab.temporalClient().workflow.getHandle(id).signal('abort');
    await untilEnded(lab, id);

    const { metadata } = await kube.patch(kept, { metadata: { annotations: { [TTL]: '1s' } } });
    expect(metadata.annotations['durable-teardown.dev/aborted.expire']).toBeDefined();
    await kube.gone(await kube.create(make.configMap('ours', 'after-mistyped', { annotations: { [TTL]: '2s' } })));
    expect(await namesIn('ours')).toContain('mistyped');
  });

  test.concurrent('counts objects that expire one after another towards the cap', async () => {
    for (const name of ['a', 'b']) await kube.gone(await kube.create(make.configMap('dripping', name, expired)));
    await kube.create(make.configMap('dripping', 'c', expired));
    expect((await batchFor('dripping')).receipt.counts.planned).toBe(1);
    expect(await namesIn('dripping')).toEqual(['c']);
  });
});

test('more expired objects than one plan may hold wait for approval in turns', async () => {
  const names = ['a', 'b', 'c', 'd', 'e', 'f'];
  await kube.createAll([make.namespace('many'), ...names.map((name) => make.configMap('many', name, expired))]);
  const expire = [{ kinds: ['configmaps'], namespaces: ['many'], maxAtOnce: 2 }];
  const limited = await startWatcher(lab, writeConfig(lab, { expire, guards: { maxObjects: 4 } }));

  for (const left of [6, 3]) {
    const { id, plan, receipt } = await batchFor('many');
    expect([receipt.counts.planned, (await namesIn('many')).length]).toEqual([3, left]);
    await lab.temporalClient().workflow.getHandle(id).signal('approve', { plan });
    await until('another batch, or none', async () => {
      const report = await readReport(lab, id);
      return left === 3 ? report.outcome === 'clean' : report.plan !== plan;
    });
  }
  expect(await namesIn('many')).toEqual([]);
  await limited.kill();
});

test('the watcher stops in good order', async () => {
  expect((await watcher.kill('SIGTERM')).code).toBe(0);
});
