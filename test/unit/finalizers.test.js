import { whyNotReleasable } from '../../dist/model/kubernetes/finalizers.js';

test.each([
  ...['kubernetes', 'foregroundDeletion', 'orphan', 'kubernetes.io/pvc-protection', 'kubernetes.io/pv-protection'],
  ...['customresourcecleanup.apiextensions.k8s.io', 'service.kubernetes.io/load-balancer-cleanup'],
  'resource.kubernetes.io/delete-protection',
])("Kubernetes' own %s is never released", (finalizer) => {
  expect(whyNotReleasable(finalizer)).toMatch(/is Kubernetes' own.* It waits for /);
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
