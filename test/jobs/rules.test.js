import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { DEFAULT_TIMING } from '../../dist/model/execution/protocol.js';
import { loadConfig } from '../../dist/starters/input/config.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { serveOnly } from '../lab/serving.js';
import { eventsOf } from '../lab/signalling.js';
import { untilTerminating } from '../lab/stuck.js';
import { productWrites, readReport, startTeardown, untilBlocked, untilEnded, untilReport } from '../lab/teardowns.js';
import { endOf, logOf, runsFor, startWatcher, workflowFor, writeConfig } from '../lab/watching.js';

const example = (file) => fileURLToPath(new URL(`../../examples/own-workflow/${file}`, import.meta.url));
const tenantCrd = make.crd({ group: 'example.com', kind: 'Tenant' });
const TENANT = 'example.com/tenant';
const GADGETS = 'gadgets.optional.example.org';
const HOLD = 'example.com/hold';
// COMMAND_TYPE_FAIL_WORKFLOW_EXECUTION, in Temporal's protocol.
const FAIL_WORKFLOW = 5;
const finalizerOf = (rule) => `example.com/${rule}`;
let lab, kube, proxy, watcher, config, scratch;

const rule = (name, cleanup, rest) => ({
  name,
  kinds: ['tenants.example.com'],
  finalizer: finalizerOf(name),
  retry: { attempts: 2, interval: '100ms' },
  cleanup,
  ...rest,
});
const dependants = { type: 'dependants', kinds: ['configmaps', 'deployments', 'namespaces'], label: TENANT };
const unserved = { type: 'workflow', workflowType: 'nobodyRunsThis', taskQueue: 'nobody', timeout: '500ms' };

beforeAll(async () => {
  lab = await startLab();
  kube = lab.kube;
  [proxy] = await Promise.all([lab.startProxy(), kube.installCrd(tenantCrd)]);
  scratch = join(lab.dir, 'scratch');
  const userWorker = spawn(process.execPath, [example('worker.js'), scratch], { env: lab.env, stdio: 'ignore' });
  lab.onStop(() => userWorker.kill('SIGKILL'));
  config = writeConfig(lab, {
    rules: [
      rule('dependants', dependants),
      rule('patient', dependants, { headStart: '1h' }),
      rule('brief', dependants, { headStart: '1s' }),
      rule('failing', unserved),
      rule('misspelt', { ...dependants, kinds: ['configmaps', 'secerts'] }, { onExhausted: 'release' }),
      rule('optional', { ...dependants, kinds: ['configmaps', GADGETS] }, { optionalKinds: [GADGETS] }),
      rule('added', dependants, { addFinalizer: true, selector: 'managed=yes' }),
      ...parse(readFileSync(example('teardown.yaml'), 'utf8')).rules,
    ],
  });
  [watcher] = await Promise.all([startWatcher(lab, config), lab.startWorker(['--kubeconfig', proxy.kubeconfig])]);
});
afterAll(() => lab?.stop());

const newNamespace = async (meta) => (await kube.create(make.namespace(make.uniqueName('ns'), meta))).metadata.name;

async function newTenant(ruleName, meta) {
  const name = make.uniqueName('tenant');
  const tenant = await kube.create(
    make.custom(tenantCrd, await newNamespace(), name, {
      finalizers: ruleName ? [finalizerOf(ruleName)] : [],
      ...meta,
    }),
  );
  return { tenant, ns: tenant.metadata.namespace, labels: { [TENANT]: name } };
}

const untilHolds = (object, finalizer) =>
  until(`${finalizer} to be added`, async () => (await kube.get(object)).metadata.finalizers?.includes(finalizer));

