// Small manifests. `meta` is merged into metadata. ConfigMaps and custom resources carry a field that nothing reads,
// because the API server never records managedFields for an object that was created with only a name.
import { randomBytes } from 'node:crypto';

const RBAC_GROUP = 'rbac.authorization.k8s.io';
const RBAC = `${RBAC_GROUP}/v1`;
// Never pulled: the lab has no kubelet.
const IMAGE = 'example.com/app:1';

const manifest = (apiVersion, kind, namespace, name, meta, fields) => ({
  apiVersion,
  kind,
  metadata: { name, ...(namespace && { namespace }), ...meta },
  ...fields,
});

export const uniqueName = (prefix) => `${prefix}-${randomBytes(4).toString('hex')}`;

export const namespace = (name, meta) => manifest('v1', 'Namespace', undefined, name, meta);

export const node = (name, meta) => manifest('v1', 'Node', undefined, name, meta);

export const configMap = (ns, name, meta) => manifest('v1', 'ConfigMap', ns, name, meta, { data: { size: '1' } });

export const secret = (ns, name, stringData, meta) => manifest('v1', 'Secret', ns, name, meta, { stringData });

export const deployment = (ns, name, { serviceAccount, image = IMAGE, replicas = 1, ...meta } = {}) =>
  manifest('apps/v1', 'Deployment', ns, name, meta, {
    spec: {
      replicas,
      selector: { matchLabels: { app: name } },
      template: {
        metadata: { labels: { app: name } },
        spec: { serviceAccountName: serviceAccount, containers: [{ name: 'main', image }] },
      },
    },
  });

export const pod = (ns, name, { nodeName, claim, gracePeriod, ...meta } = {}) =>
  manifest('v1', 'Pod', ns, name, meta, {
    spec: {
      nodeName,
      terminationGracePeriodSeconds: gracePeriod,
      containers: [{ name: 'main', image: IMAGE, volumeMounts: claim && [{ name: 'data', mountPath: '/data' }] }],
      volumes: claim && [{ name: 'data', persistentVolumeClaim: { claimName: claim } }],
    },
  });

export const claim = (ns, name, meta) =>
  manifest('v1', 'PersistentVolumeClaim', ns, name, meta, {
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  });

export const csiVolume = (name, driver, claimRef, { policy = 'Delete', annotations, finalizers } = {}) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  metadata: { name, finalizers, annotations: { 'pv.kubernetes.io/provisioned-by': driver, ...annotations } },
  spec: {
    accessModes: ['ReadWriteOnce'],
    capacity: { storage: '1Gi' },
    persistentVolumeReclaimPolicy: policy,
    csi: { driver, volumeHandle: `disk-${name}` },
    claimRef,
  },
});

export const service = (ns, name, { type = 'ClusterIP', ...meta } = {}) =>
  manifest('v1', 'Service', ns, name, meta, { spec: { type, selector: { app: name }, ports: [{ port: 443 }] } });

export const serviceAccount = (ns, name, meta) => manifest('v1', 'ServiceAccount', ns, name, meta);

export const role = (ns, name, rules, meta) => manifest(RBAC, 'Role', ns, name, meta, { rules });

export const clusterRole = (name, rules, meta) => manifest(RBAC, 'ClusterRole', undefined, name, meta, { rules });

const binding = (kind, ns, name, { role, clusterRole, serviceAccount, serviceAccountNamespace = ns, ...meta }) =>
  manifest(RBAC, kind, ns, name, meta, {
    roleRef: { apiGroup: RBAC_GROUP, kind: role ? 'Role' : 'ClusterRole', name: role ?? clusterRole },
    subjects: [{ kind: 'ServiceAccount', name: serviceAccount, namespace: serviceAccountNamespace }],
  });

export const roleBinding = (ns, name, options) => binding('RoleBinding', ns, name, options);

export const clusterRoleBinding = (name, options) => binding('ClusterRoleBinding', undefined, name, options);

const pluralOf = (word) => `${word.replace(/([^aeiou])y$/, '$1ie').replace(/(s|x|ch|sh)$/, '$1e')}s`;

export function crd({ group, kind, scope = 'Namespaced', shortNames, plural = pluralOf(kind.toLowerCase()), ...meta }) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', undefined, `${plural}.${group}`, meta, {
    spec: {
      group,
      scope,
      names: { kind, plural, shortNames },
      versions: [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }],
    },
  });
}

export function custom({ spec: { group, versions, names, scope } }, ns, name, meta) {
  const apiVersion = `${group}/${versions[0].name}`;
  return manifest(apiVersion, names.kind, scope === 'Namespaced' ? ns : undefined, name, meta, { spec: { size: 1 } });
}

export function ownedBy({ apiVersion, kind, metadata: { name, uid } }, flags) {
  return { apiVersion, kind, name, uid, ...flags };
}
