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
    // Its driver has nothing to do yet, so this finalizer is no blocker.
    const finalizers = ['kubernetes.io/pv-protection', 'external-provisioner.volume.kubernetes.io/finalizer'];
    await lab.kube.patch(volume, { metadata: { finalizers } });
    await lab.kube.delete(volume);
    const id = await startTeardown(lab, ['pvc/data', '-n', namespace, '--stuck-after', '1s', '--allow-outside-users']);
    const blocked = await untilBlocked(lab, id);

    const report = await explain(lab, [`pv/${namespace}`]);
    const blockers = [{ cause: 'volume-in-use', object: { name: 'data' }, related: [{ kind: 'Pod', name: 'backup' }] }];
    expect(report).toMatchObject({ code: 2, blockers });
    expect(blocked).toMatchObject({ blockers });
    expect(await paste(lab, `${suggestion(report.blockers[0], /^teardown delete/)} --yes`)).toMatchObject({ code: 0 });
    const receipt = { decisions: [{ action: 'allow-outside-users' }] };
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt });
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

test.concurrent('a released volume names its disk and what keeps it, unless it is retained or in use', async () => {
  const namespace = await newNamespace(lab, 'reclaim');
  const secret = 'volume.kubernetes.io/provisioner-deletion-secret-name';
  const annotations = { [secret]: 'array-login', [`${secret}space`]: namespace };
  const [volume, retained, { volume: bound }] = await Promise.all([
    stuck.releasedVolume(lab, 'granite.csi.test', { annotations }),
    stuck.releasedVolume(lab, 'granite.csi.test', { policy: 'Retain' }),
    mountedVolume(namespace),
  ]);
  await lab.kube.patch(bound, { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
  await lab.kube.create(stuck.attachmentOf(volume));
  const { name } = volume.metadata;

  const report = await explain(
    lab,
    [volume, retained, bound].map(({ metadata }) => `pv/${metadata.name}`),
  );
  expect(named(report)).toEqual([`volume-unreclaimed PersistentVolume/${name}`]);
  const [blocker] = report.blockers;
  expect(blocker).toMatchObject({
    message: expect.stringContaining(`disk-${name} of granite.csi.test`),
    controller: { state: 'gone' },
  });
  expect(blocker.evidence.join('\n')).toMatch(
    /does not exist.*Secret reclaim-\w+\/array-login[^]*attached to node node-7/,
  );
  expect(blocker.next.join('\n')).not.toMatch(/\bdelete\b/);
  expect(report.notes.join('\n')).toMatch(
    `is Retain, so it stays, and so does the disk disk-${retained.metadata.name}`,
  );

  const account = { serviceAccount: 'granite', serviceAccountNamespace: namespace };
  await lab.kube.createAll([
    make.secret(namespace, 'array-login', {}),
    make.deployment(namespace, 'granite-controller', { serviceAccount: 'granite', replicas: 0 }),
    make.clusterRole(namespace, [{ apiGroups: [''], resources: ['persistentvolumes'], verbs: ['delete'] }]),
    make.clusterRoleBinding(namespace, { clusterRole: namespace, ...account }),
  ]);
  const [again] = (await explain(lab, [`pv/${name}`])).blockers;
  expect(again.controller).toMatchObject({ state: 'failing', name: `Deployment ${namespace}/granite-controller` });
  expect(again.evidence.join('\n')).not.toContain('array-login');
  expect(await paste(lab, suggestion(again, /^kubectl patch/))).toMatchObject({ code: 0 });
  expect((await lab.kube.get(volume)).spec.persistentVolumeReclaimPolicy).toBe('Retain');
});

test.concurrent('a claim names the unfinished snapshot that holds it, and not a finished one', async () => {
  const namespace = await newNamespace(lab, 'snapshot');
  const annotations = { 'api-approved.kubernetes.io': 'unapproved' };
  const crd = await lab.kube.installCrd(
    make.crd({ group: 'snapshot.storage.k8s.io', kind: 'VolumeSnapshot', annotations }),
  );
  const spec = { source: { persistentVolumeClaimName: 'data' } };
  const [failed, finished] = await lab.kube.createAll(
    ['failed', 'finished'].map((name) => ({ ...make.custom(crd, namespace, name), spec })),
  );
  await lab.kube.patchStatus(failed, { status: { readyToUse: false, error: { message: 'quota exceeded' } } });
  await lab.kube.patchStatus(finished, { status: { readyToUse: true } });
  const finalizers = ['snapshot.storage.kubernetes.io/pvc-as-source-protection'];
  await stuck.createAndDelete(lab, make.claim(namespace, 'data', { finalizers }));

  const { blockers } = await explain(lab, ['pvc/data', '-n', namespace]);
  expect(blockers).toMatchObject([{ finalizer: finalizers[0], related: [{ kind: 'VolumeSnapshot', name: 'failed' }] }]);
  expect(blockers[0].mayLeak).toBeUndefined();
  expect(blockers[0].evidence.join('\n')).toContain('quota exceeded');
  expect(suggestion(blockers[0], /^teardown delete/)).toMatch(/\/failed -n /);
});

test.concurrent('each of many waiting objects is quoted, with what it has lost and what still uses it', async () => {
  const namespace = await newNamespace(lab, 'argo');
  const [applications, projects] = await Promise.all(
    ['Application', 'AppProject'].map((kind) => lab.kube.installCrd(make.crd({ group: 'argoproj.io', kind }))),
  );
  await lab.kube.create(make.secret(namespace, 'kept', {}));
  await stuck.createAndDelete(lab, make.custom(projects, namespace, 'team', { finalizers: HOLD }));
  async function application(name, project, secret, conditions) {
    const spec = { project, secretRef: { name: secret }, clientSecret: 'hunter2' };
    const manifest = { ...make.custom(applications, namespace, name, { finalizers: HOLD }), spec };
    await lab.kube.patchStatus(await stuck.createAndDelete(lab, manifest), { status: { conditions } });
  }
  const complaint = (index) => [{ type: 'DeletionError', message: `table rt-${index} of 123456789012 is in use` }];
  await Promise.all([
    application('healthy', 'team', 'kept', [{ type: 'Ready', status: 'True', message: 'all is well' }]),
    ...Array.from({ length: 15 }, (_, index) => application(`app-${index}`, 'removed', 'login', complaint(index))),
  ]);

  const report = await explain(lab, ['-n', namespace]);
  const evidenceOf = (name) => report.blockers.find(({ object }) => object.name === name).evidence.join('\n');
  for (let index = 0; index < 15; index++)
    expect(evidenceOf(`app-${index}`)).toContain(`DeletionError: table rt-${index} of ********9012`);
  expect(evidenceOf('app-0')).toContain('AppProject removed (spec.project), Secret login (spec.secretRef.name)');
  expect(evidenceOf('healthy')).not.toMatch(/Condition|does not exist/);
  expect(evidenceOf('team')).toMatch(/still used by Application argo-\w+\/healthy \(spec.project\)$/m);
  expect(JSON.stringify(report)).not.toContain('hunter2');

  const readable = [{ apiGroups: ['argoproj.io'], resources: ['applications'], verbs: ['get', 'list'] }];
  const user = await stuck.asLimitedUser(lab, namespace, readable);
  const [limited] = (await explain(lab, ['application/app-0', '-n', namespace], user)).blockers;
  expect(limited.evidence.join('\n')).toContain('rt-0');
  expect(limited.evidence.join('\n')).not.toContain('does not exist');
});
