import { isCustom, type Typed } from '../kubernetes/kinds.js';
import { resourceName } from '../kubernetes/objects.js';
import type { Workload } from '../kubernetes/workloads.js';

export const EXTERNAL_DNS = 'it removes DNS records';
export const WORKER = 'it runs this teardown';

/** The projects that the rest of a cluster needs in order to go. The first row that fits counts. */
const ROLES: [why: string, projects: string][] = [
  [WORKER, 'durable-teardown'],
  [EXTERNAL_DNS, 'external-dns'],
  ["it is the cluster's DNS", 'coredns|kube-dns|node-?local-?dns|dns-default'],
  [
    'it is part of the network',
    'cni|calico|tigera|cilium|flannel|canal|weave-net|antrea|multus|ovn|ovnkube|kube-router|kube-proxy|aws-node|konnectivity',
  ],
  [
    'it is part of a storage driver',
    'csi|snapshot-controller|(local-path|nfs-subdir-external|local-volume|localpv)-provisioner|longhorn|rook-ceph|openebs|portworx|piraeus|linstor',
  ],
  ['it removes load balancers', 'load-balancer-controller|cloud-controller-manager|metallb|kube-vip|ingress-azure'],
  ['it removes nodes', 'karpenter|cluster-autoscaler'],
  ['it gives controllers their cloud credentials', 'pod-identity|workload-identity|kube2iam|kiam'],
];

/** What may follow a project's name in that of one of its own workloads. `coredns-dashboard` is none of those. */
const PARTS =
  'controllers?|manager|operator|node|agent|driver|plugin|provisioner|attacher|snapshotter|speaker|webhook|worker|watcher|(api)?server|typha|kube|ds|mon|mgr|osd|mds';
const NAMES = ROLES.map(([why, projects]) => [why, new RegExp(`(^|-)(${projects})(-(${PARTS}))*$`)] as const);

/** Whose custom resources configure those workloads. Deleting one could take the network or a driver down. */
const GROUPS =
  /(^|\.)(tigera\.io|projectcalico\.org|cilium\.io|antrea\.io|k8s\.ovn\.org|(vpcresources|networking)\.k8s\.aws|longhorn\.io|rook\.io|openebs\.io|libopenstorage\.org|piraeus\.io|metallb\.io|(config|operator)\.openshift\.io)$/;
const NODE_POOLS = /(^|\.)karpenter\.(sh|k8s\.\w+|azure\.com)$|^nodeclasses\.eks\.amazonaws\.com$/;
const PLATFORM_NAMESPACES =
  /^(kube-(system|public|node-lease)|openshift(-.*)?|gke-(managed|gmp)-.*|gmp-(system|public))$/;

/** Why a workload has to be left running, if it does. */
export function roleOf({ aliases, plugins }: Pick<Workload, 'aliases' | 'plugins'>): string | undefined {
  const names = [...aliases, ...(plugins.length > 0 ? ['csi'] : [])];
  return NAMES.find(([, pattern]) => names.some((name) => pattern.test(name)))?.[0];
}

export function isTemporal({ aliases }: Workload): boolean {
  return aliases.some((name) => /^temporal($|-)/.test(name));
}

export function configuresInfrastructure(object: Typed): boolean {
  return isCustom(object) && GROUPS.test(object.type.group) && !/Bucket|ObjectStore/.test(object.type.kind);
}

/** A node pool that a controller made, its class, or one of its machines. */
export function isNodePool({ type }: Typed): boolean {
  return NODE_POOLS.test(resourceName(type));
}

export function belongsToPlatform(namespace: string): boolean {
  return PLATFORM_NAMESPACES.test(namespace);
}
