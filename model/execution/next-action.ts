import { unique } from '../collections.js';
import type { ReadFailure } from '../kubernetes/failures.js';
import { hasThirdPartyFinalizer } from '../kubernetes/finalizers.js';
import { is, isNamespace, isWorkload, TYPES } from '../kubernetes/kinds.js';
import { isTerminating, type LiveObject } from '../kubernetes/objects.js';
import type { GuardViolation } from '../plan/guards.js';
import type { Lane, NextWave } from '../plan/plan.js';
import { annotatedWave, WAVES } from '../plan/waves.js';
import { countKinds } from '../text/text.js';
import type { Member } from './membership.js';

/** Where the workflow says that a lane stands. */
export interface LanePosition {
  lane: number;
  wave: number;
  /** This wave has been acted on before. */
  revisit: boolean;
  /** Objects that appeared in a finished wave may be deleted once more. */
  maySweep: boolean;
  /** The server accepted the deletion of the lane's namespace. */
  accepted: boolean;
}

export interface NextAction {
  /** Deleted first, when the time has come for it. */
  namespace?: LiveObject;
  due: Member[];
  /** What must be gone before the lane goes on. */
  awaited: LiveObject[];
  /** Where the lane goes then. Unset when it is finished. */
  next?: NextWave;
  /** Set once the namespace is on its way out: the earliest wave that still needs a controller, or the last. */
  at?: NextWave;
  swept: LiveObject[];
  violations: GuardViolation[];
  recreated: LiveObject[];
  /** The arrivals for whose approval the lane waits. */
  unapproved: LiveObject[];
  readFailures: ReadFailure[];
}

export interface LaneView {
  lane: Lane;
  position: LanePosition;
  members: readonly Member[];
  /** The members that wait for another object. */
  held: ReadonlySet<LiveObject>;
  /** All that the members up to this wave wait for, in whichever lane, except an arrival's owners. */
  holders: ReadonlySet<LiveObject>;
  /** Something other than an owner still needs a member, so the namespace may not take that along. */
  isNeeded: boolean;
  violations: readonly GuardViolation[];
  /** The arrivals that need approval, by namespace, with all whose deletion would take them along. */
  unapproved?: readonly { arrivals: LiveObject[]; stops: LiveObject[] }[];
  /** The read failures that bear on this lane and that nobody accepted. */
  readFailures: readonly ReadFailure[];
  /** Planned objects whose state could not be read. */
  unknown: readonly { wave: number; readFailure: ReadFailure }[];
}

export const NO_ACTION: NextAction = {
  due: [],
  awaited: [],
  swept: [],
  violations: [],
  recreated: [],
  unapproved: [],
  readFailures: [],
};

function waveAt(wave: number, members: readonly Member[]): NextWave {
  return { wave, counts: countKinds(members.filter((member) => member.wave === wave).map(({ object }) => object)) };
}

function waveAfter(wave: number, members: readonly Member[]): NextWave | undefined {
  const lowest = members.reduce((low, member) => (member.wave > wave ? Math.min(low, member.wave) : low), Infinity);
  return lowest === Infinity ? undefined : waveAt(lowest, members);
}

function objectsIn(members: readonly Member[]): LiveObject[] {
  return members.map(({ object }) => object);
}

/** What one lane does now, from a fresh reading. */
export function decideNextAction(view: LaneView): NextAction {
  const namespace = view.members.find(({ object }) => object.uid === view.lane.namespace?.uid)?.object;
  // Once a namespace is on its way out, its own disappearance is the proof.
  const proofToCome = view.lane.namespace && (!namespace || isTerminating(namespace));
  const unknown = proofToCome ? [] : view.unknown;
  const { wave } = view.position;
  const decided = decideAmongKnown(view);
  const action = { ...decided, due: decided.due.filter(({ awaited }) => !awaited) };
  const reached = unknown.filter((object) => object.wave <= wave || action.namespace);
  if (reached.length > 0) {
    const due = action.namespace ? [] : action.due;
    return {
      ...action,
      namespace: undefined,
      due,
      awaited: objectsIn(due),
      readFailures: unique(reached.map(({ readFailure }) => readFailure)),
    };
  }
  const firstUnknown = unknown.reduce((low, object) => Math.min(low, object.wave), Infinity);
  return firstUnknown < (action.next?.wave ?? Infinity)
    ? { ...action, next: { wave: firstUnknown, counts: {} } }
    : action;
}

