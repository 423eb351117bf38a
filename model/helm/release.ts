import { isConfiguration } from '../kubernetes/kinds.js';
import { HELM_NAMESPACE, HELM_RELEASE } from '../kubernetes/markers.js';
import type { Address, LiveObject, ObjectIdentity } from '../kubernetes/objects.js';

export interface ReleaseName {
  namespace: string;
  name: string;
}

export type HookEvent = 'pre-delete' | 'post-delete';

/** One run of a confirmed hook. Its manifest may hold secrets, so the worker reads that from the record. */
export interface Hook {
  event: HookEvent;
  release: string;
  object: Address;
  weight: number;
  policies: string[];
  /** The record, the digest of its contents, and the hook's place in it. */
  record: ObjectIdentity;
  digest: string;
  index: number;
}

/** What the worker finds of a hook. `refused`: it has not been created, so trying again runs nothing twice. */
export interface HookStatus {
  state: 'refused' | 'running' | 'succeeded' | 'failed';
  uid?: string;
  evidence: string[];
}

/** The release whose revision a Secret or a ConfigMap stores. */
export function releaseStoredIn(object: LiveObject): ReleaseName | undefined {
  const { labels, namespace, name } = object;
  const isRecord = isConfiguration(object) && labels.owner === 'helm';
  return isRecord && namespace && labels.name && name.startsWith('sh.helm.release.v1.')
    ? { namespace, name: labels.name }
    : undefined;
}

/** The release that an object says it belongs to. A record is only a claim, since anyone may have written it. */
export function releaseOwning({ annotations }: LiveObject): ReleaseName | undefined {
  const [name, namespace] = [annotations[HELM_RELEASE], annotations[HELM_NAMESPACE]];
  return name && namespace ? { namespace, name } : undefined;
}

export function releaseKey({ namespace, name }: ReleaseName): string {
  return `${namespace}/${name}`;
}
