import { classify, nullIfForbidden, obstacleOf } from '../../model/kubernetes/failures.js';
import { isCustom, TYPES } from '../../model/kubernetes/kinds.js';
import { resourceName, type Address, type ResourceType } from '../../model/kubernetes/objects.js';
import type { RawObject } from './raw.js';
import { getRaw, listAll } from './read.js';
import type { Kube } from './transport.js';

/**
 * Reads one object, through a list where only that is allowed. A role that grants `list` on every kind, as the guards
 * need, has good reason to withhold `get`: that would open nodes/proxy and pods/exec too.
 */
export async function findRaw<Raw extends RawObject>(
  kube: Kube,
  address: Address,
  full: boolean,
): Promise<Raw | undefined> {
  try {
    return await getRaw<Raw>(kube, address, full);
  } catch (refusal) {
    if (obstacleOf(refusal) !== 'forbidden') throw refusal;
    const { type, namespace, name } = address;
    const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
    const listed = await listAll(kube, { type, namespace, fieldSelector }, (raw: Raw) => raw, { full }).catch(
      (error: unknown) => {
        throw classify(error).class === 'permanent' ? refusal : error;
      },
    );
    const found = listed.find(({ metadata }) => metadata.name === name);
    // Multi-tenant clusters filter some cluster-scoped lists by caller, so being left out of one is not being gone.
    if (!found && !type.namespaced) throw refusal;
    return found;
  }
}

/** For a kind that is not served. Its objects went with its CRD, but one that stops serving a version keeps them. */
export async function isKindGone(kube: Kube, type: ResourceType): Promise<boolean> {
  if (!isCustom({ type })) return true;
  const name = resourceName(type);
  const crd = await getRaw(kube, { type: TYPES.crd, name }, false).catch(nullIfForbidden);
  if (crd !== null) return !crd;
  const named = { type: TYPES.crd, fieldSelector: `metadata.name=${name}` };
  return (await listAll(kube, named, () => name).catch(nullIfForbidden))?.length === 0;
}
