import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { fileURLToPath } from 'node:url';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { installWidgetOperator, WIDGET_FINALIZER, widgetCrd } from '../lab/operator.js';
import {
  createHeld,
  eventsOf,
  finalizersOf,
  HOLD,
  replayAll,
  signal,
  startBlocked,
  startDirectly,
} from '../lab/signalling.js';
import { paste } from '../lab/pasting.js';
import { attachmentOf, releasedVolume } from '../lab/stuck.js';
import { productWrites, readReport, startTeardown, untilBlocked, untilEnded, untilReport } from '../lab/teardowns.js';

const OTHER = 'other.example.org/keep';
const reason = 'checked by a test';
let lab, worker;

beforeAll(async () => {
  lab = await startLab();
  worker = await lab.startWorker();
});
afterAll(() => lab?.stop());

const untilRejected = (id, count) =>
  untilReport(lab, id, `${count} rejections`, ({ rejections }) => rejections.length >= count);

describe('release', () => {
  test.concurrent('the printed temporal command removes one finalizer, and the teardown ends forced', async () => {
    const {
      id,
      objects: [held],
    } = await startBlocked(lab, { finalizers: [OTHER, HOLD] });
    const { stdout } = await lab.teardown(['status', id, '-v']);
    const command = stdout.split('\n').find((line) => /^\s*temporal workflow signal/.test(line) && line.includes(HOLD));
    expect(await paste(lab, command)).toMatchObject({ code: 0 });

    await untilReport(lab, id, 'the release', ({ receipt }) => receipt.counts.released === 1);
    expect(await finalizersOf(lab, held)).toEqual([OTHER]);
    await lab.kube.patch(held, { metadata: { finalizers: [] } });
    const { outcome, receipt } = await untilEnded(lab, id);
    expect(outcome).toBe('forced');
    expect(receipt.decisions[0]).toEqual({
      action: 'release',
      by: 'unknown',
      at: expect.stringMatching(/^\d{4}-.*Z$/),
      reason: 'checked by hand',
      finalizer: HOLD,
      uids: [held.metadata.uid],
      count: 1,
      mayLeak: expect.stringContaining('May leak'),
    });
  });

  test.concurrent('the printed teardown commands each reach only their own blocker', async () => {
    const { id, report } = await startBlocked(lab, { count: 2 });
    const [first, second] = report.blockers;
    const commandOf = ({ next }, verb) => next.find((line) => line.startsWith(`teardown ${verb} `));
    for (const command of [
      commandOf(first, 'retry'),
      `${commandOf(first, 'release')} --by ada`,
      commandOf(second, 'skip'),
    ]) {
      expect(await paste(lab, command)).toMatchObject({ code: 0, stdout: expect.stringMatching(/^accepted: /) });
    }
    const { outcome, receipt } = await untilEnded(lab, id);
    expect(outcome).toBe('incomplete');
    expect(receipt.decisions).toMatchObject([
      { action: 'retry', by: expect.stringContaining('@') },
      { action: 'release', by: 'ada', uids: [first.object.uid] },
      { action: 'skip', uids: [second.object.uid] },
    ]);
    expect(receipt.leftovers).toEqual([{ object: second.object, why: 'skipped', finalizers: [HOLD] }]);

    const late = await lab.teardown(['retry', id]);
    expect(late).toMatchObject({ code: 3, stdout: 'rejected: The teardown has already ended.\n' });
  });

  test.concurrent('a printed command reaches the server that status was pointed at', async () => {
    const { id } = await startBlocked(lab);
    const env = { TEMPORAL_ADDRESS: undefined };
    const { stdout } = await lab.teardown(['status', id, '--address', lab.temporalAddress], { env });
    const command = stdout.split('\n').find((line) => /^\s*teardown release /.test(line));
    expect(await paste(lab, `unset TEMPORAL_ADDRESS; ${command}`)).toMatchObject({ code: 0 });
    expect((await untilEnded(lab, id)).outcome).toBe('forced');
  });

  test.concurrent('without a UID it reaches more objects than a report lists, and none outside the plan', async () => {
    const { id, ns, report } = await startBlocked(lab, { count: 60 });
    expect(report.moreBlockers).toBe(10);
    const bystander = await lab.kube.create(make.configMap(ns, 'bystander', { finalizers: [HOLD] }));
    await lab.kube.delete(bystander);

    await signal(lab, id, 'release', { finalizer: HOLD, reason, by: 'ada' });
    const { outcome, receipt } = await untilEnded(lab, id);
    expect(outcome).toBe('forced');
    expect(receipt.decisions).toMatchObject([{ action: 'release', by: 'ada', reason, count: 60 }]);
    expect(new Set(receipt.decisions[0].uids).size).toBe(60);
    expect(await finalizersOf(lab, bystander)).toEqual([HOLD]);
  });

  test.concurrent('of load balancer cleanup names the address of each Service released, and no other', async () => {
    const ns = make.uniqueName('edge');
    const finalizer = 'service.kubernetes.io/load-balancer-cleanup';
    const [, ...services] = await lab.kube.createAll([
      make.namespace(ns),
      ...['a', 'b', 'c'].map((name) => make.service(ns, name, { type: 'LoadBalancer', finalizers: [finalizer] })),
    ]);
    for (const service of services) {
      const ingress = [{ hostname: `${service.metadata.name}.lb.test` }];
      await lab.kube.patchStatus(service, { status: { loadBalancer: { ingress } } });
    }
    const id = await startDirectly(lab, services);
    await untilReport(lab, id, 'three blockers', ({ blockers }) => blockers.length === 3);
    await lab.kube.patch(services[2], { metadata: { finalizers: [] } });

    await signal(lab, id, 'release', { finalizer, reason });
    const { outcome, receipt } = await untilEnded(lab, id);
    expect([outcome, receipt.decisions]).toMatchObject(['forced', [{ finalizer, count: 2 }]]);
    expect(receipt.decisions[0].mayLeak.match(/\w\.lb\.test/g).sort()).toEqual(['a.lb.test', 'b.lb.test']);
  });

  test.concurrent("of a provisioner's and an attacher's finalizer names the disk and the node", async () => {
    const finalizers = ['external-provisioner.volume.kubernetes.io/finalizer', 'external-attacher/disks-test'];
    const volume = await releasedVolume(lab, 'disks.test', { finalizers });
    const { name } = volume.metadata;
    await lab.kube.create(attachmentOf(volume));
    await lab.kube.delete(volume);

    const flags = finalizers.flatMap((finalizer) => ['--release-finalizer', finalizer]);
    const id = await startTeardown(lab, [`pv/${name}`, ...flags, '--stuck-after', '1s']);
    const { outcome, receipt } = await untilEnded(lab, id);
    expect(outcome).toBe('forced');
    expect(receipt.decisions.map(({ mayLeak }) => mayLeak).sort()).toEqual([
      expect.stringMatching(`the attachment of the disk disk-${name} of disks.test .* to node node-7`),
      expect.stringContaining(`May leak the disk disk-${name} of disks.test`),
    ]);
  });

  test.concurrent('a protective finalizer is refused, and the answer names the real blocker', async () => {
    const ns = make.uniqueName('claim');
    const [, claim, pod] = await lab.kube.createAll([
      make.namespace(ns),
      make.claim(ns, 'data'),
      make.pod(ns, 'user', { claim: 'data', nodeName: 'somewhere' }),
    ]);
    const id = await startDirectly(lab, [claim]);
    await untilBlocked(lab, id, 'volume-in-use');

    const flags = ['--finalizer', 'kubernetes.io/pvc-protection', '--reason', reason, '-o', 'json'];
    const { code, json } = await lab.teardown(['release', id, ...flags]);
    expect(code).toBe(3);
    expect(json.decision).toEqual({
      accepted: false,
      message: expect.stringMatching(/never removed.*pods that mount/),
    });
    expect(json.rejections).toMatchObject([{ signal: 'release', why: json.decision.message }]);
    expect(await finalizersOf(lab, claim)).toEqual(['kubernetes.io/pvc-protection']);

    await lab.kube.delete(pod, { gracePeriodSeconds: 0 });
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
  });

  test.concurrent('one that finds the finalizer gone leaves the outcome clean, and says so', async () => {
    const { id, handle, objects } = await startBlocked(lab, { timing: { firstRecheckMs: 300_000 } });
    await lab.kube.patch(objects[0], { metadata: { finalizers: [] } });
    await handle.signal('release', { finalizer: HOLD, reason });
    expect(await untilEnded(lab, id)).toMatchObject({
      outcome: 'clean',
      rejections: [{ signal: 'release', why: expect.stringContaining('Nothing was forced') }],
    });
  });
});

