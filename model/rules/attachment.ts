import type { ObjectIdentity } from '../kubernetes/objects.js';
import type { Trigger } from './triggers.js';

interface TargetRef {
  group?: string;
  kind: string;
  name: string;
  namespace?: string;
}

export interface PolicyTargets {
  targetRef?: TargetRef | null;
  targetRefs?: TargetRef[] | null;
  targetSelectors?: unknown[];
}

export type PolicyVerdict =
  | { action: 'none' }
  | { action: 'delete' }
  /** `spec` is a merge patch. */
  | { action: 'detach'; spec: PolicyTargets }
  | { action: 'leave'; why: string };

export function ownPolicyNames(patterns: readonly string[], route: ObjectIdentity): string[] {
  return patterns.map((pattern) =>
    pattern.replaceAll('{kind}', route.type.kind.toLowerCase()).replaceAll('{name}', () => route.name),
  );
}

/** What becomes of one policy when a route is deleted or opts out. */
export function judgePolicy(
  targets: PolicyTargets,
  isOwn: boolean,
  route: ObjectIdentity,
  trigger: Trigger,
): PolicyVerdict {
  const isRoute = ({ group = route.type.group, kind, name, namespace = route.namespace }: TargetRef): boolean =>
    group === route.type.group && kind === route.type.kind && name === route.name && namespace === route.namespace;
  const { targetRef, targetSelectors = [] } = targets;
  const targetRefs = targets.targetRefs ?? [];
  const named = [...(targetRef ? [targetRef] : []), ...targetRefs];
  if (!named.some(isRoute)) return { action: 'none' };
  if (!isOwn && trigger === 'opted-out')
    return { action: 'leave', why: "it does not have the operator's naming, and its target lives on" };
  // A selector may match other routes now or later, so it counts as another target.
  if (named.every(isRoute) && targetSelectors.length === 0) {
    return isOwn
      ? { action: 'delete' }
      : { action: 'leave', why: "it targets only the deleted object, but does not have the operator's naming" };
  }
  const others = targetRefs.filter((ref) => !isRoute(ref));
  return {
    action: 'detach',
    spec: {
      ...(targetRef && isRoute(targetRef) && { targetRef: null }),
      ...(others.length < targetRefs.length && { targetRefs: others.length > 0 ? others : null }),
    },
  };
}
