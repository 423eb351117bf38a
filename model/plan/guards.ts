import { reachable } from '../collections.js';
import { compileNameGlob } from '../config/glob.js';
import { findDiskViolations } from '../impact/disks.js';
import type { BlindSpot } from '../impact/blind-spots.js';
import { describeUses, type Use } from '../impact/users.js';
import { holdsData, homeOf, is, isNamespace, spellingsOf, TYPES } from '../kubernetes/kinds.js';
import { isMarkedProtected, keepMarkerOf, noRecreateMarkerOf, PROTECT } from '../kubernetes/markers.js';
import { describe, isTerminating, refOf, serverUid, type LiveObject, type ObjectRef } from '../kubernetes/objects.js';
import { cascadeParents, cascadeOf, type ClusterSnapshot } from '../kubernetes/snapshot.js';
import { clip } from '../text/text.js';
import { hasExpired } from './expiry.js';
import type { PlanOptions } from './plan.js';

export interface GuardPolicy {
  protectedNamespaces: readonly string[];
  protectedObjects: readonly { kind?: string; namespace?: string; name?: string }[];
  /** Where this process itself runs. */
  ownNamespace?: string;
  overrideKeep: boolean;
  maxObjects?: number;
  /** Objects that are to go only for as long as they are still expired. */
  expiring?: PlanOptions['expiring'];
  spareData?: boolean;
  /** The UID of the object that is deleted in order to be created again. */
  recreating?: string;
  order?: PlanOptions['order'];
}

export type GuardName =
  | 'built-in-namespace'
  | 'own-namespace'
  | 'configured'
  | 'protect-marker'
  | 'keep-marker'
  | 'holds-data'
  | 'already-open'
  | 'outside-instances'
  | 'outside-backend'
  | 'outside-inventory'
  | 'outside-users'
  | 'unreclaimable'
  | 'max-objects'
  | 'unreadable'
  | 'caller-forbidden'
  | 'server-dry-run'
  | 'bad-annotation'
  | 'not-expired'
  | 'empty-source'
  | 'unreadable-source'
  | 'changed-source'
  | 'prune-threshold'
  | 'unsealed'
  | 'stale-plan'
  | 'edited-plan'
  | 'other-cluster'
  | 'still-deleting'
  | 'unconfirmed';

/** A guard saying no. */
export interface Refusal {
  guard: GuardName;
  message: string;
  /** The object that must not go, or must not be broken. */
  object?: ObjectRef;
}

export interface GuardViolation {
  guard: GuardName;
  message: string;
  subject: LiveObject;
  /** The objects in scope that may not be deleted because of the subject. */
  stops: LiveObject[];
  /** Set when the namespace is Terminating: holding back would save nothing. */
  onlyWarns: boolean;
}

const BUILT_IN_NAMESPACES = new Set(['default', 'kube-system', 'kube-public', 'kube-node-lease']);

type Verdict = { guard: GuardName; why: string } | undefined;

function matcher(pattern: string | undefined): (values: string[]) => boolean {
  if (pattern === undefined) return () => true;
  const matches = compileNameGlob(pattern);
  return (values) => values.some((value) => value !== '' && matches(value));
}

/** Judges an object on its own marks, without regard to what it would take along. */
export function createGuardCheck(policy: GuardPolicy): (object: LiveObject) => Verdict {
  const patterns = [...policy.protectedNamespaces.map((namespace) => ({ namespace })), ...policy.protectedObjects].map(
    (pattern: GuardPolicy['protectedObjects'][number]) => ({
      text: JSON.stringify(pattern),
      kind: matcher(pattern.kind),
      namespace: matcher(pattern.namespace),
      name: matcher(pattern.name),
    }),
  );
  return (object) => {
    if (isNamespace(object) && BUILT_IN_NAMESPACES.has(object.name)) {
      return { guard: 'built-in-namespace', why: 'is built into Kubernetes' };
    }
    if (isNamespace(object) && object.name === policy.ownNamespace) {
      return { guard: 'own-namespace', why: 'is where the worker itself runs' };
    }
    const pattern = patterns.find(
      ({ kind, namespace, name }) =>
        kind(spellingsOf(object.type)) && namespace([homeOf(object) ?? '']) && name([object.name]),
    );
    if (pattern) return { guard: 'configured', why: `matches the configured pattern ${pattern.text}` };
    const { uids = [], spellings = [] } = policy.expiring ?? {};
    if (uids.includes(serverUid(object)) && !isTerminating(object) && !hasExpired(object, spellings, Date.now())) {
      return { guard: 'not-expired', why: 'is no longer marked as expired' };
    }
    if (isMarkedProtected(object)) return { guard: 'protect-marker', why: `is marked ${PROTECT}` };
    if (policy.spareData && holdsData(object)) {
      return { guard: 'holds-data', why: 'loses its data when it is deleted (--allow-data-loss accepts this)' };
    }
    if (policy.overrideKeep) return undefined;
    const marker = keepMarkerOf(object) ?? (object.uid === policy.recreating ? noRecreateMarkerOf(object) : undefined);
    if (marker === undefined) return undefined;
    return { guard: 'keep-marker', why: `is marked "${clip(marker, 120)}" (--override-keep-markers overrides this)` };
  };
}