describe('a bad signal', () => {
  test.concurrent('is rejected in the status, changes nothing, and leaves the teardown working', async () => {
    const {
      id,
      ns,
      handle,
      objects: [held],
    } = await startBlocked(lab);
    const valid = { finalizer: HOLD, reason };
    const viaCli = [
      ['release', [], /needs a "reason"/],
      ['release', [null], /needs a "reason"/],
      ['release', [HOLD], /one JSON object/],
      ['skip', [42], /one JSON object/],
      ['release', [valid, valid], /got 2 inputs/],
    ];
    const viaClient = [
      ['release', [[valid]], /one JSON object/],
      ['release', [{ ...valid, uuid: 'x' }], /no field "uuid"/],
      ['release', [{ ...valid, uid: null }], /"uid" must be a string/],
      ['release', [{ ...valid, uid: 'stale' }], /No reported blocker with that UID/],
      ['release', [{ ...valid, finalizer: '*' }], /no wildcards/],
      ['release', [{ ...valid, finalizer: 'x'.repeat(1_000_000) }], /exactly one finalizer/],
      ['release', [{ podUid: held.metadata.uid, reason }], /No pod with that UID/],
      ['skip', [new Uint8Array(500_000)], /one JSON object/],
      ['approve', [{ plan: 'any' }], /No plan is waiting/],
      ['Release', [valid], /no such signal/],
      ['__temporal_release', [valid], /no such signal/],
    ];
    const undecodable = [
      { metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('{"reason":') },
      { metadata: { encoding: Buffer.from('binary/encrypted') }, data: Buffer.from('sealed') },
      { data: Buffer.from('{}') },
    ];
    for (const [name, inputs] of viaCli) await signal(lab, id, name, ...inputs);
    for (const [name, inputs] of viaClient) await handle.signal(name, ...inputs);
    for (const payload of undecodable) {
      await lab.temporalClient().workflowService.signalWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId: id },
        signalName: 'skip',
        input: { payloads: [payload] },
      });
    }

    const expected = [...viaCli, ...viaClient].map(([, , why]) => why).concat(undecodable.map(() => /not be decoded/));
    const report = await untilRejected(id, expected.length);
    expect(report.rejections.map(({ why }) => why)).toEqual(expected.map((why) => expect.stringMatching(why)));
    expect(report).toMatchObject({ outcome: 'blocked', receipt: { decisions: [] } });
    expect((await lab.teardown(['status', id])).stdout).toMatch(/Rejected:[^]*release: release has no field "uuid"/);
    expect(productWrites(lab, ns).map(({ verb }) => verb)).toEqual(['delete']);

    await signal(lab, id, 'release', valid);
    expect((await untilEnded(lab, id)).outcome).toBe('forced');
  });

  test.concurrent('that is early, repeated or stale never reaches a later blocker', async () => {
    const {
      ns,
      objects: [first],
    } = await createHeld(lab);
    const annotations = { 'durable-teardown.dev/wave': '95' };
    const second = await lab.kube.create(make.configMap(ns, 'later', { finalizers: [HOLD], annotations }));
    const id = await startDirectly(lab, [first, second]);
    const handle = lab.temporalClient().workflow.getHandle(id);
    const forOne = ({ metadata }) => ({ finalizer: HOLD, uid: metadata.uid, reason });
    const { blockers } = await untilBlocked(lab, id);
    expect(blockers.map(({ object }) => object.name)).toEqual([first.metadata.name]);

    for (const object of [second, first, first]) await handle.signal('release', forOne(object));
    await untilReport(lab, id, 'the next wave', (report) => report.blockers[0]?.object.name === 'later');
    await handle.signal('release', { finalizer: HOLD, reason, seen: blockers[0].since });
    const { rejections, receipt } = await untilRejected(id, 3);
    expect(rejections[2].why).toMatch(/blockers have changed/);
    expect(receipt.decisions).toMatchObject([{ uids: [first.metadata.uid] }]);

    await signal(lab, id, 'abort');
    expect((await untilEnded(lab, id)).outcome).toBe('incomplete');
    expect(await finalizersOf(lab, second)).toEqual([HOLD]);
  });
});

