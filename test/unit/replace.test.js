import { gzipSync } from 'node:zlib';
import { wasApplied, whyNotApplied } from '../../dist/activities/prune/applied.js';
import { assess, ownershipOf } from '../../dist/activities/replace/assess.js';
import { discardCopies } from '../../dist/activities/replace/leftovers.js';
import { whyOwnerless } from '../../dist/activities/replace/owners.js';
import { errorFromReply } from '../../dist/clients/kubernetes/reply-error.js';
import { createGuardCheck } from '../../dist/model/plan/guards.js';
import { replacementId } from '../../dist/model/execution/ids.js';
import { TYPES } from '../../dist/model/kubernetes/kinds.js';
import { isMarker, keepMarkerOf } from '../../dist/model/kubernetes/markers.js';
import { asAdmitted, asCreation } from '../../dist/model/replace/creation.js';
import { approvalDigest } from '../../dist/model/replace/creation.js';
import { changedSince, withFields } from '../../dist/model/replace/keeping.js';
import { describeLoss, removedFields } from '../../dist/model/replace/losses.js';
import { cleanManifest } from '../../dist/model/replace/manifest.js';
import { describeField } from '../../dist/model/replace/ownership.js';
import { howToCreate, judgeHolder, settle } from '../../dist/model/replace/protocol.js';
import {
  describeRejection,
  immutableFields,
  lacksOnlyOldSlot,
  saysImmutable,
} from '../../dist/model/replace/rejections.js';
import { awaitedBy } from '../../dist/model/replace/rollout.js';
import { asUpdate, withLastApplied } from '../../dist/model/replace/update.js';
import { toDesiredObjects } from '../../dist/starters/cli/replace/desired-objects.js';

const at = (type, name = 'a') => ({ type, namespace: 'shop', name });
const reply = (resource, status, body) =>
  errorFromReply(`/api/v1/namespaces/shop/${resource}`, status, undefined, JSON.stringify(body));
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

describe('what the server says', () => {
  test.each([
    'Invalid value: {"matchLabels":{"app":"a: b"}}: field is immutable',
    'Invalid value: v1.LabelSelector{MatchLabels:map[string]string{"a":"b"}}: field is immutable',
    'Invalid value: ["None"]: may not change once set',
    'Invalid value: {"Kind":"Role"}: cannot change roleRef',
    "Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden",
    'Forbidden: pod updates may not add or remove containers',
    'Forbidden: may not be changed in an update.',
    'Invalid value: "string": failed rule: self == oldSelf',
  ])('%s calls for a new object', (message) => expect(saysImmutable(message)).toBe(true));

  test.each([
    'Required value',
    'Invalid value: "immutable!": a valid label must be alphanumeric',
    'Invalid value: {"a":"x: field is immutable"}: `selector` does not match template `labels`',
    'Forbidden: field can not be less than status.capacity',
  ])('%s does not', (message) => expect(saysImmutable(message)).toBe(false));

  test('a denial that only mentions immutability is no reason to delete', () => {
    const message = 'admission webhook "x" denied the request: field is immutable';
    expect(immutableFields(reply('configmaps', 403, { message }))).toEqual([]);
  });

  test('errors about a Secret name its fields and quote nothing', () => {
    const causes = [
      { reason: 'FieldValueInvalid', field: 'type', message: 'Invalid value: "hunter2": field is immutable' },
    ];
    const invalid = reply('secrets', 422, { message: 'Secret "a" is invalid: hunter2', details: { causes } });
    const undecodable = reply('secrets', 400, {
      message: 'Secret in version "v1" cannot be handled as a Secret: near hunter2: illegal base64 data',
    });
    expect(immutableFields(invalid)).toEqual(['type']);
    expect(describeRejection(undecodable)).toContain('illegal base64 data');
    expect(JSON.stringify([invalid, invalid.message, undecodable.message])).not.toContain('hunter2');
  });

  test.each([
    ['count/jobs.batch=1, used: count/jobs.batch=2, limited: count/jobs.batch=2', true],
    ['count/jobs.batch=1, used: count/jobs.batch=3, limited: count/jobs.batch=2', false],
    ['requests.cpu=1, used: requests.cpu=2, limited: requests.cpu=2', false],
  ])('a quota with requested: %s has room after the delete: %s', (text, expected) => {
    expect(lacksOnlyOldSlot(new Error(`exceeded quota: q, requested: ${text}`))).toBe(expected);
  });
});

