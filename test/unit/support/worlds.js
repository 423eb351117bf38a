// Objects as the model sees them, and random clusters made of them.
import fc from 'fast-check';
import { hasSpec, toSpec } from '../../../dist/clients/kubernetes/specs.js';
import { viewCluster } from '../../../dist/model/order/facts.js';
import { TYPES } from '../../../dist/model/kubernetes/kinds.js';
import { buildPlan } from '../../../dist/model/plan/planner.js';
import { findScope, isAwaited } from '../../../dist/model/plan/scope.js';
import { indexSnapshot } from '../../../dist/model/kubernetes/snapshot.js';

/** Fixed, so that a failure repeats. Set the variable to explore. */
export const SEED = Number(process.env.TEARDOWN_TEST_SEED ?? 1);
export const PROTECTED = { 'durable-teardown.dev/protect': 'true' };
export const POLICY = { protectedNamespaces: [], protectedObjects: [], overrideKeep: false };

export const type = (group, kind, namespaced = true, plural = `${kind.toLowerCase()}s`) => ({
  group,
  version: 'v1',
  kind,
  plural,
  namespaced,
});

export const KINDS = {
  ...TYPES,
  replicaSet: type('apps', 'ReplicaSet'),
  ingress: type('networking.k8s.io', 'Ingress', true, 'ingresses'),
  widget: type('example.com', 'Widget'),
  tenant: type('example.com', 'Tenant', false),
  providerConfig: type('example.com', 'ProviderConfig'),
};

export const ownerRef = ({ type: { group, kind }, name, uid }) => ({
  apiVersion: group ? `${group}/v1` : 'v1',
  kind,
  name,
  uid,
});

/** `path` is `name` or `namespace/name`, and `owners` are objects. */
export function live(kind, path, { owners = [], wave, ...fields } = {}) {
  const objectType = KINDS[kind] ?? kind;
  const [name, namespace] = path.split('/').reverse();
  return {
    type: objectType,
    namespace,
    name,
    uid: `${objectType.kind}:${path}`,
    resourceVersion: '1',
    labels: {},
    annotations: wave === undefined ? {} : { 'durable-teardown.dev/wave': wave },
    finalizers: [],
    owners: owners.map(ownerRef),
    createdAt: '2026-01-01T00:00:00Z',
    ...fields,
  };
}

/** An object's `body` stands for all that the server has besides its metadata. */
export function planFor(targets, others = [], { policy, readFailures, rights, includeDependants, ...options } = {}) {
  const snapshot = indexSnapshot([...new Set([...others, ...targets])], readFailures);
  const scope = findScope(targets, snapshot, includeDependants ?? false);
  const specs = new Map(snapshot.objects.filter(hasSpec).map((one) => [one, toSpec(one.type, toRaw(one), () => true)]));
  const facts = { specs, others: [], rights: { grants: [], bindings: [], ...rights }, complete: true };
  const types = [...new Set([...Object.values(KINDS), ...snapshot.objects.map((one) => one.type)])];
  const discovery = { types: types.map((one) => ({ type: one, aliases: [] })) };
  return buildPlan({
    scope,
    cluster: viewCluster(new Set(scope.keys()), snapshot, discovery, {
      facts,
      rules: options.order,
      isAwaited: (one) => isAwaited(one, scope.get(one.uid)),
    }),
    policy: { ...POLICY, ...policy },
    options: { overrideKeep: false, allowUnverified: false, ...options },
  });
}

export function toRaw({ name, namespace, uid, resourceVersion, labels, annotations, finalizers, ...rest }) {
  const { owners, traits, body, createdAt, deletedAt } = rest;
  return {
    metadata: {
      ...{ name, namespace, uid, resourceVersion, labels, annotations, finalizers },
      ownerReferences: owners,
      creationTimestamp: createdAt,
      deletionTimestamp: deletedAt,
    },
    spec: { claimRef: { uid: traits?.reclaimedWith }, versions: [] },
    webhooks: traits?.backends?.map((service) => ({ clientConfig: { service } })),
    ...body,
  };
}

export const rarely = (arbitrary, odds = 5) =>
  fc.oneof({ weight: odds, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary });

const NAMESPACES = ['a', 'b', 'c'];
export const pick = (items, index) => items[index % items.length];

