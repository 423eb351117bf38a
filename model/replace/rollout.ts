import { is, isCustom, isWorkload, TYPES, type Typed } from '../kubernetes/kinds.js';
import { resourceName, type Condition } from '../kubernetes/objects.js';

type Count =
  | 'observedGeneration'
  | 'replicas'
  | 'updatedReplicas'
  | 'readyReplicas'
  | 'availableReplicas'
  | 'desiredNumberScheduled'
  | 'updatedNumberScheduled'
  | 'numberAvailable';

/** The parts of an object that say how far its rollout has come. */
export interface RollingOut {
  metadata: { generation?: number };
  spec?: {
    replicas?: number;
    paused?: boolean;
    suspend?: boolean;
    selector?: { matchLabels?: Record<string, string> };
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
  };
  status?: Partial<Record<Count, number>> & { phase?: string; startTime?: string; conditions?: Condition[] };
}

export function hasRollout(object: Typed): boolean {
  return isWorkload(object) || isCustom(object) || is(object, TYPES.crd);
}

function conditionsOf({ status }: RollingOut): Condition[] {
  // A custom resource may hold anything there.
  return Array.isArray(status?.conditions) ? status.conditions.filter(Boolean) : [];
}

function shortOf(have: number | undefined, wanted: number, what: string): string | undefined {
  return (have ?? 0) < wanted ? `${have ?? 0} of ${wanted} ${what}` : undefined;
}

/** What a rollout still waits for, as `kubectl rollout status` would say it. Undefined once it is done. */
export function awaitedBy({ type }: Typed, object: RollingOut): string | undefined {
  const { metadata, spec, status } = object;
  const { generation = 0 } = metadata;
  const wanted = spec?.replicas ?? 1;
  const condition = (name: string): Condition | undefined => conditionsOf(object).find((one) => one.type === name);
  const unseen = (seen: number | undefined): string | undefined =>
    (seen ?? 0) < generation ? 'its controller has not seen this version yet' : undefined;
  const rolls = spec?.updateStrategy?.type !== 'OnDelete';

  switch (resourceName(type)) {
    case 'deployments.apps':
      if (spec?.paused) return undefined;
      return (
        unseen(status?.observedGeneration) ??
        shortOf(status?.updatedReplicas, wanted, 'replicas are updated') ??
        shortOf(status?.updatedReplicas, status?.replicas ?? 0, 'running replicas are new') ??
        shortOf(status?.availableReplicas, wanted, 'replicas are available')
      );
    case 'statefulsets.apps': {
      const updating = rolls ? wanted - (spec?.updateStrategy?.rollingUpdate?.partition ?? 0) : 0;
      return (
        unseen(status?.observedGeneration) ??
        shortOf(status?.readyReplicas, wanted, 'replicas are ready') ??
        shortOf(status?.updatedReplicas, updating, 'replicas are updated')
      );
    }
    case 'daemonsets.apps': {
      const nodes = status?.desiredNumberScheduled ?? 0;
      return (
        unseen(status?.observedGeneration) ??
        shortOf(status?.updatedNumberScheduled, rolls ? nodes : 0, 'pods are updated') ??
        shortOf(status?.numberAvailable, nodes, 'pods are available')
      );
    }
    case 'replicasets.apps':
    case 'replicationcontrollers':
      return unseen(status?.observedGeneration) ?? shortOf(status?.availableReplicas, wanted, 'replicas are available');
    case 'jobs.batch':
      return spec?.suspend || status?.startTime ? undefined : 'it has not started';
    case 'pods':
      return status?.phase === 'Succeeded' || condition('Ready')?.status === 'True' ? undefined : 'it is not Ready';
    case resourceName(TYPES.crd):
      return condition('Established')?.status === 'True' ? undefined : 'it is not Established';
    default: {
      // Nothing says whether a custom kind reports readiness, so only a Ready condition that is there counts.
      const ready = condition('Ready');
      if (!ready) return undefined;
      const seen = ready.observedGeneration ?? status?.observedGeneration ?? generation;
      return unseen(seen) ?? (ready.status === 'True' ? undefined : 'it is not Ready');
    }
  }
}

export function troublesOf(object: RollingOut): string[] {
  return conditionsOf(object)
    .filter(({ type, status }) => (type === 'ReplicaFailure' ? status === 'True' : status !== 'True'))
    .map(({ type, status, reason, message }) => [`${type} is ${status}`, reason, message].filter(Boolean).join(': '));
}
