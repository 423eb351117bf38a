import { isTerminating, type LiveObject, type Pinned } from '../objects.js';
import type { CleanupOf } from './cleanups.js';
import type { Rule } from './rule.js';

export type Trigger = 'deleted' | 'opted-out';

/** Why a cleanup is no longer wanted. */
export type Lapse = 'released' | 'opted-in';

export function optInAnnotations({ cleanup }: Rule): string[] {
  return cleanup.type === 'policy-attachment' ? (cleanup.optInAnnotations ?? []) : [];
}

/** `object` must have been read with the rule's opt-in annotations. A rule without any covers every object. */
export function isOptedIn(rule: Rule, object: LiveObject): boolean {
  const keys = optInAnnotations(rule);
  return keys.length === 0 || keys.some((key) => (object.annotations[key] ?? '') !== '');
}

/** What a rule has to do about an object now. Undefined stands for an object that is gone. */
export function triggerOf(rule: Rule, object: LiveObject | undefined): Trigger | Lapse {
  if (!object?.finalizers.includes(rule.finalizer)) return 'released';
  if (isTerminating(object)) return 'deleted';
  return isOptedIn(rule, object) ? 'opted-in' : 'opted-out';
}

export function isTrigger(state: Trigger | Lapse): state is Trigger {
  return state === 'deleted' || state === 'opted-out';
}

/** Aborting the cleanup of an opt-out does not stop that of a later deletion. */
export function jobName(rule: Rule, trigger: Trigger): string {
  return trigger === 'deleted' ? rule.name : `${rule.name}.opt-out`;
}

export function dependantsSelector({ label, value, namespaceLabel }: CleanupOf<'dependants'>, owner: Pinned): string {
  const place = namespaceLabel !== undefined && owner.namespace ? `,${namespaceLabel}=${owner.namespace}` : '';
  return `${label}=${owner[value]}${place}`;
}

/** Whether an owner's dependants cannot be told from those of a namesake in another namespace. */
export function isByNameAlone({ cleanup }: Rule, owner: Pinned): boolean {
  if (cleanup.type !== 'dependants') return false;
  return cleanup.value === 'name' && cleanup.namespaceLabel === undefined && owner.type.namespaced;
}
