import { mergeFindings, type Finding } from '../../../model/blockers.js';
import { createJudge, type GuardPolicy } from '../../../model/guards.js';
import { is, isAmbient, isNamespace, TYPES } from '../../../model/kinds.js';
import { describe, isTerminating, resourceName, type LiveObject } from '../../../model/objects.js';
import { plural } from '../../../model/text.js';
import { EVENT_SOURCE } from '../../../clients/kubernetes/writing.js';
import { callerMay } from '../../../clients/kubernetes/access-review.js';
import { followAll } from './chain.js';
import { diagnoseGaps } from './gaps.js';
import type { Inspector } from './inspector.js';
import { guardFinding } from './lane.js';
import { declaredMaker, diagnoseRecreation } from './recreation.js';

export interface Explanation {
  findings: Finding[];
  /** Worth knowing, and blocking nothing. */
  notes: string[];
}

/** An ordered teardown leaves a namespace Active until its contents are gone, so those may be what is stuck. */
async function explainContents(inspector: Inspector, namespace: LiveObject): Promise<Finding[]> {
  const world = await inspector.worldOf(namespace.name);
  const contents = world.contentsOf(namespace.name).filter((object) => !isAmbient(object));
  const broken = world.gaps.filter(({ why, namespace: place }) => why === 'conversion' && place === namespace.name);
  const parts = await Promise.all([
    followAll(inspector, contents.filter(isTerminating)),
    diagnoseGaps(inspector, broken, [namespace]),
    ...contents
      .filter((object) => !isTerminating(object))
      .map((object) => diagnoseRecreation(inspector, object, 'teardowns')),
  ]);
  return parts.flat();
}

async function explainUndeleted(inspector: Inspector, object: LiveObject, policy: GuardPolicy): Promise<Explanation> {
  const verdict = createJudge(policy)(object);
  const guarded =
    verdict &&
    guardFinding({ guard: verdict.guard, subject: object, message: `${describe(object)} ${verdict.why}` }, [object]);
  const { type, namespace, name } = object;
  const [permitted, ...parts] = await Promise.all([
    callerMay(inspector.kube, { verb: 'delete', type, namespace, name }),
    followAll(inspector, [object]),
    diagnoseRecreation(inspector, object, 'all-events'),
    isNamespace(object) ? explainContents(inspector, object) : [],
  ]);
  const maker = declaredMaker(object);
  const notes = [
    `${describe(object)} is not being deleted.`,
    ...(maker ? [`If it were deleted, ${maker} would probably make it again.`] : []),
    ...(permitted ? [] : [`You may not delete ${resourceName(type)}${namespace ? ` in namespace ${namespace}` : ''}.`]),
  ];
  // Being protected blocks nothing by itself, unless someone marked the object for that very purpose.
  const marked = guarded && verdict.guard !== 'built-in-namespace' && verdict.guard !== 'own-namespace';
  return { findings: [...(marked ? [guarded] : []), ...parts.flat()], notes };
}

/** Named targets, whatever their age. */
export async function explainObjects(
  inspector: Inspector,
  targets: readonly LiveObject[],
  policy: GuardPolicy,
): Promise<Explanation> {
  const parts = await Promise.all(
    targets.map(async (object): Promise<Explanation> => {
      if (!isTerminating(object)) return explainUndeleted(inspector, object, policy);
      const findings = await followAll(inspector, [object]);
      const patience = is(object, TYPES.pod) ? ` Its grace period ends at ${object.deletedAt ?? ''}.` : '';
      return {
        findings,
        notes:
          findings.length > 0
            ? []
            : [`${describe(object)} is being deleted, and nothing was found that blocks it.${patience}`],
      };
    }),
  );
  return {
    findings: mergeFindings(parts.flatMap(({ findings }) => findings)),
    notes: parts.flatMap(({ notes }) => notes),
  };
}

/** Everything in a namespace, or in the cluster, that has been terminating for `minAgeMs`. */
export async function explainEverything(
  inspector: Inspector,
  namespace: string | undefined,
  minAgeMs: number,
): Promise<Explanation> {
  const world = await inspector.worldOf(namespace);
  const terminating = world.objects.filter(isTerminating);
  const old = terminating.filter(({ deletedAt = '' }) => inspector.now - Date.parse(deletedAt) >= minAgeMs);
  const marked = new Set(
    world.objects
      .filter((object) => is(object, TYPES.event) && object.name.startsWith(EVENT_SOURCE))
      .map((event) => event.namespace),
  );
  const suspects = world.objects.filter(
    (object) => marked.has(object.namespace) && !isTerminating(object) && !isAmbient(object),
  );
  const parts = await Promise.all([
    followAll(inspector, old),
    ...suspects.map((object) => diagnoseRecreation(inspector, object, 'teardowns')),
  ]);
  const young = terminating.length - old.length;
  const notes = young > 0 ? [`Left out as younger than --min-age: ${plural(young, 'terminating object')}.`] : [];
  return { findings: mergeFindings(parts.flat()), notes };
}
