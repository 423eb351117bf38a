import { getLive } from '../../clients/kubernetes/reading.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { describe } from '../../model/objects.js';
import type { PlanOptions } from '../../model/plan.js';
import { interruption } from '../attempt.js';

/** Interrupts work that runs behind a finalizer, if that finalizer has gone. */
export async function confirmStillBehind(kube: Kube, behind: PlanOptions['behind']): Promise<void> {
  if (!behind) return;
  const owner = await getLive(kube, behind.object);
  if (owner?.uid !== behind.object.uid || !owner.finalizers.includes(behind.finalizer))
    throw interruption(`${behind.finalizer} is no longer on ${describe(behind.object)}`);
}
