import { discover } from '../../clients/kubernetes/discovery.js';
import type { RawCrd, RawObject } from '../../clients/kubernetes/raw.js';
import { getRaw, listCrdNames } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { messageOf } from '../../model/errors.js';
import { servedAs, unknownKind, type Discovery, type ServedType } from '../../model/kubernetes/discovery.js';
import { isAccessDenied, isWaiting } from '../../model/kubernetes/failures.js';
import { TYPES } from '../../model/kubernetes/kinds.js';
import { resourceName, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import { mayBeHiddenBy, mayDefine } from '../../model/rules/installed.js';
import { onePer, shareReads } from './shared-reads.js';

function servedBy(crd: RawCrd | undefined): ServedType[] {
  const version = crd?.spec.versions.find(({ served }) => served);
  const established = crd?.status?.conditions?.some(({ type, status }) => type === 'Established' && status === 'True');
  if (!crd || !version || !established) return [];
  const { group, scope, names } = crd.spec;
  const type = {
    group,
    version: version.name,
    kind: names.kind,
    plural: names.plural,
    namespaced: scope === 'Namespaced',
  };
  return [{ type, verbs: ['get', 'list', 'delete'], aliases: names.shortNames ?? [] }];
}

export function undefinedIfDenied(error: unknown): undefined {
  if (!isAccessDenied(error)) throw error;
  return undefined;
}

const sharing = onePer(() => shareReads<Discovery>());

export function readDiscovery(kube: Kube): Promise<Discovery> {
  return sharing(kube)('discovery', () => discoverAll(kube));
}

/** Discovery, completed from the CRDs themselves: just after a restart it can leave some out without saying so. */
async function discoverAll(kube: Kube): Promise<Discovery> {
  const [discovery, crds = []] = await Promise.all([discover(kube), listCrdNames(kube).catch(undefinedIfDenied)]);
  const known = new Set(discovery.types.map(({ type }) => resourceName(type)));
  const missed = await Promise.all(
    crds
      .filter((name) => !known.has(name))
      .map((name) => getRaw<RawCrd>(kube, { type: TYPES.crd, name }).catch(undefinedIfDenied)),
  );
  const unserved = missed.flatMap((crd) =>
    crd?.spec.versions.every(({ served }) => !served) ? [crd.metadata.name] : [],
  );
  return { ...discovery, types: [...discovery.types, ...missed.flatMap(servedBy)], unserved };
}

/** The cluster does not serve a kind, and nothing proves that it has no objects. */
export class UnservedKindError extends Error {}

/** The cluster has no trace of a kind that the config does not call optional. */
export class MissingKindError extends UnservedKindError {}

/** For a kind that `discovery` lacks. Throws unless it can have no objects: a CRD keeps them while it serves no version. */
async function confirmUninstalled(kube: Kube, discovery: Discovery, kind: string): Promise<void> {
  const doubt = (why: string): Error => new UnservedKindError(`The cluster does not serve ${kind}, and ${why}`);
  const crds = await listCrdNames(kube).catch((error: unknown) => {
    throw doubt(`its CRDs cannot be listed: ${messageOf(error)}`);
  });
  const served = new Set(discovery.types.map(({ type }) => resourceName(type)));
  const crd = crds.find((name) => !served.has(name) && mayDefine(name, kind));
  if (crd !== undefined) throw doubt(`the CRD ${crd} may still hold its objects`);
  const api = mayBeHiddenBy(discovery, kind);
  if (api !== undefined) throw doubt(`it may belong to the unavailable API ${api}`);
}

/** For a kind of the config that a fresh `discovery` lacks. Throws unless the work may go on without it. */
export async function excuseKind(kube: Kube, discovery: Discovery, kind: string, isOptional: boolean): Promise<void> {
  await confirmUninstalled(kube, discovery, kind);
  if (!isOptional) {
    throw new MissingKindError(
      `${unknownKind(discovery, kind).message} Install it, or else correct the rule or add the kind to its optionalKinds, then abort this workflow and restart it`,
    );
  }
}

/** Runs `work` at whatever version the object's kind is served now. Undefined if the kind has gone, and the object with it. */
export async function atServedVersion<Result>(
  kube: Kube,
  object: ObjectIdentity,
  work: (object: ObjectIdentity) => Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await work(object);
  } catch (error) {
    if (!isWaiting(error, 'kind-not-served')) throw error;
  }
  const discovery = await readDiscovery(kube);
  const type = servedAs(discovery, object.type);
  if (type) return work({ ...object, type });
  await confirmUninstalled(kube, discovery, resourceName(object.type));
  return undefined;
}

/** This very object, and where it is served now. Undefined only if it is known to be gone. */
export function readPinned(
  kube: Kube,
  pinned: ObjectIdentity,
  full = false,
): Promise<{ object: ObjectIdentity; raw: RawObject } | undefined> {
  return atServedVersion(kube, pinned, async (object) => {
    const raw = await getRaw(kube, object, full);
    return raw?.metadata.uid === object.uid ? { object, raw } : undefined;
  });
}
