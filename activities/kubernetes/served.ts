import type { RawObject } from '../../clients/kubernetes/raw.js';
import { getRaw, listAll } from '../../clients/kubernetes/reading.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { servedAs, unknownKind, type Catalog } from '../../model/catalog.js';
import { messageOf } from '../../model/errors.js';
import { isWaiting } from '../../model/failures.js';
import { TYPES } from '../../model/kinds.js';
import { resourceName, type Pinned } from '../../model/objects.js';
import { mayBeHiddenBy, mayDefine } from '../../model/rules/installed.js';
import { readCatalog } from './catalog.js';

/** The cluster does not serve a kind, and nothing proves that it has no objects. */
export class UnservedKindError extends Error {}

/** The cluster has no trace of a kind that the config does not call optional. */
export class MissingKindError extends UnservedKindError {}

/** For a kind that `catalog` lacks. Throws unless it can have no objects: a CRD keeps them while it serves no version. */
async function confirmUninstalled(kube: Kube, catalog: Catalog, kind: string): Promise<void> {
  const doubt = (why: string): Error => new UnservedKindError(`The cluster does not serve ${kind}, and ${why}`);
  const crds = await listAll(kube, { type: TYPES.crd }, ({ metadata }) => metadata.name).catch((error: unknown) => {
    throw doubt(`its CRDs cannot be listed: ${messageOf(error)}`);
  });
  const served = new Set(catalog.types.map(({ type }) => resourceName(type)));
  const crd = crds.find((name) => !served.has(name) && mayDefine(name, kind));
  if (crd !== undefined) throw doubt(`the CRD ${crd} may still hold its objects`);
  const api = mayBeHiddenBy(catalog, kind);
  if (api !== undefined) throw doubt(`it may belong to the unavailable API ${api}`);
}

/** For a kind of the config that a fresh `catalog` lacks. Throws unless the work may go on without it. */
export async function excuseKind(kube: Kube, catalog: Catalog, kind: string, isOptional: boolean): Promise<void> {
  await confirmUninstalled(kube, catalog, kind);
  if (!isOptional) {
    throw new MissingKindError(
      `${unknownKind(catalog, kind).message} Install it, or else correct the rule or add the kind to its optionalKinds, then abort this workflow and restart it`,
    );
  }
}

/** Runs `work` at whatever version the object's kind is served now. Undefined if the kind has gone, and the object with it. */
export async function atServedVersion<Result>(
  kube: Kube,
  object: Pinned,
  work: (object: Pinned) => Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await work(object);
  } catch (error) {
    if (!isWaiting(error, 'kind-not-served')) throw error;
  }
  const catalog = await readCatalog(kube);
  const type = servedAs(catalog, object.type);
  if (type) return work({ ...object, type });
  await confirmUninstalled(kube, catalog, resourceName(object.type));
  return undefined;
}

/** This very object, and where it is served now. Undefined only if it is known to be gone. */
export function readPinned(
  kube: Kube,
  pinned: Pinned,
  full = false,
): Promise<{ object: Pinned; raw: RawObject } | undefined> {
  return atServedVersion(kube, pinned, async (object) => {
    const raw = await getRaw(kube, object, full);
    return raw?.metadata.uid === object.uid ? { object, raw } : undefined;
  });
}
