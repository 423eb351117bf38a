import { randomBytes } from 'node:crypto';
import { loadKubeAccess } from '../../dist/clients/kubernetes/kubeconfig.js';
import { connectKube } from '../../dist/clients/kubernetes/transport.js';
import { TYPES } from '../../dist/model/kubernetes/kinds.js';
import { DEFAULT_TIMING } from '../../dist/model/execution/protocol.js';
import { collectStagedCopies } from '../../dist/workers/staged-copies.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import {
  creationIn,
  edited,
  frozen,
  podsIn,
  readyPods,
  replaceArgs,
  startReplacement,
  untilPods,
  withNewSelector,
  writeManifests,
} from '../lab/replacing.js';
import { newNamespace } from '../lab/namespaces.js';
import { untilTerminating } from '../lab/stuck.js';
import { histories, historyText, productWrites, readReport, untilBlocked, untilEnded } from '../lab/teardowns.js';

const FINALIZER = 'example.com/cleanup';
const PROTECTED = { 'durable-teardown.dev/protect': 'true' };
let lab;
let proxy;
let worker;

beforeAll(async () => {
  lab = await startLab();
  proxy = await lab.startProxy();
  worker = await lab.startWorker(['--kubeconfig', proxy.kubeconfig]);
});
afterAll(() => lab?.stop());

const replace = (manifests, ...flags) => lab.teardown(replaceArgs(lab, manifests, ...flags));
const signal = (id, name, input) => lab.temporalClient().workflow.getHandle(id).signal(name, input);
const statesOf = ({ replacements }) => replacements.map(({ object, state }) => `${object.name} ${state}`);
const uidOf = async (object) => (await lab.kube.get(object))?.metadata.uid;
const deletesIn = (ns) =>
  proxy.requests.filter(({ method, path, body }) => method === 'DELETE' && path.includes(ns) && !body.dryRun);
const realWritesIn = (ns) => productWrites(lab, ns).filter(({ dryRun }) => !dryRun);
const linesOf = ({ stderr }, verb) =>
  [...stderr.matchAll(new RegExp(`^ +${verb} (.*)$`, 'gm'))].map(([, rest]) => rest);
const secretsIn = async (namespace) =>
  (await lab.kube.list('v1', 'Secret', { namespace })).map(({ metadata }) => metadata.name);
async function patchAs(manager, { kind, metadata: { namespace, name } }, patch) {
  const args = ['patch', '-n', namespace, kind, name, '--field-manager', manager, '-p', JSON.stringify(patch)];
  expect(await lab.kubectl(args)).toMatchObject({ code: 0 });
}
async function write(manifests, ...args) {
  expect(await lab.kubectl([...args, '-f', writeManifests(lab, manifests)])).toMatchObject({ code: 0 });
}
const template = (labels, spec) => ({
  metadata: { labels },
  spec: { containers: [{ name: 'main', image: 'example.com/app:1' }], ...spec },
});

const job = (namespace) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { namespace, name: 'migrate' },
  spec: { template: template(undefined, { restartPolicy: 'Never' }) },
});

const statefulSet = (namespace, serviceName, spec) => ({
  apiVersion: 'apps/v1',
  kind: 'StatefulSet',
  metadata: { namespace, name: 'db' },
  spec: { serviceName, selector: { matchLabels: { app: 'db' } }, template: template({ app: 'db' }), ...spec },
});

