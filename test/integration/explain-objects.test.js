import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { newNamespace } from '../lab/namespaces.js';
import { paste } from '../lab/pasting.js';
import * as stuck from '../lab/stuck.js';
import { productWrites, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';

const { explain, named, suggestion } = stuck;
const UNPROMPTED = { outcome: 'clean', receipt: { decisions: [] } };
const FOREGROUND = { propagationPolicy: 'Foreground' };
const HOLD = ['acme.test/hold'];
let lab;
let proxy;

beforeAll(async () => {
  lab = await startLab();
  proxy = await lab.startProxy();
  await lab.startWorker(['--kubeconfig', proxy.kubeconfig]);
});
afterAll(() => lab?.stop());

const blockingOwner = (owner) => [make.ownedBy(owner, { blockOwnerDeletion: true })];

async function nodeThatIs(status) {
  const node = await lab.kube.create(make.node(make.uniqueName('node')));
  await lab.kube.patchStatus(node, { status: { conditions: [{ type: 'Ready', status }] } });
  return node.metadata.name;
}

/** A finished pod, the claim that it mounts, and the volume that the claim is bound to. */
async function mountedVolume(namespace) {
  const { spec, ...rest } = make.claim(namespace, 'data');
  const claim = await lab.kube.create({ ...rest, spec: { ...spec, volumeName: namespace } });
  const volume = await lab.kube.create({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: namespace },
    spec: {
      accessModes: spec.accessModes,
      capacity: spec.resources.requests,
      csi: { driver: 'disks.test', volumeHandle: namespace },
      claimRef: { namespace, name: 'data', uid: claim.metadata.uid },
    },
  });
  await until('the volume to be bound', async () => (await lab.kube.get(volume)).status.phase === 'Bound');
  const pod = await lab.kube.create(
    make.pod(namespace, 'backup', { nodeName: await nodeThatIs('True'), claim: 'data' }),
  );
  await lab.kube.patchStatus(pod, { status: { phase: 'Succeeded' } });
  return { pod, claim, volume };
}

test.concurrent(
  'an object that keeps coming back is named with its maker, and credentials stay until it stops',
  async () => {
    const namespace = await newNamespace(lab, 'again');
    const secret = await lab.kube.create(make.secret(namespace, 'credentials', {}));
    const manifest = make.pod(namespace, 'a');
    await lab.kube.createAll([manifest, make.configMap(namespace, 'steady')]);
    const maker = proxy.keepRecreating(manifest);

    const id = await startTeardown(lab, [`namespace/${namespace}`]);
    expect(named(await untilBlocked(lab, id))).toEqual(['recreated Pod/a']);
    const report = await explain(lab, [`namespace/${namespace}`]);
    expect(named(report)).toEqual(['recreated Pod/a']);
    expect(report.blockers[0].message).toContain('the client "lab"');
    expect(await lab.kube.get(secret)).toBeDefined();

    maker.remove();
    expect(await untilEnded(lab, id)).toMatchObject(UNPROMPTED);
  },
);

test.concurrent(
  'a claim that a finished pod mounts names that pod and no other, and its teardown resumes when the pod goes',
  async () => {
    const namespace = await newNamespace(lab, 'claim');
    const { volume } = await mountedVolume(namespace);
    const unscheduled = await lab.kube.create(make.pod(namespace, 'unscheduled', { claim: 'data' }));
    await lab.kube.delete(volume);
    const id = await startTeardown(lab, ['pvc/data', '-n', namespace, '--stuck-after', '1s']);
    const blocked = await untilBlocked(lab, id);

    const report = await explain(lab, [`pv/${namespace}`]);
    const blockers = [{ cause: 'volume-in-use', object: { name: 'data' }, related: [{ kind: 'Pod', name: 'backup' }] }];
    expect(report).toMatchObject({ code: 2, blockers });
    expect(blocked).toMatchObject({ blockers });
    expect(await paste(lab, `${suggestion(report.blockers[0], /^teardown delete/)} --yes`)).toMatchObject({ code: 0 });
    expect(await untilEnded(lab, id)).toMatchObject(UNPROMPTED);
    expect(productWrites(lab, namespace).map(({ verb }) => verb)).not.toContain('patch');
    expect(await lab.kube.get(unscheduled)).toBeDefined();
  },
);

