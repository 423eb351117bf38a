import { isCustom } from './kinds.js';
import type { Address, ObjectIdentity, ResourceType } from './objects.js';

/** What a workload's pods are, as far as that can identify a controller. */
export interface PodTraits {
  serviceAccount: string;
  /** Its own name, its application labels, and the names of its containers, images and commands. */
  aliases: string[];
  labels: Record<string, string>;
  /** The directories of the kubelet's plugins that it uses, which CSI drivers name after themselves. */
  plugins: string[];
}

/** A long-running workload. */
export interface Workload extends ObjectIdentity, PodTraits {
  wanted: number;
  ready: number;
  selector: Record<string, string>;
  terminating: boolean;
}

/** One RBAC rule that lets a ServiceAccount write, in one namespace or in all. */
export interface Grant {
  account: { namespace: string; name: string };
  namespace?: string;
  groups: string[];
  resources: string[];
  /** The UIDs of the binding and the role. */
  sources?: string[];
}

export interface Rights {
  grants: Grant[];
  /** Every binding of a ServiceAccount, whatever it grants. */
  bindings: { account: Grant['account']; binding: ObjectIdentity; role: Address; subjectCount: number }[];
}

/** What is known of the cluster's controllers. */
export interface Controllers {
  workloads: Workload[];
  grants: Grant[];
}

const EMPTY_WORDS = new Set([
  ...['com', 'org', 'net', 'dev', 'k8s', 'example', 'kubernetes', 'finalizer', 'finalizers', 'cleanup', 'delete'],
  ...['controller', 'operator', 'manager', 'protection', 'resources', 'resource', 'core', 'api', 'app', 'apps'],
  ...['cluster', 'test', 'system', 'service', 'config', 'hold'],
]);

function wordsOf(text: string): string[] {
  return text
    .toLowerCase()
    .split(/[^a-z0-9]+/)
    .filter((word) => word.length > 2 && !EMPTY_WORDS.has(word));
}

/** Words that a controller of this kind or finalizer is likely to have in its name. */
export function cluesFor(type: ResourceType | undefined, finalizers: readonly string[]): string[] {
  const ofKind = type && isCustom({ type }) ? [type.kind, type.plural, type.group] : [];
  return [...ofKind, ...finalizers.map((finalizer) => finalizer.split('/')[0] ?? '')].flatMap(wordsOf);
}

/** The words of a storage driver's names that tell it from other drivers. */
export function cluesForDriver(names: readonly string[]): string[] {
  return cluesFor(undefined, names).filter((word) => !['csi', 'driver', 'storage'].includes(word));
}

export function mentionsAny(names: readonly string[], clues: readonly string[]): boolean {
  return names.some((name) => wordsOf(name).some((word) => clues.includes(word)));
}

const ANY_NAME = /^(main|manager|controller|operator|app|pause|kube-rbac-proxy)$/;

/** Whether two workloads may be the same program. */
export function shareAlias(one: readonly string[], other: readonly string[]): boolean {
  return one.some((alias) => !ANY_NAME.test(alias) && other.includes(alias));
}

export function accountKey({ namespace = '', name }: { namespace?: string; name: string }): string {
  return `${namespace}/${name}`;
}

/** `exact` leaves out rules for every group, which say nothing about who is in charge. */
export function covers(grant: Grant, type: ResourceType, match: 'exact' | 'any'): boolean {
  const group = grant.groups.includes(type.group) || (match === 'any' && grant.groups.includes('*'));
  return group && grant.resources.some((resource) => resource === '*' || resource.split('/')[0] === type.plural);
}

export function reaches(grant: Grant, namespace: string | undefined): boolean {
  return grant.namespace === undefined || grant.namespace === namespace;
}
