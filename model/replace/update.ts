import { is, TYPES } from '../kubernetes/kinds.js';
import { isMarker } from '../kubernetes/markers.js';
import { resourceName, type Address } from '../kubernetes/objects.js';
import { formatJson, parseJson } from '../text/json.js';
import { isMapping, listAt, mappingAt, valueAt } from '../yaml/outline.js';
import {
  CONTAINER_LISTS,
  CONTROLLER_ANNOTATION,
  fillIn,
  fillInKeys,
  hasGeneratedSelector,
  JOB_LABEL,
  LAST_APPLIED,
  TEMPLATE_LABELS,
  without,
  withValue,
} from './manifest.js';
import type { Body } from './protocol.js';

// All annotations of an object together may take 256 kB.
const LAST_APPLIED_BYTES = 64_000;

/** Fields that the cluster fills in. A manifest that leaves one out does not ask for it to be cleared. */
const ASSIGNED: Record<string, string[]> = {
  'deployments.apps': ['spec.replicas'],
  'statefulsets.apps': ['spec.replicas'],
  'replicasets.apps': ['spec.replicas'],
  replicationcontrollers: ['spec.replicas'],
  persistentvolumeclaims: ['spec.volumeName', 'spec.storageClassName'],
  persistentvolumes: ['spec.claimRef'],
  serviceaccounts: ['secrets'],
  nodes: ['spec.podCIDR', 'spec.podCIDRs', 'spec.providerID'],
  pods: ['nodeName', 'serviceAccountName', 'priority', 'preemptionPolicy', 'imagePullSecrets'].map(
    (field) => `spec.${field}`,
  ),
};

export function assignedIn({ type }: Address): string[] {
  return ASSIGNED[resourceName(type)] ?? [];
}

/** What admission adds to the lists of every Pod. */
function withPodAdditions(body: Body, live: unknown): Body {
  const append = (root: Body, from: unknown, path: string[], key: string, added: RegExp): Body => {
    const own = listAt(root, path);
    const extra = listAt(from, path).filter((item) => {
      const name = valueAt(item, [key]);
      return added.test(String(name)) && !own.some((other) => valueAt(other, [key]) === name);
    });
    return extra.length > 0 ? withValue(root, path, [...own, ...extra]) : root;
  };
  const token = /^kube-api-access-/;
  let pod = append(body, live, ['spec', 'tolerations'], 'key', /^node\.kubernetes\.io\//);
  pod = append(pod, live, ['spec', 'volumes'], 'name', token);
  for (const path of CONTAINER_LISTS) {
    const containers = listAt(pod, path).map((one, index) =>
      isMapping(one) ? append(one, listAt(live, path)[index], ['volumeMounts'], 'name', token) : one,
    );
    if (containers.length > 0) pod = withValue(pod, path, containers);
  }
  return pod;
}

/** Admission picks the class, which can never change. Only the record of an apply shows that a manifest dropped it. */
function withBalancerClass(body: Body, live: unknown): Body {
  const path = ['spec', 'loadBalancerClass'];
  const applied = parseJson(valueAt(live, ['metadata', 'annotations', LAST_APPLIED]));
  const stays = valueAt(body, ['spec', 'type']) === 'LoadBalancer' && valueAt(applied, path) === undefined;
  return stays ? fillIn(body, live, path) : body;
}

/** The manifest as a whole new version of `live`. What belongs to the cluster and its controllers carries over. */
export function asUpdate(address: Address, manifest: Body, live: unknown): Body {
  const assigned = ['status', 'metadata.uid', 'metadata.resourceVersion', 'metadata.ownerReferences'];
  let body = [...assigned, ...assignedIn(address)].reduce(
    (result, field) => fillIn(result, live, field.split('.')),
    manifest,
  );
  // Only a release may take a finalizer off, and only a person a protection.
  const finalizers = new Set([live, body].flatMap((one) => listAt(one, ['metadata', 'finalizers'])));
  if (finalizers.size > 0) body = withValue(body, ['metadata', 'finalizers'], [...finalizers]);
  body = fillInKeys(body, live, ['metadata', 'labels'], isMarker);
  body = fillInKeys(body, live, ['metadata', 'annotations'], (key) => isMarker(key) || CONTROLLER_ANNOTATION.test(key));
  if (hasGeneratedSelector(address, body) && hasGeneratedSelector(address, live)) {
    const isGenerated = (key: string): boolean => JOB_LABEL.test(key);
    body = fillInKeys(fillIn(body, live, ['spec', 'selector']), live, TEMPLATE_LABELS, isGenerated);
    // A Job without labels gets those of its template.
    if (Object.keys(mappingAt(body, ['metadata', 'labels'])).length > 0)
      body = fillInKeys(body, live, ['metadata', 'labels'], isGenerated);
  }
  if (is(address, TYPES.service)) body = withBalancerClass(body, live);
  if (is(address, TYPES.pod)) body = withPodAdditions(body, live);
  if (is(address, TYPES.secret) && body.type === 'kubernetes.io/service-account-token')
    body = fillInKeys(body, live, ['data'], () => true);
  return fillIn(body, live, ['metadata', 'annotations', LAST_APPLIED]);
}

/** The record that `kubectl apply` keeps. It needs only a Secret's keys, and a prune only the name and the labels. */
export function lastAppliedOf(manifest: Body): string {
  const { apiVersion, kind } = manifest;
  let record = manifest;
  for (const field of apiVersion === 'v1' && kind === TYPES.secret.kind ? ['data', 'stringData'] : [])
    for (const key of Object.keys(mappingAt(manifest, [field]))) record = withValue(record, [field, key], '');
  const text = formatJson(record);
  if (new TextEncoder().encode(text).length <= LAST_APPLIED_BYTES) return `${text}\n`;
  const { name, namespace, labels } = mappingAt(manifest, ['metadata']);
  return `${JSON.stringify({ apiVersion, kind, metadata: { name, namespace, labels } })}\n`;
}

/** The next `kubectl apply` compares with this annotation, so where there is one it has to follow the manifest. */
export function withLastApplied(update: Body, manifest: Body): Body {
  const path = ['metadata', 'annotations', LAST_APPLIED];
  return valueAt(update, path) === undefined ? update : withValue(update, path, lastAppliedOf(manifest));
}

/** An object without the bookkeeping that any write changes. */
export function substanceOf(object: Body): Body {
  return without(object, ['metadata'], (key) => ['managedFields', 'resourceVersion', 'generation'].includes(key));
}