describe('skip', () => {
  test.concurrent('keeps the namespace, the CRD and the owner of what it leaves, and deletes the rest', async () => {
    const ns = make.uniqueName('skip');
    const crd = await lab.kube.installCrd(make.crd({ group: `${ns}.example.org`, kind: 'Gadget' }));
    const [space, spare] = await lab.kube.createAll([make.namespace(ns), make.configMap(ns, 'spare')]);
    const annotations = { 'durable-teardown.dev/wave': '5' };
    const [gadget, owner] = await lab.kube.createAll([
      make.custom(crd, ns, 'stuck', { finalizers: [HOLD], annotations }),
      make.configMap(ns, 'owner'),
    ]);
    const id = await startTeardown(lab, [`namespace/${ns}`, `crd/${crd.metadata.name}`, '--stuck-after', '1s']);
    await untilBlocked(lab, id, 'finalizer-pending');
    await lab.kube.patch(gadget, { metadata: { ownerReferences: [make.ownedBy(owner)] } });

    await signal(lab, id, 'skip', { reason });
    const { outcome, receipt } = await untilEnded(lab, id);
    expect(outcome).toBe('incomplete');
    expect(receipt.leftovers[0]).toMatchObject({ object: { name: 'stuck' }, why: 'skipped' });
    for (const kept of [space, crd, owner])
      expect((await lab.kube.get(kept)).metadata).not.toHaveProperty('deletionTimestamp');
    expect(await finalizersOf(lab, gadget)).toEqual([HOLD]);
    expect(await lab.kube.get(spare)).toBeUndefined();
  });

  test.concurrent('keeps every workload that an unknown controller may be, with its credentials', async () => {
    const [ns, bystander] = [make.uniqueName('unknown'), make.uniqueName('bystander')];
    const [, , , ...kept] = await lab.kube.createAll([
      make.namespace(ns),
      make.namespace(bystander),
      make.configMap(ns, 'held', { finalizers: [HOLD] }),
      make.deployment(ns, 'agent', { replicas: 0 }),
      make.secret(ns, 'agent-credentials', { token: 'x' }),
    ]);
    await lab.kube.create(make.deployment(bystander, 'web', { replicas: 0 }));
    const id = await startTeardown(lab, [`namespace/${ns}`, `namespace/${bystander}`, '--stuck-after', '1s']);
    const isUnknown = ({ blockers }) => blockers.length === 1 && blockers[0].controller?.state === 'unknown';
    const { blockers } = await untilReport(lab, id, 'an unknown controller', isUnknown);

    await signal(lab, id, 'skip', { reason, uid: blockers[0].object.uid });
    expect((await untilEnded(lab, id)).outcome).toBe('incomplete');
    for (const object of kept) expect(await lab.kube.get(object)).toBeDefined();
    expect(await lab.kube.get(make.namespace(bystander))).toBeUndefined();
  });

  test.concurrent('keeps a live operator, which can still finish its cleanup', async () => {
    const ns = make.uniqueName('slow');
    const operator = await installWidgetOperator(lab, { namespace: ns, widgets: 1 });
    operator.pause();
    const id = await startTeardown(lab, [`namespace/${ns}`, '--stuck-after', '1s']);
    const { blockers } = await untilBlocked(lab, id, 'finalizer-pending');
    expect(blockers[0].controller.state).toBe('running');

    await signal(lab, id, 'skip', { reason, uid: blockers[0].object.uid });
    expect((await untilEnded(lab, id)).outcome).toBe('incomplete');
    const deletions = productWrites(lab, ns).filter(({ verb }) => verb === 'delete');
    expect(deletions).toMatchObject([{ resource: widgetCrd.spec.names.plural }]);
    expect(await finalizersOf(lab, operator.widgets[0])).toEqual([WIDGET_FINALIZER]);
    operator.resume();
    await until('the operator to clean up', () => operator.external.size === 0);
  });

  test.concurrent('keeps the operator of an object whose deletion was denied', async () => {
    const ns = make.uniqueName('denied');
    const { widgets, deployment } = await installWidgetOperator(lab, { namespace: ns, widgets: 1 });
    const { clientConfig } = await lab.startWebhook(() => ({ allowed: false }));
    const webhook = {
      name: 'deny.example.com',
      clientConfig,
      rules: [{ apiGroups: ['example.com'], apiVersions: ['*'], resources: ['widgets'], operations: ['DELETE'] }],
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': ns } },
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    };
    const kind = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingWebhookConfiguration' };
    await lab.kube.create({ ...kind, metadata: { name: ns }, webhooks: [webhook] });
    const isDenied = () =>
      lab.kube.delete(widgets[0], { dryRun: ['All'] }).then(
        () => false,
        ({ message }) => message.includes('denied'),
      );
    await until('the webhook to deny', isDenied);
    const id = await startTeardown(lab, [`namespace/${ns}`]);
    await untilBlocked(lab, id, 'webhook-denied');

    await signal(lab, id, 'skip', { reason });
    expect((await untilEnded(lab, id)).outcome).toBe('incomplete');
    for (const kept of [deployment, make.secret(ns, 'widget-credentials')])
      expect(await lab.kube.get(kept)).toBeDefined();
  });
});

