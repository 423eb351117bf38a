import { setTimeout as sleep } from 'node:timers/promises';
import type { RawObject, RawWithConditions } from '../../clients/kubernetes/raw.js';
import { getRaw } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { patchAsRead, type MergePatch } from '../../clients/kubernetes/write.js';
import { messageOf } from '../../model/errors.js';
import { classify, isWaiting } from '../../model/kubernetes/failures.js';
import { serverUid, type Condition, type ObjectIdentity } from '../../model/kubernetes/objects.js';

/** The patch that a fresh read calls for, or undefined to leave the object alone. */
export type Edit<Raw> = (fresh: Raw) => MergePatch | undefined | Promise<MergePatch | undefined>;

const CONFLICT_TRIES = 20;
const JITTER_MS = 10;

/**
 * Reads, decides and writes on the condition that nothing has changed, again and again if something has.
 * So it never overwrites another controller's work. Says whether it wrote: an object that is gone needs no edit.
 */
export async function editPinned<Raw extends RawObject = RawObject>(
  kube: Kube,
  object: ObjectIdentity,
  edit: Edit<Raw>,
  { full = false, subresource }: { full?: boolean; subresource?: 'status' } = {},
): Promise<boolean> {
  for (let tries = 1; ; tries++) {
    try {
      const fresh = await getRaw<Raw>(kube, object, full);
      const patch = fresh?.metadata.uid === serverUid(object) ? await edit(fresh) : undefined;
      if (!fresh || !patch) return false;
      await patchAsRead(kube, { ...object, resourceVersion: fresh.metadata.resourceVersion }, patch, { subresource });
      return true;
    } catch (error) {
      if (classify(error).class === 'done') return false;
      // With the name taken by a new object, the server may object to the UID before it looks at the version.
      const replaced = messageOf(error).includes('metadata.uid');
      if (!(replaced || isWaiting(error, 'conflict')) || tries === CONFLICT_TRIES) throw error;
      // Two writers that retry in step would go on colliding.
      await sleep(Math.random() * JITTER_MS * (tries - 1));
    }
  }
}

/** Sets annotations, or with null removes them. */
export function annotate(
  kube: Kube,
  object: ObjectIdentity,
  annotations: Record<string, string | null>,
): Promise<boolean> {
  return editPinned(kube, object, () => ({ metadata: { annotations } }));
}

/** Sets one condition, and keeps the others as they are. */
export function setCondition(
  kube: Kube,
  object: ObjectIdentity,
  wanted: Required<Pick<Condition, 'type' | 'status' | 'reason' | 'message'>>,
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
