import { unique } from '../collections.js';

export interface KnownFinalizer {
  pattern: RegExp;
  /** For a finalizer that several controllers share: the API group that this entry is about. */
  group?: string;
  /** The name under which its controller runs. No workload of another name is considered. */
  controller?: string;
  /** A framework's finalizer, removed by whichever controller serves the kind. Its name matches this. */
  framework?: RegExp;
  /** What the finalizer exists to clean up. */
  guards?: string;
}

const FLUX = /^finalizers\.fluxcd\.io$/;
const ANY_NAME = /./;

/** The first entry that fits applies. */
const KNOWN: KnownFinalizer[] = [
  {
    pattern: /^(pre-delete-|post-delete-|resources-)finalizer\.argocd\.argoproj\.io(\/|$)/,
    controller: 'argocd-application-controller',
    guards: 'everything that the Argo CD application deployed',
  },
  ...['kustomize', 'helm', 'source', 'notification'].map((part) => ({
    pattern: FLUX,
    group: `${part}.toolkit.fluxcd.io`,
    controller: `${part}-controller`,
  })),
  { pattern: FLUX, framework: ANY_NAME, guards: 'everything that Flux applied or stored for it' },
  {
    pattern: /^(ingress|service|elbv2|group\.ingress)\.k8s\.aws\//,
    controller: 'aws-load-balancer-controller',
    guards: 'AWS load balancers, target groups and security groups',
  },
  {
    pattern: /^karpenter\.(sh|k8s\.aws)\/termination$/,
    controller: 'karpenter',
    guards: 'the cloud instances behind it',
  },
  {
    pattern: /^(finalizer\.)?acme\.cert-manager\.io(\/|$)/,
    controller: 'cert-manager',
    guards: 'ACME challenge records in DNS',
  },
  {
    pattern: /^finalizer\.managedresource\.crossplane\.io$/,
    framework: /(^|-)provider(-|$)/,
    guards: 'the cloud resource that Crossplane manages for it',
  },
  {
    pattern: /^(composite\.|finalizer\.)apiextensions\.crossplane\.io$/,
    controller: 'crossplane',
    guards: 'the resources that Crossplane composed for it',
  },
  {
    pattern: /^operators\.coreos\.com\//,
    controller: 'olm-operator',
    guards: 'the cluster roles and webhooks that OLM made for it',
  },
  {
    pattern: /^finalizer\.keda\.sh$/,
    controller: 'keda-operator',
    guards: 'its autoscaler, and the original replica count',
  },
  { pattern: /\.ceph\.rook\.io$/, controller: 'rook-ceph-operator', guards: 'Ceph pools, and data on the nodes' },
  { pattern: /^longhorn\.io$/, controller: 'longhorn-manager', guards: 'Longhorn volume data on the nodes' },
  // Rancher usually runs in another cluster, so its absence from this one says nothing.
  { pattern: /^controller\.cattle\.io\//, guards: "Rancher's roles and bindings for it" },
  { pattern: /^kopf\.zalando\.org\//, framework: ANY_NAME },
  {
    pattern: /^helm\.sdk\.operatorframework\.io\//,
    framework: ANY_NAME,
    guards: 'everything in the Helm release that was installed for it',
  },
];

export function knownFinalizer(finalizer: string, group: string): KnownFinalizer | undefined {
  return KNOWN.find((known) => known.pattern.test(finalizer) && (known.group ?? group) === group);
}

function skipping(finalizer: string): string {
  return `Skips the cleanup behind ${finalizer}. `;
}

/** `named` is the very thing at stake, where that is known. */
export function leakOf(finalizer: string, named?: string): string {
  const guarded =
    named ??
    KNOWN.find(({ pattern, guards }) => guards && pattern.test(finalizer))?.guards ??
    'whatever its controller made for the object, in the cluster or outside it';
  return `${skipping(finalizer)}May leak ${guarded}.`;
}

/** One warning that names all that these do. */
export function joinLeaks(finalizer: string, leaks: readonly (string | undefined)[]): string {
  const named = unique(leaks.flatMap((leak) => leak?.replace(skipping(finalizer), '') ?? []));
  return `${skipping(finalizer)}${named.join(' ')}`;
}
