import { discover } from '../../clients/kubernetes/discovery.js';
import type { RawCrd } from '../../clients/kubernetes/raw.js';
import { getRaw, listCrdNames } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import type { Discovery, ServedType } from '../../model/kubernetes/discovery.js';
import { isAccessDenied } from '../../model/kubernetes/failures.js';
import { TYPES } from '../../model/kubernetes/kinds.js';
import { resourceName } from '../../model/kubernetes/objects.js';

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

/** Discovery, completed from the CRDs themselves: just after a restart it can leave some out without saying so. */
export async function readDiscovery(kube: Kube): Promise<Discovery> {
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
