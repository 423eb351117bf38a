import { compareText, groupBy } from '../collections.js';
import { homeOf, isNamespace } from '../kubernetes/kinds.js';
import type { LiveObject } from '../kubernetes/objects.js';
import { isReclaimed, type ClusterSnapshot } from '../kubernetes/snapshot.js';
import { holds, isOwnership } from '../order/edge.js';
import type { Order } from '../order/why.js';
import type { Inclusion, Lane } from './plan.js';
import { WAVES } from './waves.js';

/** A volume that is reclaimed is waited for in the lane of its claim. */
export function laneHomeOf(object: LiveObject): string | undefined {
  return isReclaimed(object) ? object.traits?.storage?.boundTo?.namespace : homeOf(object);
}

export interface LaneLayout {
  lanes: Omit<Lane, 'first'>[];
  laneOf(object: LiveObject): number;
}

/** Gives each whole namespace a lane, and ties lanes together only where one needs something from another. */
export function layOutLanes(
  objects: readonly LiveObject[],
  scope: ReadonlyMap<string, Inclusion>,
  { graph, positions }: Order,
  snapshot: ClusterSnapshot,
): LaneLayout {
  const namespaces = objects
    .filter((one) => isNamespace(one) && !graph.isAwaited(one))
    .sort((a, b) => compareText(a.name, b.name));
  const indexes = new Map<string | undefined, number>(namespaces.map(({ name }, index) => [name, index]));
  const looseLane = namespaces.length;
  const laneOf: LaneLayout['laneOf'] = (object) => indexes.get(laneHomeOf(object)) ?? looseLane;
  const loose = objects.filter((object) => laneOf(object) === looseLane);

  const waits: [lane: number, forLane: number][] = [];
  const checking = new Set<number>();
  // An object that stays passes on the needs of those that need it.
  const through = new Map<LiveObject, LiveObject[]>();
  for (const edge of graph.edges.filter(holds)) {
    const needers = groupBy(
      edge.from.flatMap((one) => (positions.has(one) ? [one] : (through.get(one) ?? []))),
      laneOf,
    );
    const waveOf = (one: LiveObject): number => positions.get(one) ?? 0;
    const last = [...needers.values()].map((some) => some.reduce((a, b) => (waveOf(b) > waveOf(a) ? b : a)));
    const latest = Math.max(...last.map(waveOf));
    for (const [lane, needed] of groupBy(edge.to, (one) => (positions.has(one) ? laneOf(one) : undefined))) {
      if (lane === undefined) for (const one of needed) through.set(one, [...(through.get(one) ?? []), ...last]);
      else {
        for (const other of needers.keys()) waits.push([lane, other]);
        // A namespace is deleted as soon as only configuration is left in it.
        const isTooEarly = (one: LiveObject): boolean => Math.min(waveOf(one), WAVES.configuration) <= latest;
        if (!isOwnership(edge) && needed.some(isTooEarly)) checking.add(lane);
      }
    }
  }
  const inStep = (a: number, b: number): void => void waits.push([a, b], [b, a]);
  for (const object of objects) {
    const related = [
      ...snapshot.ownersOf(object),
      ...(object.traits?.backends ?? []).map(({ namespace }) => snapshot.namespace(namespace)),
    ];
    for (const other of related) if (other && scope.has(other.uid)) inStep(laneOf(object), laneOf(other));
  }
  // Objects named beside a namespace, as in an install manifest, belong with it: its operator may need them.
  if (loose.some(({ uid }) => scope.get(uid) === 'target'))
    for (const lane of indexes.values()) inStep(lane, looseLane);

  const waitsByLane = groupBy(waits, ([lane]) => lane);
  const after = (index: number): number[] =>
    [...new Set(waitsByLane.get(index)?.map(([, other]) => other))]
      .filter((other) => other !== index)
      .sort((a, b) => a - b);
  const laneAt = (index: number): LaneLayout['lanes'][number] => ({
    after: after(index),
    ...(checking.has(index) && { checksEdges: true }),
  });
  const lanes: LaneLayout['lanes'] = namespaces.map(({ name, uid }, index) => ({
    namespace: { name, uid },
    ...laneAt(index),
  }));
  if (loose.length > 0) lanes.push(laneAt(looseLane));
  return { lanes, laneOf };
}
