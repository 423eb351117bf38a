import { findType, unavailableApi, UnknownKindError, type Catalog } from '../catalog.js';
import type { ResourceType } from '../objects.js';

/** A kind in the config may have its CRD installed later, so not finding one is no error. */
export function installedType(catalog: Catalog, kind: string): ResourceType | undefined {
  try {
    return findType(catalog, kind);
  } catch (error) {
    if (error instanceof UnknownKindError) return undefined;
    throw error;
  }
}

/** An unavailable API, or a CRD that serves no version, that a kind could belong to. */
export function mayBeHiddenBy(catalog: Catalog, kind: string): string | undefined {
  const api = kind.includes('.') ? unavailableApi(catalog, kind.slice(kind.indexOf('.') + 1)) : catalog.unavailable[0];
  return api ?? catalog.unserved?.find((crd) => mayDefine(crd, kind));
}

/** Whether the CRD of this name could be that of a kind. A kind has many spellings, so only its group can say no. */
export function mayDefine(crd: string, kind: string): boolean {
  const [, ...qualifier] = kind.toLowerCase().split('.');
  const group = `${crd.slice(crd.indexOf('.') + 1)}.`;
  const spellings = [qualifier, ...(/^v\d/.test(qualifier[0] ?? '') ? [qualifier.slice(1)] : [])];
  return spellings.some((parts) => group.startsWith(parts.map((part) => `${part}.`).join('')));
}
