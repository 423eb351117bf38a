import { is, TYPES } from '../kubernetes/kinds.js';
import type { Address } from '../kubernetes/objects.js';
import { isMapping, listAt, valueAt } from '../yaml/outline.js';
import { describeSteps, fieldsAt, isSame, withValueAt } from './managed-fields.js';
import { isAboutOneObject, JOB_LABEL, KEPT, withValue } from './manifest.js';
import { claimsAt, claimsOn, isData, isLeftOut, recordedIn, UNKNOWN, type Field } from './ownership.js';
import type { Body } from './protocol.js';
import { assignedIn } from './update.js';

const RECORD = ['metadata', 'annotations', KEPT];
const REPLICAS = ['f:spec', 'f:replicas'];

/** A Secret's manifest as the server stores it, with `stringData` under `data`. */
export function asStored(address: Address, manifest: Body): Body {
  const { stringData, data } = manifest;
  if (!is(address, TYPES.secret) || !isMapping(stringData) || !isMapping(data ?? {})) return manifest;
  return Object.entries(stringData).reduce((body, [key, value]) => {
    const text = value ?? '';
    if (typeof text !== 'string') return body;
    const moved = withValue(body, ['data', key], Buffer.from(text).toString('base64'));
    return withValue(moved, ['stringData', key], undefined);
  }, manifest);
}

export function withFields(address: Address, manifest: Body, fields: readonly Field[]): Body {
  if (fields.length === 0) return manifest;
  return fields.reduce(
    (body, { steps, value, index }) => withValueAt(body, steps, value, index) as Body,
    asStored(address, manifest),
  );
}

function withRecord(body: Body, fields: readonly Pick<Field, 'manager' | 'steps'>[]): Body {
  const entries = fields.map(({ manager, steps }) => [manager, ...steps]);
  return withValue(body, RECORD, entries.length > 0 ? JSON.stringify(entries) : undefined);
}

/** A field that the manifest has taken over is no longer another's. */
export function withRecordRenewed(update: Body, kept: readonly Field[]): Body {
  const paths = new Set(kept.map(({ steps }) => steps.join()));
  return withRecord(
    update,
    recordedIn(update).filter(({ steps }) => paths.has(steps.join())),
  );
}

/** The manifest of a new object, with what other managers had written into its predecessor. */
export function withCarried(address: Address, manifest: Body, carried: readonly Field[]): Body {
  return withRecord(withFields(address, manifest, carried), carried);
}

/** The count that an update would keep, though no other manager owns it: `kubectl scale` may leave no entry. */
function unclaimedReplicas(address: Address, manifest: Body, live: Body, kept: readonly Field[]): Field[] {
  const [wanted, value] = [manifest, live].map((body) => valueAt(body, ['spec', 'replicas']));
  const field = kept.find(({ steps }) => isSame(steps, REPLICAS));
  if (!isLeftOut(REPLICAS, wanted) || value === undefined || field?.manager !== undefined) return [];
  // A new workload of Kubernetes' own kinds gets one replica anyway.
  const matters = assignedIn(address).includes('spec.replicas') ? value !== 1 : field !== undefined;
  const manager = REPLICAS.reduce(claimsAt, claimsOn(live))[0]?.manager ?? UNKNOWN;
  return matters ? [{ steps: REPLICAS, value, index: 0, manager }] : [];
}

/** What a successor inherits. Admission does its part again, and some fields are about the one old object. */
export function carriedOf(address: Address, manifest: Body, live: Body, kept: readonly Field[]): Field[] {
  const isToken = is(address, TYPES.secret) && live.type === 'kubernetes.io/service-account-token';
  return [...kept, ...unclaimedReplicas(address, manifest, live, kept)].filter(({ steps, manager }) => {
    const [path, key] = [describeSteps(steps), steps.at(-1)?.slice(2) ?? ''];
    // A Pod's annotations hold its network and its node's bookkeeping.
    if (is(address, TYPES.pod) && !path.startsWith('metadata.labels.')) return false;
    const isBinding = /^spec\.(volumeName|claimRef)\b/.test(path) && address.type.group === '';
    const isGenerated = isData(steps) ? isToken : isAboutOneObject(key) || JOB_LABEL.test(key);
    return manager !== undefined && !isBinding && !isGenerated;
  });
}

/** Of the fields carried for one version of a manifest, those that this version does not set either. */
export function stillLeftOut(address: Address, manifest: Body, carried: readonly Field[]): Field[] {
  const stored = asStored(address, manifest);
  return carried.filter(({ steps }) => isLeftOut(steps, steps.reduce(fieldsAt, stored)));
}

/** Where the fields that were confirmed are out of date. Annotations and an autoscaler's replicas change all the time. */
export function changedSince(confirmed: readonly Field[], now: readonly Field[]): string[] {
  const [before, after] = [confirmed, now].map(
    (fields) => new Map(fields.map(({ steps, value }) => [describeSteps(steps), value])),
  ) as [Map<string, unknown>, Map<string, unknown>];
  const drifts = (path: string): boolean => before.has(path) && /^(metadata\.annotations\.|spec\.replicas$)/.test(path);
  const paths = new Set([...before.keys(), ...after.keys()]);
  return [...paths].filter((path) => !drifts(path) && !isSame(before.get(path), after.get(path)));
}

/** Carried fields are stored inside the manifest, so that a Secret's stay out of Temporal as its manifest does. */
export function bundle(manifest: Body, carried: readonly Field[] = []): Body {
  return withValue(manifest, [KEPT], carried.length > 0 ? carried : undefined);
}

export function unbundle(stored: Body): { manifest: Body; carried: Field[] } {
  return { manifest: withValue(stored, [KEPT], undefined), carried: listAt(stored, [KEPT]) as Field[] };
}

/** Whether a Secret has every key that its stored manifest would give it. */
export function hasKeysOf(address: Address, stored: Body, secret: Body): boolean {
  const { manifest, carried } = unbundle(stored);
  const { data } = asStored(address, withFields(address, manifest, carried));
  return Object.entries(isMapping(data) ? data : {}).every(([key, value]) => !value || valueAt(secret, ['data', key]));
}
