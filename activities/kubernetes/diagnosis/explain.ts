import { callerMay } from '../../../clients/kubernetes/access-review.js';
import { toLive } from '../../../clients/kubernetes/raw.js';
import { EVENT_SOURCE } from '../../../clients/kubernetes/write.js';
import { uniqueBy } from '../../../model/collections.js';
import { mergeFindings, type Finding } from '../../../model/diagnosis/blockers.js';
import { unavailableFailures } from '../../../model/kubernetes/discovery.js';
import { is, isAutoRecreated, isNamespace, TYPES } from '../../../model/kubernetes/kinds.js';
import { describe, isTerminating, resourceName, type LiveObject } from '../../../model/kubernetes/objects.js';
import { createGuardCheck, type GuardPolicy } from '../../../model/plan/guards.js';
import { plural } from '../../../model/text/text.js';
import { guardFinding } from './approval.js';
import { followAll } from './chain.js';
import type { Inspector } from './inspector.js';
import { isWithinGrace } from './pods.js';
import { diagnoseReadFailures } from './read-failures.js';
import { noteOnReleased } from './reclaim.js';
import { declaredMaker, diagnoseRecreation } from './recreation.js';
import { findDeadWebhook } from './webhooks.js';

export interface Explanation {
  findings: Finding[];
  /** Worth knowing, and blocking nothing. */
  notes: string[];
}

type Judge = ReturnType<typeof createGuardCheck>;

function joinExplanations(parts: readonly Explanation[]): Explanation {
  return {
    findings: mergeFindings(parts.flatMap(({ findings }) => findings)),
    notes: parts.flatMap(({ notes }) => notes),
  };
}

/** A built-in guard blocks nothing that anyone meant to delete. A mark or a pattern was put there for that purpose. */
function explainGuard(judge: Judge, object: LiveObject, target: LiveObject): Explanation {
  const verdict = judge(object);
  if (!verdict) return { findings: [], notes: [] };
  const { guard, why } = verdict;
  const message = `${describe(object)} ${why}`;
  return guard === 'built-in-namespace' || guard === 'own-namespace'
    ? { findings: [], notes: [`${message}, and no teardown deletes it.`] }
    : { findings: [guardFinding({ guard, subject: object, message }, [target])], notes: [] };
}

/** An ordered teardown leaves a namespace Active until its contents are gone, so those may be what is stuck. */
async function explainContents(inspector: Inspector, namespace: LiveObject, judge: Judge): Promise<Explanation> {
  const snapshot = await inspector.snapshotOf(namespace.name);
  const contents = snapshot.contentsOf(namespace.name).filter((object) => !isAutoRecreated(object));
  const staying = contents.filter((object) => !isTerminating(object));
  const readFailures = snapshot.readFailures.filter((readFailure) => readFailure.namespace === namespace.name);
  const [ahead, ...parts] = await Promise.all([
    Promise.all([
      diagnoseReadFailures(inspector, unavailableFailures(inspector.discovery), [namespace]),
      ...staying.map((object) => findDeadWebhook(inspector, 'DELETE', object)),
    ]),
    followAll(inspector, contents.filter(isTerminating)),
    diagnoseReadFailures(
      inspector,
      readFailures.filter(({ why }) => why === 'conversion'),
      [namespace],
    ),
    ...staying.map((object) => diagnoseRecreation(inspector, object, 'teardowns')),
  ]);
  const findings = parts.flat();
  const unreadable = findings.length > 0 ? [] : readFailures.filter(({ why }) => why === 'forbidden');
  return joinExplanations([
    {
      findings: [...findings, ...(await diagnoseReadFailures(inspector, unreadable, [namespace]))],
      notes: uniqueBy(ahead.flat(), ({ root }) => root).map(({ message }) => `Deleting it would block: ${message}`),
    },
    ...(judge(namespace) ? [] : staying.map((object) => explainGuard(judge, object, namespace))),
  ]);
}

