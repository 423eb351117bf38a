import { whyNotForRules, whyNotReleasable } from '../../dist/model/kubernetes/finalizers.js';

test.each([
  ...['kubernetes', 'foregroundDeletion', 'orphan', 'kubernetes.io/pvc-protection', 'kubernetes.io/pv-protection'],
  ...['customresourcecleanup.apiextensions.k8s.io', 'batch.kubernetes.io/job-tracking'],
  'resource.kubernetes.io/delete-protection',
])("Kubernetes' own %s is never released", (finalizer) => {
  expect(whyNotReleasable(finalizer)).toMatch(/is Kubernetes' own.* It waits for /);
});

test.each([
  ...['service.kubernetes.io/load-balancer-cleanup', 'external-provisioner.volume.kubernetes.io/finalizer'],
  ...['kubernetes.io/pv-controller', 'external-attacher/ebs-csi-aws-com'],
])('%s may be released by a person, and by no rule', (finalizer) => {
  expect(whyNotReleasable(finalizer)).toBeUndefined();
  expect(whyNotForRules(finalizer)).toMatch(/only a person/);
});

test.each(['', '*', 'example.com/*', 'a,b', 'a b', 'a\n', '-a'])('%j does not name one finalizer', (text) => {
  expect(whyNotReleasable(text)).toMatch(/exactly one finalizer/);
});

test.each(['example.com/cleanup', 'finalizer.example.com', 'notkubernetes.io/x', 'cluster.cluster.x-k8s.io'])(
  '%s may be released',
  (finalizer) => {
    expect(whyNotReleasable(finalizer)).toBeUndefined();
  },
);
