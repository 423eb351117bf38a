import { is, TYPES } from '../kubernetes/kinds.js';
import { slotOf, type Address } from '../kubernetes/objects.js';
import { hashOf } from '../plan/digest.js';
import { shortDigest } from '../plan/plan.js';
import type { Body, Replacement, ReplaceRequest } from './protocol.js';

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
