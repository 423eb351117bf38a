/** One kind as discovery reports it. */
export interface ResourceType {
  group: string;
  version: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

/** How an object appears in all output. */
export interface ObjectRef {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  uid: string;
}

/** Enough to address one object, and to tell it from a later one of the same name. */
export interface ObjectIdentity {
  type: ResourceType;
  namespace?: string;
  name: string;
  /** Where an API gives several objects one UID, all but one have their slot appended. See `serverUid`. */
  uid: string;
}

/** The place of an object, whatever its UID. */
export type Address = Omit<ObjectIdentity, 'uid'>;

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  observedGeneration?: number;
}

export interface Owner {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ServiceRef {
  namespace: string;
  name: string;
}

/** What a Flux or Argo CD object has applied. */
export interface Inventory {
  /** Unset where only labels say. */
  entries?: { group: string; kind: string; namespace?: string; name: string }[];
  /** Its controller deletes them with it. */
  cascades: boolean;
  isRemote: boolean;
}

/** What a PersistentVolume or a VolumeSnapshotContent stands for. */
export interface Storage {
  policy: string;
  handle?: string;
  driver?: string;
  size?: string;
  boundTo?: { namespace: string; name: string; uid?: string };
}

/** The few facts from outside `metadata` that order and guards depend on. */
export interface Traits {
  loadBalancer?: boolean;
  /** The Services that a webhook configuration, APIService or CRD calls. */
  backends?: ServiceRef[];
  addresses?: string[];
  /** On a volume or snapshot content: the claim or snapshot whose deletion destroys it. */
  reclaimedWith?: string;
  storage?: Storage;
  inventory?: Inventory;
  /** On a Service: the labels of the pods behind it. */
  selector?: Record<string, string>;
}

/** An object as last read. It never holds data, or an annotation that could repeat data. */
export interface LiveObject extends ObjectIdentity {
  resourceVersion: string;
  labels: Readonly<Record<string, string>>;
  annotations: Readonly<Record<string, string>>;
  finalizers: readonly string[];
  owners: readonly Owner[];
  createdAt: string;
  deletedAt?: string;
  traits?: Traits;
  /** Argo CD is among its field managers. */
  writtenByArgo?: true;
  /** Its Helm resource policy was added by someone else than Helm, which goes by its stored manifest. */
  keptByHand?: true;
}

export function apiVersionOf(type: ResourceType): string {
  return type.group === '' ? type.version : `${type.group}/${type.version}`;
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

/** `deployments.apps`: the name that RBAC and CRDs use, the same in every version. */
export function resourceName(type: Pick<ResourceType, 'group' | 'plural'>): string {
  return type.group === '' ? type.plural : `${type.plural}.${type.group}`;
}

export function parseResourceName(resource: string): Pick<ResourceType, 'group' | 'plural'> {
  const [plural = '', ...group] = resource.split('.');
  return { plural, group: group.join('.') };
}

/** The UID as the server knows it, for requests and for output. */
export function serverUid({ uid }: Pick<ObjectIdentity, 'uid'>): string {
  return uid.replace(/#.*/s, '');
}

/** A UID that tells an object from the others that share it. */
export function qualifiedUid(object: ObjectIdentity): string {
  return `${serverUid(object)}#${slotOf(object)}`;
}

export function refOf(object: ObjectIdentity): ObjectRef {
  const { type, namespace, name } = object;
  return {
    apiVersion: apiVersionOf(type),
    kind: type.kind,
    ...(namespace && { namespace }),
    name,
    uid: serverUid(object),
  };
}

export function pin({ type, namespace, name, uid }: ObjectIdentity): ObjectIdentity {
  return { type, ...(namespace && { namespace }), name, uid };
}

/** The place that an object takes up, whatever its UID. */
export function slotOf({ type, namespace = '', name }: Address): string {
  return `${resourceName(type)}/${namespace}/${name}`;
}

/** `Widget shop/blue` */
export function describe(object: Address | Omit<ObjectRef, 'uid' | 'apiVersion'>): string {
  const kind = 'type' in object ? object.type.kind : object.kind;
  return `${kind} ${object.namespace ? `${object.namespace}/` : ''}${object.name}`;
}

export function isTerminating(object: LiveObject): boolean {
  return object.deletedAt !== undefined;
}
