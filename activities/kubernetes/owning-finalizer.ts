import { listLive } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { describe, isTerminating, type LiveObject, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import type { OwningFinalizer } from '../../model/rules/protocol.js';
import { interruption } from '../attempt.js';
import { readPinned } from './discovery.js';

/** An object of the same kind and name that lives on in another namespace. */
export async function findNamesake(kube: Kube, { type, name, uid }: ObjectIdentity): Promise<LiveObject | undefined> {
  const named = await listLive(kube, { type, fieldSelector: `metadata.name=${name}` });
  return named.find((other) => other.uid !== uid && !isTerminating(other));
}

/** Interrupts work that runs behind a finalizer, if that finalizer has gone or the work may now be another object's. */
export async function confirmFinalizerRemains(kube: Kube, behind: OwningFinalizer | undefined): Promise<void> {
  if (!behind) return;
  const owner = await readPinned(kube, behind.object);
  if (!owner?.raw.metadata.finalizers?.includes(behind.finalizer))
    throw interruption(`${behind.finalizer} is no longer on ${describe(behind.object)}`);
  const namesake = behind.byNameAlone && (await findNamesake(kube, owner.object));
  if (namesake) throw interruption(`The dependants could also be those of ${describe(namesake)}`);
}
