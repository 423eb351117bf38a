import type { RawObject, RawPod } from '../../../clients/kubernetes/raw.js';
import { unique } from '../../../model/collections.js';
import { attribute, type Attribution } from '../../../model/diagnosis/attribution.js';
import { READ_ONLY, type ControllerGuess, type Finding, type Remedy } from '../../../model/diagnosis/blockers.js';
import { inspect, kubectl } from '../../../model/diagnosis/remedies.js';
import type { Lease } from '../../../model/diagnosis/suspects.js';
import { leakOf } from '../../../model/diagnosis/well-known.js';
import { is, isCustom, TYPES } from '../../../model/kubernetes/kinds.js';
import { describe, isTerminating, resourceName, type LiveObject } from '../../../model/kubernetes/objects.js';
import type { Workload } from '../../../model/kubernetes/workloads.js';
import { abortMark, addedFinalizers, RESTART, wasAborted } from '../../../model/rules/marks.js';
import { SECOND } from '../../../model/text/duration.js';
import { readControllers } from '../controllers.js';
import { diagnoseAdmission, stopsEveryUpdate } from './admission.js';
import { describeEvent, eventsAbout, type SeenEvent } from './events.js';
import type { Inspector } from './inspector.js';
import { isLockedOut, lockedOutController } from './permissions.js';

interface RawLease extends RawObject {
  spec?: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number };
}

async function readLeases(inspector: Inspector): Promise<Lease[]> {
  const { items } = await inspector.list<RawLease>({ type: TYPES.lease });
  return items.flatMap(({ metadata: { namespace, name }, spec }) => {
    if (!spec?.renewTime || namespace === 'kube-node-lease') return [];
    const expiry = Date.parse(spec.renewTime) + (spec.leaseDurationSeconds ?? 0) * SECOND;
    return [{ namespace, name, holder: spec.holderIdentity ?? '', expiredForMs: inspector.now - expiry }];
  });
}

/** Workloads of the whole cluster, or of one namespace for a caller who may see no more. */
export async function controllersFor(
  inspector: Inspector,
  namespace: string | undefined,
): ReturnType<typeof readControllers> {
  const read = (namespaces: string[]): ReturnType<typeof readControllers> =>
    inspector.once(`controllers/${namespaces.join()}`, async () => {
      const reading = await readControllers(inspector.reader, namespaces, true);
      inspector.readFailures.push(...reading.readFailures);
      return reading;
    });
  const everywhere = await read([]);
  return everywhere.complete || namespace === undefined ? everywhere : read([namespace]);
}

export async function podTrouble(inspector: Inspector, { selector, namespace }: Workload): Promise<string[]> {
  const labelSelector = Object.entries(selector)
    .map(([key, value]) => `${key}=${value}`)
    .join();
  if (labelSelector === '') return [];
  const { items } = await inspector.list<RawPod>({ type: TYPES.pod, labelSelector }, namespace);
  return items.slice(0, 2).map(({ metadata, status }) => {
    const reasons = unique((status?.containerStatuses ?? []).flatMap(({ state }) => state?.waiting?.reason ?? []));
    return `Pod ${metadata.name} is ${reasons.length > 0 ? `in ${reasons.join(', ')}` : (status?.phase ?? 'Pending')}`;
  });
}

/** A warning from before the deletion says nothing about the cleanup. */
function isComplaint({ warning, uid, at }: SeenEvent, object: LiveObject): boolean {
  return warning && uid === object.uid && at >= Date.parse(object.deletedAt ?? '');
}

/** Objects of one kind and namespace share a controller, so the first one answers for the rest. */
export function attributionFor(
  inspector: Inspector,
  object: LiveObject,
  finalizer: string,
): Promise<Attribution & { lockedOut: boolean }> {
  const ours = addedByRule(object, finalizer);
  if (ours) return Promise.resolve(ours);
  return inspector.once(['owner', resourceName(object.type), object.namespace, finalizer].join('/'), async () => {
    const mapping = inspector.mappings.find((candidate) => candidate.finalizer === finalizer);
    const [raw, { controllers, complete }, leases, allEvents] = await Promise.all([
      inspector.reader.get(object, false),
      controllersFor(inspector, mapping?.namespace ?? object.namespace),
      inspector.once('leases', () => readLeases(inspector)),
      eventsAbout(inspector, object),
    ]);
    const key = `v:${JSON.stringify(finalizer)}`;
    const manager = raw.items[0]?.metadata.managedFields?.find(
      ({ fieldsV1 }) => key in (fieldsV1?.['f:metadata']?.['f:finalizers'] ?? {}),
    )?.manager;
    const events = allEvents
      .filter(({ uid }) => uid === object.uid)
      .map((event) => ({ source: event.source, complains: isComplaint(event, object) }));
    const { guess, workload, evidence, isTraceless } = attribute({
      object,
      finalizer,
      manager,
      mapping,
      events,
      leases,
      controllers,
      complete,
    });
    return {
      guess,
      workload,
      isTraceless,
      evidence: [
        ...(manager ? [`The finalizer was added by ${manager}`] : []),
        ...evidence,
        ...(workload && guess.state === 'failing' ? await podTrouble(inspector, workload) : []),
        ...(guess.state === 'gone' && isCustom(object)
          ? ['Its CRD is still installed, which does not keep a controller running']
          : []),
      ],
      lockedOut: !!workload && guess.confidence !== 'possible' && (await isLockedOut(inspector, workload, object)),
    };
  });
}