describe('manifests', () => {
  test('an exported claim loses all that binds it to the old one', () => {
    const annotations = { 'pv.kubernetes.io/bound-by-controller': 'yes', [LAST_APPLIED]: '{}', own: '1' };
    const finalizers = ['kubernetes.io/pvc-protection', 'example.com/own'];
    const metadata = { name: 'a', uid: '1', resourceVersion: '2', managedFields: [], annotations, finalizers };
    expect(cleanManifest(at(TYPES.claim), { metadata, spec: { volumeName: 'pv' }, status: {} })).toEqual({
      metadata: { name: 'a', namespace: 'shop', annotations: { own: '1' }, finalizers: ['example.com/own'] },
      spec: {},
    });
  });

  test('an update keeps what the cluster assigned, and drops what the manifest dropped', () => {
    const live = {
      metadata: {
        uid: '1',
        resourceVersion: '2',
        labels: { old: '1' },
        annotations: { 'pv.kubernetes.io/bind-completed': 'yes' },
      },
      spec: { volumeName: 'pv', storageClassName: 'default' },
    };
    expect(asUpdate(at(TYPES.claim), { metadata: {}, spec: { storageClassName: '' } }, live)).toEqual({
      metadata: { uid: '1', resourceVersion: '2', annotations: live.metadata.annotations },
      spec: { volumeName: 'pv', storageClassName: '' },
    });
  });

  test("a Pod's own manifest amounts to the Pod that admission and the scheduler made of it", () => {
    const token = { name: 'kube-api-access-x' };
    const spec = {
      nodeName: 'n',
      tolerations: [{ key: 'node.kubernetes.io/not-ready' }],
      volumes: [token],
      containers: [{ name: 'main', volumeMounts: [token] }],
    };
    expect(asUpdate(at(TYPES.pod), { spec: { containers: [{ name: 'main' }] } }, { spec })).toEqual({ spec });
  });

  test('the record that kubectl apply keeps follows the manifest, and is never added', () => {
    const manifest = { data: { a: '1' } };
    const applied = withLastApplied({ metadata: { annotations: { [LAST_APPLIED]: '{}' } } }, manifest);
    expect(JSON.parse(applied.metadata.annotations[LAST_APPLIED])).toEqual(manifest);
    expect(withLastApplied(manifest, manifest)).toEqual(manifest);
  });

  const discovery = { types: [{ type: TYPES.configMap, aliases: [] }], unavailable: [] };
  const written = (where, more) => ({ apiVersion: 'v1', kind: 'ConfigMap', name: 'a', where, body: {}, ...more });
  test.each([
    [[written('f:1'), written('f:9')], 'f:9: ConfigMap shop/a is also at f:1'],
    [[written('f:1', { namespace: 'other' })], 'but --namespace is shop'],
    [[written('f:1', { kind: 'ConfigMop' })], 'f:1: The cluster serves no kind'],
    [Array(201).fill(written('f:1')), 'at most 200 objects'],
  ])('bad input is named (%#)', (manifests, message) => {
    expect(() => toDesiredObjects(manifests, discovery, { given: 'shop', fallback: 'default' })).toThrow(message);
  });

  test('the ID depends on the names and their groups, not on their order', () => {
    const [a, b] = [at(TYPES.configMap), at(TYPES.secret, 'b')];
    expect(replacementId('c', [a, b])).toBe(replacementId('c', [b, a]));
    expect(replacementId('c', [a])).not.toBe(replacementId('c', [at({ ...TYPES.configMap, group: 'example.com' })]));
  });
});

