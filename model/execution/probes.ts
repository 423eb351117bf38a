import { groupBy, unique, uniqueBy, uniqueByUid } from '../collections.js';
import type { Finding } from '../diagnosis/blockers.js';
import { declaredType, type Discovery } from '../kubernetes/discovery.js';
import type { Obstacle, ReadFailure } from '../kubernetes/failures.js';
import { TYPES } from '../kubernetes/kinds.js';
import { isTerminating, pin, resourceName, type Address, type LiveObject } from '../kubernetes/objects.js';
import type { ClusterSnapshot } from '../kubernetes/snapshot.js';
import { SECOND } from '../text/duration.js';
import type { Member } from './membership.js';
import type { NextAction } from './next-action.js';
import type { Probe, RoundPosition, RoundRequest } from './rounds.js';

/** What a round knows that leaves all its lanes blocked. */
export interface Parked {
  request: RoundRequest;
  discovery: Discovery;
  snapshot: ClusterSnapshot;
  lanes: { position: RoundPosition; members: readonly Member[]; action: NextAction; findings: readonly Finding[] }[];
  refused: { object: LiveObject; obstacle: Obstacle }[];
  /** How long an object may take before it is diagnosed. */
  patienceMs: number;
  now: number;
}

/** A probe, and the answers that say that the obstacle is still there. */
type Test = [Probe, string[]];

interface Choice {
  probes: Probe[];
  /** The objects that the round went by. The probes have to find them as they were. */
  decisive: LiveObject[];
  obstacles: Test[];
}

/** Discovery takes a request more. Probes that only keep the report fresh stop here. */
const MOST_PROBES = 9;
const MOST_PLACES = 3;
const MOST_DRY_RUNS = 5;
const ADMISSION: Obstacle[] = ['webhook-denied', 'webhook-unreachable', 'invalid'];

function versionsOf(objects: readonly Address[]): Probe[] {
  return [...groupBy(objects, ({ type }) => resourceName(type)).values()].flatMap((members): Probe[] => {
    const [{ type }] = members;
    const places = unique(members.map(({ namespace, name }) => namespace ?? name));
    if (places.length > MOST_PLACES) return [{ ask: 'versions', type }];
    return places.map((place) =>
      type.namespaced ? { ask: 'versions', type, namespace: place } : { ask: 'version', object: { type, name: place } },
    );
  });
}

function dryRunOf(object: LiveObject): Probe {
  const ask = isTerminating(object) ? 'patch' : 'delete';
  return { ask, object: { ...pin(object), resourceVersion: object.resourceVersion } };
}

function testOf({ why, resource, namespace }: ReadFailure, discovery: Discovery): Test | undefined {
  const type = discovery.types.find((served) => resourceName(served.type) === resource)?.type;
  if (!type) return why === 'unavailable' ? [{ ask: 'discovery' }, [resource]] : undefined;
  return [{ ask: 'count', type, namespace }, ['forbidden', 'conversion-unreachable', 'invalid']];
}

/** Whether the verdict may change though no object does: time has yet to tell, or only a round can. */
function isUnsettled({ position, action, members, findings }: Parked['lanes'][number], parked: Parked): boolean {
  const causes = findings.filter(({ cause }) => cause !== 'stalled');
  const explained = new Set(causes.flatMap(({ subject, holdsUp }) => [subject, ...holdsUp]).map(({ uid }) => uid));
  const isLockedOut = (uid: string): boolean => findings.some((one) => one.subject.uid === uid && one.controller);
  const hasTimeLeft = ({ uid, deletedAt }: LiveObject): boolean =>
    !explained.has(uid) &&
    parked.now < (deletedAt ? Date.parse(deletedAt) : (position.progressAt ?? parked.now)) + parked.patienceMs + SECOND;
  return (
    // A controller's rights, or the worker's, can come back through any role.
    findings.some(
      ({ cause, subject }) => cause === 'recreated' || (cause === 'forbidden' && isLockedOut(subject.uid)),
    ) ||
    action.swept.length > 0 ||
    action.violations.some(({ guard }) => guard === 'not-expired' || guard === 'unreadable') ||
    [...action.awaited, ...members.map(({ object }) => object).filter(isTerminating)].some(hasTimeLeft)
  );
}

