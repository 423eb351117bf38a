import { is, TYPES } from '../kubernetes/kinds.js';
import { slotOf, type Address } from '../kubernetes/objects.js';
import { hashOf } from '../plan/digest.js';
import { shortDigest } from '../plan/plan.js';
import { inKeyOrder, isMapping, listAt, mappingAt, valueAt } from '../yaml/outline.js';
import { withCarried } from './keeping.js';
import { isSame } from './managed-fields.js';
import { CONTAINER_LISTS, CREATED_BY, LAST_APPLIED, MADE_FROM, withValue } from './manifest.js';
import type { Field } from './ownership.js';
import type { Body, Replacement, ReplaceRequest } from './protocol.js';
import { lastAppliedOf } from './update.js';

const ANNOTATIONS = ['metadata', 'annotations'];
const HASH = [...ANNOTATIONS, MADE_FROM];

/** A hash of a Secret would let its values be guessed. */
function fingerprint(address: Address, manifest: Body): string | undefined {
  return is(address, TYPES.secret) ? undefined : hashOf(inKeyOrder(manifest));
}

export function asCreation(
  { address, applied }: Pick<Replacement, 'address' | 'applied'>,
  manifest: Body,
  token: string,
  carried: readonly Field[] = [],
): Body {
  const body = withValue(
    withValue(withCarried(address, manifest, carried), [...ANNOTATIONS, CREATED_BY], token),
    HASH,
    fingerprint(address, manifest),
  );
  return applied ? withValue(body, [...ANNOTATIONS, LAST_APPLIED], lastAppliedOf(manifest)) : body;
}

/** After an update, an object no longer stands for the manifest that it was created from. */
export function withFingerprint(address: Address, update: Body, manifest: Body): Body {
  return valueAt(update, HASH) === undefined ? update : withValue(update, HASH, fingerprint(address, manifest));
}

function includes(whole: unknown, part: unknown): boolean {
  if (Array.isArray(part)) return part.every((item) => listAt(whole, []).some((other) => includes(other, item)));
  if (isMapping(part)) return Object.entries(part).every(([key, value]) => includes(valueAt(whole, [key]), value));
  return part === null || isSame(part, whole);
}

function withImagesOf(manifest: Body, pod: Body, path: string[]): Body {
  const containers = listAt(pod, path).map((one) => {
    const own = listAt(manifest, path).find((other) => valueAt(other, ['name']) === valueAt(one, ['name']));
    return own && isMapping(one) ? { ...one, image: valueAt(own, ['image']) } : one;
  });
  return containers.length > 0 ? withValue(pod, path, containers) : pod;
}

/**
 * For an object that was made from this very manifest: an update that keeps what admission added then, which a new
 * object would only get again. Undefined for any other object, and for one that was changed beyond such an update.
 */
export function asAdmitted(address: Address, manifest: Body, live: Body): Body | undefined {
  const hash = fingerprint(address, manifest);
  if (hash === undefined || hash !== valueAt(live, HASH) || !isMapping(manifest.spec)) return undefined;
  let body = live;
  for (const path of [['metadata', 'labels'], ANNOTATIONS])
    for (const [key, value] of Object.entries(mappingAt(manifest, path))) body = withValue(body, [...path, key], value);
  if (!is(address, TYPES.pod)) return includes(live.spec, manifest.spec) ? body : undefined;
  return CONTAINER_LISTS.reduce((pod, path) => withImagesOf(manifest, pod, path), body);
}

/** What a second command compares to attach. A hash would let a Secret's values be guessed, so it counts by name. */
export function manifestsDigest(desired: readonly { address: Address; manifest: Body }[]): string {
  const parts = desired.map(({ address, manifest }) => hashOf(is(address, TYPES.secret) ? slotOf(address) : manifest));
  return shortDigest(hashOf(parts.sort()));
}

/** What an approval is bound to. A staged Secret is immutable, so its UID stands for its values. */
export function approvalDigest(
  manifests: string,
  replacements: readonly Replacement[],
  { options, cascade, waitReady, permits }: Pick<ReplaceRequest, 'options' | 'cascade' | 'waitReady' | 'permits'>,
): string {
  const turns = replacements.map(({ address, action, uid, applied, manifest }) => {
    const stagedUid = manifest && 'staged' in manifest ? manifest.staged.uid : undefined;
    return [slotOf(address), action, uid, applied, stagedUid];
  });
  const finalizers = permits.map(({ finalizer }) => finalizer).sort();
  return shortDigest(hashOf([manifests, turns, options, cascade, waitReady, finalizers]));
}
