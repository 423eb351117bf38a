import pLimit from 'p-limit';
import { CONCURRENCY } from '../../activities/kubernetes/batch.js';
import { callerMay } from '../../clients/kubernetes/access-review.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { isApplier } from '../../model/cluster/selection.js';
import { groupBy } from '../../model/collections.js';
import { homeOf, isNamespace, TYPES } from '../../model/kubernetes/kinds.js';
import { describe, refOf, resourceName, type LiveObject, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import type { Refusal } from '../../model/plan/guards.js';
import { isAskedFor, type Lane } from '../../model/plan/plan.js';
import type { Plan } from '../../model/plan/planner.js';

/** One refusal for each kind and namespace in which the caller lacks the verb. */
export async function checkVerb(kube: Kube, verb: string, objects: readonly ObjectIdentity[]): Promise<Refusal[]> {
  const groups = groupBy(objects, (object) => `${resourceName(object.type)}/${homeOf(object) ?? ''}`);
  const refusals = await pLimit(CONCURRENCY).map(groups.values(), async (group): Promise<Refusal[]> => {
    const permission = { verb, type: group[0].type, namespace: homeOf(group[0]) };
    if (await callerMay(kube, permission)) return [];
    // A role may name single objects. The first that it does not name settles the matter.
    for (const object of group) {
      if (await callerMay(kube, { ...permission, name: object.name })) continue;
      const message = `You may not ${verb} ${resourceName(object.type)}: ${describe(object)}`;
      return [{ guard: 'caller-forbidden', message, object: refOf(object) }];
    }
    return [];
  });
  return refusals.flat();
}

export function checkMayRelease(
  kube: Kube,
  objects: readonly LiveObject[],
  releases: readonly string[] = [],
): Promise<Refusal[]> {
  return checkVerb(
    kube,
    'patch',
    objects.filter(({ finalizers }) => finalizers.some((one) => releases.includes(one))),
  );
}

/** A namespace that was named as a Project is deleted as one, and the rights to that are granted inside it. */
export function asDeleted(object: ObjectIdentity, lanes: readonly Lane[] = []): ObjectIdentity {
  const home = isNamespace(object)
    ? lanes.find(({ namespace }) => namespace?.uid === object.uid)?.namespace
    : undefined;
  return home?.deletedAs ? { ...object, type: home.deletedAs, namespace: object.name } : object;
}

/** The worker acts with its own rights, so a caller must not get more done through it than they could do alone. */
export async function checkCallerRights(
  kube: Kube,
  plan: Pick<Plan, 'objects'> & Partial<Plan>,
  releases?: readonly string[],
): Promise<Refusal[]> {
  const asked = plan.objects.filter(isAskedFor).map((object) => asDeleted(object, plan.lanes));
  const patched = [
    ...(plan.drain ? asked.filter(isApplier) : []),
    ...(plan.impact?.volumes ?? []).flatMap(({ kept, object }) =>
      kept && object ? { ...object, type: TYPES.volume } : [],
    ),
  ];
  return [
    ...(await checkVerb(kube, 'delete', asked)),
    ...(await checkVerb(kube, 'patch', patched)),
    ...(await checkMayRelease(kube, [...(plan.order?.positions.keys() ?? [])], releases)),
  ];
}
