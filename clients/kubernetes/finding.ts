import { classify, obstacleOf } from '../../model/failures.js';
import type { RawObject } from './raw.js';
import { getRaw, listAll, type Address } from './reading.js';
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