async function explainUndeleted(inspector: Inspector, object: LiveObject, judge: Judge): Promise<Explanation> {
  const { type, namespace, name } = object;
  const [permitted, contents, ...parts] = await Promise.all([
    callerMay(inspector.kube, { verb: 'delete', type, namespace, name }),
    isNamespace(object) ? explainContents(inspector, object, judge) : { findings: [], notes: [] },
    followAll(inspector, [object]),
    diagnoseRecreation(inspector, object, 'all-events'),
  ]);
  const maker = declaredMaker(object);
  const released = is(object, TYPES.volume) ? await noteOnReleased(inspector, object) : undefined;
  const notes = [
    released ??
      `${describe(object)} is not being deleted by Kubernetes. "teardown list" shows any teardown that has yet to reach it.`,
    ...(maker ? [`If it were deleted, ${maker} would probably make it again.`] : []),
    ...(permitted ? [] : [`You may not delete ${resourceName(type)}${namespace ? ` in namespace ${namespace}` : ''}.`]),
  ];
  return joinExplanations([{ findings: parts.flat(), notes }, explainGuard(judge, object, object), contents]);
}

async function explainTerminating(inspector: Inspector, object: LiveObject): Promise<Explanation> {
  const findings = await followAll(inspector, [object]);
  const note =
    is(object, TYPES.pod) && isWithinGrace(inspector, object)
      ? `${describe(object)} is within its grace period, which ends at ${object.deletedAt ?? ''}.`
      : `${describe(object)} is being deleted, and nothing was found that blocks it.`;
  return { findings, notes: findings.length > 0 ? [] : [note] };
}

/** Named targets, whatever their age. */
export async function explainObjects(
  inspector: Inspector,
  targets: readonly LiveObject[],
  policy: GuardPolicy,
): Promise<Explanation> {
  const judge = createGuardCheck(policy);
  const parts = targets.map((object) =>
    isTerminating(object) ? explainTerminating(inspector, object) : explainUndeleted(inspector, object, judge),
  );
  return joinExplanations(await Promise.all(parts));
}

/** Everything in a namespace, the namespace included, or in the cluster, that has been terminating for `minAgeMs`. */
export async function explainEverything(
  inspector: Inspector,
  namespace: string | undefined,
  minAgeMs: number,
): Promise<Explanation> {
  const place = { type: TYPES.namespace, name: namespace ?? '', uid: '' };
  const home = namespace === undefined ? undefined : await inspector.get(place);
  if (home?.items.length === 0 && home.readFailures.length === 0)
    return { findings: [], notes: [`${describe(place)} does not exist.`] };
  const snapshot = await inspector.snapshotOf(namespace);
  const objects = [...(home?.items ?? []).map((raw) => toLive(TYPES.namespace, raw)), ...snapshot.objects];
  const terminating = objects.filter(isTerminating);
  const old = terminating.filter(
    ({ deletedAt = '' }) => minAgeMs === 0 || inspector.now - Date.parse(deletedAt) >= minAgeMs,
  );
  const marked = new Set(
    objects.filter((one) => is(one, TYPES.event) && one.name.startsWith(EVENT_SOURCE)).map((event) => event.namespace),
  );
  const suspects = objects.filter((one) => marked.has(one.namespace) && !isTerminating(one) && !isAutoRecreated(one));
  const parts = await Promise.all([
    followAll(inspector, old),
    ...suspects.map((object) => diagnoseRecreation(inspector, object, 'teardowns')),
  ]);
  const findings = mergeFindings(parts.flat());
  // Having found nothing is good news only if there was nowhere else to look.
  const unreadable = findings.length > 0 ? [] : snapshot.readFailures.filter(({ why }) => why === 'forbidden');
  const young = terminating.length - old.length;
  return {
    findings: [...findings, ...(await diagnoseReadFailures(inspector, unreadable, [place]))],
    notes: young > 0 ? [`Left out as younger than --min-age: ${plural(young, 'terminating object')}.`] : [],
  };
}
