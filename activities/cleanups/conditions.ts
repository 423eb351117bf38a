import type { Condition, RawObject } from '../../clients/kubernetes/raw.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import type { MergePatch } from '../../clients/kubernetes/write.js';
import type { ObjectIdentity } from '../../model/kubernetes/objects.js';
import { editPinned } from '../kubernetes/edit.js';

interface RawWithConditions extends RawObject {
  status?: { conditions?: Condition[] };
}

/** Sets one condition, and keeps the others as they are. */
export function setCondition(
  kube: Kube,
  object: ObjectIdentity,
  wanted: Required<Omit<Condition, 'lastTransitionTime'>>,
  beforeWrite?: () => Promise<void>,
): Promise<boolean> {
  const edit = async ({ status }: RawWithConditions): Promise<MergePatch | undefined> => {
    const conditions = status?.conditions ?? [];
    const current = conditions.find(({ type }) => type === wanted.type);
    const unchanged = current?.status === wanted.status;
    if (unchanged && current.reason === wanted.reason) return undefined;
    await beforeWrite?.();
    const lastTransitionTime =
      (unchanged ? current.lastTransitionTime : undefined) ?? new Date().toISOString().replace(/\.\d+/, '');
    return {
      status: { conditions: [...conditions.filter((other) => other !== current), { ...wanted, lastTransitionTime }] },
    };
  };
  return editPinned(kube, object, edit, { full: true, subresource: 'status' });
}
