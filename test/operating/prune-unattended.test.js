import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { AMEND_UPDATE, DEFAULT_TIMING } from '../../dist/model/execution/protocol.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { applied, createShop, numbered, OURS, whyByName } from '../lab/pruning.js';
import { HOLD } from '../lab/signalling.js';
import { untilTerminating } from '../lab/stuck.js';
import { histories, historyText, readReport, untilBlocked, untilEnded } from '../lab/teardowns.js';
import { startWatcher, workflowFor, writeConfig } from '../lab/watching.js';

const releaseCrd = make.crd({ group: 'example.com', kind: 'Release' });
const MANY = numbered('stale', 6);
const shops = {};
let lab, kube, config;

beforeAll(async () => {
  lab = await startLab();
  kube = lab.kube;
  for (const name of ['timed', 'empty', 'broken', 'manual', 'rule']) shops[name] = await createShop(lab);
  for (const name of ['large', 'mended', 'large-rule']) shops[name] = await createShop(lab, { stale: MANY });
  const entry = (name, every) => ({ name, every, provider: shops[name].provider });
  const rule = (name) => ({
    name,
    kinds: ['releases.example.com'],
    finalizer: `example.com/${name}`,
    retry: { attempts: 2, interval: '100ms' },
    cleanup: { type: 'prune', provider: shops[name].provider },
  });
  config = writeConfig(lab, {
    prune: [
      entry('timed', '3s'),
      entry('manual'),
      ...['empty', 'broken', 'large', 'mended'].map((name) => entry(name, '3650d')),
    ],
    rules: [rule('rule'), rule('large-rule')],
  });
  await kube.installCrd(releaseCrd);
  const [watcher] = await Promise.all([startWatcher(lab, config), lab.startWorker()]);
  await watcher.waitForOutput(/prune:mended/);
});
afterAll(() => lab?.stop());

const scheduleOf = (name) =>
  lab.temporalClient().schedule.getHandle(`teardown-schedule:${lab.clusterId}:prune:${name}`);
const signal = (id, name, input) =>
  lab
    .temporalClient()
    .workflow.getHandle(id)
    .executeUpdate(name, { args: [input] });

async function runNow(name) {
  await scheduleOf(name).trigger();
  const { action } = await until('a run', async () => (await scheduleOf(name).describe()).info.recentActions[0]);
  return action.workflow.workflowId;
}

async function startInShortRuns(shop, timing) {
  const id = make.uniqueName('prune');
  const request = {
    subject: { target: 'prune shop', cluster: lab.clusterId, kinds: [], namespaces: [] },
    job: { provider: { ...shop.provider, fieldManagers: [] }, threshold: { percent: 50, count: 5 } },
    permits: [],
    timing: { ...DEFAULT_TIMING, eventsPerRun: 15, ...timing },
    temporalFlags: [],
  };
  const taskQueue = `teardown:${lab.clusterId}`;
  await lab.temporalClient().workflow.start('prune', { workflowId: id, taskQueue, args: [request] });
  return id;
}

async function deleteRelease(name) {
  const release = await kube.create(
    make.custom(releaseCrd, shops[name].ns, name, { finalizers: [`example.com/${name}`] }),
  );
  await kube.delete(release);
  return { release, id: await workflowFor(lab, release) };
}

test.concurrent('a schedule prunes again and again, reading its sources each time', async () => {
  const shop = shops.timed;
  await kube.gone(shop.map('stale'));
  shop.desire(['next']);
  await kube.create(applied(shop.map('next')));
  await kube.gone(shop.map('wanted'));
  await scheduleOf('timed').pause();
  expect(await shop.names()).toEqual(['next']);
});

test.concurrent.each([
  ['empty', '', 'empty-source'],
  ['broken', 'kind: [', 'unreadable-source'],
])('a scheduled run whose source is %s is refused', async (name, text, guard) => {
  writeFileSync(join(shops[name].dir, 'more.yaml'), text);
  const id = await runNow(name);
  expect(await untilEnded(lab, id)).toMatchObject({ id, outcome: 'refused', refusals: [{ guard }] });
  expect(await shops[name].names()).toEqual(['stale', 'wanted']);
});

test.concurrent(
  'a large prune waits, and its approval covers that plan alone, less what is desired again',
  async () => {
    const shop = shops.large;
    const id = await runNow('large');
    const { plan, blockers } = await untilBlocked(lab, id, 'approval-needed');
    expect(blockers[0].message).toContain('6 of 7');
    expect(blockers[0].evidence.join()).toContain('stale-5');
    expect(await signal(id, 'approve', { plan: '000000000000' })).toMatchObject({ accepted: false });
    expect(await shop.names()).toHaveLength(7);

    await kube.createAll(['late-a', 'late-b'].map((name) => applied(shop.map(name))));
    shop.desire(['wanted', 'stale-0']);
    expect((await lab.teardown(['approve', id, '--plan', plan, '--no-wait'])).code).toBe(0);
    const { outcome, receipt } = await untilEnded(lab, id);
    expect([outcome, receipt.counts.deleted]).toEqual(['clean', 5]);
    expect(whyByName(receipt.leftovers)).toEqual({ 'stale-0': expect.stringContaining('desired again') });
    expect(await shop.names()).toEqual(['late-a', 'late-b', 'stale-0', 'wanted']);
  },
);