test.concurrent('a teardown that no worker started in time deletes nothing until its plan is approved', async () => {
  const { ns, objects } = await createHeld(lab, { finalizers: [] });
  const id = await startDirectly(lab, objects, { approveAfterMs: 0 });
  const { plan, blockers } = await untilBlocked(lab, id, 'approval-needed');

  const wrong = await lab.teardown(['approve', id, '--plan', '000000000000']);
  expect(wrong).toMatchObject({ code: 3, stdout: expect.stringContaining(plan) });
  await signal(lab, id, 'skip', { reason });
  await signal(lab, id, 'retry');
  await untilReport(lab, id, 'the retry', ({ receipt }) => receipt.decisions.length === 1);
  expect(await readReport(lab, id)).toMatchObject({ outcome: 'blocked', rejections: [{}, { signal: 'skip' }] });
  expect(productWrites(lab, ns)).toEqual([]);

  expect(
    await paste(
      lab,
      blockers[0].next.find((line) => line.startsWith('temporal ')),
    ),
  ).toMatchObject({ code: 0 });
  const { outcome, receipt } = await untilEnded(lab, id);
  expect(outcome).toBe('clean');
  expect(receipt.decisions[1]).toMatchObject({ action: 'approve', plan });
});

test.concurrent('a cause that comes back after progress is dated anew', async () => {
  const { ns, objects } = await createHeld(lab);
  const first = await lab.kube.create(
    make.configMap(ns, 'first', { finalizers: [HOLD], annotations: { 'durable-teardown.dev/wave': '1' } }),
  );
  const id = await startDirectly(lab, [first, ...objects]);
  const before = await untilBlocked(lab, id, 'finalizer-pending');
  await lab.kube.patch(first, { metadata: { finalizers: null } });

  const isHeldByNext = ({ blockers }) => blockers.some(({ object }) => object.name === 'held-0');
  const after = await untilReport(lab, id, 'the next wave to block', isHeldByNext);
  const sinceOf = ({ blockedSince }) => Date.parse(blockedSince['finalizer-pending']);
  expect(sinceOf(after)).toBeGreaterThan(sinceOf(before));
});

