import { findType, unavailableApi, UnknownKindError, type Discovery } from '../kubernetes/discovery.js';
import { is, type Typed } from '../kubernetes/kinds.js';
import type { ResourceType } from '../kubernetes/objects.js';

/** A kind in the config may have its CRD installed later, so not finding one is no error. */
export function installedType(discovery: Discovery, kind: string): ResourceType | undefined {
  try {
    return findType(discovery, kind);
  } catch (error) {
    if (error instanceof UnknownKindError) return undefined;
    throw error;
  }
}

export function isOfKinds(discovery: Discovery, object: Typed, kinds: readonly string[]): boolean {
  return kinds.flatMap((kind) => installedType(discovery, kind) ?? []).some((type) => is(object, type));
}

/** An unavailable API, or a CRD that serves no version, that a kind could belong to. */
export function mayBeHiddenBy(discovery: Discovery, kind: string): string | undefined {
  const api = kind.includes('.')
    ? unavailableApi(discovery, kind.slice(kind.indexOf('.') + 1))
    : discovery.unavailable[0];
  return api ?? discovery.unserved?.find((crd) => mayDefine(crd, kind));
}

/** Whether the CRD of this name could be that of a kind. A kind has many spellings, so only its group can say no. */
export function mayDefine(crd: string, kind: string): boolean {
  const [, ...qualifier] = kind.toLowerCase().split('.');
  const group = `${crd.slice(crd.indexOf('.') + 1)}.`;
  const spellings = [qualifier, ...(/^v\d/.test(qualifier[0] ?? '') ? [qualifier.slice(1)] : [])];
  return spellings.some((parts) => group.startsWith(parts.map((part) => `${part}.`).join('')));
}
