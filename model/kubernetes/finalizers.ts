import type { LiveObject } from './objects.js';

export const FOREGROUND = 'foregroundDeletion';
export const CLAIM_PROTECTION = 'kubernetes.io/pvc-protection';
export const VOLUME_PROTECTION = 'kubernetes.io/pv-protection';
export const CRD_CLEANUP = 'customresourcecleanup.apiextensions.k8s.io';
export const NAMESPACE_CONTENTS = 'kubernetes';
export const SNAPSHOT_SOURCE = 'snapshot.storage.kubernetes.io/pvc-as-source-protection';
export const ARGO_CASCADE = 'resources-finalizer.argocd.argoproj.io';
const LOAD_BALANCER_CLEANUP = 'service.kubernetes.io/load-balancer-cleanup';
const PROVISIONER = 'external-provisioner.volume.kubernetes.io/finalizer';
const IN_TREE_PROVISIONER = 'kubernetes.io/pv-controller';

/** What each of Kubernetes' own finalizers is waiting for. */
const WAITS_FOR = new Map([
  [NAMESPACE_CONTENTS, 'the contents of the namespace'],
  [FOREGROUND, 'the objects that this one owns'],
  ['orphan', 'the garbage collector to detach the objects that this one owns'],
  [CLAIM_PROTECTION, 'the pods that mount the claim'],
  [VOLUME_PROTECTION, 'the claim that the volume is bound to'],
  [CRD_CLEANUP, 'the instances of the CRD'],
  [LOAD_BALANCER_CLEANUP, 'the cloud controller to delete the load balancer'],
  ['batch.kubernetes.io/job-tracking', 'the Job controller to count the pod'],
  ['networking.k8s.io/service-cidr-finalizer', 'the Services that have an address in the range'],
  [PROVISIONER, 'the CSI driver to delete the storage behind the volume'],
  [IN_TREE_PROVISIONER, 'the volume controller to delete the storage behind the volume'],
  [SNAPSHOT_SOURCE, 'a snapshot of the claim to be finished'],
  ['resource.kubernetes.io/delete-protection', 'the devices of the claim to be deallocated'],
]);

/** Kubernetes' own finalizers stand for something else that has not gone yet. */
export function isProtective(finalizer: string): boolean {
  return WAITS_FOR.has(finalizer) || /^([^/]+\.)?kubernetes\.io\//.test(finalizer);
}

/** What a finalizer of Kubernetes or CSI guards outside the cluster. A person may choose to let that leak. */
export function guardedOutside(finalizer: string): 'load balancer' | 'disk' | 'attachment' | undefined {
  if (finalizer === LOAD_BALANCER_CLEANUP) return 'load balancer';
  if (finalizer === PROVISIONER || finalizer === IN_TREE_PROVISIONER) return 'disk';
  return finalizer.startsWith('external-attacher/') ? 'attachment' : undefined;
}

/** It guards the cluster's own consistency. */
export function isNeverReleased(finalizer: string): boolean {
  return isProtective(finalizer) && !guardedOutside(finalizer);
}

export function waitsFor(finalizer: string): string {
  if (guardedOutside(finalizer) === 'attachment') return 'the CSI driver to detach the disk';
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
  return isNeverReleased(finalizer)
    ? `${finalizer} is Kubernetes' own and is never removed. It waits for ${waitsFor(finalizer)}: resolve that instead.`
    : undefined;
}

/** Why no rule may treat this finalizer as its own, if so. */
export function whyNotForRules(finalizer: string): string | undefined {
  return guardedOutside(finalizer)
    ? `${finalizer} is Kubernetes' own, and only a person may release it. It waits for ${waitsFor(finalizer)}.`
    : whyNotReleasable(finalizer);
}