test.concurrent(
  'a claim that a finished pod mounts goes after the pod and before its volume when all three are named',
  async () => {
    const namespace = await newNamespace(lab, 'order');
    await mountedVolume(namespace);
    const id = await startTeardown(lab, [`pv/${namespace}`, 'pvc/data', 'pod/backup', '-n', namespace]);
    expect(await untilEnded(lab, id)).toMatchObject(UNPROMPTED);
    // A controller may update an object between our read and our DELETE, which is then turned down and sent again.
    const writes = productWrites(lab)
      .filter((write) => [write.namespace, write.name].includes(namespace))
      .filter(({ code }) => code !== 409);
    expect(writes.map(({ verb, resource }) => `${verb} ${resource}`)).toEqual([
      'delete pods',
      'delete persistentvolumeclaims',
      'delete persistentvolumes',
    ]);
  },
);

test.concurrent(
  'a pod on a dead node names the node, warns of two writers, and is force-deleted only on its own release',
  async () => {
    const namespace = await newNamespace(lab, 'node');
    const nodeName = await nodeThatIs('Unknown');
    const { spec, ...manifest } = make.deployment(namespace, 'db', { replicas: 0 });
    const set = await lab.kube.create({ ...manifest, kind: 'StatefulSet', spec });
    const [plain, stateful] = await lab.kube.createAll([
      make.pod(namespace, 'api', { nodeName, gracePeriod: 1 }),
      make.pod(namespace, 'db-0', { nodeName, gracePeriod: 1, ownerReferences: [make.ownedBy(set)] }),
    ]);
    for (const pod of [plain, stateful]) await lab.kube.delete(pod);
    const graceEnd = Date.parse(await stuck.untilTerminating(lab, stateful));
    await until('the grace periods to end', () => Date.now() > graceEnd);

    const report = await explain(lab, ['-n', namespace]);
    expect(named(report)).toEqual(['node-unreachable Pod/api', 'node-unreachable Pod/db-0']);
    expect(report.blockers.map(({ message }) => message.includes('two writers'))).toEqual([false, true]);
    expect(report.causes).toMatchObject([{ message: expect.stringMatching(`node ${nodeName}.*two writers`) }]);

    const started = await paste(lab, `${suggestion(report.causes[0], /^teardown delete/)} --yes --no-wait -o json`);
    const { id } = JSON.parse(started.stdout);
    const { blockers } = await until('both pods to be reported', async () => {
      const blocked = await untilBlocked(lab, id);
      return blocked.blockers.length === 2 && blocked;
    });
    const blockerOf = ({ metadata }) => blockers.find(({ object }) => object.uid === metadata.uid);
    expect(await paste(lab, suggestion(blockerOf(stateful), /^teardown release/))).toMatchObject({ code: 0 });
    await lab.kube.gone(stateful);
    expect(await lab.kube.get(plain)).toBeDefined();
    expect(await paste(lab, suggestion(blockerOf(plain), /^temporal workflow signal/))).toMatchObject({ code: 0 });
    const { outcome, receipt } = await untilEnded(lab, id);
    expect(outcome).toBe('forced');
    expect(receipt.decisions).toMatchObject([
      { uids: [stateful.metadata.uid], mayLeak: expect.stringContaining('two writers') },
      { uids: [plain.metadata.uid] },
    ]);
  },
);

