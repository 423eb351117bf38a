import type { Discovery } from './discovery.js';
import { holdsData } from './kinds.js';
import { groupOf, type LiveObject } from './objects.js';

/** What OLM, Kyverno and the hierarchical namespace controller put on their copies. */
const COPY_LABELS = ['olm.copiedFrom', 'generate.kyverno.io/policy-name', 'hnc.x-k8s.io/inherited-from'];

/** Whether a cluster-wide controller keeps putting it in its namespace. */
export function isCopy(object: LiveObject, { types }: Discovery): boolean {
  const isClusterWide = ({ apiVersion, kind, controller }: LiveObject['owners'][number]): boolean =>
    !!controller &&
    kind !== 'Namespace' &&
    types.some(({ type }) => !type.namespaced && type.kind === kind && type.group === groupOf(apiVersion));
  // A controller can make a claim again, but not what was in it.
  return (
    !holdsData(object) && (COPY_LABELS.some((label) => label in object.labels) || object.owners.some(isClusterWide))
  );
}
