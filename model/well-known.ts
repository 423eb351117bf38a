export interface KnownFinalizer {
  pattern: RegExp;
  /** Names under which its controller usually runs. */
  controllers: string[];
  /** What the finalizer exists to clean up. */
  guards: string;
}

const KNOWN: KnownFinalizer[] = [
  {
    pattern: /^(pre-delete-|post-delete-|resources-)finalizer\.argocd\.argoproj\.io/,
    controllers: ['argocd-application-controller'],
    guards: 'everything that the Argo CD application deployed',
  },
  {
    pattern: /^finalizers\.fluxcd\.io$/,
    controllers: ['kustomize-controller', 'helm-controller', 'source-controller', 'notification-controller'],
    guards: 'everything that Flux applied from it',
  },
  {
    pattern: /^(ingress|service|elbv2|group\.ingress)\.k8s\.aws\//,
    controllers: ['aws-load-balancer-controller'],
    guards: 'AWS load balancers, target groups and security groups',
  },
  {
    pattern: /^karpenter\.(sh|k8s\.aws)\/termination$/,
    controllers: ['karpenter'],
    guards: 'the cloud instances behind it',
  },
  {
    pattern: /^(finalizer\.)?acme\.cert-manager\.io/,
    controllers: ['cert-manager'],
    guards: 'ACME challenge records in DNS',
  },
  {
    pattern: /^finalizer\.managedresource\.crossplane\.io$/,
    controllers: [],
    guards: 'the cloud resource that Crossplane manages for it',
  },
  {
    pattern: /^finalizer\.keda\.sh$/,
    controllers: ['keda-operator'],
    guards: 'its autoscaler, and the original replica count',
  },
  { pattern: /\.ceph\.rook\.io$/, controllers: ['rook-ceph-operator'], guards: 'Ceph pools, and data on the nodes' },
  { pattern: /^longhorn\.io$/, controllers: ['longhorn-manager'], guards: 'Longhorn volume data on the nodes' },
  { pattern: /^controller\.cattle\.io\//, controllers: ['rancher'], guards: "Rancher's roles and bindings for it" },
];

export function knownFinalizer(finalizer: string): KnownFinalizer | undefined {
  return KNOWN.find(({ pattern }) => pattern.test(finalizer));
}

export function leakOf(finalizer: string): string {
  const guarded =
    knownFinalizer(finalizer)?.guards ?? 'whatever its controller made for the object, in the cluster or outside it';
  return `Skips the cleanup behind ${finalizer}. May leak ${guarded}.`;
}
