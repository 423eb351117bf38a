import { isProtective } from '../kubernetes/finalizers.js';
import { is, TYPES } from '../kubernetes/kinds.js';
import { PREFIX } from '../kubernetes/markers.js';
import { resourceName, type Address } from '../kubernetes/objects.js';
import { isMapping, listAt, mappingAt, valueAt } from '../yaml/outline.js';
import type { Body } from './protocol.js';

/** On each object that a replacement creates, so that a second attempt knows it from anyone else's. */
export const CREATED_BY = `${PREFIX}replacement`;
/** A hash of the manifest that an object was created from, or last updated to. */
export const MADE_FROM = `${PREFIX}manifest-hash`;
/** Names the fields that a recreated object has from its predecessor, and their managers. */
export const KEPT = `${PREFIX}kept-fields`;
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
/** Annotations about how an object was written, which are no part of its manifest. */
export const BOOKKEEPING = [LAST_APPLIED, CREATED_BY, MADE_FROM, KEPT];

const SERVER_METADATA = [
  ...['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'selfLink', 'managedFields'],
  ...['deletionTimestamp', 'deletionGracePeriodSeconds'],
];
export const CONTROLLER_ANNOTATION =
  /^((deployment|pv|volume|volume\.beta|batch)\.kubernetes\.io\/(?!storage-class|mount-options)|deprecated\.daemonset\.|kubernetes\.io\/service-account\.uid)/;
export const JOB_LABEL = /^(batch\.kubernetes\.io\/)?(controller-uid|job-name)$/;
export const CONTAINER_LISTS = ['containers', 'initContainers'].map((list) => ['spec', list]);
export const TEMPLATE_LABELS = ['spec', 'template', 'metadata', 'labels'];

/** A controller's annotation that would be false on any other object. */
export function isAboutOneObject(annotation: string): boolean {
  return CONTROLLER_ANNOTATION.test(annotation) && !annotation.endsWith('/provisioned-by');
}

export function hasGeneratedSelector({ type }: Address, body: unknown): boolean {
  return resourceName(type) === 'jobs.batch' && valueAt(body, ['spec', 'manualSelector']) !== true;
}

/** What a manifest asks for, without all that an export says about the object that it was taken from. */
export function cleanManifest(address: Address, written: Body): Body {
  const annotations = ['metadata', 'annotations'];
  let body = withValue(withValue(written, ['status'], undefined), ['metadata', 'namespace'], address.namespace);
  body = without(body, ['metadata'], (key) => SERVER_METADATA.includes(key));
  body = without(body, annotations, (key) => BOOKKEEPING.includes(key));
  if (valueAt(written, ['metadata', 'uid']) === undefined && valueAt(written, ['status']) === undefined) {
    return withoutGeneratedSelector(address, body);
  }
  const finalizers = listAt(body, ['metadata', 'finalizers']).filter((one) => !isProtective(String(one)));
  body = withValue(body, ['metadata', 'finalizers'], finalizers.length > 0 ? finalizers : undefined);
  if (valueAt(body, [...annotations, 'pv.kubernetes.io/bound-by-controller']) !== undefined) {
    body = withValue(body, ['spec', is(address, TYPES.claim) ? 'volumeName' : 'claimRef'], undefined);
  }
  return withoutGeneratedSelector(address, without(body, annotations, isAboutOneObject));
}

/** A Job's selector holds its own UID, so no other Job can have it. */
function withoutGeneratedSelector(address: Address, body: Body): Body {
  if (!hasGeneratedSelector(address, body)) return body;
  const isGenerated = (key: string): boolean => JOB_LABEL.test(key);
  const selector = Object.keys(mappingAt(body, ['spec', 'selector', 'matchLabels']));
  const plain = without(without(body, TEMPLATE_LABELS, isGenerated), ['metadata', 'labels'], isGenerated);
  return selector.length > 0 && selector.every(isGenerated) ? withValue(plain, ['spec', 'selector'], undefined) : plain;
}

/** For a dry run beside the old Service, which still holds the address and the ports that its successor asks for. */
export function withoutAllocationsOf(address: Address, manifest: Body, live: unknown): Body {
  if (!is(address, TYPES.service)) return manifest;
  const portOf = (port: unknown): unknown => valueAt(port, ['nodePort']);
  const held = [...listAt(live, ['spec', 'ports']).map(portOf), valueAt(live, ['spec', 'healthCheckNodePort'])];
  const ports = listAt(manifest, ['spec', 'ports']).map((port) =>
    isMapping(port) && held.includes(port.nodePort) ? withValue(port, ['nodePort'], undefined) : port,
  );
  const ip = valueAt(live, ['spec', 'clusterIP']);
  const keepsIp = ip !== 'None' && valueAt(manifest, ['spec', 'clusterIP']) === ip;
  const keepsCheck = held.includes(valueAt(manifest, ['spec', 'healthCheckNodePort']));
  return without(
    ports.length > 0 ? withValue(manifest, ['spec', 'ports'], ports) : manifest,
    ['spec'],
    (key) => (keepsIp && /^clusterIPs?$/.test(key)) || (keepsCheck && key === 'healthCheckNodePort'),
  );
}

/** A copy with one value set, or with undefined removed. Anything malformed on the way stays, for the server to name. */
export function withValue(root: Body, [step, ...rest]: readonly string[], value: unknown): Body {
  if (step === undefined) return root;
  const { [step]: inner, ...others } = root;
  if (rest.length === 0) return value === undefined ? others : { ...root, [step]: value };
  if (isMapping(inner)) return { ...root, [step]: withValue(inner, rest, value) };
  return value === undefined || (inner ?? undefined) !== undefined
    ? root
    : { ...root, [step]: withValue({}, rest, value) };
}

export function without(body: Body, path: string[], unwanted: (key: string) => boolean): Body {
  const keys = Object.keys(mappingAt(body, path)).filter(unwanted);
  return keys.reduce((result, key) => withValue(result, [...path, key], undefined), body);
}

export function fillIn(body: Body, live: unknown, path: string[]): Body {
  return (valueAt(body, path) ?? undefined) === undefined ? withValue(body, path, valueAt(live, path)) : body;
}

export function fillInKeys(body: Body, live: unknown, path: string[], wanted: (key: string) => boolean): Body {
  const keys = Object.keys(mappingAt(live, path)).filter(wanted);
  return keys.reduce((result, key) => fillIn(result, live, [...path, key]), body);
}
