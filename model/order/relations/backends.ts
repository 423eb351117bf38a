import { groupBy } from '../../collections.js';
import { selects } from '../../kubernetes/admission.js';
import { is, isWorkload, TYPES } from '../../kubernetes/kinds.js';
import type { LiveObject, ServiceRef } from '../../kubernetes/objects.js';
import { mergeEdges, type Edge } from '../edge.js';
import type { Cluster } from '../facts.js';

/** Whatever calls a Service needs it, and the workloads behind it. */
export function backends(cluster: Cluster): Edge[] {
  const { planned, facts } = cluster;
  const workloads = groupBy(planned.filter(isWorkload), ({ namespace }) => namespace);
  const behind = new Map<LiveObject, LiveObject[]>();
  function targetsOf({ name, namespace }: ServiceRef): LiveObject[] {
    const service = cluster.named(name, namespace).find((one) => is(one, TYPES.service));
    if (!service) return [];
    const matchLabels = service.traits?.selector;
    const isSelected = (workload: LiveObject): boolean =>
      !!matchLabels && selects({ matchLabels }, facts.specs.get(workload)?.pod?.labels ?? {});
    const targets = behind.get(service) ?? [service, ...(workloads.get(namespace) ?? []).filter(isSelected)];
    behind.set(service, targets);
    return targets;
  }

  const calls = planned.flatMap((caller) => {
    const spec = facts.specs.get(caller);
    const hosts = (isWorkload(caller) ? [] : (spec?.references ?? [])).filter(({ form }) => form === 'host');
    return [
      ...(spec?.backends ?? caller.traits?.backends ?? []).map((service) => ({ caller, service, field: undefined })),
      ...hosts.map(({ name, namespace = caller.namespace ?? '', field }) => ({
        caller,
        service: { name, namespace },
        field,
      })),
    ];
  });
  return mergeEdges(
    calls.map(({ caller, service, field }) => ({
      from: [caller],
      to: targetsOf(service),
      evidence: field ? 'reference' : 'controller',
      reason: field ? `calls, at its ${field},` : 'has as its backend',
      serves: !field,
    })),
  );
}
