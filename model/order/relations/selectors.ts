import { groupBy, reachable } from '../../collections.js';
import { selects } from '../../kubernetes/admission.js';
import { hasThirdPartyFinalizer } from '../../kubernetes/finalizers.js';
import { is, isConfiguration, isCustom, isSameProject, isWorkload, projectOf } from '../../kubernetes/kinds.js';
import { resourceName } from '../../kubernetes/objects.js';
import { isNetworkPolicy } from '../defaults.js';
import type { Edge } from '../edge.js';
import type { Cluster } from '../facts.js';
import { likeness } from '../resolve.js';

/** A custom resource needs what it selects among the kinds of its own project, and the Secrets that it selects. */
export function selectors({ planned, snapshot, facts }: Cluster): Edge[] {
  const hosts = reachable(planned.filter(isWorkload), (one) => snapshot.ownersOf(one));
  const uses = [...facts.specs]
    .filter(([source]) => isCustom(source) && !isNetworkPolicy(source))
    .flatMap(([source, spec]) => spec.selectors.map((use) => ({ ...use, source })));
  if (uses.length === 0) return [];
  const selectable = planned.filter((one) => isCustom(one) || isConfiguration(one));
  const byProject = groupBy(selectable, ({ type }) => projectOf(type));
  const byLabel = groupBy(
    selectable.flatMap((object) => Object.entries(object.labels).map((label) => ({ object, label: label.join('=') }))),
    ({ label }) => label,
  );

  const alike = groupBy(uses, ({ source, field, selector, anyNamespace }) =>
    JSON.stringify([resourceName(source.type), source.namespace, hosts.has(source), field, selector, anyNamespace]),
  );
  return [...alike.values()].map((same) => {
    const [{ source, field, noun, selector, anyNamespace }] = same;
    const [label] = Object.entries(selector.matchLabels ?? {});
    const pool = label
      ? byLabel.get(label.join('='))?.map(({ object }) => object)
      : byProject.get(projectOf(source.type));
    const selected = (pool ?? []).filter(
      (one) =>
        (anyNamespace || !one.namespace || !source.namespace || one.namespace === source.namespace) &&
        selects(selector, one.labels),
    );
    const named = selected.filter(
      (one) => (isConfiguration(one) || isSameProject(source, one)) && likeness(noun, one.type.kind) > 0,
    );
    // A selector of pods also matches whatever else has the application's labels.
    const isForPods =
      /(pod|node|endpoint|workload)s?$/.test(noun) || /\b(template|affinity|topologySpread)/i.test(field);
    const kin = isForPods ? [] : selected.filter((one) => isSameProject(source, one) && !is(one, source.type));
    // A server that selects objects with a finalizer is more likely what they clean up in.
    const to = (named.length > 0 ? named : kin).filter(
      (one) => !hosts.has(source) || hosts.has(one) || !hasThirdPartyFinalizer(one),
    );
    return { from: same.map((use) => use.source), to, evidence: 'reference', reason: `selects, by ${field},` };
  });
}