test.concurrent('a command and a worker go on when a connection to Temporal hangs', async () => {
  // The first connection is the command's. The third is the worker's own.
  let count = 0;
  const sockets = [];
  const front = createServer((socket) => {
    sockets.push(socket.on('error', () => {}));
    socket.once('data', (first) => {
      // The command's check for TLS is no attempt to connect.
      if (!first.toString().startsWith('PRI')) return socket.destroy();
      if ([1, 3].includes(++count)) return;
      const upstream = connect(lab.temporalAddress.split(':')[1], '127.0.0.1').on('error', () => {});
      sockets.push(upstream);
      upstream.write(first);
      socket.pipe(upstream).pipe(socket);
    });
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  lab.onStop(() => (front.close(), sockets.forEach((socket) => socket.destroy())));
  const second = await lab.startWorker([], { env: { TEMPORAL_ADDRESS: `127.0.0.1:${front.address().port}` } });
  expect(await second.kill()).toMatchObject({ code: 0, stderr: expect.stringContaining('slow to answer') });
  expect(count).toBe(4);
});

describe('afterwards', () => {
  test('a flood of signals in one task is read in order, with the decision in its midst', async () => {
    const { id, handle, objects } = await startBlocked(lab);
    await worker.kill();
    const flood = (name) => Promise.all(Array.from({ length: 100 }, () => handle.signal(name)));
    for (const name of ['retry', 'retry', 'skip']) await flood(name);
    await handle.signal('release', { finalizer: HOLD, reason });
    for (const name of ['retry', 'batch of signals']) await flood(name);
    await handle.signal('last');
    await lab.startWorker();

    const { outcome, receipt, rejections } = await untilEnded(lab, id);
    expect([outcome, await lab.kube.get(objects[0])]).toEqual(['forced', undefined]);
    expect(receipt.decisions.map(({ action }) => action)).toEqual([...Array(10).fill('retry'), 'release']);
    expect(rejections.map(({ signal }) => signal)).toEqual([...Array(19).fill('batch of signals'), 'last']);
  });

  test('no workflow task has failed, and every history replays', async () => {
    const { runs, failures } = await replayAll(lab);
    expect(failures).toEqual([]);
    expect(runs).toBeGreaterThan(0);
  });

  test('a worker outlives workflows that spin, leave a rejection unhandled or call a broken sink', async () => {
    const unruly = lab.spawn(process.execPath, [fileURLToPath(new URL('../lab/unruly-worker.js', import.meta.url))]);
    await unruly.waitForOutput(/worker ready/);
    const start = (type) => lab.temporalClient().workflow.start(type, { workflowId: type, taskQueue: 'unruly' });
    const bystander = await start('bystander');
    for (const [type, message] of [
      ['rejects', /unhandled/],
      ['strays', /being replaced.*stray/s],
      ['spins', /being replaced/],
    ]) {
      const handle = await start(type);
      const failed = await until(
        `a task of ${type} to fail`,
        async () => eventsOf(await handle.fetchHistory(), 'workflowTaskFailed')[0],
      );
      await handle.terminate();
      expect(failed.workflowTaskFailedEventAttributes.failure.message).toMatch(message);
    }
    await (await start('callsBrokenSink')).result();
    await bystander.signal('end');
    expect(await bystander.result()).toBe('ended');
    expect((await unruly.kill()).code).toBe(0);
  });
});
