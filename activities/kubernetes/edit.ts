import { setTimeout as sleep } from 'node:timers/promises';
import type { RawObject, RawWithConditions } from '../../clients/kubernetes/raw.js';
import { getLive, getRaw } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { deletePinned, patchAsRead, type MergePatch } from '../../clients/kubernetes/write.js';
import { messageOf, UsageError } from '../../model/errors.js';
import { classify, isWaiting } from '../../model/kubernetes/failures.js';
import { whyNotReleasable } from '../../model/kubernetes/finalizers.js';
import {
  describe,
  isTerminating,
  serverUid,
  type Condition,
  type ObjectIdentity,
} from '../../model/kubernetes/objects.js';
import { forEachSettled } from './batch.js';
import { atServedVersion, UnservedKindError } from './discovery.js';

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

export interface ReleaseResult {
  released: string[];
  /** No longer held when they were read. */
  absent: string[];
  /** The first few refusals. */
  refused: string[];
}

const MOST_REFUSALS = 3;

interface Removal {
  /** Judges the same read that the write is conditional on. */
  onlyIf?: (fresh: RawObject) => boolean;
  /** Annotations that go in the same write. */
  annotations?: string[];
}

/** Takes one finalizer off one object. The write is conditional on the read, so no other entry is lost or put back. */
export async function removeFinalizer(
  kube: Kube,
  object: ObjectIdentity,
  finalizer: string,
  { onlyIf, annotations = [] }: Removal = {},
): Promise<boolean> {
  const whyNot = whyNotReleasable(finalizer);
  if (whyNot !== undefined) throw new UsageError(whyNot);
  const edit: Edit<RawObject> = (fresh) => {
    const { finalizers = [], annotations: present = {} } = fresh.metadata;
    if (onlyIf?.(fresh) === false || !finalizers.includes(finalizer)) return undefined;
    const going = annotations.filter((key) => key in present).map((key) => [key, null] as const);
    return {
      metadata: {
        finalizers: finalizers.filter((other) => other !== finalizer),
        ...(going.length > 0 && { annotations: Object.fromEntries(going) }),
      },
    };
  };
  return (await atServedVersion(kube, object, (served) => editPinned(kube, served, edit))) ?? false;
}

/** Drops a pod from the API without word from its kubelet. Its finalizers still apply. */
export async function forceDeletePod(kube: Kube, pod: ObjectIdentity): Promise<boolean> {
  const fresh = await getLive(kube, pod);
  if (fresh?.uid !== pod.uid || !isTerminating(fresh)) return false;
  try {
    await deletePinned(kube, pod, { gracePeriodSeconds: 0 });
    return true;
  } catch (error) {
    if (isWaiting(error, 'conflict')) return false;
    throw error;
  }
}

export async function releaseEach(
  objects: readonly ObjectIdentity[],
  signal: AbortSignal,
  release: (object: ObjectIdentity) => Promise<boolean>,
): Promise<ReleaseResult> {
  const result: ReleaseResult = { released: [], absent: [], refused: [] };
  await forEachSettled(objects, signal, async (object) => {
    try {
      result[(await release(object)) ? 'released' : 'absent'].push(object.uid);
    } catch (error) {
      const failure = classify(error);
      if (failure.class === 'done') result.absent.push(object.uid);
      else if (failure.class !== 'permanent' && !(error instanceof UnservedKindError)) throw error;
      else if (result.refused.length < MOST_REFUSALS) result.refused.push(`${describe(object)}: ${messageOf(error)}`);
    }
  });
  return result;
}