test.each([
  ['argocd.argoproj.io/sync-options', 'Delete=confirm', true],
  ['argocd.argoproj.io/sync-options', 'Validate=false, Prune=confirm', true],
  ['argocd.argoproj.io/sync-options', 'PruneLast=true', false],
  ['kustomize.toolkit.fluxcd.io/reconcile', 'Disabled', true],
  ['kustomize.toolkit.fluxcd.io/reconcile', 'enabled', false],
  ['kustomize.toolkit.fluxcd.io/ssa', 'Ignore', true],
  ['kustomize.toolkit.fluxcd.io/ssa', 'IfNotPresent', false],
  ['kustomize.toolkit.fluxcd.io/force', 'disabled', false],
])('%s: %s, as a label or an annotation, keeps an object from every deletion: %s', (key, value, keeps) => {
  expect(isMarker(key)).toBe(true);
  for (const place of ['labels', 'annotations'])
    expect(keepMarkerOf({ labels: {}, annotations: {}, [place]: { [key]: value } }) !== undefined).toBe(keeps);
});

test("each round spares an object that has got Flux's force: disabled, if it goes only to be recreated", () => {
  const object = {
    ...at(TYPES.configMap),
    uid: '1',
    labels: { 'kustomize.toolkit.fluxcd.io/force': 'disabled' },
    annotations: {},
  };
  const guardOf = (policy) =>
    createGuardCheck({ protectedNamespaces: [], protectedObjects: [], ...policy })(object)?.guard;
  expect([{ recreating: '1' }, { recreating: '1', overrideKeep: true }, {}].map(guardOf)).toEqual([
    'keep-marker',
    undefined,
    undefined,
  ]);
});