/** Deletes `tenant`. The test starts its cleanup, since the watcher's are stuck only after a minute. */
async function unwatchedCleanup(tenant, itsRule, { crd = tenantCrd, timing } = {}) {
  const { group, names } = crd.spec;
  const { rules } = await loadConfig(writeConfig(lab, { rules: [itsRule] }));
  await kube.delete(tenant);
  const { namespace, name, uid } = tenant.metadata;
  const type = { group, version: 'v1', kind: names.kind, plural: names.plural, namespaced: true };
  const request = {
    rule: rules[0],
    object: { type, namespace, name, uid },
    trigger: 'deleted',
    subject: { target: name, cluster: lab.clusterId, kinds: [], namespaces: [] },
    timing: { ...DEFAULT_TIMING, stuckAfterMs: 200, ...timing },
    temporalFlags: [],
  };
  const { workflow } = lab.temporalClient();
  const id = `cleanup:${name}`;
  const start = () =>
    workflow.start('cleanup', { workflowId: id, taskQueue: `teardown:${lab.clusterId}`, args: [request] });
  return { id, start, handle: workflow.getHandle(id) };
}

const retry = (id) => lab.temporalClient().workflow.getHandle(id).signal('retry');

describe('dependants', () => {
  test.concurrent('go in order across namespaces before the release, and nothing else does', async () => {
    const { tenant, ns, labels } = await newTenant('dependants');
    const [elsewhere, owned] = await Promise.all([newNamespace(), newNamespace({ labels })]);
    const going = [
      make.configMap(ns, 'near', { labels }),
      make.configMap(elsewhere, 'far', { labels }),
      make.deployment(elsewhere, 'app', { labels }),
    ];
    const staying = [
      make.configMap(elsewhere, 'foreign', { labels: { [TENANT]: 'another' } }),
      make.configMap(elsewhere, 'plain'),
    ];
    await kube.createAll([...going, ...staying]);
    await kube.patch(make.namespace(ns), { metadata: { labels } });
    await kube.delete(tenant);
    const { outcome, receipt } = await endOf(lab, tenant);

    expect(outcome).toBe('clean');
    expect(await Promise.all([...going, make.namespace(owned), tenant].map(kube.get))).toEqual(
      Array(5).fill(undefined),
    );
    expect((await Promise.all(staying.map(kube.get))).map(({ metadata }) => metadata.name)).toEqual([
      'foreign',
      'plain',
    ]);
    expect(receipt.leftovers).toMatchObject([{ object: { kind: 'Namespace', name: ns } }]);
    const deleted = productWrites(lab, elsewhere)
      .filter(({ verb }) => verb === 'delete')
      .map(({ name }) => name);
    expect([deleted[0], deleted.at(-1)]).toEqual(['app', 'far']);
  });

  test.concurrent('one that arrives during the cleanup goes too', async () => {
    const { tenant, ns, labels } = await newTenant('dependants');
    const slow = await kube.create(make.configMap(ns, 'slow', { labels, finalizers: [HOLD] }));
    await kube.delete(tenant);
    await untilTerminating(lab, slow);
    const late = await kube.create(make.configMap(ns, 'late', { labels }));
    expect(await kube.get(tenant)).toBeDefined();
    await kube.patch(slow, { metadata: { finalizers: null } });
    expect(await endOf(lab, tenant)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 2 } } });
    expect(await kube.get(late)).toBeUndefined();
  });

  async function stuckInFirstWave() {
    const { tenant, ns, labels } = await newTenant('dependants');
    const [slow, map] = await Promise.all(
      [
        make.deployment(ns, 'slow', { labels, finalizers: [HOLD], replicas: 0 }),
        make.configMap(ns, 'later', { labels }),
      ].map(kube.create),
    );
    await kube.delete(tenant);
    await untilTerminating(lab, slow);
    return { tenant, map, unstick: () => kube.patch(slow, { metadata: { finalizers: null } }) };
  }

  test.concurrent('one that moves to another owner before its turn stays', async () => {
    const { tenant, map, unstick } = await stuckInFirstWave();
    await kube.patch(map, { metadata: { labels: { [TENANT]: 'another' } } });
    await unstick();
    expect(await endOf(lab, tenant)).toMatchObject({ outcome: 'clean', receipt: { leftovers: [] } });
    expect(await kube.get(map)).toBeDefined();
  });

  test.concurrent('no more go once someone else has released the owner, and the receipt lists them', async () => {
    const { tenant, map, unstick } = await stuckInFirstWave();
    await kube.patch(tenant, { metadata: { finalizers: null } });
    await unstick();
    expect(await endOf(lab, tenant)).toMatchObject({
      outcome: 'forced',
      receipt: { leftovers: [{ object: { name: 'later' } }] },
    });
    expect(await kube.get(map)).toBeDefined();
  });

  test.concurrent('no more go once a namesake has appeared, and the rest go when it has gone', async () => {
    const { tenant, map, unstick } = await stuckInFirstWave();
    const namesake = await kube.create(make.custom(tenantCrd, await newNamespace(), tenant.metadata.name));
    await unstick();
    const { id, blockers } = await untilBlocked(lab, await workflowFor(lab, tenant), 'cleanup-failing');
    expect([blockers[0].evidence[0], await kube.get(map)]).toEqual([
      expect.stringContaining(namesake.metadata.namespace),
      map,
    ]);

    await kube.delete(namesake);
    await retry(id);
    expect([(await untilEnded(lab, id)).outcome, await kube.get(map)]).toEqual(['clean', undefined]);
  });

  test.concurrent('a round that has begun deletes nothing once a namesake has appeared', async () => {
    const { tenant, ns, labels } = await newTenant('dependants');
    const map = await kube.create(make.configMap(ns, 'whose', { labels }));
    const arrival = proxy.intercept(
      ({ path }) => path.includes(`/${ns}/`),
      async () => {
        const handle = lab.temporalClient().workflow.getHandle(await workflowFor(lab, tenant));
        if ((await handle.describe()).raw.pendingActivities[0]?.activityType.name !== 'deleteWave') return;
        arrival.remove();
        await kube.create(make.custom(tenantCrd, await newNamespace(), tenant.metadata.name));
      },
    );
    await kube.delete(tenant);
    await untilBlocked(lab, await workflowFor(lab, tenant), 'cleanup-failing');
    expect(await kube.get(map)).toEqual(map);
  });

  test.concurrent('a misspelt kind blocks, even where the rule releases when its retries run out', async () => {
    const { tenant, ns, labels } = await newTenant('misspelt');
    const map = await kube.create(make.configMap(ns, 'waiting', { labels }));
    await kube.delete(tenant);
    const { blockers } = await untilBlocked(lab, await workflowFor(lab, tenant), 'cleanup-failing');
    expect(blockers[0].evidence[0]).toMatch(/no kind "secerts". Did you mean "secrets".*optionalKinds/);
    expect([(await kube.get(tenant)).metadata.finalizers, await kube.get(map)]).toEqual([
      [finalizerOf('misspelt')],
      map,
    ]);
  });

  test.concurrent('an optional kind need not be installed, and the receipt names it', async () => {
    const { tenant, ns, labels } = await newTenant('optional');
    const map = await kube.create(make.configMap(ns, 'going', { labels }));
    await kube.delete(tenant);
    expect(await endOf(lab, tenant)).toMatchObject({ outcome: 'clean', receipt: { unverified: [{ what: GADGETS }] } });
    expect([await kube.get(tenant), await kube.get(map)]).toEqual([undefined, undefined]);
  });

  test.concurrent('a protected one holds back all, and a skip ends forced with them listed', async () => {
    const { tenant, ns, labels } = await newTenant('dependants');
    const maps = [
      make.configMap(ns, 'kept', { labels: { ...labels, 'durable-teardown.dev/protect': 'true' } }),
      make.configMap(ns, 'other', { labels }),
    ];
    await kube.createAll(maps);
    await kube.delete(tenant);
    const id = await workflowFor(lab, tenant);
    await untilBlocked(lab, id, 'protected');
    const { code, json } = await lab.teardown(['skip', id, '--reason', 'they stay', '--timeout', '1m', '-o', 'json']);
    expect([code, json.outcome]).toEqual([0, 'forced']);
    expect(json.receipt.leftovers.map(({ object }) => object.name)).toEqual(['kept', 'other']);
    expect((await Promise.all(maps.map(kube.get))).map(({ metadata }) => metadata.deletionTimestamp)).toEqual([
      undefined,
      undefined,
    ]);
    expect(await kube.get(tenant)).toBeUndefined();
  });

  test.concurrent('none goes while a namesake in another namespace could be their owner', async () => {
    const { tenant, ns, labels } = await newTenant('dependants');
    await kube.create(make.custom(tenantCrd, await newNamespace(), tenant.metadata.name));
    const map = await kube.create(make.configMap(ns, 'whose', { labels }));
    await kube.delete(tenant);
    const { blockers } = await untilBlocked(lab, await workflowFor(lab, tenant), 'cleanup-failing');
    expect(blockers[0].evidence[0]).toContain('namespaceLabel');
    expect(await kube.get(map)).toBeDefined();
  });
});

