import type { LiveObject } from './objects.js';

export const FOREGROUND = 'foregroundDeletion';
export const CLAIM_PROTECTION = 'kubernetes.io/pvc-protection';
export const VOLUME_PROTECTION = 'kubernetes.io/pv-protection';
export const CRD_CLEANUP = 'customresourcecleanup.apiextensions.k8s.io';
export const NAMESPACE_CONTENTS = 'kubernetes';

/** What each of Kubernetes' own finalizers is waiting for. */
const WAITS_FOR = new Map([
  [NAMESPACE_CONTENTS, 'the contents of the namespace'],
  [FOREGROUND, 'the objects that this one owns'],
  ['orphan', 'the garbage collector to detach the objects that this one owns'],
  [CLAIM_PROTECTION, 'the pods that mount the claim'],
  [VOLUME_PROTECTION, 'the claim that the volume is bound to'],
  [CRD_CLEANUP, 'the instances of the CRD'],
  ['service.kubernetes.io/load-balancer-cleanup', 'the cloud controller to delete the load balancer'],
  ['batch.kubernetes.io/job-tracking', 'the Job controller to count the pod'],
  ['networking.k8s.io/service-cidr-finalizer', 'the Services that have an address in the range'],
  ['external-provisioner.volume.kubernetes.io/finalizer', 'the CSI driver to delete the storage behind the volume'],
  ['snapshot.storage.kubernetes.io/pvc-as-source-protection', 'a snapshot of the claim to be finished'],
  ['resource.kubernetes.io/delete-protection', 'the devices of the claim to be deallocated'],
]);

/** Kubernetes' own finalizers stand for something else that has not gone yet, and are never removed. */
export function isProtective(finalizer: string): boolean {
  return WAITS_FOR.has(finalizer) || /^([^/]+\.)?kubernetes\.io\//.test(finalizer);
}

export function waitsFor(finalizer: string): string {
  return WAITS_FOR.get(finalizer) ?? 'a Kubernetes component to finish with the object';
}

export function hasThirdPartyFinalizer(object: LiveObject): boolean {
  return object.finalizers.some((finalizer) => !isProtective(finalizer));
}

/** Why no one may ask for this finalizer to be removed, if so. */
export function whyNotReleasable(finalizer: string): string | undefined {
  if (!/^[A-Za-z0-9][\w./-]*$/.test(finalizer) || finalizer.length > 317) {
    return 'A release names exactly one finalizer, such as example.com/cleanup. There are no wildcards or lists.';
  }
  return isProtective(finalizer)
    ? `${finalizer} is Kubernetes' own and is never removed. It waits for ${waitsFor(finalizer)}: resolve that instead.`
    : undefined;
}