describe('who owns a field', () => {
  const keys = (...names) => ({ 'f:data': Object.fromEntries(names.map((name) => [`f:${name}`, {}])) });
  const liveWith = (content, managers, annotations = {}) => ({
    apiVersion: 'v1',
    metadata: {
      annotations,
      managedFields: Object.entries(managers).map(([manager, fieldsV1]) => ({ manager, apiVersion: 'v1', fieldsV1 })),
    },
    ...content,
  });
  const keptOf = (type, manifest, live) => ownershipOf(at(type), manifest, live).kept.map(describeField);

  test.each([
    ['it has one manager', TYPES.configMap, { ci: keys('a', 'b', 'c') }, { a: '1' }, ['b (ci)', 'c (ci)']],
    [
      'a controller generated the Secret',
      TYPES.secret,
      { op: keys('a', 'b', 'c') },
      {},
      ['a (op)', 'b (op)', 'c (op)'],
    ],
    [
      'the manifest repeats a controller',
      TYPES.secret,
      { helm: keys('a'), op: keys('b', 'c') },
      { a: '2', b: '1' },
      ['c (op)'],
    ],
    [
      'the manifest has placeholders',
      TYPES.secret,
      { op: keys('a', 'b', 'c') },
      { a: '', b: null },
      ['a (op)', 'b (op)', 'c (op)'],
    ],
    [
      'they were applied as stringData',
      TYPES.secret,
      { kubectl: { ...keys('a', 'c'), 'f:stringData': { 'f:b': {} } }, op: { 'f:stringData': { 'f:c': {} } } },
      { c: '' },
      ['c (op)'],
    ],
    [
      'it repeats neither',
      TYPES.configMap,
      { op: keys('c'), helm: keys('a', 'b') },
      { a: '2' },
      ['b (helm)', 'c (op)'],
    ],
    [
      'kubectl created it',
      TYPES.configMap,
      { 'kubectl-create': keys('a'), op: keys('b', 'c') },
      { b: '1' },
      ['c (op)'],
    ],
    [
      'its creator was superseded',
      TYPES.configMap,
      { 'durable-teardown': keys('a', 'b'), op: keys('c') },
      { a: '1' },
      ['c (op)'],
    ],
    [
      'a person patched it',
      TYPES.configMap,
      { kubectl: keys('a', 'b'), 'kubectl-patch': keys('c') },
      {},
      ['c (kubectl-patch)'],
    ],
    ['two managers share a key', TYPES.configMap, { kubectl: keys('a', 'b', 'c'), op: keys('c') }, {}, ['c (op)']],
    ['nothing was tracked', TYPES.configMap, {}, { a: '1', b: '1' }, ['c (an unknown manager)']],
  ])('keys stay according to their managers when %s', (_, type, managers, data, kept) => {
    const live = liveWith({ data: { a: '1', b: '1', c: '1' } }, managers);
    expect(keptOf(type, { data }, live)).toEqual(kept.map((key) => `data.${key}`));
  });

  test('a key without a manager goes only if kubectl applied its very value', () => {
    const annotations = { [LAST_APPLIED]: JSON.stringify({ data: { a: '1', b: '' } }) };
    const live = liveWith({ data: { a: '1', b: '1' } }, {}, annotations);
    expect(keptOf(TYPES.configMap, { data: { b: '' } }, live)).toEqual(['data.b (an unknown manager)']);
  });

  test("a key is carried over although it has the name of a Job's label", () => {
    const live = liveWith({ data: { 'job-name': '1' } }, { op: keys('job-name') });
    expect(ownershipOf(at(TYPES.configMap), {}, live).carried.map(describeField)).toEqual(['data.job-name (op)']);
  });

  test.each([
    ['op', ['metadata.annotations.note (op)', 'spec.dropped (op)']],
    ['helm', ['metadata.annotations.note (helm)']],
  ])('a manifest that repeats a value of the only manager, %s, leaves it %j', (manager, kept) => {
    const fields = { 'f:metadata': { 'f:annotations': { 'f:note': {} } }, 'f:spec': { 'f:same': {}, 'f:dropped': {} } };
    const live = liveWith({ spec: { same: 1, dropped: 1 } }, { [manager]: fields }, { note: '1' });
    expect(keptOf(TYPES.service, { spec: { same: 1 } }, live)).toEqual(kept);
  });

  const widget = { group: 'example.com', plural: 'widgets' };
  test.each([
    [TYPES.deployment, 0, undefined, {}, 'an unknown manager'],
    [TYPES.statefulSet, 3, 'kubectl', { replicas: null }, 'kubectl'],
    [{ group: 'apps', plural: 'replicasets' }, 3, 'kubectl', {}, 'kubectl'],
    [TYPES.deployment, 3, 'autoscaler', {}, 'autoscaler'],
    [TYPES.deployment, 3, undefined, { replicas: 2 }, undefined],
    [TYPES.deployment, 1, undefined, {}, undefined],
    [widget, 1, undefined, {}, 'an unknown manager'],
    [widget, 3, 'kubectl', {}, undefined],
  ])('a recreation carries the replicas that an update would keep (%#)', (type, replicas, owner, spec, manager) => {
    const live = liveWith({ spec: { replicas } }, owner ? { [owner]: { 'f:spec': { 'f:replicas': {} } } } : { op: {} });
    expect(ownershipOf(at(type), { spec }, live).carried).toMatchObject(manager ? [{ value: replicas, manager }] : []);
  });

  const item = (key, fields) => ({ [`k:${JSON.stringify(key)}`]: { '.': {}, ...fields } });

  test('an item goes with its manifest, although another manager has set a field in it', () => {
    const containers = (fields) => ({ 'f:spec': { 'f:containers': item({ name: 'old' }, fields) } });
    const managers = { kubectl: containers({ 'f:name': {} }), op: containers({ 'f:image': {} }) };
    const live = liveWith({ spec: { containers: [{ name: 'old', image: 'a' }] } }, managers);
    expect(keptOf(TYPES.pod, { spec: { containers: [{ name: 'new' }] } }, live)).toEqual([]);
  });

  test('a port without a protocol is the TCP one, and the other keeps its place', () => {
    const [udp, tcp] = ['UDP', 'TCP'].map((protocol) => ({ port: 53, protocol }));
    const ports = (key) => ({ 'f:spec': { 'f:ports': item(key, { 'f:port': {}, 'f:protocol': {} }) } });
    const live = liveWith({ spec: { ports: [udp, tcp] } }, { kubectl: ports(tcp), op: ports(udp) });
    const manifest = { spec: { ports: [{ port: 53 }] } };
    const { kept } = ownershipOf(at(TYPES.service), manifest, live);
    expect(withFields(at(TYPES.service), manifest, kept).spec.ports).toEqual([udp, { port: 53 }]);
  });

  test('what admission added or rewrote stays in an update, and is not carried to a new object', () => {
    const spec = (image, more) => ({ spec: { containers: [{ name: 'main', image }, ...(more ?? [])] } });
    const fields = { 'f:spec': { 'f:containers': item({ name: 'main' }, { 'f:name': {}, 'f:image': {} }) } };
    const content = spec('mirror/app:1', [{ name: 'proxy' }]);
    const live = liveWith(
      content,
      { 'kubectl-client-side-apply': fields },
      { [LAST_APPLIED]: JSON.stringify(spec('app:1')) },
    );
    const { kept, carried } = ownershipOf(at(TYPES.deployment), spec('app:1'), live);
    expect([withFields(at(TYPES.deployment), spec('app:1'), kept), carried]).toEqual([content, []]);
    expect(keptOf(TYPES.deployment, spec('app:2'), live)).toEqual(['spec.containers[name=proxy] (admission)']);
    expect(keptOf(TYPES.deployment, spec('app:2'), { ...live, apiVersion: 'v2' })).toEqual([]);
  });

  test("a new claim inherits another manager's label, and not the old claim's volume", () => {
    const managers = {
      kubectl: {},
      k3s: { 'f:spec': { 'f:volumeName': {} }, 'f:metadata': { 'f:labels': { 'f:backup': {} } } },
    };
    const live = liveWith({ spec: { volumeName: 'pv' } }, managers);
    live.metadata.labels = { backup: 'daily' };
    expect(ownershipOf(at(TYPES.claim), { spec: {} }, live).carried.map(describeField)).toEqual([
      'metadata.labels.backup (k3s)',
    ]);
  });

  test("a balancer's class goes only where an applied manifest had it, or the type changes", () => {
    const spec = { type: 'LoadBalancer', loadBalancerClass: 'a' };
    const classAfter = (type, annotations) =>
      asUpdate(at(TYPES.service), { spec: { type } }, { metadata: { annotations }, spec }).spec.loadBalancerClass;
    expect(classAfter('LoadBalancer')).toBe('a');
    expect(classAfter('LoadBalancer', { [LAST_APPLIED]: JSON.stringify({ spec }) })).toBeUndefined();
    expect(classAfter('ClusterIP')).toBeUndefined();
  });

  test('a new, changed or removed field is news, and an annotation that only changed is not', () => {
    const field = (path, value) => ({ steps: path.split('.').map((key) => `f:${key}`), value });
    const before = [field('data.changed', 1), field('data.removed', 1), field('metadata.annotations.seen', 1)];
    const now = [field('data.changed', 2), field('metadata.annotations.seen', 2), field('metadata.annotations.new', 1)];
    expect(changedSince(before, now)).toEqual(['data.changed', 'data.removed', 'metadata.annotations.new']);
  });

  test('removed fields are named by key, name or place, and never by value', () => {
    const live = { metadata: { uid: '1', labels: { a: 'x' } }, data: { key: 'x' }, args: ['x', 'y'], status: { a: 1 } };
    expect(removedFields(live, { args: ['y'] }).map(describeLoss)).toEqual([
      'removes metadata.labels.a',
      'removes data.key',
      'removes args[0]',
    ]);
  });

  test('a removed or blanked value is named with its manager, or that of the list that it is a part of', () => {
    const managers = { kubectl: { ...keys('a', 'empty'), 'f:args': {} }, op: { 'f:env': item({ name: 'A' }) } };
    const live = liveWith({ data: { a: 'x', empty: '' }, args: ['x', 'y'], env: [{ name: 'A' }] }, managers);
    expect(
      removedFields(live, { ...live, data: { a: '', empty: '' }, args: ['y'], env: [] }).map(describeLoss),
    ).toEqual(['blanks data.a (kubectl)', 'removes args[0] (kubectl)', 'removes env[name=A] (op)']);
  });
});

