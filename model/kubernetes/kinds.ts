import { SERVICE_ACCOUNT_TOKEN } from './markers.js';
import { resourceName, type LiveObject, type ObjectIdentity, type ResourceType } from './objects.js';

function builtIn(group: string, kind: string, plural: string, namespaced: boolean): ResourceType {
  return { group, version: 'v1', kind, plural, namespaced };
}

const ADMISSION = 'admissionregistration.k8s.io';
const RBAC = 'rbac.authorization.k8s.io';

/** The stable kinds that the product reads by name. Everything else comes from discovery. */
export const TYPES = {
  namespace: builtIn('', 'Namespace', 'namespaces', false),
  node: builtIn('', 'Node', 'nodes', false),
  pod: builtIn('', 'Pod', 'pods', true),
  event: builtIn('', 'Event', 'events', true),
  secret: builtIn('', 'Secret', 'secrets', true),
  configMap: builtIn('', 'ConfigMap', 'configmaps', true),
  service: builtIn('', 'Service', 'services', true),
  serviceAccount: builtIn('', 'ServiceAccount', 'serviceaccounts', true),
  claim: builtIn('', 'PersistentVolumeClaim', 'persistentvolumeclaims', true),
  volume: builtIn('', 'PersistentVolume', 'persistentvolumes', false),
  deployment: builtIn('apps', 'Deployment', 'deployments', true),
  statefulSet: builtIn('apps', 'StatefulSet', 'statefulsets', true),
  daemonSet: builtIn('apps', 'DaemonSet', 'daemonsets', true),
  lease: builtIn('coordination.k8s.io', 'Lease', 'leases', true),
  endpointSlice: builtIn('discovery.k8s.io', 'EndpointSlice', 'endpointslices', true),
  crd: builtIn('apiextensions.k8s.io', 'CustomResourceDefinition', 'customresourcedefinitions', false),
  apiService: builtIn('apiregistration.k8s.io', 'APIService', 'apiservices', false),
  validatingWebhooks: builtIn(ADMISSION, 'ValidatingWebhookConfiguration', 'validatingwebhookconfigurations', false),
  mutatingWebhooks: builtIn(ADMISSION, 'MutatingWebhookConfiguration', 'mutatingwebhookconfigurations', false),
  role: builtIn(RBAC, 'Role', 'roles', true),
  roleBinding: builtIn(RBAC, 'RoleBinding', 'rolebindings', true),
  clusterRole: builtIn(RBAC, 'ClusterRole', 'clusterroles', false),
  clusterRoleBinding: builtIn(RBAC, 'ClusterRoleBinding', 'clusterrolebindings', false),
} as const;

// A ".k8s.io" suffix does not make a group built in: Gateway API and volume snapshots are CRDs.
const BUILT_IN_GROUPS = new Set([
  ...['', 'apps', 'autoscaling', 'batch', 'extensions', 'policy', ADMISSION, RBAC],
  ...[
    ...['apiextensions', 'apiregistration', 'certificates', 'coordination', 'discovery', 'events'],
    ...['flowcontrol.apiserver', 'internal.apiserver', 'networking', 'node', 'resource', 'scheduling'],
    ...['storage', 'storagemigration'],
  ].map((prefix) => `${prefix}.k8s.io`),
]);

const WORKLOADS = new Set([
  ...['pods', 'replicationcontrollers', 'jobs.batch', 'cronjobs.batch'],
  ...['deployments.apps', 'statefulsets.apps', 'daemonsets.apps', 'replicasets.apps'],
]);

const SHORT_NAMES = new Map(
  Object.entries({
    ...{ namespaces: 'ns', nodes: 'no', pods: 'po', services: 'svc', configmaps: 'cm', serviceaccounts: 'sa' },
    ...{ persistentvolumeclaims: 'pvc', persistentvolumes: 'pv', storageclasses: 'sc', resourcequotas: 'quota' },
    ...{ deployments: 'deploy', statefulsets: 'sts', daemonsets: 'ds', replicasets: 'rs', cronjobs: 'cj' },
    ...{ ingresses: 'ing', networkpolicies: 'netpol', poddisruptionbudgets: 'pdb', horizontalpodautoscalers: 'hpa' },
    ...{ customresourcedefinitions: 'crd', priorityclasses: 'pc', limitranges: 'limits', endpoints: 'ep' },
  }),
);

