import { forEachSettled } from '../../activities/kubernetes/batch.js';
import { undefinedIfDenied } from '../../activities/kubernetes/discovery.js';
import { listCrdNames } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { deletePinned } from '../../clients/kubernetes/write.js';
import { unique } from '../../model/collections.js';
import { messageOf } from '../../model/errors.js';
import { classify } from '../../model/kubernetes/failures.js';
import { isCustom } from '../../model/kubernetes/kinds.js';
import { describe, refOf, resourceName, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import type { Refusal } from '../../model/plan/guards.js';
import { isAskedFor, type Inclusion } from '../../model/plan/plan.js';
import { clip, listSome } from '../../model/text/text.js';

/** Sends each DELETE with dryRun=All, and says which of them the API server turns down. */
export async function dryRunDeletes(
  kube: Kube,
  objects: readonly (ObjectIdentity & { via?: Inclusion })[],
): Promise<{ refusals: Refusal[]; warnings: string[] }> {
  const crds = new Set(objects.some(isCustom) ? await listCrdNames(kube).catch(undefinedIfDenied) : []);
  // An aggregated API may ignore dryRun, and delete.
  const honoursDryRun = (object: ObjectIdentity): boolean => !isCustom(object) || crds.has(resourceName(object.type));
  const refused = new Map<ObjectIdentity, string>();
  const untried = objects.filter((object) => !honoursDryRun(object));
  const denied: ObjectIdentity[] = [];
  await forEachSettled(objects.filter(honoursDryRun), new AbortController().signal, async (object) => {
    try {
      await deletePinned(kube, object, { dryRun: true });
    } catch (error) {
      const failure = classify(error);
      if (failure.class === 'done' || failure.class === 'waiting') return;
      if (failure.class !== 'permanent') throw error;
      // The caller needs no right to delete what only goes along.
      const goesAlong = object.via !== undefined && !isAskedFor(object);
      if (goesAlong && failure.obstacle === 'forbidden') denied.push(object);
      else refused.set(object, clip(messageOf(error), 400).replace(/\.$/, ''));
    }
  });

  const warn = (skipped: ObjectIdentity[], why: string): string[] => {
    const kinds = unique(skipped.map(({ type }) => resourceName(type))).sort();
    return kinds.length > 0 ? [`The dry run could not try ${listSome(kinds, 5)}: ${why}.`] : [];
  };
  return {
    refusals: objects
      .filter((object) => refused.has(object))
      .map((object) => ({
        guard: 'server-dry-run',
        message: `The API server would not delete ${describe(object)} now: ${refused.get(object) ?? ''}`,
        object: refOf(object),
      })),
    warnings: [
      ...warn(untried, 'no CRD is seen to define them, and an aggregated API may ignore dryRun'),
      ...warn(denied, 'you may not delete them yourself'),
    ],
  };
}
