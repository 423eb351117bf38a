import { z } from 'zod';
import { unique } from '../../model/collections.js';
import { is, isCustom, isExtension, isWorkload, TYPES } from '../../model/kubernetes/kinds.js';
import { resourceName, type ResourceType } from '../../model/kubernetes/objects.js';
import type { PodTraits } from '../../model/kubernetes/workloads.js';
import { readSpec, type Reference, type Spec } from '../../model/order/spec.js';
import { valueAt } from '../../model/yaml/outline.js';
import { claimsOf, toLive, type RawObject, type RawPod } from './raw.js';
import { addressesOf } from './traits.js';

interface PodTemplate {
  metadata?: { labels?: Record<string, string> };
  spec?: {
    serviceAccountName?: string;
    containers?: { name: string; image?: string; command?: string[] }[];
    volumes?: object[];
  };
}

type RawWithPods = RawObject & {
  spec?: { template?: PodTemplate; jobTemplate?: { spec?: { template?: PodTemplate } } };
};

const NAME_LABELS = ['app', 'app.kubernetes.io/name', 'k8s-app', 'name'];
/** Where the kubelet finds a CSI driver's socket. */
const PLUGIN_PATH = /\/plugins\/([\w.-]+)/g;
const WITH_REFERENCES = /^(ingress(es|classes)\.networking|\w+\.storage)\.k8s\.io$|^persistentvolume(claim)?s$/;

export function podTraitsOf(type: ResourceType, object: RawObject): PodTraits {
  const raw: RawWithPods = object;
  const { name, labels = {} } = raw.metadata;
  const { metadata, spec = {} } = raw.spec?.template ?? raw.spec?.jobTemplate?.spec?.template ?? (raw as PodTemplate);
  const lastSegment = (path = ''): string => path.split('/').at(-1)?.split(/[:@]/)[0] ?? '';
  const programs = (spec.containers ?? []).flatMap((one) => [
    one.name,
    lastSegment(one.image),
    lastSegment(one.command?.[0]),
  ]);
  const paths = is({ type }, TYPES.daemonSet) ? JSON.stringify(spec) : '';
  const network = /"\/(etc|opt)\/cni[/"]/.test(paths) ? ['cni'] : [];
  return {
    serviceAccount: spec.serviceAccountName ?? 'default',
    aliases: unique([name, ...NAME_LABELS.flatMap((key) => labels[key] ?? []), ...programs, ...network]).filter(
      Boolean,
    ),
    labels: metadata?.labels ?? {},
    plugins: Array.from(paths.matchAll(PLUGIN_PATH), ([, driver = '']) => driver),
  };
}

const policies = z.object({
  metadata: z.object({ annotations: z.record(z.string(), z.string()).default({}) }),
  spec: z.record(z.string(), z.unknown()).catch({}),
});
const POLICY_FIELD = /(^|[/.])(deletion|delete|reclaim|cleanup|reconcile)-?policy$/i;
const ORPHANING = /^(orphan|retain|keep|abandon|detach.*|skip|donotterminate)$/i;
const CLOUD_GROUP = /\.(services\.k8s\.aws|cnrm\.cloud\.google\.com|azure\.com|upbound\.io)$/;

/** What a custom resource's own policy, as Crossplane, ACK and their like spell it, does to what it stands for. */
function externalOf({ group }: ResourceType, raw: RawObject): Spec['external'] {
  const {
    metadata: { annotations },
    spec,
  } = policies.parse(raw);
  const stated = Object.entries({ ...annotations, ...spec }).flatMap(([key, value]) =>
    POLICY_FIELD.test(key) && typeof value === 'string' ? [value] : [],
  );
  const managed = z.array(z.string()).safeParse(spec.managementPolicies).data ?? ['*'];
  const isReadOnly =
    annotations['services.k8s.aws/read-only'] === 'true' || !managed.some((one) => one === '*' || one === 'Delete');
  if (isReadOnly || stated.some((value) => ORPHANING.test(value))) return 'orphaned';
  const isCloud = CLOUD_GROUP.test(group) && !/ProviderConfig/.test(raw.kind ?? '');
  return isCloud || stated.some((value) => /^delete$/i.test(value)) ? 'deleted' : undefined;
}

/** Where ACK, Crossplane, Karpenter, Cluster API and the AWS Load Balancer Controller keep it. */
const CLOUD_IDS = [
  ['status', 'ackResourceMetadata', 'arn'],
  ['status', 'atProvider', 'arn'],
  ['metadata', 'annotations', 'crossplane.io/external-name'],
  ['status', 'providerID'],
  ['spec', 'providerID'],
  ['spec', 'targetGroupARN'],
];

function cloudIdOf(raw: RawObject): string | undefined {
  return CLOUD_IDS.map((path) => valueAt(raw, path))
    .find((value) => typeof value === 'string')
    ?.slice(0, 300);
}

interface RawWithStorage extends RawObject {
  spec?: { resources?: { requests?: { storage?: string } }; volumeClaimTemplates?: { metadata?: { name?: string } }[] };
}

/** Whether order can depend on more than an object's metadata. A ReplicaSet adds nothing to its owner and its pods. */
export function hasSpec(object: { type: ResourceType }): boolean {
  if (isWorkload(object)) return object.type.kind !== 'ReplicaSet';
  return (
    isCustom(object) ||
    (isExtension(object) && !is(object, TYPES.crd)) ||
    WITH_REFERENCES.test(resourceName(object.type))
  );
}

export function toSpec(type: ResourceType, raw: RawObject, isWanted: (reference: Reference) => boolean): Spec {
  if (isExtension({ type }))
    return { references: [], selectors: [], drivers: [], backends: toLive(type, raw).traits?.backends };
  const spec = readSpec(type, raw, isWanted);
  const { resources, volumeClaimTemplates = [] } = (raw as RawWithStorage).spec ?? {};
  if (is({ type }, TYPES.claim)) return { ...spec, size: resources?.requests?.storage };
  if (!isWorkload({ type })) {
    const addresses = ['Ingress', 'Gateway'].includes(type.kind) ? addressesOf(raw) : undefined;
    return {
      ...spec,
      addresses,
      ...(isCustom({ type }) && { external: externalOf(type, raw), cloudId: cloudIdOf(raw) }),
    };
  }
  // An ephemeral volume's claim is named nowhere.
  const claims = is({ type }, TYPES.pod) ? claimsOf(raw as RawPod) : [];
  for (const name of claims)
    spec.references.push({ field: 'spec.volumes', name, kind: TYPES.claim.kind, noun: '', form: 'name' });
  return {
    ...spec,
    pod: podTraitsOf(type, raw),
    hasFinished: ['Succeeded', 'Failed'].includes((raw as RawPod).status?.phase ?? ''),
    claimTemplates: volumeClaimTemplates.flatMap(({ metadata }) => metadata?.name ?? []),
  };
}