describe('workloads', () => {
  test.concurrent('a changed selector deletes in the foreground, creates, and waits for the rollout', async () => {
    const ns = await newNamespace(lab, 'selector');
    const old = await lab.kube.create(make.deployment(ns, 'web'));
    const wanted = withNewSelector(make.deployment(ns, 'web'));
    await expect(lab.kube.patch(old, { spec: wanted.spec })).rejects.toThrow('immutable');
    const [oldPod] = await untilPods(lab, ns);
    await lab.kube.patch(oldPod, { metadata: { finalizers: [FINALIZER] } });

    const id = await startReplacement(lab, wanted, '--stuck-after', '1s');
    const held = await untilBlocked(lab, id, 'finalizer-pending');
    expect(held.blockers).toMatchObject([{ finalizer: FINALIZER, object: { uid: oldPod.metadata.uid } }]);
    expect(await uidOf(old)).toBe(old.metadata.uid);
    await signal(id, 'release', { finalizer: FINALIZER, reason: 'drained by hand' });

    const { blockers } = await untilBlocked(lab, id, 'not-ready');
    expect(blockers[0].evidence).toContainEqual(expect.stringMatching(/^Pod web-\S+ is Pending/));
    await readyPods(lab, ns, 'track=new');
    await until('the rollout', async () => (await lab.kube.get(old)).status.availableReplicas);
    await signal(id, 'retry');
    const report = await untilEnded(lab, id);
    const now = await lab.kube.get(old);
    expect(report).toMatchObject({
      outcome: 'forced',
      receipt: { counts: { planned: 3, deleted: 3, released: 1 } },
      replacements: [{ state: 'recreated', ready: true, oldUid: old.metadata.uid, object: { uid: now.metadata.uid } }],
    });
    expect(now.spec.selector).toEqual(wanted.spec.selector);
    expect(deletesIn(ns)[0].body).toMatchObject({
      propagationPolicy: 'Foreground',
      preconditions: { uid: old.metadata.uid },
    });

    const again = await lab.teardown(['replace', '-f', writeManifests(lab, wanted)]);
    expect(again).toMatchObject({ code: 0, stdout: expect.stringContaining('1 unchanged') });
    expect(await lab.kube.get(old)).toEqual(now);
  });

  test.concurrent(
    'a StatefulSet with a protected pod is refused, and with --cascade=orphan keeps that pod',
    async () => {
      const ns = await newNamespace(lab, 'orphan');
      const old = await lab.kube.create(statefulSet(ns, 'old'));
      await readyPods(lab, ns);
      const [pod] = await podsIn(lab, ns);
      await lab.kube.patch(pod, { metadata: { annotations: PROTECTED } });

      const refused = await replace(statefulSet(ns, 'new'));
      expect([refused.code, refused.json.blockers]).toMatchObject([
        3,
        [{ cause: 'protected', object: { name: 'db-0' } }],
      ]);
      expect(realWritesIn(ns)).toEqual([]);

      const result = await replace(statefulSet(ns, 'new'), '--cascade=orphan');
      expect([result.code, statesOf(result.json)]).toEqual([0, ['db recreated']]);
      const now = await lab.kube.get(old);
      expect(now.spec.serviceName).toBe('new');
      expect((await lab.kube.get(pod)).metadata).toMatchObject({
        uid: pod.metadata.uid,
        ownerReferences: [{ uid: now.metadata.uid }],
      });
    },
  );

  test.concurrent(
    'a StatefulSet that would take its claims along needs --allow-data-loss, as does a claim',
    async () => {
      const ns = await newNamespace(lab, 'data');
      const claims = {
        persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
        volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: make.claim(ns, 'data').spec }],
      };
      const [old, oldClaim] = await lab.kube.createAll([statefulSet(ns, 'old', claims), make.claim(ns, 'own')]);
      const [pod] = await untilPods(lab, ns);
      await until(
        'an owned claim',
        async () => (await lab.kube.get(make.claim(ns, 'data-db-0'))).metadata.ownerReferences,
      );
      const claim = edited(make.claim(ns, 'own'), ({ spec }) => (spec.accessModes = ['ReadWriteMany']));
      const wanted = [statefulSet(ns, 'new', claims), claim];

      const refused = await replace(wanted);
      expect([refused.code, refused.json.refusals]).toMatchObject([
        3,
        ['data-db-0', 'own'].map((name) => ({ guard: 'holds-data', object: { name } })),
      ]);
      expect(realWritesIn(ns)).toEqual([]);

      const result = await replace(wanted, '--allow-data-loss', '--no-wait-ready');
      expect([result.code, statesOf(result.json)]).toEqual([0, ['db recreated', 'own recreated']]);
      expect(result.json.receipt.counts).toMatchObject({ planned: 5, left: 0 });
      for (const object of [old, oldClaim, pod]) expect(await uidOf(object)).not.toBe(object.metadata.uid);
    },
  );

  test.concurrent(
    'an exported Job with a new image is recreated, and its own manifest then runs nothing again',
    async () => {
      const ns = await newNamespace(lab, 'job');
      const old = await lab.kube.create(job(ns));
      const [oldPod] = await untilPods(lab, ns);
      const newImage = ({ spec }) => (spec.template.spec.containers[0].image = 'example.com/app:2');

      const result = await replace(edited(await lab.kube.get(old), newImage));
      expect([result.code, statesOf(result.json)]).toEqual([0, ['migrate recreated']]);
      expect(await lab.kube.get(oldPod)).toBeUndefined();
      expect(await untilPods(lab, ns)).toMatchObject([{ spec: { containers: [{ image: 'example.com/app:2' }] } }]);

      const again = await replace(edited(job(ns), newImage));
      expect(again.json.replacements).toMatchObject([
        { state: 'unchanged', object: result.json.replacements[0].object },
      ]);
    },
  );

  test.concurrent('a mended manifest takes the place of a replacement that only waits for its rollout', async () => {
    const ns = await newNamespace(lab, 'mended');
    const id = await startReplacement(
      lab,
      make.deployment(ns, 'web', { image: 'example.com/typo' }),
      '--stuck-after',
      '1s',
    );
    const { replacements } = await untilBlocked(lab, id, 'not-ready');

    const result = await replace(make.deployment(ns, 'web'), '--no-wait-ready');
    expect(result.json).toMatchObject({
      id,
      outcome: 'clean',
      replacements: [{ state: 'updated', object: replacements[0].object }],
    });
  });
});