/** The few requests whose answers say whether a new round could find anything new. Undefined if none can. */
export function chooseProbes(parked: Parked): Choice | undefined {
  const { request, discovery, snapshot, lanes, refused } = parked;
  if (lanes.some((lane) => isUnsettled(lane, parked))) return undefined;
  const findings = lanes.flatMap((lane) => lane.findings);
  const decisive = uniqueByUid([
    ...findings.flatMap(({ subject }) => snapshot.find(subject.uid) ?? []),
    ...lanes.flatMap(({ position, action, members }) => {
      const home = request.plan.lanes[position.lane]?.namespace;
      const due = members.filter(({ object, wave }) => (home ? object.uid === home.uid : wave <= position.wave));
      const guarded = action.violations.map(({ subject }) => subject);
      return [...action.awaited, ...action.unapproved, ...guarded, ...due.map(({ object }) => object)];
    }),
  ]);

  const roots = uniqueBy(findings, ({ root }) => root);
  const intercepted = findings
    .filter(({ cause }) => cause.startsWith('webhook'))
    .flatMap(({ subject, related = [] }) => [...related, subject].flatMap(({ uid }) => snapshot.find(uid) ?? []))
    .filter((object) => !isWebhook(object.type) && !refused.some((one) => one.object === object));
  const turnedDown = [
    ...refused.map(({ object, obstacle }) => ({ object, answers: [obstacle] })),
    ...uniqueByUid(intercepted).map((object) => ({ object, answers: ADMISSION })),
  ];
  // A lane needs every obstacle gone, so among many, one of each kind and namespace stands for the rest.
  const tried = uniqueBy(turnedDown, ({ object: { type, namespace, uid } }) =>
    turnedDown.length <= MOST_DRY_RUNS ? uid : [resourceName(type), namespace].join(),
  );
  const unreadable = uniqueBy(
    lanes.flatMap(({ action }) => action.readFailures.slice(0, 1)),
    ({ resource, namespace }) => [resource, namespace].join(),
  );
  const tests = [
    ...tried.map(({ object, answers }): Test => [dryRunOf(object), answers]),
    ...unreadable.map((readFailure) => testOf(readFailure, discovery)),
  ];
  const obstacles = tests.filter((test) => test !== undefined);
  if (obstacles.length < tests.length) return undefined;

  const unread = findings.map(({ subject }) => subject).filter(({ uid }) => !snapshot.find(uid));
  const needed = [...versionsOf([...decisive, ...unread]), ...obstacles.map(([probe]) => probe)];
  return {
    probes: [...needed, ...evidenceProbes(roots, discovery).slice(0, Math.max(0, MOST_PROBES - needed.length))],
    decisive,
    obstacles,
  };
}

function isWebhook({ group }: LiveObject['type']): boolean {
  return group === TYPES.validatingWebhooks.group;
}

/** For what the report says of controllers and holders, on which a person may decide. */
function evidenceProbes(findings: readonly Finding[], discovery: Discovery): Probe[] {
  const named = uniqueByUid(
    findings.flatMap(({ controller, related = [] }) => [
      ...(controller?.workload ? [controller.workload] : []),
      ...related,
    ]),
  ).flatMap(({ apiVersion, kind, namespace, name }): Probe[] => {
    const type = declaredType(discovery, apiVersion, kind);
    // A worker that may diagnose may list, and need not be allowed to get.
    return type ? [{ ask: 'versions', type, namespace, fieldSelector: `metadata.name=${name}` }] : [];
  });
  const controlled = findings.filter(({ controller }) => controller);
  const missing = controlled.some(({ controller }) => !controller?.workload)
    ? [TYPES.deployment, TYPES.statefulSet]
    : [];
  const places = unique(controlled.map(({ subject }) => subject.namespace ?? 'default'));
  return [
    ...missing.map((type): Probe => ({ ask: 'count', type })),
    ...named,
    ...(controlled[0] ? [TYPES.validatingWebhooks, TYPES.mutatingWebhooks] : []).map((type): Probe => ({
      ask: 'count',
      type,
    })),
    ...places.map((namespace): Probe => ({
      ask: 'versions',
      type: TYPES.event,
      namespace,
      fieldSelector: 'type=Warning',
    })),
  ];
}