test.each([
  ['the old Secret is intact', { uid: 'old' }, {}, false, true],
  ['its delete may be on the way', { uid: 'old' }, {}, true, false],
  ['it is being deleted', { uid: 'old', deletionTimestamp: 'now' }, { key: 'YQ==' }, false, false],
  [
    'its successor exists',
    { uid: 'new', annotations: { 'durable-teardown.dev/replacement': 'token' } },
    {},
    true,
    true,
  ],
  ["someone else's Secret has its keys", { uid: 'other' }, { key: 'YQ==' }, false, true],
  ["someone else's Secret lacks one", { uid: 'other' }, {}, false, false],
])(
  'when %s, the copy of its manifest goes only if it is not the last',
  async (_, metadata, data, mayStillDelete, goes) => {
    const staged = { ...at(TYPES.secret, 'copy'), uid: 'copy' };
    const packed = gzipSync(JSON.stringify({ stringData: { key: 'a' } })).toString('base64');
    const deleted = [];
    async function request({ method, path }) {
      if (method === 'DELETE') deleted.push(path);
      return path.endsWith('/copy') ? { metadata: staged, data: { manifest: packed } } : { metadata, data };
    }
    const replacements = [{ address: at(TYPES.secret), action: 'recreate', uid: 'old', manifest: { staged } }];
    const left = await discardCopies({ request }, { replacements, token: 'token' }, mayStillDelete);
    expect([deleted.length, left.length]).toEqual(goes ? [1, 0] : [0, 1]);
  },
);