describe('a second pass over dependants', () => {
  const unstick = (object) => kube.patch(object, { metadata: { finalizers: null } });

  test.concurrent('is not cut short by a skip in the first, whose object has gone since', async () => {
    const { tenant, ns, labels } = await newTenant('passes');
    const held = { labels, finalizers: [HOLD] };
    const first = await kube.createAll(['skipped', 'awaited'].map((name) => make.configMap(ns, name, held)));
    const { id, start, handle } = await unwatchedCleanup(tenant, rule('passes', dependants));
    await start();
    await untilReport(lab, id, 'both blockers', ({ blockers }) => blockers.length === 2);
    await handle.signal('skip', { uid: first[0].metadata.uid, reason: 'only this one' });
    await untilReport(lab, id, 'the skip', ({ receipt }) => receipt.decisions.length === 1);

    const [slow, moving] = await kube.createAll([
      make.deployment(ns, 'slow', { ...held, replicas: 0 }),
      make.configMap(ns, 'moving', { labels }),
    ]);
    for (const object of first) await unstick(object);
    await untilTerminating(lab, slow);
    await kube.patch(moving, { metadata: { labels: { [TENANT]: 'another' } } });
    const last = await kube.create(make.configMap(ns, 'last', { labels }));
    await unstick(slow);

    expect((await untilEnded(lab, id)).receipt.decisions).toMatchObject([{ action: 'skip' }]);
    expect(await Promise.all([last, tenant, moving].map(kube.get))).toEqual([undefined, undefined, expect.anything()]);
  });

  test.concurrent('that cannot be verified does not count the first again', async () => {
    const { tenant, ns, labels } = await newTenant('dependants');
    const held = (name) => kube.create(make.configMap(ns, name, { labels, finalizers: [HOLD] }));
    const first = await held('first');
    await kube.delete(tenant);
    await untilTerminating(lab, first);
    const second = await held('second');
    await unstick(first);
    await untilTerminating(lab, second);

    proxy.intercept(
      ({ path }) => path.includes(`/${ns}/configmaps`),
      (_, { reply }) => reply(500, { message: 'down' }),
    );
    const id = await workflowFor(lab, tenant);
    await lab.temporalClient().workflow.getHandle(id).signal('abort');
    const { outcome, receipt } = await untilEnded(lab, id);
    expect([outcome, receipt.counts.deleted]).toEqual(['incomplete', 1]);
    expect(receipt.unverified).toContainEqual({ what: expect.any(String), why: expect.stringContaining('down') });
  });
});

