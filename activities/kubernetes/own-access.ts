import { callerMay, readUserName } from '../../clients/kubernetes/access-review.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { is, TYPES } from '../../model/kubernetes/kinds.js';
import type { LaneReading } from './lanes.js';

/** Whether the right to read a namespace is granted only inside it. */
async function isGrantedInside(kube: Kube, name: string): Promise<boolean> {
  const reading = { verb: 'get', type: TYPES.namespace, name };
  return !(await callerMay(kube, reading)) && (await callerMay(kube, { ...reading, namespace: name }));
}

/**
 * The lanes whose last deletion, which is about to be sent, takes this process's own ServiceAccount along, or the only
 * binding by which it can see the result. Afterwards it is too late to ask.
 */
export async function findLanesTakingAccess(kube: Kube, lanes: readonly LaneReading[]): Promise<number[]> {
  const ending = lanes.filter(({ lane, action }) =>
    // A finalizer on the namespace itself could hold it up, unseen.
    lane.namespace
      ? action.namespace?.finalizers.length === 0
      : !action.next && action.due.some(({ object }) => is(object, TYPES.serviceAccount)),
  );
  const user = ending.length > 0 ? await readUserName(kube) : undefined;
  const [, home, account] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(user ?? '') ?? [];
  const taking: number[] = [];
  for (const { position, action } of ending) {
    const takesAccess = action.namespace
      ? action.namespace.name === home || (await isGrantedInside(kube, action.namespace.name))
      : action.due.some(
          ({ object }) => is(object, TYPES.serviceAccount) && object.namespace === home && object.name === account,
        );
    if (takesAccess) taking.push(position.lane);
  }
  return taking;
}
