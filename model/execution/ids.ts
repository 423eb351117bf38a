import { isCustom } from '../kubernetes/kinds.js';
import { slotOf, type ObjectIdentity, type ResourceType } from '../kubernetes/objects.js';
import { hashOf } from '../plan/digest.js';

const READABLE_LENGTH = 110;

/** IDs are pasted into shells, URLs and visibility queries, so they keep to characters that none of those interpret. */
function readable(...parts: (string | undefined)[]): string {
  const words = parts.flatMap((part) => (part ? [part.replace(/[^\w.-]/g, '_')] : []));
  const whole = words.join(':');
  // A shortened or respelt name must still differ from every other.
  const exact =
    whole.length <= READABLE_LENGTH && whole === parts.filter(Boolean).join(':') && !parts.join().includes(':');
  return exact ? whole : `${whole.slice(0, READABLE_LENGTH)}-${hashOf(parts).slice(0, 6)}`;
}

export function isClusterId(text: string): boolean {
  return /^[\w.-]{1,63}$/.test(text);
}

export function clusterQueue(cluster: string): string {
  return `teardown:${cluster}`;
}

/** In local mode each teardown has a queue to itself, so that a worker runs exactly what it was asked to. */
export function localQueue(cluster: string, teardownId: string): string {
  return `${clusterQueue(cluster)}:${hashOf(teardownId).slice(0, 16)}`;
}

/** Two CRDs may share a kind. */
export function spellKind(type: Pick<ResourceType, 'kind' | 'group'>): string {
  return (isCustom({ type }) ? `${type.kind}.${type.group}` : type.kind).toLowerCase();
}

/** What the IDs of all teardowns of this name start with, whichever object had it. */
export function objectIdPrefix(verb: string, { type, namespace, name }: Omit<ObjectIdentity, 'uid'>): string {
  return `${readable(verb, spellKind(type), namespace, name)}:`;
}

/** Whether an ID is that of one object of this name, whatever its kind. A cluster-scoped one is in every namespace. */
export function isIdOf(id: string, { namespace, name }: Pick<ObjectIdentity, 'namespace' | 'name'>): boolean {
  const parts = id.split(':');
  const [verb, kind] = parts;
  // The UID and the cluster come last.
  const prefix = parts.slice(0, -2).join(':');
  return kind !== 'set' && [namespace, undefined].some((home) => prefix === readable(verb, kind, home, name));
}

export function objectId(verb: string, cluster: string, object: ObjectIdentity): string {
  return `${objectIdPrefix(verb, object)}${object.uid}:${cluster}`;
}

export const DELETE = 'delete';

/** The command line, adoption and expiry all use this one, so they find each other's teardowns. */
export function teardownId(cluster: string, object: ObjectIdentity): string {
  return objectId(DELETE, cluster, object);
}

/** One ID for all triggers, so that the cleanups behind one finalizer on one object never overlap. */
export function cleanupId(cluster: string, object: ObjectIdentity, finalizer: string): string {
  return objectId(`cleanup-${hashOf(finalizer).slice(0, 6)}`, cluster, object);
}

/** A replacement outlives the UID that it starts from, and for a while there is none. The name is what stays. */
export function replacementId(cluster: string, addresses: readonly Omit<ObjectIdentity, 'uid'>[]): string {
  const slots = addresses.map(slotOf).sort();
  const [only] = addresses;
  if (only && addresses.length === 1)
    return `${objectIdPrefix('replace', only)}${hashOf(slots).slice(0, 8)}:${cluster}`;
  const kinds = [...new Set(addresses.map(({ type }) => type.kind.toLowerCase()))].sort();
  return requestId('replace', cluster, kinds.slice(0, 3).join('.'), slots);
}

/** Several targets have no one UID, and theirs go one by one. The request itself is what stays the same. */
export function requestId(verb: string, cluster: string, label: string, request: unknown): string {
  return `${readable(verb, 'set', label)}:${hashOf(request).slice(0, 16)}:${cluster}`;
}