describe('a head start', () => {
  test.concurrent('lets the operator release first, and that is recorded', async () => {
    const { tenant, ns, labels } = await newTenant('patient');
    const map = await kube.create(make.configMap(ns, 'theirs', { labels }));
    await kube.delete(tenant);
    const id = await workflowFor(lab, tenant);
    await kube.patch(tenant, { metadata: { finalizers: null } });
    expect(await untilEnded(lab, id)).toMatchObject({
      outcome: 'clean',
      note: expect.stringContaining('released example.com/patient first'),
    });
    expect(await kube.get(map)).toBeDefined();
    expect(productWrites(lab, ns)).toEqual([]);
  });

  test.concurrent('ends, and then the rule cleans up', async () => {
    const { tenant, ns, labels } = await newTenant('brief');
    const map = await kube.create(make.configMap(ns, 'ours', { labels }));
    await kube.delete(tenant);
    await kube.gone(tenant);
    expect(await kube.get(map)).toBeUndefined();
  });
});

describe("a user's own workflow", () => {
  test.concurrent('in the example removes its folder before the ConfigMap goes', async () => {
    const map = await kube.create(
      make.configMap(await newNamespace(), 'job', { labels: { 'example.com/scratch-space': 'yes' } }),
    );
    const folder = join(scratch, `scratch-${map.metadata.uid}`);
    mkdirSync(folder, { recursive: true });
    await untilHolds(map, 'example.com/scratch-space');
    await kube.delete(map);
    await kube.gone(map);
    expect(existsSync(folder)).toBe(false);
    expect((await endOf(lab, map)).outcome).toBe('clean');
  });

  test.concurrent('that nobody runs blocks, and once aborted stays so until a person restarts it', async () => {
    const { tenant } = await newTenant('failing');
    const mark = 'durable-teardown.dev/aborted.failing';
    await kube.delete(tenant);
    const id = await workflowFor(lab, tenant);
    expect((await untilBlocked(lab, id, 'cleanup-failing')).blockers[0].evidence[0]).toContain('task queue nobody');
    expect((await lab.teardown(['abort', id])).code).toBe(0);
    expect(await untilEnded(lab, id)).toMatchObject({
      outcome: 'incomplete',
      receipt: { leftovers: [{ finalizers: [finalizerOf('failing')] }, {}] },
    });
    expect((await kube.get(tenant)).metadata.annotations[mark]).toBeDefined();

    // A watcher that knows no history, and that has got as far as a later deletion, leaves it alone.
    const { tenant: later } = await newTenant('failing');
    await kube.delete(later);
    const fresh = await startWatcher(lab, config, ['--dry-run']);
    await until('the later deletion', () => fresh.stderr().includes(later.metadata.uid));
    await fresh.kill('SIGTERM');
    expect(fresh.stderr()).not.toContain(tenant.metadata.uid);
    expect(await runsFor(lab, tenant)).toHaveLength(1);

    await kube.patch(tenant, { metadata: { annotations: { [mark]: 'restart' } } });
    await until('a second run', async () => (await runsFor(lab, tenant)).length === 2);
    await until('the mark to go', async () => !(await kube.get(tenant)).metadata.annotations?.[mark]);
  });

  /** A cleanup whose workflow nobody runs. */
  async function slowCleanup({ timeout = '1h', taskQueue = 'nobody', timing, ...settings } = {}) {
    const { tenant } = await newTenant('slow');
    const { id, handle, start } = await unwatchedCleanup(
      tenant,
      rule('slow', { ...unserved, timeout, taskQueue }, settings),
      { timing },
    );
    async function startAndBlock() {
      await start();
      return (await untilBlocked(lab, id, 'cleanup-failing')).blockers[0];
    }
    const child = lab.temporalClient().workflow.getHandle(`custom:${tenant.metadata.name}`);
    return { tenant, id, start, startAndBlock, handle, child };
  }

  const NO_RECHECK = { firstRecheckMs: 3_600_000 };
  const untilAskedToCancel = (child) =>
    until(
      'the child to be asked to cancel',
      async () => eventsOf(await child.fetchHistory(), 'workflowExecutionCancelRequested').length > 0,
    );

  test.concurrent('that is slow shows as a blocker, and a release cancels it without waiting', async () => {
    const { tenant, id, startAndBlock, handle, child } = await slowCleanup();
    expect((await startAndBlock()).message).toContain('has not finished');

    await handle.signal('release', { finalizer: finalizerOf('slow'), reason: 'nobody runs it' });
    expect([(await untilEnded(lab, id)).outcome, await kube.get(tenant)]).toEqual(['forced', undefined]);
    await untilAskedToCancel(child);
  });

  test.concurrent('that is still open after an abort is no reason for a restarted cleanup to release', async () => {
    const { tenant, id, startAndBlock, handle } = await slowCleanup({ onExhausted: 'release' });
    await startAndBlock();
    await handle.signal('abort');
    expect((await untilEnded(lab, id)).outcome).toBe('incomplete');

    await startAndBlock();
    await untilReport(lab, id, 'the earlier run to be named', ({ blockers }) =>
      blockers[0]?.evidence[0].includes(`earlier run custom:${tenant.metadata.name} is open`),
    );
    expect((await kube.get(tenant)).metadata.finalizers).toEqual([finalizerOf('slow')]);
  });

  test.concurrent('that times out forces no release, since it may never have run', async () => {
    const { tenant, id, startAndBlock } = await slowCleanup({ timeout: '500ms', onExhausted: 'release' });
    await startAndBlock();
    await untilReport(lab, id, 'the timeout', ({ blockers }) => blockers[0]?.evidence[0].includes('timed out'));
    expect((await kube.get(tenant)).metadata.finalizers).toEqual([finalizerOf('slow')]);
  });

  test.concurrent('that fails after a retry was asked for runs again before its rule releases', async () => {
    const { tenant, id, startAndBlock, handle, child } = await slowCleanup({ onExhausted: 'release' });
    await startAndBlock();
    const { runId: first } = await until('the child', () => child.describe());
    await handle.signal('retry');
    await child.terminate();
    await until('another run', async () => (await child.describe()).runId !== first);
    expect(await kube.get(tenant)).toBeDefined();

    await child.terminate();
    expect([(await untilEnded(lab, id)).outcome, await kube.get(tenant)]).toEqual(['forced', undefined]);
  });

  test.concurrent('whose finalizer has gone answers a release with a rejection', async () => {
    const { tenant, id, startAndBlock, handle } = await slowCleanup({ timing: NO_RECHECK });
    await startAndBlock();
    await kube.patch(tenant, { metadata: { finalizers: null } });
    await handle.signal('release', { finalizer: finalizerOf('slow'), reason: 'too late' });
    expect(await untilEnded(lab, id)).toMatchObject({
      receipt: { decisions: [] },
      rejections: [{ signal: 'release', why: expect.stringContaining('Nothing was forced') }],
    });
  });

  test.concurrent('that has failed does not run again once its finalizer has gone', async () => {
    const { tenant, id, handle, child, start } = await slowCleanup({
      taskQueue: 'by-hand',
      timing: NO_RECHECK,
      retry: { attempts: 5, interval: '1h' },
    });
    const client = lab.temporalClient();
    const { workflowService } = client;
    const { namespace } = client.options;
    const poll = () => workflowService.pollWorkflowTaskQueue({ namespace, taskQueue: { name: 'by-hand' } });
    async function failRun(applicationFailureInfo, meanwhile) {
      const { taskToken } = await client.withDeadline(Date.now() + 60_000, poll);
      await meanwhile?.();
      const failure = { message: 'not yet', applicationFailureInfo };
      const commands = [{ commandType: FAIL_WORKFLOW, failWorkflowExecutionCommandAttributes: { failure } }];
      await workflowService.respondWorkflowTaskCompleted({ namespace, taskToken, commands });
    }
    await start();
    await failRun({ nextRetryDelay: { nanos: 1e6 } });
    await failRun({ nextRetryDelay: { seconds: 1 } }, () => kube.patch(tenant, { metadata: { finalizers: null } }));

    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'forced', note: expect.stringContaining('released') });
    expect((await child.describe()).status.name).toBe('FAILED');
    expect(eventsOf(await handle.fetchHistory(), 'childWorkflowExecutionStarted')).toHaveLength(2);
  });

  test.concurrent('that still waits for its worker is cancelled once its finalizer has gone', async () => {
    const { tenant, id, startAndBlock, child } = await slowCleanup({ timing: { firstRecheckMs: 200 } });
    await startAndBlock();
    await kube.patch(tenant, { metadata: { finalizers: null } });
    expect((await untilEnded(lab, id)).outcome).toBe('forced');
    await untilAskedToCancel(child);
  });

  test.concurrent('that was terminated is marked by the watcher, and not started again', async () => {
    const { tenant } = await newTenant('failing');
    await kube.delete(tenant);
    const id = await workflowFor(lab, tenant);
    await lab.temporalClient().workflow.getHandle(id).terminate();
    await until(
      'the mark',
      async () => (await kube.get(tenant)).metadata.annotations?.['durable-teardown.dev/aborted.failing'],
    );
    expect(await runsFor(lab, tenant)).toHaveLength(1);
  });
});