/** What a search for users found against a plan, less what the caller has accepted. */
export interface OutsideNeeds {
  breaking?: readonly Use[];
  blindSpots?: readonly BlindSpot[];
}

/** Every reason not to delete the objects in `scope`. The planner and each round of deletion ask the same question. */
export function findViolations(
  scope: ReadonlySet<string>,
  snapshot: ClusterSnapshot,
  policy: GuardPolicy,
  { breaking = [], blindSpots = [] }: OutsideNeeds = {},
  isUnshown: Parameters<typeof findDiskViolations>[2] = () => false,
): GuardViolation[] {
  const going = cascadeOf(scope, snapshot, 'possible');
  const judge = createGuardCheck(policy);
  const isDoomed = (object: LiveObject): boolean => {
    const home = snapshot.namespace(homeOf(object));
    return home !== undefined && scope.has(home.uid) && isTerminating(home);
  };
  const withParents = (start: LiveObject[]): LiveObject[] =>
    [...reachable(start, (object) => cascadeParents(object, snapshot, going))].filter(({ uid }) => scope.has(uid));

  const violations: GuardViolation[] = [];
  const object = (guard: GuardName, subject: LiveObject, harmful: LiveObject[], message: string): void => {
    const stops = withParents(harmful);
    if (stops.length > 0) violations.push({ guard, message, subject, stops, onlyWarns: stops.every(isDoomed) });
  };

  for (const subject of snapshot.objects) {
    const verdict = judge(subject);
    if (verdict) {
      const parent = withParents([subject]).findLast((candidate) => candidate !== subject);
      const consequence = parent ? `; deleting ${describe(parent)} would take it along` : '';
      object(verdict.guard, subject, [subject], `${describe(subject)} ${verdict.why}${consequence}`);
    }
  }
  for (const { subject, cause, guard } of findExternalDependants(scope, snapshot, going)) {
    const harm = guard === 'outside-backend' ? 'stays, but is served from' : 'would be deleted with';
    const message = `${describe(subject)} ${harm} ${describe(cause)} (--include-dependants adds it to the plan)`;
    object(guard, subject, [cause], message);
  }
  for (const { user, needed, message } of describeUses(breaking)) {
    const waysOut = '--include-dependants adds the users to the plan, and --allow-outside-users accepts the damage';
    object('outside-users', user, [snapshot.find(needed.uid) ?? needed], `${message} (${waysOut})`);
  }
  for (const { needed, message } of blindSpots) {
    const subject = snapshot.find(needed.uid) ?? needed;
    object('unreadable', subject, [subject], `${message} (--allow-unverified accepts this)`);
  }
  for (const { guard, subject, holder, message } of findDiskViolations(going, snapshot, isUnshown))
    object(guard, subject, [holder], message);
  return violations;
}

interface ExternalDependant {
  guard: 'outside-instances' | 'outside-backend' | 'outside-inventory';
  subject: LiveObject;
  cause: LiveObject;
}

/** What lies outside `scope` and would be destroyed or broken by it. */
export function findExternalDependants(
  scope: ReadonlySet<string>,
  snapshot: ClusterSnapshot,
  going = cascadeOf(scope, snapshot, 'possible'),
): ExternalDependant[] {
  const dependants: ExternalDependant[] = [];
  const goes = (object: LiveObject | undefined): object is LiveObject => !!object && going.has(object.uid);
  for (const subject of snapshot.objects) {
    if (scope.has(subject.uid)) continue;
    const crd = snapshot.crdOf(subject);
    if (goes(crd)) dependants.push({ guard: 'outside-instances', subject, cause: crd });
    // Once its deletion has begun, holding back would save nothing.
    const applier = snapshot.prunersOf(subject).find((one) => goes(one) && !isTerminating(one));
    if (applier && !isTerminating(subject)) dependants.push({ guard: 'outside-inventory', subject, cause: applier });
    const servers = (subject.traits?.backends ?? []).flatMap(({ namespace, name }) => [
      snapshot.namespace(namespace),
      snapshot.contentsOf(namespace).find((object) => is(object, TYPES.service) && object.name === name),
    ]);
    const cause = servers.find(goes);
    if (cause) dependants.push({ guard: 'outside-backend', subject, cause });
  }
  return dependants;
}

export function refusalOf({ guard, message, subject }: GuardViolation): Refusal {
  return { guard, message, object: refOf(subject) };
}

/** A flag can lower a configured limit, and never raise it. */
export function lowestLimit(...limits: (number | undefined)[]): number | undefined {
  const given = limits.filter((limit) => limit !== undefined);
  return given.length > 0 ? Math.min(...given) : undefined;
}

export function checkObjectCount(count: number, limit: number | undefined): Refusal[] {
  if (limit === undefined || count <= limit) return [];
  return [{ guard: 'max-objects', message: `The plan covers ${count} objects, and the limit is ${limit}` }];
}