const SNAPSHOTS = /^volume(group)?snapshot(content)?s\.(group)?snapshot\.storage\.k8s\.io$/;

const EVERY_NAMESPACE_CONFIG_MAPS = new Set(['kube-root-ca.crt', 'openshift-service-ca.crt', 'istio-ca-root-cert']);

export type Typed = Pick<ObjectIdentity, 'type'>;

export function is({ type }: Typed, wanted: ResourceType): boolean {
  return type.plural === wanted.plural && type.group === wanted.group;
}

export function isNamespace(object: Typed): boolean {
  return is(object, TYPES.namespace);
}

export function isCustom({ type }: { type: Pick<ResourceType, 'group'> }): boolean {
  return !BUILT_IN_GROUPS.has(type.group);
}

/** The domain that one project's API groups share. Some domains are home to many projects. */
export function projectOf({ group }: ResourceType): string {
  const isShared = /\.((x-)?k8s\.io|coreos\.com|openshift\.io|github\.io|k8s\.aws|cattle\.io)$/.test(group);
  return group
    .split('.')
    .slice(isShared ? -3 : -2)
    .join('.');
}

export function isSameProject(one: Typed, other: Typed): boolean {
  return isCustom(one) && isCustom(other) && projectOf(one.type) === projectOf(other.type);
}

export function shortNameOf(builtInPlural: string): string | undefined {
  return SHORT_NAMES.get(builtInPlural);
}

/** The ways to write a kind that need no discovery. */
export function spellingsOf(type: ResourceType): string[] {
  const short = isCustom({ type }) ? undefined : SHORT_NAMES.get(type.plural);
  return [type.kind, type.plural, `${type.kind}.${type.group}`, resourceName(type), ...(short ? [short] : [])];
}

export function isWorkload({ type }: Typed): boolean {
  return WORKLOADS.has(resourceName(type));
}

/** Extends the API server, and may call a Service to do so. */
export function isExtension(object: Typed): boolean {
  return object.type.group === ADMISSION || is(object, TYPES.crd) || is(object, TYPES.apiService);
}

export function isConfiguration(object: Typed): boolean {
  return is(object, TYPES.secret) || is(object, TYPES.configMap);
}

export function isSnapshot({ type }: Typed): boolean {
  return SNAPSHOTS.test(resourceName(type)) && type.namespaced;
}

export function isSnapshotContent({ type }: Typed): boolean {
  return SNAPSHOTS.test(resourceName(type)) && !type.namespaced;
}

/** Creating it again does not bring back what it held. */
export function holdsData(object: Typed): boolean {
  const isStore = [TYPES.claim, TYPES.volume, TYPES.namespace, TYPES.crd].some((type) => is(object, type));
  return isStore || SNAPSHOTS.test(resourceName(object.type));
}

/** Something the caller's own access may rest on. */
export function grantsAccess(object: LiveObject): boolean {
  const isToken = is(object, TYPES.secret) && SERVICE_ACCOUNT_TOKEN in object.annotations;
  return isToken || object.type.group === RBAC || is(object, TYPES.serviceAccount);
}

/** Put back or written anew for as long as the namespace lives, so deleting it earlier achieves nothing. */
export function isAutoRecreated(object: LiveObject): boolean {
  return is(object, TYPES.event) || (is(object, TYPES.configMap) && EVERY_NAMESPACE_CONFIG_MAPS.has(object.name));
}

export function isDefaultAccount(object: LiveObject): boolean {
  return is(object, TYPES.serviceAccount) && object.name === 'default';
}

/** The namespace whose fate an object shares. A Namespace shares its own. */
export function homeOf(object: Omit<ObjectIdentity, 'uid'>): string | undefined {
  return isNamespace(object) ? object.name : object.namespace;
}