function decideAmongKnown(view: LaneView): NextAction {
  const { lane, position } = view;
  const namespace = view.members.find(({ object }) => object.uid === lane.namespace?.uid)?.object;
  const members = view.members.filter(
    ({ object, left, awaited }) => !left && (awaited || !isNamespace(object) || object === namespace),
  );
  const contents = members.filter(({ object }) => object !== namespace);
  if (namespace && isTerminating(namespace)) return finishNamespace(namespace, contents);

  const again = { ...NO_ACTION, next: waveAt(position.wave, members) };
  const uids = new Set(
    view.members.filter(({ wave }) => lane.namespace ?? wave <= position.wave).map(({ object }) => object.uid),
  );
  const violations = view.violations.filter(
    ({ stops, onlyWarns }) => !onlyWarns && stops.some(({ uid }) => uids.has(uid)),
  );
  // A namespace that may not go is not emptied either.
  if (lane.namespace && violations.length > 0) return { ...again, violations };
  const readFailures =
    members.length === 0
      ? []
      : view.readFailures.filter((readFailure) => holdsBack(readFailure, position.wave, !!lane.namespace));
  if (readFailures.some(({ why }) => why !== 'unavailable')) return { ...again, readFailures };

  // A CRD would take along the instances that could not be listed.
  const crds = contents.filter(
    ({ object, wave }) => is(object, TYPES.crd) && wave <= position.wave && !isTerminating(object),
  );
  const hiding = view.readFailures.filter(({ resource }) => crds.some(({ object }) => object.name === resource));
  if (hiding.length > 0) return { ...again, readFailures: hiding };

  const stopped = new Set(violations.flatMap(({ stops }) => stops));
  const reached = contents.filter(({ wave, object }) => wave <= position.wave && !stopped.has(object));
  // Whatever else holds the lane back must not hide a deletion that has begun and does not end.
  const begun = objectsIn(reached).filter(isTerminating);
  const unapproved = (view.unapproved ?? []).flatMap(({ arrivals, stops }) =>
    stops.some(({ uid }) => uids.has(uid)) ? arrivals : [],
  );
  if (unapproved.length > 0) return { ...again, awaited: begun, unapproved, violations };
  const comebacks = lane.namespace ? findComebacks(view, reached) : [];
  if (comebacks.some(({ object }) => !view.held.has(object))) {
    if (!position.maySweep) return { ...again, awaited: begun, recreated: objectsIn(comebacks) };
    const due = unique([...comebacks, ...reached.filter(({ object }) => view.holders.has(object))]);
    return { ...again, due, awaited: unique([...begun, ...objectsIn(due)]), swept: objectsIn(comebacks) };
  }
  const overdue = reached.filter(
    ({ wave, object, arrived }) =>
      wave < position.wave &&
      (hasThirdPartyFinalizer(object) || view.holders.has(object)) &&
      (lane.namespace ?? !arrived),
  );
  if (overdue.some(({ object }) => hasThirdPartyFinalizer(object)))
    return { ...again, due: overdue, awaited: unique([...begun, ...objectsIn(overdue), ...view.holders]), violations };

  if (namespace && position.wave >= WAVES.configuration && !view.isNeeded && !contents.some(needsOwnTurn)) {
    if (readFailures.length === 0) return { ...finishNamespace(namespace, contents), namespace };
    return { ...again, due: contents, awaited: objectsIn(contents), readFailures };
  }
  const next =
    waveAfter(position.wave, members) ?? (namespace && waveAt(Math.max(WAVES.namespace, position.wave), members));
  // Outside a planned namespace nobody confirmed a later arrival. The garbage collector takes it, and we only wait.
  const due = reached.filter(({ arrived }) => lane.namespace ?? !arrived);
  return {
    ...NO_ACTION,
    due,
    awaited: unique([...objectsIn(reached), ...view.holders]),
    violations,
    ...(next && { next }),
  };
}

/** Whether an object rules out deleting its namespace at once. */
function needsOwnTurn({ object, wave }: Member): boolean {
  return wave !== WAVES.configuration || object.finalizers.length > 0 || annotatedWave(object) !== undefined;
}

function holdsBack({ why }: ReadFailure, wave: number, isWholeNamespace: boolean): boolean {
  switch (why) {
    case 'forbidden':
    case 'unserved':
      return true;
    // Conversion only fails where there are objects to convert, and they may need the controllers that go next.
    case 'conversion':
      return isWholeNamespace && wave >= WAVES.providers;
    case 'unavailable':
      return isWholeNamespace && wave >= WAVES.configuration;
  }
}

function findComebacks({ position, members, holders }: LaneView, reached: readonly Member[]): Member[] {
  const mayBeMaker = ({ object, wave, arrived }: Member): boolean =>
    !arrived && wave >= position.wave && isWorkload(object);
  const makersAreGone = position.wave > WAVES.workloads && !members.some(mayBeMaker);
  return reached.filter(({ object, wave, arrived, awaited }) => {
    const waveWasDone = wave < position.wave || position.revisit;
    if (!arrived || awaited || !waveWasDone || wave >= WAVES.configuration || isTerminating(object)) return false;
    // Whatever makes it may be among the workloads, so those go first unless the object needs them.
    return makersAreGone || hasThirdPartyFinalizer(object) || holders.has(object);
  });
}

/** The namespace controller deletes everything in the end. We only go ahead of it, in order. */
function finishNamespace(namespace: LiveObject, contents: readonly Member[]): NextAction {
  const held = contents.filter(({ object }) => hasThirdPartyFinalizer(object));
  const upTo = held.reduce((low, { wave }) => Math.min(low, wave), Infinity);
  const at = held.length > 0 ? waveAt(upTo, held) : { wave: WAVES.namespace, counts: { Namespace: 1 } };
  return {
    ...NO_ACTION,
    due: contents.filter(({ wave }) => wave <= upTo),
    awaited: [namespace, ...objectsIn(contents.filter(({ awaited }) => awaited))],
    at,
  };
}