test.concurrent('retry withdraws a waiting plan, and a mended source ends the wait unasked', async () => {
  const shop = shops.mended;
  const id = await runNow('mended');
  const first = await untilBlocked(lab, id, 'approval-needed');
  await kube.create(applied(shop.map('late')));
  await signal(id, 'retry', {});
  await until('a new plan', async () => (await readReport(lab, id)).plan !== first.plan);
  expect(await signal(id, 'approve', { plan: first.plan })).toMatchObject({ accepted: false });

  shop.desire(['wanted', ...MANY]);
  expect((await untilEnded(lab, id)).outcome).toBe('clean');
  expect(await shop.names()).toEqual([...MANY, 'wanted']);
});

test.concurrent('a prune without an interval runs only by name', async () => {
  await expect(scheduleOf('manual').describe()).rejects.toThrow(/not found/i);
  expect((await lab.teardown(['prune', 'manual', '--config', config, '--yes'])).code).toBe(0);
  expect(await shops.manual.names()).toEqual(['wanted']);
});

test.concurrent('a rule keeps its finalizer while its source is unreadable, and releases after the prune', async () => {
  const shop = shops.rule;
  writeFileSync(join(shop.dir, 'all.yaml'), 'null');
  const { release, id } = await deleteRelease('rule');
  const { blockers } = await untilBlocked(lab, id, 'cleanup-failing');
  expect(blockers[0].evidence[0]).toContain('null');
  expect(await shop.names()).toEqual(['stale', 'wanted']);

  shop.desire(['wanted']);
  await signal(id, 'retry', {});
  expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 1, left: 0 } } });
  await kube.gone(release);
  expect(await shop.names()).toEqual(['wanted']);
});

test.concurrent("a rule's large prune waits for approval, and an abort leaves everything", async () => {
  const { release, id } = await deleteRelease('large-rule');
  await untilBlocked(lab, id, 'approval-needed');
  await signal(id, 'abort', {});
  expect((await untilEnded(lab, id)).outcome).toBe('incomplete');
  expect((await kube.get(release)).metadata.finalizers).toEqual(['example.com/large-rule']);
  expect(await shops['large-rule'].names()).toHaveLength(7);
});

test.concurrent(
  'a source that breaks after approval stops a plan of many pages, which then spans several runs',
  async () => {
    const stale = numbered('x'.repeat(200), 250);
    const shop = await createShop(lab, { stale });
    const id = await startInShortRuns(shop);
    const { plan } = await untilBlocked(lab, id, 'approval-needed');
    writeFileSync(join(shop.dir, 'all.yaml'), 'null');
    await lab.temporalClient().workflow.getHandle(id).signal('approve', { plan });
    const { blockers } = await untilBlocked(lab, id, 'api-unavailable');
    expect(blockers[0].evidence[0]).toContain('all.yaml');
    expect(await shop.names()).toHaveLength(251);

    shop.desire(['wanted']);
    await lab.temporalClient().workflow.getHandle(id).signal('retry');
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 250 } } });
    expect(await shop.names()).toEqual(['wanted']);
    expect((await histories(lab, id)).length).toBeGreaterThan(1);
    expect(await historyText(lab, id)).toContain('pagePrefix');
  },
);

test.concurrent('a new --stuck-after applies in a later run', async () => {
  const shop = await createShop(lab, { stale: [] });
  const held = await kube.create(applied(shop.map('held', { finalizers: [HOLD] })));
  const id = await startInShortRuns(shop, { stuckAfterMs: 3_600_000 });
  await untilTerminating(lab, held);
  expect((await histories(lab, id)).length).toBeGreaterThan(1);

  await signal(id, AMEND_UPDATE, { by: 'ops', releaseFinalizers: [HOLD], stuckAfterMs: 200 });
  expect([(await untilEnded(lab, id)).outcome, await shop.names()]).toEqual(['forced', ['wanted']]);
});

test.concurrent('a prune goes on after it has deleted the CRD of one of its kinds', async () => {
  const shop = await createShop(lab);
  const crd = make.crd({ group: 'pruned.example.com', kind: 'Gizmo', ...OURS });
  await kube.installCrd(applied(crd));
  await kube.create(applied(make.custom(crd, shop.ns, 'blue', OURS)));
  const { json } = await shop.prune(['--timeout', '2m'], { kinds: 'configmaps,gizmos,customresourcedefinitions' });
  expect(json).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 3, left: 0 } } });
  expect([await shop.names(), await kube.get(crd)]).toEqual([['wanted'], undefined]);
});
