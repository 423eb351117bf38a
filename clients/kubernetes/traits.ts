import { z } from 'zod';
import { ARGO_CASCADE } from '../../model/kubernetes/finalizers.js';
import { is, isExtension, isSnapshotContent, TYPES } from '../../model/kubernetes/kinds.js';
import {
  resourceName,
  type Inventory,
  type ResourceType,
  type ServiceRef,
  type Traits,
} from '../../model/kubernetes/objects.js';
import type { ClientConfig, RawCrd, RawObject } from './raw.js';

interface RawWithTraits extends RawObject {
  webhooks?: { clientConfig: ClientConfig }[];
  spec?: Partial<RawCrd['spec']> & { type?: string; selector?: Record<string, string>; service?: ServiceRef };
}

const APPLIERS = /^(applications\.argoproj|(kustomizations\.kustomize|helmreleases\.helm)\.toolkit\.fluxcd)\.io$/;

/** A custom kind may have no schema, so a field that is not as expected counts as unset. */
const maybe = <Schema extends z.ZodType>(schema: Schema): z.ZodCatch<z.ZodOptional<Schema>> =>
  schema.optional().catch(undefined);
const text = maybe(z.string());
const boundTo = maybe(z.object({ namespace: z.string(), name: z.string(), uid: text }));

const stored = z.object({
  spec: maybe(
    z.looseObject({
      ...{ persistentVolumeReclaimPolicy: text, deletionPolicy: text, driver: text },
      ...{
        claimRef: maybe(z.object({ namespace: text, name: text, uid: text })),
        volumeSnapshotRef: boundTo,
        volumeGroupSnapshotRef: boundTo,
      },
      capacity: maybe(z.object({ storage: text })),
      csi: maybe(z.object({ driver: text, volumeHandle: text })),
      source: maybe(z.object({ snapshotHandle: text })),
    }),
  ),
  status: maybe(z.object({ snapshotHandle: text, restoreSize: maybe(z.number()) })),
});
/** Where the kinds of volume that came before CSI keep their handle. */
const inTree = z.object({
  ...{ volumeID: text, pdName: text, diskURI: text, volumePath: text },
  ...{ shareName: text, image: text, iqn: text, server: text, path: text },
});

function storageOf(raw: RawObject): Traits | undefined {
  const { spec, status } = stored.parse(raw);
  if (!spec) return undefined;
  const {
    namespace = '',
    name = '',
    uid,
  } = spec.claimRef ?? spec.volumeSnapshotRef ?? spec.volumeGroupSnapshotRef ?? {};
  const policy = spec.persistentVolumeReclaimPolicy ?? spec.deletionPolicy ?? 'Delete';
  const handles = Object.values(spec).map((source) =>
    Object.values(inTree.safeParse(source).data ?? {})
      .filter(Boolean)
      .join(':'),
  );
  const handle =
    spec.csi?.volumeHandle ?? status?.snapshotHandle ?? spec.source?.snapshotHandle ?? handles.find(Boolean);
  return {
    reclaimedWith: policy === 'Retain' ? undefined : uid,
    storage: {
      policy,
      handle,
      driver: spec.csi?.driver ?? spec.driver,
      size:
        spec.capacity?.storage ?? (status?.restoreSize ? `${Math.ceil(status.restoreSize / 2 ** 20)}Mi` : undefined),
      boundTo: name ? { namespace, name, uid } : undefined,
    },
  };
}

const entry = z.object({ group: z.string().default(''), kind: z.string(), namespace: text, name: z.string() });
const applier = z.object({
  spec: maybe(
    z.object({
      ...{
        prune: maybe(z.boolean()),
        suspend: maybe(z.boolean()),
        deletionPolicy: text,
        kubeConfig: maybe(z.object({})),
      },
      destination: maybe(z.object({ server: text, name: text })),
    }),
  ),
  status: maybe(
    z.object({
      resources: maybe(z.array(entry)),
      inventory: maybe(z.object({ entries: z.array(z.object({ id: z.string() })) })),
    }),
  ),
});

function inventoryOf({ kind }: ResourceType, raw: RawObject): Inventory | undefined {
  const { spec, status } = applier.parse(raw);
  if (!spec) return undefined;
  const hasFinalizer = (prefix: string): boolean => !!raw.metadata.finalizers?.some((one) => one.startsWith(prefix));
  if (kind === 'Application') {
    const { server = '', name = '' } = spec.destination ?? {};
    const isRemote = !/^(in-cluster)?$/.test(name) || !/^$|\/\/kubernetes\.default(\.svc|$|[:/])/.test(server);
    return { entries: status?.resources, isRemote, cascades: hasFinalizer(ARGO_CASCADE) };
  }
  const entries = status?.inventory?.entries.map(({ id }) => {
    // A colon in a name is written as two underscores.
    const [namespace, name = '', group = '', kind = ''] = /^([^_]*)_(.+)_([^_]*)_([^_]+)$/.exec(id)?.slice(1) ?? [];
    return { ...(namespace && { namespace }), name: name.replaceAll('__', ':'), group, kind };
  });
  const { deletionPolicy = 'MirrorPrune', prune = kind === 'HelmRelease' } = spec;
  const deletes = deletionPolicy === 'MirrorPrune' ? prune : deletionPolicy !== 'Orphan';
  return {
    // A Kustomization prunes only what it lists.
    entries: entries ?? (kind === 'Kustomization' ? [] : undefined),
    isRemote: !!spec.kubeConfig,
    cascades: deletes && !spec.suspend && hasFinalizer('finalizers.fluxcd.io'),
  };
}

const addressed = z.object({
  status: maybe(
    z.object({
      loadBalancer: maybe(z.object({ ingress: maybe(z.array(z.object({ ip: text, hostname: text }))) })),
      addresses: maybe(z.array(z.object({ value: z.string() }))),
    }),
  ),
});

/** Of a Service, an Ingress or a Gateway. */
export function addressesOf(raw: RawObject): string[] {
  const { loadBalancer, addresses = [] } = addressed.parse(raw).status ?? {};
  return [
    ...(loadBalancer?.ingress ?? []).flatMap(({ ip, hostname }) => hostname ?? ip ?? []),
    ...addresses.map(({ value }) => value),
  ];
}

/** The kinds that are always read whole, since what a deletion takes along depends on them. */
export function hasTraits(type: ResourceType): boolean {
  return (
    is({ type }, TYPES.service) ||
    is({ type }, TYPES.volume) ||
    isSnapshotContent({ type }) ||
    APPLIERS.test(resourceName(type))
  );
}

export function traitsOf(type: ResourceType, raw: RawWithTraits): Traits | undefined {
  const { spec, webhooks = [] } = raw;
  if (is({ type }, TYPES.service)) {
    const loadBalancer = spec?.type === 'LoadBalancer';
    return spec && { loadBalancer, selector: spec.selector, addresses: loadBalancer ? addressesOf(raw) : undefined };
  }
  if (is({ type }, TYPES.volume) || isSnapshotContent({ type })) return storageOf(raw);
  if (spec && hasTraits(type)) return { inventory: inventoryOf(type, raw) };
  if (!isExtension({ type })) return undefined;
  const services = [
    spec?.service,
    spec?.conversion?.webhook?.clientConfig?.service,
    ...webhooks.map((hook) => hook.clientConfig.service),
  ];
  return {
    backends: services.flatMap((service) => (service ? [{ namespace: service.namespace, name: service.name }] : [])),
  };
}
