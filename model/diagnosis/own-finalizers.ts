import { CRD_CLEANUP, guardedOutside, waitsFor } from '../kubernetes/finalizers.js';
import { describe, isTerminating, type LiveObject } from '../kubernetes/objects.js';
import type { Finding, Remedy } from './blockers.js';
import { drastic, inspect, kubectl, lookAt, mergePatch, teardownOf } from './remedies.js';

const MOST_NAMED = 10;

/** Who takes the finalizer off, and how to see whether it works. */
function componentFor(finalizer: string): [name: string, check: Remedy] {
  if (guardedOutside(finalizer) === 'load balancer')
    return ['the cloud controller manager', lookAt('get', 'leases,pods', '-n', 'kube-system')];
  if (/^(group)?snapshot\.storage\./.test(finalizer))
    return ['the snapshot controller', lookAt('get', 'pods', '-A', '-l', 'app.kubernetes.io/name=snapshot-controller')];
  const name = finalizer === CRD_CLEANUP ? 'kube-apiserver' : 'kube-controller-manager';
  return [name, lookAt('logs', '-n', 'kube-system', '-l', `component=${name}`, '--tail', '100')];
}

/** One of Kubernetes' own finalizers, behind which no other cause was found. */
export function ownFinalizerPending(
  object: LiveObject,
  finalizer: string,
  awaited: readonly LiveObject[],
  evidence: readonly string[],
): Finding {
  const [component, check] = componentFor(finalizer);
  const undeleted = awaited.filter((one) => !isTerminating(one)).slice(0, MOST_NAMED);
  const nudge = 'Makes its controller look at it again, without waiting for its next retry. Leaks nothing.';
  const keep = 'Keeps the snapshot in the storage system, where nothing will delete it.';
  return {
    cause: 'finalizer-pending',
    subject: object,
    finalizer,
    message: `${describe(object)} has Kubernetes' own finalizer ${finalizer}, which waits for ${waitsFor(finalizer)}. Check ${component}, which is in charge of that.`,
    evidence: [
      `Its deletion was requested at ${object.deletedAt ?? ''}`,
      ...awaited.slice(0, 3).map((one) => `${describe(one)} has not been deleted`),
      ...evidence,
    ],
    controller: { state: 'unknown', confidence: 'certain', name: 'Kubernetes' },
    root: `own/${finalizer}`,
    remedies: [
      inspect(object),
      check,
      kubectl('annotate', object, nudge, '--overwrite', `retry-after-version=${object.resourceVersion}`),
      ...(undeleted.length > 0 ? [drastic(teardownOf(undeleted, 'Deletes what it waits for, data included.'))] : []),
      ...(object.type.kind === 'VolumeSnapshotContent'
        ? [drastic(mergePatch(object, keep, { spec: { deletionPolicy: 'Retain' } }))]
        : []),
    ],
    holdsUp: [object],
  };
}