export const sketch = fc.record({
  kind: fc.constantFrom(
    ...['configMap', 'secret', 'serviceAccount', 'service', 'deployment', 'replicaSet', 'pod', 'claim', 'volume'],
    ...['widget', 'widget', 'tenant', 'providerConfig', 'clusterRole', 'validatingWebhooks'],
  ),
  home: fc.constantFrom(...NAMESPACES),
  owners: fc.array(fc.nat(50), { maxLength: 2 }),
  held: rarely(fc.constant(true), 3),
  wave: rarely(fc.constantFrom('5', 'suppliers', 'workloads', '65', '95', '1000'), 8),
  isProtected: rarely(fc.constant(true), 25),
});

/** Owners are chosen as Kubernetes allows them: cluster-scoped, or in the same namespace. */
export function linkUp(object, { owners }, all) {
  const candidates = all.filter((one) => one !== object && (!one.namespace || one.namespace === object.namespace));
  // Most objects of a real cluster are owned by neither a namespace nor a CRD.
  const chosen = owners.filter((index) => index < 35).map((index) => candidates.at(-1 - (index % candidates.length)));
  object.owners = [...new Set(chosen.filter(Boolean))].map(ownerRef);
}

export function fromSketch({ kind, home, held, wave, isProtected }, name, all) {
  const claim = all.find((one) => one.type === KINDS.claim && one.namespace === home);
  const traits = {
    validatingWebhooks: { backends: [{ namespace: home, name: 'hook' }] },
    volume: { reclaimedWith: claim?.uid },
  }[kind];
  return live(kind, KINDS[kind].namespaced ? `${home}/${name}` : name, {
    wave,
    traits,
    finalizers: held ? ['example.com/cleanup'] : [],
    labels: isProtected ? PROTECTED : {},
  });
}

/** One line of a counterexample. */
function summarise({ uid, owners, finalizers, labels, annotations }, isTarget) {
  const marks = [
    isTarget && 'TARGET',
    labels === PROTECTED && 'PROTECTED',
    ...finalizers,
    ...Object.values(annotations),
  ];
  return [uid, ...marks, ...owners.map((owner) => `owned by ${owner.uid}`)].filter(Boolean).join(' ');
}

/** Three namespaces, a CRD and a tangle of objects, with ownership cycles, and some of them as targets. */
export const clusters = fc
  .record({
    sketches: fc.array(sketch, { minLength: 3, maxLength: 16, size: 'max' }),
    namespaceOwner: rarely(fc.nat(50), 3),
    wholeNamespaces: fc.subarray(NAMESPACES),
    withCrd: rarely(fc.constant(true), 3),
    picks: fc.array(fc.nat(50), { maxLength: 3 }),
    includeDependants: fc.boolean(),
  })
  .map(({ sketches, namespaceOwner, wholeNamespaces, withCrd, picks, includeDependants }) => {
    const namespaces = NAMESPACES.map((name) => live('namespace', name));
    const crd = live('crd', 'widgets.example.com');
    const made = [];
    for (const [index, one] of sketches.entries()) made.push(fromSketch(one, `o${index}`, made));
    const objects = [...namespaces, crd, ...made];
    for (const [index, one] of sketches.entries()) linkUp(made[index], one, objects);
    if (namespaceOwner !== undefined) linkUp(namespaces[0], { owners: [namespaceOwner] }, objects);
    const targets = new Set([
      ...namespaces.filter(({ name }) => wholeNamespaces.includes(name)),
      ...(withCrd ? [crd] : []),
      ...picks.map((index) => pick(made, index)),
    ]);
    const describe = () => [includeDependants, ...objects.map((one) => summarise(one, targets.has(one)))].join('\n');
    return { objects, targets: [...targets], includeDependants, [fc.toStringMethod]: describe };
  });

/**
 * What Kubernetes deletes in the end, once `uids` are being deleted. It shares no code with the model.
 * A volume goes with its claim.
 */
export function cascade(uids, objects, { instances = true } = {}) {
  const doomed = new Set(uids);
  const exists = new Set(objects.map(({ uid }) => uid));
  const follows = ({ namespace, type: { kind }, owners, traits }) =>
    doomed.has(`Namespace:${namespace}`) ||
    (instances && kind === 'Widget' && doomed.has('CustomResourceDefinition:widgets.example.com')) ||
    doomed.has(traits?.reclaimedWith) ||
    (owners.length > 0 && owners.every(({ uid }) => doomed.has(uid) || !exists.has(uid)));
  for (let size; size !== doomed.size;) {
    size = doomed.size;
    for (const object of objects.filter(follows)) doomed.add(object.uid);
  }
  return doomed;
}