describe('owners', () => {
  const discovery = { types: [{ type: TYPES.configMap }] };
  const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'o', uid: '1' };
  test.each([
    [{ uid: '1' }, [], undefined],
    [{ uid: '1' }, ['1'], 'which this replacement deletes'],
    [{ uid: '2' }, [], 'which no longer exists'],
    [{ uid: '1', deletionTimestamp: 'now' }, [], 'which is being deleted'],
  ])('a reference holds only while its very owner stays (%#)', async (metadata, doomed, why) => {
    const kube = { request: async () => ({ metadata }) };
    expect(await whyOwnerless(kube, discovery, at(TYPES.secret), [owner], new Set(doomed))).toBe(
      why && `ConfigMap o (UID 1), ${why}`,
    );
  });
});

test.each([
  ['recreate', { uid: 'old' }, 'assess'],
  ['recreate', { uid: 'old', terminating: true }, 'wait'],
  ['create', { uid: 'old', terminating: true }, 'wait'],
  ['update', { uid: 'old', terminating: true }, 'give-up'],
  ['recreate', { uid: 'other', terminating: true }, 'give-up'],
  ['recreate', { uid: 'new', ours: true }, 'done'],
  ['recreate', { uid: 'new', ours: true, terminating: true }, 'give-up'],
])('a confirmed %s that finds %j goes on with: %s', (action, holder, next) => {
  expect(judgeHolder({ action, uid: 'old' }, holder).next).toBe(next);
});

describe('created objects', () => {
  const HASH = 'durable-teardown.dev/manifest-hash';
  const metadata = { name: 'a', namespace: 'shop', labels: { app: 'a' } };
  const manifestOf = (kind, rest) => ({ apiVersion: 'v1', kind, metadata, ...rest });
  const create = (type, manifest, applied) => asCreation({ address: at(type), applied }, manifest, 'token');
  const main = { name: 'main', image: 'app:1' };
  const sidecar = { name: 'proxy', image: 'proxy:1' };
  const pod = manifestOf('Pod', { spec: { containers: [main] } });
  const admitted = { ...create(TYPES.pod, pod), spec: { containers: [sidecar, main] } };

  test('a Pod keeps its sidecar under the same manifest, and gets its own image back', () => {
    const drifted = { ...admitted, spec: { containers: [sidecar, { ...main, image: 'app:2' }] } };
    expect(asAdmitted(at(TYPES.pod), { spec: pod.spec, ...pod }, drifted)).toEqual(admitted);
    expect(asAdmitted(at(TYPES.pod), { ...pod, spec: { ...pod.spec, hostname: 'b' } }, admitted)).toBeUndefined();
  });

  test('a matching hash does not hide a later change', () => {
    const claim = manifestOf('PersistentVolumeClaim', { spec: { volumeName: 'a' } });
    const live = (spec) => ({ ...create(TYPES.claim, claim), spec });
    expect(asAdmitted(at(TYPES.claim), claim, live({ volumeName: 'a', added: 1 }))).toBeDefined();
    expect(asAdmitted(at(TYPES.claim), claim, live({ volumeName: 'b' }))).toBeUndefined();
  });

  test('an update renews the hash, and leaves a copied last-applied record as it is', async () => {
    const [before, after] = ['1', '2'].map((size) => manifestOf('ConfigMap', { data: { size } }));
    const live = create(TYPES.configMap, before);
    const copied = JSON.stringify({ ...before, metadata: { ...metadata, name: 'original' } });
    live.metadata.annotations[LAST_APPLIED] = copied;
    const { body } = await assess({ request: async (sent) => sent.body }, at(TYPES.configMap), after, live);
    expect(wasApplied(TYPES.configMap, live)).toBe(false);
    expect(body.metadata.annotations).toMatchObject({
      [HASH]: create(TYPES.configMap, after).metadata.annotations[HASH],
      [LAST_APPLIED]: copied,
    });
  });

  test.each([
    [TYPES.secret, { stringData: { password: 'hunter2' } }],
    [TYPES.configMap, { data: { large: 'hunter2'.repeat(50_000) } }],
  ])('a prune counts the successor of an applied object, and of no other (%#)', (type, rest) => {
    const [applied, plain] = [true, false].map((was) => create(type, manifestOf(type.kind, rest), was));
    const authorship = { labels: ['app'], fieldManagers: [] };
    expect(whyNotApplied(type, applied, authorship)).toBeUndefined();
    expect(whyNotApplied(type, plain, authorship)).toBe('it was never applied');
    expect(JSON.stringify(applied.metadata)).not.toContain('hunter2');
    expect(HASH in applied.metadata.annotations).toBe(type !== TYPES.secret);
  });
});

