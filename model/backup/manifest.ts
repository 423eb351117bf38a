import { is, TYPES } from '../kubernetes/kinds.js';
import { PREFIX } from '../kubernetes/markers.js';
import { EXPIRY_KEYS, hasExpired, SPELLINGS } from '../plan/expiry.js';
import { cleanManifest, fillIn, LAST_APPLIED, without, withValue } from '../replace/manifest.js';
import type { Body } from '../replace/protocol.js';
import type { Saved } from './selection.js';

/** The UID that a restored object had, by which a second run knows it from anyone else's. */
export const RESTORED_FROM = `${PREFIX}restored-from`;

const ANNOTATIONS = ['metadata', 'annotations'];

export function isToken(saved: Saved): boolean {
  return is(saved, TYPES.secret) && saved.body.type === 'kubernetes.io/service-account-token';
}

/** A watcher would delete it again at once. A lifetime starts anew, so only a date can be over. */
export function wouldExpire(saved: Saved, now: number): boolean {
  return hasExpired({ ...saved, createdAt: new Date(now).toISOString() }, SPELLINGS, now);
}

/** It has no owners yet: with a UID that is gone, the garbage collector would delete it. `volume` is for a claim. */
export function asRestored(saved: Saved, volume?: string): Body {
  let body = fillIn(cleanManifest(saved, saved.body), saved.body, [...ANNOTATIONS, LAST_APPLIED]);
  body = without(body, ['metadata'], (key) => key === 'ownerReferences' || key === 'generateName');
  for (const place of wouldExpire(saved, Date.now()) ? [ANNOTATIONS, ['metadata', 'labels']] : [])
    body = without(body, place, (key) => EXPIRY_KEYS.includes(key));
  if (is(saved, TYPES.claim)) body = withValue(body, ['spec', 'volumeName'], volume);
  if (is(saved, TYPES.volume) && saved.traits?.storage?.boundTo?.uid) {
    // It comes back Released, and any other policy would destroy it.
    body = withValue(
      fillIn(body, saved.body, ['spec', 'claimRef']),
      ['spec', 'persistentVolumeReclaimPolicy'],
      'Retain',
    );
  }
  if (is(saved, TYPES.pod))
    body = without(body, ['spec'], (key) => /^(nodeName|priority|ephemeralContainers)$/.test(key));
  if (isToken(saved)) body = withValue(body, ['data'], undefined);
  return withValue(body, [...ANNOTATIONS, RESTORED_FROM], saved.uid);
}