describe('manifests', () => {
  test.concurrent('several objects are updated, created or recreated, each only as far as it needs', async () => {
    const [ns, newNs] = [await newNamespace(lab, 'several'), make.uniqueName('fresh')];
    const service = await lab.kube.create(make.service(ns, 'web', { type: 'NodePort' }));
    const held = make.configMap(ns, 'settings', { finalizers: [FINALIZER], labels: PROTECTED });
    await write({ ...held, data: { dropped: '1' } }, 'create');
    const settings = await lab.kube.get(held);
    const [same] = await lab.kube.createAll([make.configMap(ns, 'same'), frozen(ns, 'large', '1')]);
    const large = { ...frozen(ns, 'large', '2'), binaryData: { blob: randomBytes(700_000).toString('base64') } };
    const moved = edited(service, ({ spec }) => {
      spec.clusterIP = spec.clusterIP.replace(/\d+$/, (last) => (last === '9' ? '8' : '9'));
      delete spec.clusterIPs;
    });
    const wanted = [
      make.configMap(ns, 'settings'),
      make.configMap(ns, 'same'),
      large,
      moved,
      make.configMap(newNs, 'first'),
      make.namespace(newNs),
    ];

    const { code, json } = await replace(wanted);
    expect([code, statesOf(json)]).toEqual([
      0,
      [`${newNs} created`, 'settings updated', 'same unchanged', 'large recreated', 'web recreated', 'first created'],
    ]);
    const updated = await lab.kube.get(settings);
    expect(updated.data).toEqual({ size: '1' });
    expect(updated.metadata).toMatchObject({ uid: settings.metadata.uid, finalizers: [FINALIZER], labels: PROTECTED });
    expect(await lab.kube.get(same)).toEqual(same);
    expect((await lab.kube.get(large)).binaryData.blob === large.binaryData.blob).toBe(true);
    expect((await lab.kube.get(service)).spec).toMatchObject(moved.spec);
    expect(deletesIn(ns).map(({ path }) => path.split('/').at(-1))).toEqual(['large', 'web']);
    expect((await historyText(lab, json.id)).length).toBeLessThan(large.binaryData.blob.length / 2);
  });

  test.concurrent.each([
    ['spec.template.spec.containers[0].image', ({ spec }) => delete spec.template.spec.containers[0].image],
    ['spec.replica', ({ spec }) => (spec.replica = 2)],
  ])('an invalid manifest names %s, and nothing in its file is changed', async (field, spoil) => {
    const ns = await newNamespace(lab, 'invalid');
    await write([make.deployment(ns, 'web'), frozen(ns, 'valid', '1')], 'create');

    const result = await replace([
      frozen(ns, 'valid', '2'),
      edited(withNewSelector(make.deployment(ns, 'web')), spoil),
    ]);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(field) });
    expect(result.stderr).toMatch(/^error: \S+\.json:\d+: Deployment \S+ is invalid: .*\n$/);
    expect(realWritesIn(ns)).toEqual([]);
  });

  test.concurrent("a Secret's values reach no history, output or log, and its copy is removed", async () => {
    const ns = await newNamespace(lab, 'secret');
    const [before, after] = [make.uniqueName('before'), make.uniqueName('after')];
    const secret = (password, meta) => ({ ...make.secret(ns, 'login', { password }, meta), immutable: true });
    const annotations = { 'example.com/original': after };
    const old = await lab.kube.create(secret(before, { finalizers: [FINALIZER] }));

    const id = await startReplacement(lab, secret(after, { annotations }), '--stuck-after', '1s');
    await untilBlocked(lab, id, 'finalizer-pending');
    const [other, invalid] = await Promise.all([
      replace(secret(`${after}-2`, { annotations })),
      replace(make.secret(ns, 'wrong', { [`not a key ${after}`]: 'x' }, { labels: { a: `${after}!` } })),
    ]);
    expect(other.json.refusals).toMatchObject([{ guard: 'already-open' }]);
    expect(invalid).toMatchObject({ code: 1, stderr: expect.stringContaining('metadata.labels') });
    await lab.kube.patch(old, { metadata: { finalizers: null } });
    await signal(id, 'retry');

    expect((await untilEnded(lab, id)).outcome).toBe('clean');
    const secrets = await lab.kube.list('v1', 'Secret', { namespace: ns });
    expect(secrets.map(({ data }) => data)).toEqual([{ password: btoa(after) }]);
    const written = [
      await historyText(lab, id),
      worker.stdout(),
      worker.stderr(),
      other.stdout,
      other.stderr,
      invalid.stderr,
    ].join();
    for (const value of [before, after]) for (const form of [value, btoa(value)]) expect(written).not.toContain(form);
  });

  test.concurrent('a PersistentVolume needs --allow-data-loss', async () => {
    const volumeAt = (path) => ({
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: 'replaced-volume' },
      // A class of its own keeps other tests' claims from binding it.
      spec: {
        storageClassName: 'own',
        capacity: { storage: '1Gi' },
        accessModes: ['ReadWriteOnce'],
        hostPath: { path },
      },
    });
    const old = await lab.kube.create(volumeAt('/old'));

    expect((await replace(volumeAt('/new'))).json.refusals).toMatchObject([{ guard: 'holds-data' }]);
    expect(await uidOf(old)).toBe(old.metadata.uid);
    const result = await replace(volumeAt('/new'), '--allow-data-loss');
    expect([result.code, statesOf(result.json)]).toEqual([0, ['replaced-volume recreated']]);
    expect((await lab.kube.get(old)).spec.hostPath.path).toBe('/new');
  });

  test.concurrent('a Namespace is updated in place, and keeps its contents', async () => {
    const ns = await newNamespace(lab, 'kept');
    const content = await lab.kube.create(make.configMap(ns, 'content'));
    const wanted = make.namespace(ns, { labels: { tier: 'gold' } });

    const result = await replace(wanted, '--allow-data-loss');
    expect([result.code, statesOf(result.json)]).toEqual([0, [`${ns} updated`]]);
    expect([(await lab.kube.get(wanted)).metadata.labels.tier, await lab.kube.get(content)]).toEqual(['gold', content]);
  });

  test.concurrent('a CRD needs --allow-data-loss, and then its instances go with it', async () => {
    const ns = await newNamespace(lab, 'crd');
    const crd = make.crd({ group: 'replace.example.com', kind: 'Gadget' });
    await lab.kube.installCrd(crd);
    const instance = await lab.kube.create(make.custom(crd, ns, 'blue'));
    const wanted = edited(crd, ({ spec }) => (spec.scope = 'Cluster'));

    expect((await replace(wanted)).json.refusals).toMatchObject([{ guard: 'holds-data' }]);
    expect(await lab.kube.get(instance)).toEqual(instance);
    const result = await replace(wanted, '--allow-data-loss');
    expect(result.json).toMatchObject({
      outcome: 'clean',
      receipt: { counts: { planned: 2 } },
      replacements: [{ state: 'recreated', ready: true }],
    });
    expect((await lab.kube.get(crd)).spec.scope).toBe('Cluster');
  });
});

describe('an object that is not recreated', () => {
  test.concurrent.each(['1', '2'])('is turned down while its owner is going (size %s)', async (size) => {
    const ns = await newNamespace(lab, 'dying');
    const owner = await lab.kube.create(make.configMap(ns, 'owner', { finalizers: [FINALIZER] }));
    const between = await lab.kube.create(make.configMap(ns, 'between', { ownerReferences: [make.ownedBy(owner)] }));
    await lab.kube.create(make.configMap(ns, 'owned', { ownerReferences: [make.ownedBy(between)] }));
    await lab.kube.delete(owner);

    const { code, stderr } = await replace([
      make.configMap(ns, 'owner'),
      { ...make.configMap(ns, 'owned'), data: { size } },
    ]);
    expect([code, stderr]).toEqual([1, expect.stringContaining('since ConfigMap owner is being deleted')]);
    expect(realWritesIn(ns)).toEqual([]);
  });

  test.concurrent("is missing if it goes during another's turn", async () => {
    const ns = await newNamespace(lab, 'meanwhile');
    const [kept, held] = await lab.kube.createAll([
      frozen(ns, 'kept', '1'),
      frozen(ns, 'held', '1', { finalizers: [FINALIZER] }),
    ]);
    const id = await startReplacement(lab, [
      frozen(ns, 'kept', '1'),
      frozen(ns, 'fresh', '1'),
      frozen(ns, 'held', '2'),
    ]);
    await untilTerminating(lab, held);
    await Promise.all([kept, frozen(ns, 'fresh', '1')].map((one) => lab.kube.delete(one)));
    await lab.kube.patch(held, { metadata: { finalizers: null } });

    const report = await untilEnded(lab, id);
    expect([report.outcome, statesOf(report).sort()]).toEqual([
      'incomplete',
      ['fresh missing', 'held recreated', 'kept missing'],
    ]);
  });

  test.concurrent('is unknown after an abort, if its update got no answer', async () => {
    const ns = await newNamespace(lab, 'unanswered');
    const map = await lab.kube.create(make.configMap(ns, 'map'));
    let outage;
    const loseReply = async (_, { forward, drop }) => {
      await forward();
      outage = proxy.intercept(
        ({ path }) => path.includes(ns),
        (_, { reply }) => reply(504, 'timed out'),
      );
      drop();
    };
    proxy.intercept(
      ({ method, path, query }) => method === 'PUT' && path.includes(ns) && !query.has('dryRun'),
      loseReply,
    );
    const id = await startReplacement(lab, { ...make.configMap(ns, 'map'), data: { size: '2' } });
    await untilBlocked(lab, id, 'api-unavailable');
    await signal(id, 'abort');
    outage.remove();

    const { replacements } = await untilEnded(lab, id);
    expect(replacements).toMatchObject([{ state: 'unknown', detail: expect.stringContaining('may have been made') }]);
    expect((await lab.kube.get(map)).data).toEqual({ size: '2' });
  });
});

