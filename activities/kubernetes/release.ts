import type { RawObject } from '../../clients/kubernetes/raw.js';
import { getLive } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { deletePinned } from '../../clients/kubernetes/write.js';
import { messageOf, UsageError } from '../../model/errors.js';
import { classify, isWaiting } from '../../model/kubernetes/failures.js';
import { whyNotReleasable } from '../../model/kubernetes/finalizers.js';
import { describe, isTerminating, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import { forEachSettled } from './batch.js';
import { editPinned, type Edit } from './edit.js';
import { atServedVersion, UnservedKindError } from './served.js';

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