/** A finalizer that one of our own rules added needs no guessing. */
function addedByRule(object: LiveObject, finalizer: string): (Attribution & { lockedOut: boolean }) | undefined {
  const added = addedFinalizers(object).find((candidate) => candidate.finalizer === finalizer);
  if (!added) return undefined;
  const evidence = [
    `The annotation ${added.mark} says that a rule added it`,
    wasAborted(object, added.rule)
      ? `Its cleanup was aborted. Set ${abortMark(added.rule)}=${RESTART} to run it again`
      : '"teardown list" shows its cleanup, if "teardown watch" runs',
  ];
  return {
    guess: { state: 'unknown', confidence: 'certain', name: `the durable-teardown rule ${added.rule}` },
    evidence,
    lockedOut: false,
  };
}

export function describeGuess({ name, state, confidence }: ControllerGuess, role = 'controller'): string {
  if (name === undefined) return `Its ${role} is unknown.`;
  const sureness = { certain: '', likely: 'probably ', possible: 'possibly ', unknown: 'possibly ' }[confidence];
  const health = {
    running: 'is running and may yet finish: give it time',
    failing: 'is failing',
    gone: 'is gone: its cleanup cannot happen unless it is brought back',
    unknown: 'could be neither found nor ruled out',
  }[state];
  return `Its ${role} is ${sureness}${name}, which ${health}.`;
}

export function remediesFor(object: LiveObject, workload: Workload | undefined): Remedy[] {
  if (!workload) return [inspect(object)];
  const logs = kubectl('logs', workload, READ_ONLY, '--all-containers', '--tail', '100');
  // A DaemonSet that wants no pods has no nodes to run on, and cannot be scaled.
  if (workload.wanted > 0 || is(workload, TYPES.daemonSet)) return [logs, inspect(workload)];
  return [
    inspect(workload),
    kubectl(
      'scale',
      workload,
      'Starts the controller, so that it can do its cleanup. Leaks nothing.',
      '--replicas',
      '1',
    ),
  ];
}

/** Why a third party's finalizer is still on an object. */
export async function diagnoseFinalizer(
  inspector: Inspector,
  object: LiveObject,
  finalizer: string,
): Promise<Finding[]> {
  const admission = isTerminating(object) ? await diagnoseAdmission(inspector, object, finalizer) : [];
  if (admission.some(stopsEveryUpdate)) return admission;

  const { guess, workload, evidence, lockedOut } = await attributionFor(inspector, object, finalizer);
  const warning = (await eventsAbout(inspector, object)).find((event) => isComplaint(event, object));
  const controller: ControllerGuess = lockedOut ? { ...guess, state: 'failing' } : guess;
  const pending: Finding = {
    cause: 'finalizer-pending',
    subject: object,
    finalizer,
    message: `${describe(object)} waits for the finalizer ${finalizer}. ${describeGuess(controller)}`,
    evidence: [
      object.deletedAt ? `Its deletion was requested at ${object.deletedAt}` : 'Its namespace is being deleted',
      ...(lockedOut ? [`The controller may not update ${resourceName(object.type)} here`] : []),
      ...evidence,
    ],
    particulars: warning && [describeEvent(warning)],
    controller,
    mayLeak: leakOf(finalizer),
    root: `finalizer/${finalizer}/${guess.name ?? ''}/${controller.state}`,
    remedies: remediesFor(object, workload),
    holdsUp: [object],
  };
  if (!lockedOut || !workload) return [...admission, pending];
  return [await lockedOutController(inspector, workload, object, finalizer), ...admission, pending];
}