describe('a CRD that stops serving its version', () => {
  test('holds the owner of its objects, although their kind is optional', async () => {
    const crd = make.crd({ group: 'optional.example.org', kind: 'Gadget' });
    await kube.installCrd(crd);
    const { tenant, ns, labels } = await newTenant('optional');
    const gadget = await kube.create(make.custom(crd, ns, 'hidden', { labels }));
    await serveOnly(lab, crd);
    await kube.delete(tenant);
    const { id, blockers } = await untilBlocked(lab, await workflowFor(lab, tenant), 'cleanup-failing');
    expect(blockers[0].evidence[0]).toContain(`the CRD ${GADGETS} may still hold its objects`);

    await serveOnly(lab, crd, 'v1');
    await retry(id);
    expect([(await untilEnded(lab, id)).outcome, await kube.get(gadget)]).toEqual(['clean', undefined]);
  });

  test('turns down a release, which would otherwise take the object for gone', async () => {
    const crd = make.crd({ group: 'hidden.example.org', kind: 'Vault' });
    await kube.installCrd(crd);
    const vault = await kube.create(make.custom(crd, await newNamespace(), 'vault', { finalizers: [HOLD] }));
    const id = await startTeardown(lab, [`vault/${vault.metadata.namespace}/vault`, '--stuck-after', '100ms']);
    await untilBlocked(lab, id);
    const isPatch = ({ method, path }) => method === 'PATCH' && path.endsWith('/vaults/vault');
    proxy.intercept(isPatch, () => serveOnly(lab, crd), { times: 1 });
    const handle = lab.temporalClient().workflow.getHandle(id);
    await handle.signal('release', { finalizer: HOLD, reason: 'impatient' });
    const { rejections, receipt } = await until('the rejection', async () => {
      const report = await readReport(lab, id);
      return report.rejections.length > 0 && report;
    });
    expect([rejections[0].why, receipt.counts.released]).toEqual([expect.stringContaining('does not serve'), 0]);
    await serveOnly(lab, crd, 'v1');
    expect((await kube.get(vault)).metadata.finalizers).toEqual([HOLD]);
    await kube.patch(vault, { metadata: { finalizers: null } });
  });

  test("blocks the cleanup of a rule's own object, which goes on at the next version", async () => {
    const crd = make.crd({ group: 'moving.example.org', kind: 'Site' });
    await kube.installCrd(crd);
    const ns = await newNamespace();
    const site = await kube.create(make.custom(crd, ns, 'site', { finalizers: [finalizerOf('sites')] }));
    const map = await kube.create(make.configMap(ns, 'of-the-site', { labels: { [TENANT]: 'site' } }));
    const { id, start } = await unwatchedCleanup(site, rule('sites', dependants, { onExhausted: 'release' }), { crd });
    await serveOnly(lab, crd);
    await start();
    await untilBlocked(lab, id, 'cleanup-failing');

    await serveOnly(lab, crd, 'v2');
    await retry(id);
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
    expect([await kube.list('moving.example.org/v2', 'Site'), await kube.get(map)]).toEqual([[], undefined]);
  });
});

