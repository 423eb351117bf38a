import type { RawWithConditions } from '../../../clients/kubernetes/raw.js';
import { withoutQuotedContent } from '../../../clients/kubernetes/reply-error.js';
import { uniqueBy } from '../../../model/collections.js';
import type { Finding } from '../../../model/diagnosis/blockers.js';
import { inspect, lookAt, teardownOf } from '../../../model/diagnosis/remedies.js';
import { unavailableFailures } from '../../../model/kubernetes/discovery.js';
import { obstacleIn } from '../../../model/kubernetes/failures.js';
import { isProtective } from '../../../model/kubernetes/finalizers.js';
import { is, isAutoRecreated, TYPES } from '../../../model/kubernetes/kinds.js';
import { describe, isTerminating, resourceName, type LiveObject } from '../../../model/kubernetes/objects.js';
import { liveQuery } from '../reader.js';
import type { Descend, Lead } from './chain.js';
import { diagnoseFinalizer } from './finalizers.js';
import type { Inspector } from './inspector.js';
import { diagnoseReadFailures } from './read-failures.js';
import { diagnoseAdmissionError } from './webhooks.js';

interface RawNamespace extends RawWithConditions {
  spec?: { finalizers?: string[] };
}

/** Finalizers that will hold an object as soon as the namespace controller gets to it. */
async function comingTrouble(inspector: Inspector, untouched: readonly LiveObject[]): Promise<Finding[]> {
  const held = untouched.flatMap((object) =>
    object.finalizers.filter((one) => !isProtective(one)).map((one) => diagnoseFinalizer(inspector, object, one)),
  );
  const risk = 'Deletes it now, ahead of the namespace controller. If it then blocks, its finalizer can be released.';
  // Nothing may be released from an object that has not been asked to go.
  return (await Promise.all(held))
    .flat()
    .filter(({ controller }) => controller?.state !== 'running')
    .map((finding) => ({
      ...finding,
      mayLeak: undefined,
      remedies: [...finding.remedies, teardownOf([finding.subject], risk)],
    }));
}

function specFinalizer(namespace: LiveObject, finalizer: string): Finding {
  return {
    cause: 'finalizer-pending',
    subject: namespace,
    finalizer,
    message: `${describe(namespace)} has ${finalizer} in spec.finalizers. Only its controller should remove that: the call that does so can strand the namespace's contents. Find that controller, and start or install it again.`,
    evidence: [`Its deletion was requested at ${namespace.deletedAt ?? ''}`],
    controller: { state: 'unknown', confidence: 'unknown' },
    root: `spec/${finalizer}`,
    remedies: [inspect(namespace), lookAt('get', 'deployments,statefulsets', '-A', '-o', 'wide')],
    holdsUp: [namespace],
  };
}

/** A Terminating namespace waits for its contents, and for every API that could hold some. */
export async function followContents(inspector: Inspector, namespace: LiveObject, descend: Descend): Promise<Lead> {
  const [snapshot, { items }] = await Promise.all([
    inspector.snapshotOf(namespace.name),
    inspector.get<RawNamespace>(namespace),
  ]);
  const awaited = snapshot
    .contentsOf(namespace.name)
    .filter((object) => !isAutoRecreated(object) || object.finalizers.length > 0);
  // What every namespace has is no sign of trouble, but a webhook can hold it like anything else.
  const ambient = uniqueBy(
    snapshot.contentsOf(namespace.name).filter((object) => isAutoRecreated(object) && object.finalizers.length === 0),
    ({ type }) => type.kind,
  );
  const untouched = [...awaited, ...ambient].filter((object) => !isTerminating(object));
  const readFailures = snapshot.readFailures.filter((readFailure) => readFailure.namespace === namespace.name);
  const broken = [
    ...unavailableFailures(inspector.discovery),
    ...readFailures.filter(({ why }) => why !== 'forbidden'),
  ];
  const parts = await Promise.all([
    diagnoseReadFailures(inspector, broken, [namespace]),
    descend([...awaited, ...ambient]),
    comingTrouble(inspector, untouched),
  ]);
  const findings = parts.flat();

  const mayQuoteSecret = awaited.some((object) => is(object, TYPES.secret));
  const complaints = (items[0]?.status?.conditions ?? [])
    .filter(({ status }) => status === 'True')
    .map(({ type, message = '' }) => `${type}: ${mayQuoteSecret ? withoutQuotedContent(message) : message}`);
  // A caller who may not try a dry run, and any admission policy, show only in what the namespace controller reports.
  const refusal = complaints.find((message) => obstacleIn(message)?.startsWith('webhook'));
  if (
    refusal &&
    (untouched.length > 0 || readFailures.length > 0) &&
    !findings.some(({ cause }) => cause.startsWith('webhook'))
  ) {
    const refused = untouched.find(({ type, name }) => refusal.includes(`${resourceName(type)} "${name}"`));
    findings.push(await diagnoseAdmissionError(inspector, refused && 'DELETE', refused ?? namespace, refusal));
  }
  const foreign = (items[0]?.spec?.finalizers ?? []).filter((finalizer) => !isProtective(finalizer));
  findings.push(...foreign.map((finalizer) => specFinalizer(namespace, finalizer)));
  return { findings, awaited, readFailures, evidence: complaints };
}

/** A CRD that is being deleted waits for its instances in all namespaces. */
export async function followInstances(inspector: Inspector, crd: LiveObject, descend: Descend): Promise<Lead> {
  const served = inspector.discovery.types.find(({ type }) => resourceName(type) === crd.name);
  if (!served) return { findings: [], awaited: [], readFailures: [] };
  const { items, readFailures } = await inspector.reader.list(liveQuery(served.type), [], true);
  inspector.readFailures.push(...readFailures);
  const parts = await Promise.all([diagnoseReadFailures(inspector, readFailures, [crd]), descend(items)]);
  return { findings: parts.flat(), awaited: items, readFailures };
}
