import { hasThirdPartyFinalizer } from '../../kubernetes/finalizers.js';
import { is, isCustom, isNamespace, isWorkload, TYPES } from '../../kubernetes/kinds.js';
import type { LiveObject } from '../../kubernetes/objects.js';
import { OPERATOR_NAME } from '../defaults.js';
import { mergeEdges, OWNS, type Edge } from '../edge.js';
import type { Cluster } from '../facts.js';

/** A Service or a Pod is only what some controller made the object for. A workload may be that controller itself. */
function mayControl(owner: LiveObject, dependant: LiveObject): boolean {
  if (!isWorkload(owner) || isWorkload(dependant) || is(dependant, TYPES.claim)) return false;
  if (is(owner, TYPES.pod) && isCustom(dependant) && dependant.name === owner.name) return false;
  return (
    hasThirdPartyFinalizer(dependant) ||
    (isCustom(dependant) && !is(owner, TYPES.pod) && OPERATOR_NAME.test(owner.name))
  );
}

/** An owner goes first: it would make its dependants again, and may need them while it cleans up. */
export function owners({ planned, snapshot, isPlanned }: Cluster): Edge[] {
  const edges = planned.flatMap((dependant) =>
    snapshot
      .ownersOf(dependant)
      .filter((owner) => isPlanned(owner) && !isNamespace(owner))
      .map((owner): Edge =>
        mayControl(owner, dependant)
          ? {
              from: [dependant],
              to: [owner],
              evidence: 'controller',
              reason: 'may be controlled by its owner',
              serves: true,
            }
          : { from: [owner], to: [dependant], evidence: 'owner', reason: OWNS, made: 'cascades' },
      ),
  );
  return [...edges.filter(({ made }) => made), ...mergeEdges(edges.filter(({ made }) => !made))];
}