test.concurrent('a pod on a dead node is not reported within its grace period', async () => {
  const namespace = await newNamespace(lab, 'grace');
  await stuck.createAndDelete(
    lab,
    make.pod(namespace, 'a', { nodeName: await nodeThatIs('Unknown'), gracePeriod: 3600 }),
  );
  const notes = [expect.stringContaining('within its grace period')];
  expect(await explain(lab, ['pod/a', '-n', namespace])).toMatchObject({ code: 0, blockers: [], notes });
});

test.concurrent(
  'foreground deletion is followed down to the dependant that blocks, past one that does not',
  async () => {
    const namespace = await newNamespace(lab, 'chain');
    const create = (name, meta) => lab.kube.create(make.configMap(namespace, name, meta));
    const top = await create('top');
    const middle = await create('middle', { ownerReferences: blockingOwner(top) });
    const leaf = await create('leaf', { ownerReferences: blockingOwner(middle), finalizers: HOLD });
    await create('aside', { ownerReferences: [make.ownedBy(top)], finalizers: HOLD });
    await lab.kube.delete(top, FOREGROUND);
    await stuck.untilTerminating(lab, leaf);

    const report = await explain(lab, ['configmap/top', '-n', namespace]);
    expect(named(report)).toEqual(['finalizer-pending ConfigMap/leaf']);
    expect(report.blockers[0].evidence[0]).toMatch(/\/top -> .*\/middle -> .*\/leaf$/);
  },
);

test.concurrent(
  'foreground deletion in a circle is one ownership cycle, which the suggested patch breaks',
  async () => {
    const namespace = await newNamespace(lab, 'cycle');
    const ring = await lab.kube.createAll(['a', 'b'].map((name) => make.configMap(namespace, name)));
    // The garbage collector breaks a cycle that it sees coming, so the ring is closed once both are waiting.
    const prop = await lab.kube.create(
      make.configMap(namespace, 'prop', { ownerReferences: ring.flatMap(blockingOwner), finalizers: HOLD }),
    );
    await lab.kube.delete(prop);
    for (const member of ring) await lab.kube.delete(member, FOREGROUND);
    for (const [index, member] of ring.entries())
      await lab.kube.patch(member, { metadata: { ownerReferences: blockingOwner(ring[1 - index]) } });
    await lab.kube.patch(prop, { metadata: { finalizers: [] } });

    const id = await startTeardown(lab, ['configmap/a', 'configmap/b', '-n', namespace, '--stuck-after', '1s']);
    const report = await explain(lab, ['-n', namespace]);
    expect(report.blockers).toMatchObject([{ cause: 'ownership-cycle', related: [{}, {}] }]);
    expect(named(await untilBlocked(lab, id))).toEqual(named(report));
    expect(await paste(lab, suggestion(report.blockers[0], /^kubectl patch/))).toMatchObject({ code: 0 });
    expect(await untilEnded(lab, id)).toMatchObject(UNPROMPTED);
  },
);

test.concurrent('an object that is protected during a teardown blocks it until the mark is taken off', async () => {
  const namespace = await newNamespace(lab, 'guard');
  const [gate, secret] = await lab.kube.createAll([
    make.configMap(namespace, 'gate', { finalizers: HOLD }),
    make.secret(namespace, 'keys', {}),
    make.secret(namespace, 'unmarked', {}),
  ]);
  const id = await startTeardown(lab, ['configmap/gate', 'secret/keys', '-n', namespace]);
  await stuck.untilTerminating(lab, gate);
  await lab.kube.patch(secret, { metadata: { annotations: { 'durable-teardown.dev/protect': 'true' } } });
  await lab.kube.patch(gate, { metadata: { finalizers: [] } });

  expect(named(await untilBlocked(lab, id))).toEqual(['protected Secret/keys']);
  const report = await explain(lab, [`namespace/${namespace}`]);
  expect(named(report)).toEqual(['protected Secret/keys']);
  expect(await paste(lab, suggestion(report.blockers[0], /^kubectl annotate/))).toMatchObject({ code: 0 });
  expect(await untilEnded(lab, id)).toMatchObject(UNPROMPTED);
});
