import { holdsData, isCustom, isExtension, isWorkload } from '../kubernetes/kinds.js';
import type { LiveObject } from '../kubernetes/objects.js';
import { isLoadBalancer } from '../order/defaults.js';
import { isOwnership, type Edge } from '../order/edge.js';
import { holdersOf, needsOf } from '../order/holding.js';
import { annotatedWave, WAVES } from '../plan/waves.js';
import type { Member } from './membership.js';

/** A custom resource may be waiting for something that the plan has put later. An annotation means what it says. */
export function mayBePassed(object: LiveObject): boolean {
  return isCustom(object) && annotatedWave(object) === undefined;
}

/** Whatever uses configuration or access need not say so, and data is not destroyed on the strength of a missing edge. */
export function mayGoAhead({ object, wave, arrived, awaited }: Member): boolean {
  const isActive =
    isExtension(object) || isWorkload(object) || isLoadBalancer(object) || (isCustom(object) && !holdsData(object));
  return isActive && !arrived && !awaited && wave < WAVES.configuration;
}

/** The earliest wave of the members that the stalled objects do not need. */
export function nextAhead(
  members: readonly Member[],
  stalled: ReadonlySet<LiveObject>,
  edges: readonly Edge[],
): Member[] {
  const staying = [...stalled, ...members.filter((one) => !one.left && !mayGoAhead(one)).map(({ object }) => object)];
  // A StatefulSet may own its claims, and would take them along.
  const data = members.filter(({ object }) => holdsData(object) && !isExtension(object)).map(({ object }) => object);
  const keepers = [...holdersOf(edges.filter(isOwnership), data, () => undefined, 0)].filter(isWorkload);
  const needed = new Set([...keepers, ...needsOf(edges, [...staying, ...keepers])]);
  const annotated = members.filter(({ object }) => annotatedWave(object) !== undefined);
  const limit = annotated.reduce((low, { wave }) => Math.min(low, wave), Infinity);
  const free = members.filter(
    (one) => mayGoAhead(one) && one.wave < limit && !stalled.has(one.object) && !needed.has(one.object),
  );
  const first = free.reduce((low, { wave }) => Math.min(low, wave), Infinity);
  return free.filter(({ wave }) => wave === first);
}