test.each([
  [{ action: 'recreate' }, {}],
  [{ uid: '2' }, {}],
  [{ manifest: { staged: { uid: 'other' } } }, {}],
  [{}, { cascade: 'orphan' }],
  [{}, { options: { spareData: false } }],
  [{}, { permits: [{ finalizer: 'example.com/a' }] }],
])('an approval does not fit the same manifests with %j %j', (turn, terms) => {
  const digest = (one, more) =>
    approvalDigest(
      'same',
      [{ address: at(TYPES.secret), action: 'update', uid: '1', manifest: { staged: { uid: 's' } }, ...one }],
      { options: { spareData: true }, cascade: 'foreground', permits: [], ...more },
    );
  expect(digest()).toBe(digest());
  expect(digest(turn, terms)).not.toBe(digest());
});

describe('rollouts', () => {
  const widget = { group: 'example.com', plural: 'widgets' };
  const all = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2, readyReplicas: 2 };
  test.each([
    [TYPES.deployment, {}, all, undefined],
    [TYPES.deployment, {}, { ...all, observedGeneration: 1 }, 'its controller has not seen this version yet'],
    [TYPES.deployment, {}, { ...all, replicas: 3 }, '2 of 3 running replicas are new'],
    [TYPES.deployment, { paused: true }, {}, undefined],
    [TYPES.statefulSet, {}, { ...all, updatedReplicas: 1 }, '1 of 2 replicas are updated'],
    [
      TYPES.statefulSet,
      { updateStrategy: { rollingUpdate: { partition: 1 } } },
      { ...all, updatedReplicas: 1 },
      undefined,
    ],
    [
      TYPES.daemonSet,
      {},
      { ...all, desiredNumberScheduled: 1, updatedNumberScheduled: 1 },
      '0 of 1 pods are available',
    ],
    [widget, {}, { conditions: 'anything' }, undefined],
    [widget, {}, { conditions: [{ type: 'Ready', status: 'False' }] }, 'it is not Ready'],
  ])('a rollout waits for what its status lacks (%#)', (type, spec, status, expected) => {
    expect(awaitedBy({ type }, { metadata: { generation: 2 }, spec: { replicas: 2, ...spec }, status })).toBe(expected);
  });
});

test('an object that cannot be read after an abort is never said to be there', () => {
  const { state, detail } = settle({ address: at(TYPES.configMap), source: 'my app.yaml' }, null, 'Aborted.');
  expect([state, detail]).toEqual(['unknown', expect.stringContaining("teardown replace -f 'my app.yaml' -n shop")]);
});

test.each([
  ['my files/a.yaml', "teardown replace -f 'my files/a.yaml' -n shop"],
  ['-k my overlay', "teardown replace -k 'my overlay' -n shop"],
])('the command that creates a missing object reads %s as before', (source, command) => {
  expect(howToCreate({ address: { namespace: 'shop' }, source })).toContain(command);
});
