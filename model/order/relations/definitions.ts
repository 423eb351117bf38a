import { groupBy } from '../../collections.js';
import { is, isCustom, isNamespace, TYPES } from '../../kubernetes/kinds.js';
import { resourceName } from '../../kubernetes/objects.js';
import type { Edge } from '../edge.js';
import type { Cluster } from '../facts.js';

/** A CRD is named for the kind that it defines, and so is whatever a CRD is made from. */
export function definitions({ planned }: Cluster): Edge[] {
  const instances = groupBy(planned.filter(isCustom), ({ type }) => resourceName(type));
  const byApi = groupBy(planned.filter(isCustom), ({ type }) => `${type.version}.${type.group}`);
  return planned.flatMap((object): Edge[] => {
    const to = [object];
    if (is(object, TYPES.apiService))
      return [{ from: byApi.get(object.name) ?? [], to, evidence: 'kubernetes', reason: 'is served through' }];
    const from = instances.get(object.name);
    if (!from || !(is(object, TYPES.crd) || isCustom(object))) return [];
    return [{ from, to, evidence: isCustom(object) ? 'reference' : 'kubernetes', reason: 'is defined by' }];
  });
}

export function namespaces({ planned }: Cluster): Edge[] {
  const contents = groupBy(planned, ({ namespace }) => namespace);
  return planned
    .filter(isNamespace)
    .map((home) => ({ from: contents.get(home.name) ?? [], to: [home], evidence: 'namespace', reason: 'is in' }));
}