test('a status is cleared although its kind has no status subresource', async () => {
  const crd = make.crd({ group: 'plain.example.org', kind: 'Member' });
  delete crd.spec.versions[0].subresources;
  await kube.installCrd(crd);
  const { tenant, labels } = await newTenant('binding');
  const member = await kube.create({
    ...make.custom(crd, await newNamespace({ labels }), 'a'),
    status: { tenant: 'a' },
  });
  const clearStatus = { kind: crd.metadata.name, field: 'tenant' };
  const { id, start } = await unwatchedCleanup(
    tenant,
    rule('binding', { type: 'namespace-binding', label: TENANT, clearStatus }),
  );
  await start();
  expect([(await untilEnded(lab, id)).outcome, (await kube.get(member)).status]).toEqual(['clean', {}]);
});

test('config check names the permissions that an identity lacks', async () => {
  const ns = await newNamespace();
  await kube.createAll([
    make.serviceAccount(ns, 'reader'),
    make.clusterRole(ns, [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch', 'create', 'delete'] }]),
    make.clusterRoleBinding(ns, { clusterRole: ns, serviceAccount: 'reader', serviceAccountNamespace: ns }),
  ]);
  const file = writeConfig(lab, { rules: [rule('one', dependants), { preset: 'k3k-policy' }] });
  const kubeconfig = await lab.kubeconfigFor({ namespace: ns, serviceAccount: 'reader' });
  const [limited, nobody, admin] = await Promise.all([
    lab.teardown(['config', 'check', file, '--kubeconfig', kubeconfig, '-o', 'json']),
    lab.teardown(['config', 'check', file, '--as', 'nobody']),
    lab.teardown(['config', 'check', file]),
  ]);
  expect(limited.code).toBe(1);
  expect(limited.json.missing).toEqual([
    { neededBy: 'rule one', verb: 'patch', resource: 'tenants.example.com' },
    { neededBy: 'rule k3k-policy', verb: 'patch', resource: 'namespaces' },
  ]);
  expect([nobody, admin].map(({ stdout }) => stdout.includes('need --cluster-id'))).toEqual([true, false]);
  expect(admin.code).toBe(0);
  expect(admin.stdout).toMatch(/No permission is missing[^]*serves no kind "virtualclusterpolicies.k3k.io"/);
});

test('a rule adds its finalizer only in scope, and remove-finalizers takes off only what was added', async () => {
  const labels = { managed: 'yes' };
  const [unmanaged, theirs, ours, relabelled, stranded] = (
    await Promise.all([
      newTenant(),
      newTenant('added', { labels }),
      newTenant(undefined, { labels, finalizers: [HOLD] }),
      newTenant(undefined, { labels }),
      newTenant(undefined, { labels }),
    ])
  ).map(({ tenant }) => tenant);
  await Promise.all([ours, relabelled, stranded].map((tenant) => untilHolds(tenant, finalizerOf('added'))));
  await kube.patch(relabelled, { metadata: { labels: null } });
  await kube.delete(relabelled);
  await kube.gone(relabelled);
  expect((await watcher.kill('SIGTERM')).code).toBe(0);
  expect(
    logOf(watcher)
      .filter(({ level }) => level !== 'info')
      .map(({ msg }) => msg),
  ).toEqual(expect.not.arrayContaining(['cannot act yet, and will try again']));

  await kube.delete(stranded);
  const explained = await lab.teardown([
    'explain',
    `tenant/${stranded.metadata.namespace}/${stranded.metadata.name}`,
    '-o',
    'json',
  ]);
  expect(explained.json.blockers[0].controller).toMatchObject({
    confidence: 'certain',
    name: 'the durable-teardown rule added',
  });

  expect((await lab.teardown(['remove-finalizers'])).code).toBe(3);
  const { code, json } = await lab.teardown(['remove-finalizers', '--yes', '-o', 'json']);
  expect([code, json.outcome]).toEqual([0, 'forced']);
  expect(json.finalizers.map(({ object }) => object.uid).sort()).toEqual(
    [ours, stranded].map(({ metadata }) => metadata.uid).sort(),
  );
  expect(await kube.get(stranded)).toBeUndefined();
  const after = await Promise.all([unmanaged, theirs, ours].map(kube.get));
  expect(after.map(({ metadata }) => [metadata.finalizers, metadata.annotations])).toEqual([
    [undefined, undefined],
    [[finalizerOf('added')], undefined],
    [[HOLD], undefined],
  ]);
});