describe('what the cluster adds', () => {
  test.concurrent(
    'an applied Pod that admission added to is recreated only for a change of its own, and stays applied',
    async () => {
      const ns = await newNamespace(lab, 'admitted');
      const key = 'kubectl.kubernetes.io/last-applied-configuration';
      const spec = { limits: [{ type: 'Container', default: { cpu: '1' } }] };
      await lab.kube.create({ apiVersion: 'v1', kind: 'LimitRange', metadata: { namespace: ns, name: 'cpu' }, spec });
      const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { namespace: ns, name: 'solo' }, spec: template().spec };
      const applied = edited(pod, ({ metadata }) => (metadata.annotations = { [key]: JSON.stringify(pod) }));
      const old = await until('the Pod', () => lab.kube.create(applied).catch(() => undefined));
      expect(old.spec.containers[0].resources.limits).toEqual({ cpu: '1' });

      expect(statesOf((await replace(pod, '--no-wait-ready')).json)).toEqual(['solo unchanged']);
      const renamed = edited(pod, ({ spec }) => (spec.hostname = 'renamed'));
      const result = await replace(renamed, '--no-wait-ready');
      expect([statesOf(result.json), linesOf(result, 'removes')]).toEqual([['solo recreated'], []]);
      expect(JSON.parse((await lab.kube.get(pod)).metadata.annotations[key])).toEqual(renamed);
      expect(statesOf((await replace(renamed, '--no-wait-ready')).json)).toEqual(['solo unchanged']);
    },
  );

  test.concurrent(
    'a balancer keeps the class that its manifest never had, and a new class says what is lost',
    async () => {
      const ns = await newNamespace(lab, 'balancer');
      const door = (meta, spec) =>
        edited(make.service(ns, 'door', { type: 'LoadBalancer', ...meta }), (one) => Object.assign(one.spec, spec));
      const old = await lab.kube.create(door({ finalizers: [FINALIZER] }, { loadBalancerClass: 'example.com/nlb' }));
      await lab.kube.patchStatus(old, { status: { loadBalancer: { ingress: [{ ip: '192.0.2.7' }] } } });

      const updated = await replace(door({ labels: { rev: 'two' } }));
      expect([statesOf(updated.json), updated.stderr]).toEqual([
        ['door updated'],
        expect.not.stringContaining('Warnings'),
      ]);
      expect(await lab.kube.get(old)).toMatchObject({ metadata: { uid: old.metadata.uid }, spec: old.spec });

      const { code, stderr } = await lab.teardown([
        'replace',
        '-f',
        writeManifests(lab, door({}, { loadBalancerClass: 'example.com/other' })),
      ]);
      expect(code).toBe(3);
      expect(stderr).toContain(
        `loses its load balancer address 192.0.2.7, cluster IP ${old.spec.clusterIP}, node port ${old.spec.ports[0].nodePort}.`,
      );
      expect(stderr).toContain(`Deleting Service ${ns}/door runs the finalizer ${FINALIZER}`);
      expect(linesOf({ stderr }, 'removes')).toEqual(['metadata.labels.rev (durable-teardown)']);
    },
  );

  test.concurrent('the plan names the address and the finalizer of what goes along', async () => {
    const ns = await newNamespace(lab, 'along');
    const owner = await lab.kube.create(frozen(ns, 'owner', '1'));
    const { spec } = await lab.kube.create(
      make.service(ns, 'door', { finalizers: [FINALIZER], ownerReferences: [make.ownedBy(owner)] }),
    );
    const { stderr } = await lab.teardown(['replace', '-f', writeManifests(lab, frozen(ns, 'owner', '2'))]);
    expect(stderr).toContain(`Service ${ns}/door loses its cluster IP ${spec.clusterIP}`);
    expect(stderr).toContain(`Deleting Service ${ns}/door runs the finalizer ${FINALIZER}`);
  });

  test.concurrent('an export of an owner that has to be recreated, with what it owns, changes nothing', async () => {
    const ns = await newNamespace(lab, 'owned');
    const { uid } = (await lab.kube.create(frozen(ns, 'owner', '1'))).metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid }];
    const owned = await lab.kube.create(make.configMap(ns, 'owned', { ownerReferences }));

    const result = await replace([frozen(ns, 'owner', '2'), owned]);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('which this replacement deletes') });
    expect(realWritesIn(ns)).toEqual([]);
  });
});

