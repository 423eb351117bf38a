import { getLive } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { declaredType, type Discovery } from '../../model/kubernetes/discovery.js';
import { nullIfForbidden } from '../../model/kubernetes/failures.js';
import { isTerminating, type Address, type Owner } from '../../model/kubernetes/objects.js';
import type { Body } from '../../model/replace/protocol.js';
import { listAt, valueAt } from '../../model/yaml/outline.js';

/** A malformed reference is left for the server to name. */
export function ownersIn(manifest: Body): Owner[] {
  return listAt(manifest, ['metadata', 'ownerReferences']).filter((one): one is Owner =>
    ['apiVersion', 'kind', 'name', 'uid'].every((key) => typeof valueAt(one, [key]) === 'string'),
  );
}

/** Why the garbage collector is about to take an object with these owners: none of them stays. One that cannot be read may. */
export async function whyCollected(
  kube: Kube,
  discovery: Discovery,
  address: Address,
  owners: readonly Owner[],
  seen: ReadonlySet<string> = new Set(),
): Promise<string | undefined> {
  let why: string | undefined;
  for (const { apiVersion, kind, name, uid } of owners) {
    const type = declaredType(discovery, apiVersion, kind);
    if (!type || seen.has(uid) || (type.namespaced && address.namespace === undefined)) return undefined;
    const place = { type, name, ...(type.namespaced && { namespace: address.namespace }) };
    const owner = await getLive(kube, place).catch(nullIfForbidden);
    if (owner === null) return undefined;
    if (owner?.uid !== uid) why = `${kind} ${name} no longer exists`;
    else if (owner.finalizers.includes('orphan')) return undefined;
    else if (isTerminating(owner)) why = `${kind} ${name} is being deleted`;
    else why = await whyCollected(kube, discovery, place, owner.owners, new Set([...seen, uid]));
    if (why === undefined) return undefined;
  }
  return why;
}

/** The server accepts a reference to any UID. The garbage collector then deletes an object whose owner is not there. */
export async function whyOwnerless(
  kube: Kube,
  discovery: Discovery,
  { namespace }: Address,
  owners: readonly Owner[],
  doomed: ReadonlySet<string> = new Set(),
): Promise<string | undefined> {
  for (const { apiVersion, kind, name, uid } of owners) {
    const type = declaredType(discovery, apiVersion, kind);
    // The collector never acts on such a reference.
    if (type?.namespaced && namespace === undefined) continue;
    const subject = `${kind} ${name} (UID ${uid})`;
    if (doomed.has(uid)) return `${subject}, which this replacement deletes`;
    if (!type) return `${subject}, whose kind the cluster does not serve`;
    const owner = await getLive(kube, { type, name, ...(type.namespaced && { namespace }) });
    if (owner?.uid !== uid) return `${subject}, which no longer exists`;
    if (isTerminating(owner)) return `${subject}, which is being deleted`;
  }
  return undefined;
}
