// Small stand-ins for real projects: an operator, its rights, and resources with the finalizers, owners and reference
// fields that the real controller uses. Each pair in `before` is [first, then]. The pairs are model-labelled.
import * as make from '../lab/fixtures.js';
import { idOf } from '../lab/order.js';

const CSI_FINALIZER = 'external-provisioner.volume.kubernetes.io/finalizer';
const isBuiltIn = (group) =>
  /^(apps|(networking|storage|admissionregistration|rbac\.authorization)\.k8s\.io)?$/.test(group);

/** `describe` gets functions that add objects and return their IDs, and returns the pairs. */
export function project(describe) {
  const objects = [];
  const push = (object) => (objects.push(object), idOf(object));
  /** `type` is Kind.group, and `path` is name or namespace/name. */
  function add(type, path, spec, { owner, finalizer, labels, annotations, ...fields } = {}) {
    const [, kind, group] = /^(\w+)\.?(.*)$/.exec(type);
    const [name, namespace] = path.split('/').reverse();
    const metadata = { name, namespace, labels, annotations, finalizers: finalizer && [finalizer] };
    return push({ apiVersion: group ? `${group}/v1` : 'v1', kind, metadata, spec, owner, ...fields });
  }
  function workload(kind, path, pod = {}, more = {}) {
    const name = path.split('/')[1];
    const labels = { app: name };
    const spec = { containers: [{ name: 'main', image: `example.com/${name}:1` }], ...pod };
    return add(
      `${kind}.apps`,
      path,
      { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
      more,
    );
  }
  /** `rights` maps API groups to the resources that it may write. */
  function operator(path, rights, { kind = 'Deployment', local, ...more } = {}) {
    const [ns, name] = path.split('/');
    const rules = Object.entries(rights).map(([group, resources]) => ({ apiGroups: [group], resources, verbs: ['*'] }));
    const subject = { serviceAccount: name, serviceAccountNamespace: ns };
    const role = `${ns}-${name}`;
    push(make.serviceAccount(ns, name));
    push(local ? make.role(ns, role, rules) : make.clusterRole(role, rules));
    push(
      local
        ? make.roleBinding(ns, role, { ...subject, role })
        : make.clusterRoleBinding(role, { ...subject, clusterRole: role }),
    );
    return workload(kind, path, { serviceAccountName: name }, more);
  }
  /** A class, a bound volume and claim, and a Deployment that mounts it. */
  function storage(ns, driver, { parameters, handle = `vol-${ns}`, policy = 'Delete' } = {}) {
    const common = { accessModes: ['ReadWriteOnce'], storageClassName: ns };
    add('StorageClass.storage.k8s.io', ns, undefined, { provisioner: driver, parameters });
    const source = { csi: { driver, volumeHandle: handle }, claimRef: { namespace: ns, name: 'data' } };
    const spec = { ...common, ...source, capacity: { storage: '1Gi' }, persistentVolumeReclaimPolicy: policy };
    const volume = add('PersistentVolume', `pv-${ns}`, spec, {
      finalizer: CSI_FINALIZER,
      annotations: { 'pv.kubernetes.io/provisioned-by': driver },
    });
    const request = { ...common, volumeName: `pv-${ns}`, resources: { requests: { storage: '1Gi' } } };
    const claim = add('PersistentVolumeClaim', `${ns}/data`, request);
    const app = workload('Deployment', `${ns}/db`, {
      volumes: [{ name: 'disk', persistentVolumeClaim: { claimName: 'data' } }],
    });
    return { volume, claim, app };
  }
  const namespaces = (...names) => names.map((name) => push(make.namespace(name)));

  const before = describe({ add, workload, operator, storage, namespaces });
  const kinds = objects.map(({ apiVersion, kind, metadata }) => {
    const group = apiVersion.includes('/') ? apiVersion.split('/')[0] : '';
    return [`${kind}.${group}`, { group, kind, scope: metadata.namespace ? 'Namespaced' : 'Cluster' }];
  });
  return { objects, before, crds: [...new Map(kinds).values()].filter(({ group }) => !isBuiltIn(group)) };
}

const all = (...groups) => Object.fromEntries(groups.map((group) => [group, ['*']]));
const beforeEach = (first, thens) => thens.map((then) => [first, then]);

export const PROJECTS = {
  'Argo CD': project(({ add, operator, namespaces }) => {
    const held = { finalizer: 'resources-finalizer.argocd.argoproj.io' };
    namespaces('argocd');
    const controller = operator('argocd/argocd-application-controller', all('*'), { kind: 'StatefulSet' });
    const plain = add('AppProject.argoproj.io', 'argocd/plain', {});
    const guarded = add('AppProject.argoproj.io', 'argocd/payments', {}, held);
    const cluster = add('Secret', 'argocd/cluster-eu');
    const single = add(
      'Application.argoproj.io',
      'argocd/docs',
      { project: 'plain', destination: { name: 'eu' } },
      held,
    );
    const set = add('ApplicationSet.argoproj.io', 'argocd/tills', { template: { spec: { project: 'payments' } } });
    const made = add('Application.argoproj.io', 'argocd/till-1', { project: 'payments' }, { ...held, owner: set });
    return [...beforeEach(single, [plain, cluster, controller]), [made, guarded], [set, made]];
  }),

  'AWS Load Balancer Controller': project(({ add, operator, namespaces }) => {
    namespaces('alb', 'alb-app');
    const rights = {
      ...all('elbv2.k8s.aws', 'gateway.k8s.aws', 'gateway.networking.k8s.io'),
      'networking.k8s.io': ['ingresses'],
    };
    const controller = operator('alb/aws-load-balancer-controller', rights);
    const params = add('IngressClassParams.elbv2.k8s.aws', 'internal', {});
    const parameters = { apiGroup: 'elbv2.k8s.aws', kind: 'IngressClassParams', name: 'internal' };
    add('IngressClass.networking.k8s.io', 'private', { controller: 'ingress.k8s.aws/alb', parameters });
    const spec = { ingressClassName: 'private', defaultBackend: { service: { name: 'site', port: { number: 80 } } } };
    const ingress = add('Ingress.networking.k8s.io', 'alb-app/site', spec, { finalizer: 'ingress.k8s.aws/resources' });
    const binding = add(
      'TargetGroupBinding.elbv2.k8s.aws',
      'alb-app/site-80',
      {},
      { finalizer: 'elbv2.k8s.aws/resources' },
    );
    const settings = add(
      'LoadBalancerConfiguration.gateway.k8s.aws',
      'alb-app/open',
      {},
      { finalizer: 'gateway.k8s.aws/loadbalancerconfigurations' },
    );
    const parametersRef = { group: 'gateway.k8s.aws', kind: 'LoadBalancerConfiguration', name: 'open' };
    const gateway = add(
      'Gateway.gateway.networking.k8s.io',
      'alb-app/front',
      { infrastructure: { parametersRef } },
      { finalizer: 'gateway.k8s.aws/alb' },
    );
    return [...beforeEach(ingress, [controller, params]), [binding, controller], [gateway, settings]];
  }),

  Calico: project(({ add, workload, operator, namespaces }) => {
    namespaces('tigera', 'calico-app');
    const controller = operator('tigera/tigera-operator', { ...all('operator.tigera.io'), '': ['serviceaccounts'] });
    const owner = add('Installation.operator.tigera.io', 'default', {}, { finalizer: 'tigera.io/operator-cleanup' });
    add('Namespace', 'calico', undefined, { owner });
    workload('DaemonSet', 'calico/calico-node', {}, { owner });
    workload('Deployment', 'calico/calico-kube-controllers', {}, { owner });
    add('ServiceAccount', 'calico/cni', undefined, { owner, finalizer: 'tigera.io/cni-protector' });
    const parts = ['APIServer', 'Whisker'].map((kind) => add(`${kind}.operator.tigera.io`, 'default', {}));
    for (const [index, part] of parts.entries()) workload('Deployment', `calico/part-${index}`, {}, { owner: part });
    const app = workload('Deployment', 'calico-app/site');
    return [...[...parts, app].map((first) => [first, owner]), [owner, controller]];
  }),

  'cert-manager': project(({ add, operator, namespaces }) => {
    namespaces('certs', 'certs-app');
    const controller = operator('certs/cert-manager', all('cert-manager.io', 'acme.cert-manager.io'));
    const token = add('Secret', 'certs-app/dns');
    const solver = { dns01: { cloudflare: { apiTokenSecretRef: { name: 'dns', key: 'token' } } } };
    add('Issuer.cert-manager.io', 'certs-app/acme', { acme: { solvers: [solver] } });
    const issuerRef = { kind: 'Issuer', name: 'acme' };
    const owner = ['Certificate', 'CertificateRequest', 'Order.acme'].reduce(
      (above, kind) => add(`${kind}.cert-manager.io`, 'certs-app/site', { issuerRef }, { owner: above }),
      undefined,
    );
    const challenge = add(
      'Challenge.acme.cert-manager.io',
      'certs-app/site',
      { issuerRef, solver },
      { owner, finalizer: 'acme.cert-manager.io/finalizer' },
    );
    return beforeEach(challenge, [token, controller]);
  }),

  Crossplane: project(({ add, operator, namespaces }) => {
    namespaces('xp', 'xp-app');
    const core = operator(
      'xp/crossplane',
      all('pkg.crossplane.io', 'apiextensions.crossplane.io', 'protection.crossplane.io', 'acme.test'),
    );
    const provider = add('Provider.pkg.crossplane.io', 'aws', {});
    const revision = add(
      'ProviderRevision.pkg.crossplane.io',
      'aws-7',
      {},
      { owner: provider, finalizer: 'revision.pkg.crossplane.io' },
    );
    operator('xp/aws-7', all('aws.m.upbound.io', 'ec2.aws.m.upbound.io', 'rds.aws.m.upbound.io'), { owner: revision });
    const keys = add('Secret', 'xp-app/keys');
    const credentials = { secretRef: { namespace: 'xp-app', name: 'keys' } };
    const config = add(
      'ProviderConfig.aws.m.upbound.io',
      'xp-app/default',
      { credentials },
      { finalizer: 'in-use.crossplane.io' },
    );
    const managed = (kind, name, spec) =>
      add(
        `${kind}.aws.m.upbound.io`,
        `xp-app/${name}`,
        { providerConfigRef: { name: 'default' }, ...spec },
        { finalizer: 'finalizer.managedresource.crossplane.io' },
      );
    const vpc = managed('VPC.ec2', 'net');
    const group = managed('SecurityGroup.ec2', 'sql', { forProvider: { vpcIdRef: { name: 'net' } } });
    const database = managed('Instance.rds', 'ledger', {
      forProvider: { vpcSecurityGroupIdRefs: [{ name: 'sql' }] },
      writeConnectionSecretToRef: { name: 'login' },
    });
    add('Secret', 'xp-app/login', undefined, { owner: database });
    const use = {
      of: { kind: 'SecurityGroup', resourceRef: { name: 'sql' } },
      by: { kind: 'Instance', resourceRef: { name: 'ledger' } },
    };
    const usage = add('Usage.protection.crossplane.io', 'xp-app/use', use, {
      owner: database,
      finalizer: 'usage.apiextensions.crossplane.io',
    });
    const definition = add(
      'CompositeResourceDefinition.apiextensions.crossplane.io',
      'xqueues.acme.test',
      {},
      { finalizer: 'defined.apiextensions.crossplane.io' },
    );
    const claim = add(
      'Queue.acme.test',
      'xp-app/mail',
      { resourceRef: { kind: 'XQueue', name: 'mail-9' } },
      { finalizer: 'finalizer.apiextensions.crossplane.io' },
    );
    const claimRef = { kind: 'Queue', namespace: 'xp-app', name: 'mail' };
    const composite = add(
      'XQueue.acme.test',
      'mail-9',
      { claimRef },
      { finalizer: 'composite.apiextensions.crossplane.io' },
    );
    return [
      ...beforeEach(database, [group, config, keys]),
      ...[
        [usage, group],
        [group, vpc],
        [config, provider],
        [revision, core],
        [claim, composite],
        [composite, definition],
      ],
    ];
  }),

  'CSI snapshots on EBS': project(({ add, operator, storage, namespaces }) => {
    const [driver, group] = ['ebs.csi.aws.com', 'snapshot.storage.k8s.io'];
    namespaces('ebs-app');
    const provisioner = operator('kube-system/ebs-csi-controller', {
      '': ['persistentvolumes'],
      [group]: ['volumesnapshotcontents'],
    });
    const snapshotter = operator('kube-system/snapshot-controller', all(group));
    const plugin = operator('kube-system/ebs-csi-node', { '': ['nodes'] }, { kind: 'DaemonSet' });
    add('CSIDriver.storage.k8s.io', driver, {});
    const { claim, app } = storage('ebs-app', driver);
    const held = (kind) => ({ finalizer: `snapshot.storage.kubernetes.io/${kind}-bound-protection` });
    const snapshot = add(
      `VolumeSnapshot.${group}`,
      'ebs-app/daily',
      { source: { persistentVolumeClaimName: 'data' } },
      held('volumesnapshot'),
    );
    const volumeSnapshotRef = { namespace: 'ebs-app', name: 'daily' };
    const content = add(
      `VolumeSnapshotContent.${group}`,
      'daily-1',
      { driver, volumeSnapshotRef },
      held('volumesnapshotcontent'),
    );
    return [
      [claim, provisioner],
      [app, plugin],
      [snapshot, snapshotter],
      [snapshot, content],
      [content, provisioner],
    ];
  }),

  'Envoy Gateway': project(({ add, workload, operator, namespaces }) => {
    const group = 'gateway.networking.k8s.io';
    namespaces('envoy', 'envoy-app');
    const controller = operator('envoy/envoy-gateway', { [group]: ['gatewayclasses', 'gateways/status'] });
    const owner = add(`GatewayClass.${group}`, 'edge', {}, { finalizer: `gateway-exists-finalizer.${group}` });
    const gateway = add(`Gateway.${group}`, 'envoy-app/edge', { gatewayClassName: 'edge' });
    add(`HTTPRoute.${group}`, 'envoy-app/site', { parentRefs: [{ name: 'edge' }] });
    workload('Deployment', 'envoy/proxy', {}, { owner });
    add(
      'Service',
      'envoy/proxy',
      { type: 'LoadBalancer', ports: [{ port: 80 }] },
      { owner, finalizer: 'service.kubernetes.io/load-balancer-cleanup' },
    );
    return [...beforeEach(gateway, [owner, controller]), [owner, controller]];
  }),

  Flux: project(({ add, operator, namespaces }) => {
    const flux = (type, path, spec, more) =>
      add(`${type}.toolkit.fluxcd.io`, path, spec, { finalizer: 'finalizers.fluxcd.io', ...more });
    namespaces('flux', 'flux-app');
    const parts = ['helm', 'kustomize', 'source'];
    const [helm, , source] = parts.map((part) => operator(`flux/${part}-controller`, all(`${part}.toolkit.fluxcd.io`)));
    const status = { inventory: { entries: parts.map((part) => ({ id: `flux_${part}-controller_apps_Deployment` })) } };
    const root = flux(
      'Kustomization.kustomize',
      'flux/root',
      { prune: true, sourceRef: { kind: 'GitRepository', name: 'root' } },
      { status },
    );
    flux('GitRepository.source', 'flux/root', {});
    const addon = flux('HelmRelease.helm', 'flux/addon', {});
    const account = add('ServiceAccount', 'flux-app/deployer');
    const repository = flux('GitRepository.source', 'flux-app/site', {});
    const site = flux('Kustomization.kustomize', 'flux-app/site', {
      serviceAccountName: 'deployer',
      sourceRef: { kind: 'GitRepository', name: 'site' },
    });
    const cache = flux('HelmRelease.helm', 'flux-app/cache', { serviceAccountName: 'deployer' });
    const cluster = add('Cluster.cluster.x-k8s.io', 'flux-app/edge', {}, { finalizer: 'cluster.cluster.x-k8s.io' });
    const plane = add(
      'KubeadmControlPlane.controlplane.cluster.x-k8s.io',
      'flux-app/edge',
      {},
      { owner: cluster, finalizer: 'kubeadm.controlplane.cluster.x-k8s.io' },
    );
    add('Secret', 'flux-app/edge-access', undefined, { owner: plane });
    const remote = flux('HelmRelease.helm', 'flux-app/remote', { kubeConfig: { secretRef: { name: 'edge-access' } } });
    return [
      [site, account],
      ...beforeEach(cache, [account, helm]),
      [repository, source],
      [remote, cluster],
      [addon, root],
    ];
  }),

  Karpenter: project(({ add, workload, operator, namespaces }) => {
    namespaces('karpenter', 'karpenter-app');
    const controller = operator('karpenter/karpenter', { ...all('karpenter.sh', 'karpenter.k8s.aws'), '': ['nodes'] });
    const nodeClass = add('EC2NodeClass.karpenter.k8s.aws', 'arm', {}, { finalizer: 'karpenter.k8s.aws/termination' });
    const nodeClassRef = { group: 'karpenter.k8s.aws', kind: 'EC2NodeClass', name: 'arm' };
    const pool = add('NodePool.karpenter.sh', 'spot', { template: { spec: { nodeClassRef } } });
    const held = { labels: { 'karpenter.sh/nodepool': 'spot' }, finalizer: 'karpenter.sh/termination' };
    const claim = add('NodeClaim.karpenter.sh', 'spot-1', { nodeClassRef }, { ...held, owner: pool });
    const node = add('Node', 'machine-1', {}, { ...held, owner: claim });
    const app = workload('Deployment', 'karpenter-app/batch', { nodeSelector: held.labels });
    return [...beforeEach(app, [pool, node]), ...beforeEach(claim, [nodeClass, controller]), [nodeClass, controller]];
  }),

  Keycloak: project(({ add, operator, namespaces }) => {
    namespaces('sso');
    const controller = operator('sso/keycloak-operator', all('keycloak.org'), { local: true });
    const server = add('Keycloak.keycloak.org', 'sso/main', {}, { labels: { tier: 'login' } });
    const realm = add(
      'KeycloakRealm.keycloak.org',
      'sso/staff',
      { instanceSelector: { matchLabels: { tier: 'login' } } },
      { labels: { people: 'staff' } },
    );
    const client = add(
      'KeycloakClient.keycloak.org',
      'sso/wiki',
      { realmSelector: { matchLabels: { people: 'staff' } } },
      { finalizer: 'client.cleanup' },
    );
    add('Secret', 'sso/wiki', undefined, { owner: client });
    return [...beforeEach(client, [realm, server, controller]), [realm, server]];
  }),

  Longhorn: project(({ add, workload, operator, storage, namespaces }) => {
    const own = (kind, name, spec, more) =>
      add(`${kind}.longhorn.io`, `longhorn/${name}`, spec, { finalizer: 'longhorn.io', ...more });
    namespaces('longhorn', 'longhorn-app');
    const manager = operator('longhorn/longhorn-manager', all('longhorn.io'), { kind: 'DaemonSet' });
    const provisioner = operator('longhorn/csi-provisioner', { '': ['persistentvolumes'] });
    const setting = own('Setting', 'confirm', {}, { finalizer: undefined });
    const node = own('Node', 'rack-1', {});
    const image = own('EngineImage', 'engine', {});
    workload('DaemonSet', 'longhorn/engine', {}, { owner: image });
    const disk = own('Volume', 'disk-1', { nodeID: 'rack-1' });
    own('Replica', 'disk-1-a', { volumeName: 'disk-1', nodeID: 'rack-1' }, { owner: disk });
    const { volume } = storage('longhorn-app', 'driver.longhorn.io', { handle: 'disk-1' });
    add('Service', 'longhorn/hook', { ports: [{ port: 443 }] });
    const rules = [{ apiGroups: ['longhorn.io'], apiVersions: ['*'], resources: ['*'], operations: ['DELETE'] }];
    const hook = {
      name: 'check.longhorn.io',
      clientConfig: { service: { namespace: 'longhorn', name: 'hook' } },
      rules,
    };
    const webhooks = [{ ...hook, sideEffects: 'None', admissionReviewVersions: ['v1'] }];
    const webhook = add(
      'ValidatingWebhookConfiguration.admissionregistration.k8s.io',
      'longhorn-webhook-validator',
      undefined,
      { webhooks },
    );
    return [
      ...beforeEach(webhook, [setting, node, image]),
      ...beforeEach(disk, [image, manager]),
      ...beforeEach(volume, [provisioner, disk]),
    ];
  }),

  OLM: project(({ add, operator, namespaces }) => {
    const group = 'operators.coreos.com';
    namespaces('olm', 'olm-operators', 'olm-app');
    const olm = operator('olm/olm-operator', all('*'));
    add(`OperatorGroup.${group}`, 'olm-operators/everywhere', {});
    const subscription = add(`Subscription.${group}`, 'olm-operators/keda', { name: 'keda' });
    const version = add(
      `ClusterServiceVersion.${group}`,
      'olm-operators/keda.v9',
      {},
      { finalizer: `${group}/csv-cleanup` },
    );
    operator('olm-operators/keda-operator', all('keda.sh'), { owner: version });
    const scaled = add('ScaledObject.keda.sh', 'olm-app/mailer', {}, { finalizer: 'finalizer.keda.sh' });
    return [
      [scaled, version],
      [subscription, version],
      [version, olm],
    ];
  }),

  'Rook Ceph': project(({ add, workload, operator, storage, namespaces }) => {
    const own = (kind, name, spec = {}) =>
      add(`${kind}.ceph.rook.io`, `rook/${name}`, spec, { finalizer: `${kind.toLowerCase()}.ceph.rook.io` });
    namespaces('rook');
    const controller = operator('rook/rook-ceph-operator', {
      ...all('ceph.rook.io'),
      '': ['secrets', 'persistentvolumes'],
    });
    const [cluster, files, store] = [
      own('CephCluster', 'main'),
      own('CephFilesystem', 'files'),
      own('CephObjectStore', 'blobs'),
    ];
    for (const [index, owner] of [cluster, files, store].entries())
      workload('Deployment', `rook/rook-ceph-${index}`, {}, { owner });
    const monitors = add('Secret', 'rook/mon', undefined, {
      owner: cluster,
      finalizer: 'ceph.rook.io/disaster-protection',
    });
    add('Secret', 'rook/csi', undefined, { owner: cluster });
    const pool = own('CephBlockPool', 'fast');
    const group = own('CephFilesystemSubVolumeGroup', 'shares', { filesystemName: 'files' });
    const user = own('CephObjectStoreUser', 'uploader', { store: 'blobs' });
    add('Secret', 'rook/uploader', undefined, { owner: user });
    const secret = 'csi.storage.k8s.io/provisioner-secret';
    const parameters = { pool: 'fast', [`${secret}-name`]: 'csi', [`${secret}-namespace`]: 'rook' };
    const { claim } = storage('default', 'rook.rbd.csi.ceph.com', { parameters });
    return [
      ...[claim, user, pool, files].map((first) => [first, cluster]),
      ...[[claim, pool], [user, store], [group, files], ...beforeEach(cluster, [monitors, controller])],
    ];
  }),

  Strimzi: project(({ add, operator, namespaces }) => {
    const group = 'kafka.strimzi.io';
    namespaces('kafka');
    operator('kafka/strimzi-cluster-operator', all(group, 'core.strimzi.io'), { local: true });
    const kafka = add(`Kafka.${group}`, 'kafka/bus', {});
    const pool = add(`KafkaNodePool.${group}`, 'kafka/brokers', {});
    const set = add('StrimziPodSet.core.strimzi.io', 'kafka/bus-brokers', {}, { owner: pool });
    add('Pod', 'kafka/bus-brokers-0', { containers: [{ name: 'main', image: 'example.com/kafka:1' }] }, { owner: set });
    operator('kafka/bus-entity-operator', { [group]: ['kafkatopics', 'kafkausers'] }, { local: true, owner: kafka });
    const topic = add(`KafkaTopic.${group}`, 'kafka/orders', {}, { finalizer: 'strimzi.io/topic-operator' });
    const user = add(`KafkaUser.${group}`, 'kafka/billing', {});
    add('Secret', 'kafka/billing', undefined, { owner: user });
    return [...beforeEach(topic, [kafka, pool]), [user, pool]];
  }),
};