describe('what other managers own', () => {
  test.concurrent("a Secret's generated keys outlive an update, a recreation and the next update", async () => {
    const ns = await newNamespace(lab, 'keys');
    const [generated, dropped] = [make.uniqueName('generated'), make.uniqueName('dropped')];
    const secret = (stringData, type = 'Opaque') => ({ ...make.secret(ns, 'portal', stringData), type });
    await lab.kubectl(['apply', '-f', writeManifests(lab, secret({ user: 'a', blank: '', dropped }))]);
    await patchAs('portal-server', secret(), { stringData: { signing: generated, blank: generated } });
    const theirs = { signing: btoa(generated), blank: btoa(generated) };

    const updated = await replace(secret({ user: 'a', blank: '' }));
    expect([statesOf(updated.json), linesOf(updated, 'removes')]).toEqual([
      ['portal updated'],
      ['data.dropped (kubectl-client-side-apply)'],
    ]);
    expect(linesOf(updated, 'keeps')).toEqual(['data.blank (portal-server), data.signing (portal-server)']);
    const recreated = await replace(secret({ user: 'a', blank: '' }, 'example.com/keys'));
    expect([statesOf(recreated.json), linesOf(recreated, 'removes')]).toEqual([['portal recreated'], []]);
    expect((await lab.kube.get(secret())).data).toEqual({ user: btoa('a'), ...theirs });
    const written = [
      await historyText(lab, recreated.json.id),
      ...[updated, recreated].flatMap(({ stdout, stderr }) => [stdout, stderr]),
    ].join();
    for (const value of [generated, dropped])
      for (const form of [value, btoa(value)]) expect(written).not.toContain(form);

    const next = await replace(secret({ blank: 'mine' }, 'example.com/keys'));
    expect(linesOf(next, 'overwrites')).toEqual(['data.blank (portal-server)']);
    expect((await lab.kube.get(secret())).data).toEqual({ ...theirs, blank: btoa('mine') });
    expect(await secretsIn(ns)).toEqual(['portal']);
  });

  test.concurrent(
    'a Deployment keeps an injected container and annotation, and loses what its manifest dropped',
    async () => {
      const ns = await newNamespace(lab, 'injected');
      const plain = make.deployment(ns, 'web', { replicas: 0 });
      const first = edited(plain, ({ spec }) => (spec.template.spec.containers[0].env = [{ name: 'OLD', value: '1' }]));
      await lab.kubectl(['apply', '--server-side', '-f', writeManifests(lab, first)]);
      const metadata = { annotations: { 'mesh.example.com/status': 'injected' } };
      const containers = [
        { name: 'proxy', image: 'proxy:1' },
        { name: 'main', env: [{ name: 'MESH', value: 'on' }] },
      ];
      await patchAs('mesh', plain, { spec: { template: { metadata, spec: { containers } } } });
      const injected = { metadata, spec: { containers } };

      // The default rollingUpdate, which no manager owns, does not fit this strategy.
      const wanted = edited(plain, ({ spec }) => (spec.strategy = { type: 'Recreate' }));
      const updated = await replace(wanted);
      expect(linesOf(updated, 'removes')).toEqual([
        'spec.template.spec.containers[name=main].env[name=OLD] (kubectl)',
        'spec.strategy.rollingUpdate',
      ]);
      expect((await lab.kube.get(plain)).spec.template).toMatchObject(injected);
      const recreated = await replace(withNewSelector(wanted));
      expect([statesOf(recreated.json), linesOf(recreated, 'removes')]).toEqual([['web recreated'], []]);
      expect((await lab.kube.get(plain)).spec.template).toMatchObject(injected);
      expect(statesOf((await replace(withNewSelector(wanted))).json)).toEqual(['web unchanged']);
    },
  );

  test.concurrent("neither a placeholder nor a repeated value costs a controller's Secret its keys", async () => {
    const ns = await newNamespace(lab, 'placeholders');
    const secret = (name, stringData) => make.secret(ns, name, stringData);
    const tls = { 'tls.crt': 'crt', 'tls.key': 'key' };
    await write(secret('tls', tls), 'create', '--field-manager=cert-manager');
    await write(secret('db', { user: 'a' }), 'create', '--field-manager=helm');
    await patchAs('operator', secret('db'), { stringData: { host: 'db', password: 'generated' } });
    await write(secret('own', { note: 'mine', token: '' }), 'create');
    const filled = secret('own', { token: 'generated' });
    await write(filled, 'apply', '--server-side', '--force-conflicts', '--field-manager=operator');

    const result = await replace([
      { ...secret('tls', {}), type: 'kubernetes.io/tls', data: { 'tls.crt': '', 'tls.key': null } },
      secret('db', { user: 'b', host: 'db' }),
      secret('own', { note: '', token: '' }),
    ]);
    expect(statesOf(result.json)).toEqual(['tls recreated', 'db updated', 'own updated']);
    expect([linesOf(result, 'removes'), linesOf(result, 'blanks')]).toEqual([[], ['data.note (kubectl-create)']]);
    const valuesOf = async (name) =>
      Object.fromEntries(Object.entries((await lab.kube.get(secret(name))).data).map(([key, one]) => [key, atob(one)]));
    expect(await Promise.all(['tls', 'db', 'own'].map(valuesOf))).toEqual([
      tls,
      { user: 'b', host: 'db', password: 'generated' },
      { note: '', token: 'generated' },
    ]);
  });

  test.concurrent('a recreation keeps the live replicas where its manifest has none', async () => {
    const ns = await newNamespace(lab, 'replicas');
    const uncounted = (name) => edited(make.deployment(ns, name), ({ spec }) => delete spec.replicas);
    await write([uncounted('scaled'), make.deployment(ns, 'counted', { replicas: 3 })], 'apply');
    expect(await lab.kubectl(['scale', '-n', ns, 'deployment/scaled', '--replicas=0'])).toMatchObject({ code: 0 });

    const wanted = ['scaled', 'counted'].map((name) => withNewSelector(uncounted(name)));
    const result = await replace(wanted, '--no-wait-ready');
    expect(statesOf(result.json)).toEqual(['scaled recreated', 'counted recreated']);
    expect(linesOf(result, 'keeps')).toEqual(Array(2).fill(expect.stringContaining('spec.replicas')));
    expect(await Promise.all(wanted.map(async (one) => (await lab.kube.get(one)).spec.replicas))).toEqual([0, 3]);
  });

  test.concurrent('a Secret that goes along with its owner comes back with its generated key', async () => {
    const ns = await newNamespace(lab, 'follower');
    const ownerReferences = [make.ownedBy(await lab.kube.create(frozen(ns, 'owner', '1')))];
    const old = await lab.kube.create(make.secret(ns, 'portal', { user: 'a' }, { ownerReferences }));
    await patchAs('portal-server', old, { stringData: { signing: 'generated' } });

    const result = await replace([frozen(ns, 'owner', '2'), make.secret(ns, 'portal', { user: 'a' })]);
    expect([result.code, linesOf(result, 'removes')]).toEqual([
      0,
      [expect.stringMatching(/^metadata\.ownerReferences \(/)],
    ]);
    expect(await uidOf(old)).not.toBe(old.metadata.uid);
    expect((await lab.kube.get(old)).data).toEqual({ user: btoa('a'), signing: btoa('generated') });
  });

  test.concurrent('a key that is written after the confirmation stops the recreation', async () => {
    const ns = await newNamespace(lab, 'late-key');
    const old = await lab.kube.create(make.secret(ns, 'portal', { user: 'a' }));
    const write = () => patchAs('portal-server', old, { stringData: { late: 'b' } });
    proxy.intercept(({ path }) => path.endsWith(`/${ns}/secrets/portal`), write, { times: 1 });

    const { json } = await replace({ ...make.secret(ns, 'portal', { user: 'a' }), type: 'example.com/keys' });
    expect(json.replacements).toMatchObject([{ state: 'left', detail: expect.stringContaining('data.late') }]);
    expect([await uidOf(old), await secretsIn(ns)]).toEqual([old.metadata.uid, ['portal']]);
  });

  test.concurrent("Flux's force: disabled, on the object or in its manifest, refuses only a recreation", async () => {
    const ns = await newNamespace(lab, 'force');
    const annotations = { 'kustomize.toolkit.fluxcd.io/force': 'Disabled' };
    await lab.kube.createAll([
      frozen(ns, 'live', '1', { annotations }),
      frozen(ns, 'file', '1'),
      frozen(ns, 'label', '1', { annotations }),
    ]);
    const wanted = [
      frozen(ns, 'live', '2'),
      frozen(ns, 'file', '2', { annotations }),
      frozen(ns, 'label', '1', { labels: { a: 'b' } }),
    ];

    const { code, json } = await replace(wanted);
    expect([code, json.refusals]).toMatchObject([
      3,
      ['live', 'file'].map((name) => ({ guard: 'keep-marker', object: { name } })),
    ]);
    expect(realWritesIn(ns)).toEqual([]);
    const forced = await replace(wanted, '--override-keep-markers');
    expect(statesOf(forced.json)).toEqual(['live recreated', 'file recreated', 'label updated']);
  });
});

describe("the copy of a Secret's manifest", () => {
  const terminate = (id) => lab.temporalClient().workflow.getHandle(id).terminate();
  const denial = { message: 'admission webhook "freeze.example.com" denied the request: change freeze' };
  const deny = (matches) => proxy.intercept(matches, (_, { reply }) => reply(403, denial));
  const isUpdateIn =
    (ns) =>
    ({ method, path }) =>
      method === 'PUT' && path.includes(ns);

  /** A replacement that has deleted a Secret with a generated key, and may not create its successor. */
  async function stopInTheGap() {
    const ns = await newNamespace(lab, 'gap');
    const old = await lab.kube.create(make.secret(ns, 'portal', { user: 'a' }));
    await patchAs('portal-server', old, { stringData: { signing: 'generated' } });
    const wanted = { ...make.secret(ns, 'portal', { user: 'a' }), type: 'example.com/keys' };
    const freeze = deny(creationIn(ns, 'secrets'));
    const id = await startReplacement(lab, wanted);
    const [{ stagedIn }] = (await untilBlocked(lab, id, 'webhook-denied')).replacements;
    async function expectRescue() {
      expect(await secretsIn(ns)).toEqual([stagedIn]);
      freeze.remove();
      expect(statesOf((await replace(wanted)).json)).toEqual(['portal created']);
      expect((await lab.kube.get(old)).data).toEqual({ user: btoa('a'), signing: btoa('generated') });
      expect(await secretsIn(ns)).toEqual(['portal']);
    }
    return { id, stagedIn, expectRescue };
  }

  test.concurrent(
    'is removed after a termination, unless it is the only one, which the next run takes up',
    async () => {
      const ns = await newNamespace(lab, 'terminated');
      await lab.kube.create(make.secret(ns, 'login', { password: 'old' }));
      deny(isUpdateIn(ns));
      const [gap, id] = await Promise.all([
        stopInTheGap(),
        startReplacement(lab, make.secret(ns, 'login', { password: 'new' })),
      ]);
      await untilBlocked(lab, id, 'webhook-denied');
      expect(await secretsIn(ns)).toHaveLength(2);
      await Promise.all([id, gap.id].map(terminate));

      await until('the copy to go', async () => (await secretsIn(ns)).join() === 'login');
      await worker.waitForOutput(new RegExp(`${gap.stagedIn}.*the only copy`));
      await gap.expectRescue();
    },
  );

  test.concurrent('stays after an abort in the gap, and the receipt names it', async () => {
    const { id, stagedIn, expectRescue } = await stopInTheGap();
    await signal(id, 'abort');
    expect((await untilEnded(lab, id)).receipt.leftovers).toMatchObject([
      { object: { name: 'portal' } },
      { object: { name: stagedIn }, why: expect.stringContaining('the only copy') },
    ]);
    await expectRescue();
  });

  test.concurrent('is gone by the time a command that follows a terminated replacement ends', async () => {
    const ns = await newNamespace(lab, 'followed');
    await lab.kube.create(make.secret(ns, 'login', { password: 'old' }));
    deny(isUpdateIn(ns));
    const command = lab.spawnTeardown(replaceArgs(lab, make.secret(ns, 'login', { password: 'new' })));
    await command.waitForOutput(/Started \S+\n/);
    expect(await secretsIn(ns)).toHaveLength(2);
    await terminate(/Started (\S+)/.exec(command.stderr())[1]);
    expect([(await command.exited).code, await secretsIn(ns)]).toEqual([4, ['login']]);
  });

  describe('of a command that was killed before it started its workflow', () => {
    const STAGED = 'durable-teardown.dev/staged';
    const login = (ns, name = 'login') => ({ ...make.secret(ns, name, { password: 'new' }), type: 'example.com/keys' });
    const isCopyIn =
      (ns, verb) =>
      ({ method, path }) =>
        method === verb && path.includes(`/${ns}/secrets/teardown-replace-`);

    async function abandonCopy(ns, name) {
      const old = await lab.kube.create(make.secret(ns, name, { password: 'old' }));
      let copy;
      proxy.intercept(
        (request) => creationIn(ns, 'secrets')(request) && JSON.stringify(request.body.metadata).includes(name),
        async (_, { forward }) => {
          copy = (await forward()).body;
          command.kill('SIGKILL');
        },
        { times: 1 },
      );
      const command = lab.spawnTeardown(replaceArgs(lab, login(ns, name), '--kubeconfig', proxy.kubeconfig));
      await command.exited;
      return { old, copy, name: copy.metadata.name };
    }

    /** From now on, lists of copies show only this namespace's, and the cluster's clock is an hour ahead in them. */
    function passAnHour(through, ns) {
      through.intercept(
        ({ path, query }) => query.get('labelSelector')?.startsWith(STAGED) && (through !== proxy || path.includes(ns)),
        async (_, { forward, reply }) => {
          const { body, headers } = await forward();
          const items = body.items?.filter(({ metadata }) => metadata.namespace === ns) ?? [];
          // By their Secrets' names, so that the copy of `spare` is judged last.
          const purposeOf = ({ metadata }) => metadata.annotations[`${STAGED}-for`];
          items.sort((a, b) => purposeOf(a).localeCompare(purposeOf(b)));
          reply(200, { ...body, items }, { ...headers, date: new Date(Date.now() + 3_600_000).toUTCString() });
        },
      );
    }

    test.concurrent('is removed by a later command once it is old, unless it is claimed or the only one', async () => {
      const ns = await newNamespace(lab, 'abandoned');
      const [spare, only, claimed] = await Promise.all(['spare', 'only', 'claimed'].map((one) => abandonCopy(ns, one)));
      await lab.kube.delete(only.old);
      const again = () => replace(make.secret(ns, 'spare', { password: 'old' }), '--kubeconfig', proxy.kubeconfig);
      await again();
      expect(await secretsIn(ns)).toContain(spare.name);

      passAnHour(proxy, ns);
      proxy.intercept(
        ({ method, path }) => method === 'DELETE' && path.endsWith(claimed.name),
        () => patchAs('another-worker', claimed.copy, { metadata: { labels: { [STAGED]: 'true' } } }),
      );
      expect((await again()).stderr).toMatch(new RegExp(`${only.name} stays: .* the only copy`));
      expect(await secretsIn(ns)).toEqual(['claimed', 'spare', only.name, claimed.name].sort());
    });

    test.concurrent('is removed by a worker, which spares that of an open workflow', async () => {
      const [ns, ownProxy] = await Promise.all([newNamespace(lab, 'collected'), lab.startProxy()]);
      await lab.kube.create(make.secret(ns, 'login', { password: 'old' }));
      deny(isCopyIn(ns, 'PUT'));
      const [, id] = await Promise.all([
        abandonCopy(ns, 'spare'),
        startReplacement(lab, login(ns), '--kubeconfig', proxy.kubeconfig),
      ]);
      // No worker deletes a Secret before it has claimed the copy.
      const [{ stagedIn }] = (await untilBlocked(lab, id)).replacements;
      expect(deletesIn(ns)).toEqual([]);

      passAnHour(ownProxy, ns);
      // The loop alone, since a second worker would take the other tests' tasks past their proxy.
      const access = await loadKubeAccess({ kubeconfig: ownProxy.kubeconfig });
      const stop = new AbortController();
      const parts = { kube: connectKube(access, 1000), client: lab.temporalClient(), log: console };
      const collecting = collectStagedCopies(parts, stop.signal);
      await until('a copy to go', async () => (await secretsIn(ns)).length < 4).finally(() => stop.abort());
      await collecting.finally(access.close);
      expect(await secretsIn(ns)).toEqual(['login', 'spare', stagedIn]);

      await lab.kube.delete(make.secret(ns, stagedIn, {}));
      await signal(id, 'retry');
      expect((await untilEnded(lab, id)).refusals).toMatchObject([{ guard: 'unsealed' }]);
    });
  });
});

describe('between the delete and the create', () => {
  test.concurrent(
    'an object that is already being deleted is waited for, and never taken for the new one',
    async () => {
      const ns = await newNamespace(lab, 'dying');
      const old = await lab.kube.create(make.configMap(ns, 'held', { finalizers: [FINALIZER] }));
      await lab.kube.delete(old);
      const wanted = frozen(ns, 'held', '2');
      await expect(lab.kube.create(wanted)).rejects.toThrow('is being deleted');

      const id = await startReplacement(lab, wanted, '--stuck-after', '1s');
      await untilBlocked(lab, id, 'finalizer-pending');
      expect(realWritesIn(ns)).toEqual([]);
      const attached = await replace(wanted, '--release-finalizer', FINALIZER);
      expect(attached.stderr).toContain(`Attached to ${id}`);
      expect(attached.json).toMatchObject({
        outcome: 'forced',
        replacements: [{ state: 'recreated', oldUid: old.metadata.uid }],
      });
      expect(await lab.kube.get(old)).toMatchObject({
        data: { size: '2' },
        metadata: { uid: attached.json.replacements[0].object.uid },
      });
    },
  );

  test.concurrent('a create whose reply is lost recognises its own object', async () => {
    const ns = await newNamespace(lab, 'lost');
    const old = await lab.kube.create(frozen(ns, 'settings', '1'));
    const lose = (_request, { forward, drop }) => forward().then(drop);
    const lost = proxy.intercept(creationIn(ns, 'configmaps'), lose);

    const { code, json } = await replace(frozen(ns, 'settings', '2'));
    expect([code, lost.hits]).toEqual([0, 1]);
    expect(json.replacements).toMatchObject([{ state: 'recreated', object: { uid: await uidOf(old) } }]);
  });

  test.concurrent("someone else's object under the name is reported and left alone", async () => {
    const ns = await newNamespace(lab, 'taken');
    await lab.kube.create(frozen(ns, 'settings', '1'));
    let theirs;
    proxy.intercept(
      creationIn(ns, 'configmaps'),
      async () => (theirs = await lab.kube.create(make.configMap(ns, 'settings'))),
      { times: 1 },
    );

    const { code, json } = await replace(frozen(ns, 'settings', '2'));
    expect([code, json.outcome, statesOf(json)]).toEqual([4, 'incomplete', ['settings taken']]);
    expect(json.receipt.leftovers).toMatchObject([{ object: { uid: theirs.metadata.uid } }]);
    expect(await lab.kube.get(theirs)).toEqual(theirs);
  });

  test.concurrent('an abort after the delete says that the object is missing, and its command creates it', async () => {
    const ns = await newNamespace(lab, 'abort');
    const [old, later] = await lab.kube.createAll([frozen(ns, 'first', '1'), frozen(ns, 'second', '1')]);
    const denial = { message: 'admission webhook "freeze.example.com" denied the request: change freeze' };
    const freeze = proxy.intercept(creationIn(ns, 'configmaps'), (_request, { reply }) => reply(403, denial));

    const id = await startReplacement(lab, [frozen(ns, 'first', '2'), frozen(ns, 'second', '2')]);
    const { blockers } = await untilBlocked(lab, id, 'webhook-denied');
    expect(blockers[0].evidence).toContain(`ConfigMap ${ns}/first is missing until then`);
    const aborted = await lab.teardown(['abort', id, '--timeout', '1m']);
    expect(statesOf(await readReport(lab, id))).toEqual(['first missing', 'second left']);
    expect([await lab.kube.get(old), await lab.kube.get(later)]).toEqual([undefined, later]);

    freeze.remove();
    const [, command] = /The object is missing\. To create it, run: teardown (replace -f \S+ -n \S+)/.exec(
      aborted.stdout,
    );
    expect((await lab.teardown([...command.split(' '), '--yes'])).code).toBe(0);
    expect((await lab.kube.get(old)).data).toEqual({ size: '2' });
  });

  test.concurrent('a worker that may not create deletes nothing, and a skip leaves the old object', async () => {
    const ns = await newNamespace(lab, 'rights');
    const old = await lab.kube.create(frozen(ns, 'settings', '1'));
    const anyCreate = ({ method, path }) => method === 'POST' && path.endsWith(`/${ns}/configmaps`);
    proxy.intercept(anyCreate, (_request, { reply }) => reply(403, { message: 'cannot create resource "configmaps"' }));

    const id = await startReplacement(lab, frozen(ns, 'settings', '2'));
    await untilBlocked(lab, id, 'forbidden');
    await signal(id, 'skip', { reason: 'not today' });
    expect(await untilEnded(lab, id)).toMatchObject({
      outcome: 'incomplete',
      replacements: [{ state: 'left' }],
      receipt: { decisions: [{ action: 'skip' }] },
    });
    expect(await lab.kube.get(old)).toEqual(old);
  });

  test.concurrent('a skipped deletion creates nothing, and warns that the object will be missing', async () => {
    const ns = await newNamespace(lab, 'skip');
    const old = await lab.kube.create(frozen(ns, 'held', '1', { finalizers: [FINALIZER] }));

    const id = await startReplacement(lab, frozen(ns, 'held', '2'), '--stuck-after', '1s');
    await untilBlocked(lab, id, 'finalizer-pending');
    await signal(id, 'skip', { reason: 'its controller is down' });
    const { outcome, receipt } = await untilEnded(lab, id);
    expect([outcome, receipt.leftovers]).toMatchObject([
      'incomplete',
      [{ why: expect.stringContaining('will be missing') }],
    ]);
    expect((await lab.kube.get(old)).metadata).toMatchObject({ uid: old.metadata.uid, finalizers: [FINALIZER] });
  });
});

describe('the worker has the last word', () => {
  /** Starts the workflow as a command would have, had it seen the cluster as it was then. */
  async function startAsConfirmed(action, olds, timing) {
    const id = make.uniqueName('replace');
    const replacements = olds.map(({ metadata: { namespace, name, uid } }) => ({
      address: { type: TYPES.configMap, namespace, name },
      manifest: { inline: frozen(namespace, name, '2') },
      ...{ action, uid, source: 'app.yaml' },
    }));
    const request = {
      subject: { target: id, cluster: lab.clusterId, kinds: [], namespaces: [] },
      timing: { ...DEFAULT_TIMING, ...timing },
      ...{ options: {}, permits: [], digest: 'confirmed', token: id, cascade: 'foreground', replacements },
    };
    await lab
      .temporalClient()
      .workflow.start('replace', { workflowId: id, taskQueue: `teardown:${lab.clusterId}`, args: [request] });
    return id;
  }

  test.concurrent('one protected object refuses them all', async () => {
    const ns = await newNamespace(lab, 'guarded');
    const olds = await lab.kube.createAll([frozen(ns, 'a', '1'), frozen(ns, 'b', '1', { labels: PROTECTED })]);
    const report = await untilEnded(lab, await startAsConfirmed('recreate', olds));
    expect(report).toMatchObject({ outcome: 'refused', refusals: [{ guard: 'protect-marker' }] });
    expect(realWritesIn(ns)).toEqual([]);
  });

  test.concurrent('what was confirmed as an update is never deleted', async () => {
    const ns = await newNamespace(lab, 'bounded');
    const old = await lab.kube.create(frozen(ns, 'a', '1'));
    const report = await untilEnded(lab, await startAsConfirmed('update', [old]));
    expect(report).toMatchObject({ outcome: 'incomplete', replacements: [{ state: 'left' }] });
    expect(await lab.kube.get(old)).toEqual(old);
  });

  test.concurrent('a late start waits for approval, and its progress carries over from run to run', async () => {
    const ns = await newNamespace(lab, 'late');
    const olds = await lab.kube.createAll([frozen(ns, 'a', '1'), frozen(ns, 'b', '1')]);
    const id = await startAsConfirmed('recreate', olds, { approveAfterMs: 0, eventsPerRun: 30 });
    await untilBlocked(lab, id, 'approval-needed');
    expect(realWritesIn(ns)).toEqual([]);
    await signal(id, 'approve', { plan: 'confirmed' });
    const report = await untilEnded(lab, id);
    expect(statesOf(report)).toEqual(['a recreated', 'b recreated']);
    expect(report.receipt.counts).toMatchObject({ planned: 2, deleted: 2 });
    expect((await histories(lab, id)).length).toBeGreaterThan(2);
  });
});

test.concurrent('without a confirmation nothing is changed', async () => {
  const ns = await newNamespace(lab, 'unconfirmed');
  await lab.kube.create(frozen(ns, 'settings', '1'));
  const result = await lab.teardown(['replace', '-f', '-'], { input: JSON.stringify(frozen(ns, 'settings', '2')) });
  expect(result).toMatchObject({
    code: 3,
    stderr: expect.stringMatching(/recreate ConfigMap \S+: the server will not change data/),
  });
  expect(realWritesIn(ns)).toEqual([]);
});
