import { compareText, groupBy, uniqueBy } from '../collections.js';
import { homeOf, isNamespace } from '../kubernetes/kinds.js';
import { resourceName, type LiveObject } from '../kubernetes/objects.js';
import type { ClusterSnapshot } from '../kubernetes/snapshot.js';
import { grantsOf, mayServe, type Controllers, type Workload } from '../kubernetes/workloads.js';
import { needsController } from './order.js';
import type { Inclusion, Lane } from './plan.js';

/** A workload in the plan, and an object in the plan that may be waiting on it. */
export interface OperatorDependency {
  operator: Workload;
  served: LiveObject;
}

export function findOperatorDependencies(
  objects: readonly LiveObject[],
  controllers: Controllers,
): OperatorDependency[] {
  const planned = new Set(objects.map(({ uid }) => uid));
  const placeOf = (type: LiveObject['type'], namespace = ''): string => `${resourceName(type)}/${namespace}`;
  const needy = objects.filter(needsController);
  const samples = uniqueBy(needy, (one) => `${placeOf(one.type, one.namespace)}/${one.finalizers.join()}`);
  const places = new Set(samples.map((one) => placeOf(one.type, one.namespace)));
  return controllers.workloads
    .filter(({ uid }) => planned.has(uid))
    .flatMap((operator) => {
      const grants = grantsOf(operator, controllers);
      return samples
        .filter((one) => mayServe(operator, one, grants, places.has(placeOf(one.type, operator.namespace))))
        .filter((one) => one.uid !== operator.uid)
        .map((served) => ({ operator, served }));
    });
}

export interface LaneLayout {
  lanes: Omit<Lane, 'first'>[];
  laneOf(object: Omit<Workload | LiveObject, 'uid'>): number;
}

/** Gives each whole namespace a lane, and ties lanes together only where one needs something from another. */
export function layOutLanes(
  objects: readonly LiveObject[],
  scope: ReadonlyMap<string, Inclusion>,
  services: readonly OperatorDependency[],
  snapshot: ClusterSnapshot,
): LaneLayout {
  const namespaces = objects.filter(isNamespace).sort((a, b) => compareText(a.name, b.name));
  const indexes = new Map<string | undefined, number>(namespaces.map(({ name }, index) => [name, index]));
  const looseLane = namespaces.length;
  const laneOf: LaneLayout['laneOf'] = (object) => indexes.get(homeOf(object)) ?? looseLane;
  const loose = objects.filter((object) => laneOf(object) === looseLane);

  const waits: [lane: number, forLane: number][] = services.map(({ operator, served }) => [
    laneOf(operator),
    laneOf(served),
  ]);
  const inStep = (a: number, b: number): void => void waits.push([a, b], [b, a]);
  for (const object of objects) {
    const related = [
      ...snapshot.ownersOf(object),
      ...(object.traits?.backends ?? []).map(({ namespace }) => snapshot.namespace(namespace)),
    ];
    for (const other of related) if (other && scope.has(other.uid)) inStep(laneOf(object), laneOf(other));
    const crd = snapshot.crdOf(object);
    if (crd && scope.has(crd.uid)) waits.push([laneOf(crd), laneOf(object)]);
  }
  // Objects named beside a namespace, as in an install manifest, belong with it: its operator may need them.
  if (loose.some(({ uid }) => scope.get(uid) === 'target'))
    for (const lane of indexes.values()) inStep(lane, looseLane);

  const waitsByLane = groupBy(waits, ([lane]) => lane);
  const after = (index: number): number[] =>
    [...new Set(waitsByLane.get(index)?.map(([, other]) => other))]
      .filter((other) => other !== index)
      .sort((a, b) => a - b);
  const lanes: LaneLayout['lanes'] = namespaces.map(({ name, uid }, index) => ({
    namespace: { name, uid },
    after: after(index),
  }));
  if (loose.length > 0) lanes.push({ after: after(looseLane) });
  return { lanes, laneOf };
}
