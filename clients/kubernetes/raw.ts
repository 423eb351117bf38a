import { HELM_POLICY, HELM_RELEASE, isMarker } from '../../model/kubernetes/markers.js';
import type { Condition, LiveObject, Owner, ResourceType, ServiceRef } from '../../model/kubernetes/objects.js';
import { traitsOf } from './traits.js';

/** An object as the server sends it. It may hold secrets, so it never leaves the function that read it. */
export interface RawObject {
  kind?: string;
  metadata: {
    name: string;
    namespace?: string;
    uid: string;
    resourceVersion: string;
    creationTimestamp: string;
    deletionTimestamp?: string;
    deletionGracePeriodSeconds?: number;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    finalizers?: string[];
    ownerReferences?: Owner[];
    managedFields?: {
      manager?: string;
      time?: string;
      fieldsV1?: { 'f:metadata'?: { 'f:finalizers'?: object; 'f:annotations'?: object } };
    }[];
  };
}

export interface RawWithConditions extends RawObject {
  status?: { conditions?: Condition[] };
}

/** A Secret or a ConfigMap. */
export interface RawWithData extends RawObject {
  data?: Record<string, string>;
}

export interface ClientConfig {
  service?: ServiceRef;
  url?: string;
}

export interface RawPod extends RawObject {
  spec: {
    nodeName?: string;
    volumes?: { name: string; persistentVolumeClaim?: { claimName: string }; ephemeral?: object }[];
  };
  status?: {
    phase?: string;
    containerStatuses?: { restartCount: number; state?: { waiting?: { reason?: string } } }[];
  };
}

export interface RawCrd extends RawWithConditions {
  spec: {
    group: string;
    scope: string;
    names: { kind: string; plural: string; shortNames?: string[] };
    versions: { name: string; served: boolean }[];
    conversion?: { webhook?: { clientConfig?: ClientConfig } };
  };
}

const ARGO_MANAGER = /^argocd-(application-)?controller$/;
const NONE = Object.freeze({});
const NO_ITEMS = Object.freeze([]);

function isKeptByHand({ metadata: { annotations, managedFields = [] } }: RawObject): boolean {
  if (!annotations?.[HELM_POLICY]) return false;
  const writersOf = (key: string): (string | undefined)[] =>
    managedFields
      .filter(({ fieldsV1 }) => `f:${key}` in (fieldsV1?.['f:metadata']?.['f:annotations'] ?? {}))
      .map(({ manager }) => manager);
  const helms = writersOf(HELM_RELEASE);
  return (
    helms.length > 0 &&
    !writersOf(HELM_POLICY).some((manager) => helms.includes(manager) || manager?.startsWith('helm'))
  );
}

/** `alsoKeep` names annotations to keep besides the markers. */
export function toLive(type: ResourceType, raw: RawObject, alsoKeep: readonly string[] = NO_ITEMS): LiveObject {
  const { name, namespace, uid, resourceVersion, labels, annotations, finalizers, ownerReferences } = raw.metadata;
  return {
    type,
    namespace,
    name,
    // An aggregated API need not set one.
    uid: uid || '',
    resourceVersion,
    labels: labels ?? NONE,
    annotations: annotations
      ? Object.fromEntries(Object.entries(annotations).filter(([key]) => isMarker(key) || alsoKeep.includes(key)))
      : NONE,
    finalizers: finalizers ?? NO_ITEMS,
    owners: ownerReferences ?? NO_ITEMS,
    createdAt: raw.metadata.creationTimestamp,
    deletedAt: raw.metadata.deletionTimestamp,
    traits: traitsOf(type, raw),
    ...(raw.metadata.managedFields?.some(({ manager = '' }) => ARGO_MANAGER.test(manager)) && { writtenByArgo: true }),
    ...(isKeptByHand(raw) && { keptByHand: true }),
  };
}

export function claimsOf(pod: RawPod): string[] {
  return (pod.spec.volumes ?? []).flatMap(({ name, persistentVolumeClaim, ephemeral }) =>
    ephemeral ? [`${pod.metadata.name}-${name}`] : (persistentVolumeClaim?.claimName ?? []),
  );
}
