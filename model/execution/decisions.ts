import { unique } from '../collections.js';
import { holdsEverything, isSkippable, type Blocker } from '../diagnosis/blockers.js';
import { guardedOutside, isNeverReleased, whyNotReleasable } from '../kubernetes/finalizers.js';
import { describe } from '../kubernetes/objects.js';
import type { Claim, DecisionName } from '../report/decision-record.js';
import { clip, listSome, plural } from '../text/text.js';
import { isPlaceholder, PLACEHOLDER_ADVICE } from './placeholders.js';

/** The JSON object that a signal or update carries. */
export interface DecisionInput {
  reason?: string;
  by?: string;
  user?: string;
  finalizer?: string;
  uid?: string;
  podUid?: string;
  plan?: string;
  /** Leaves out blockers first reported after this time, which the sender cannot have seen. */
  seen?: string;
}

export type Decision = Claim &
  (
    | { action: 'retry' }
    | { action: 'abort' }
    | { action: 'approve'; plan: string }
    /** `narrowed`: only these blockers are meant, and none that the report had no room for. */
    | { action: 'skip'; blockers: Blocker[]; narrowed: boolean }
    /** Without a finalizer, it force-deletes a pod. */
    | { action: 'release'; finalizer?: string; blockers: Blocker[]; narrowed: boolean }
  );

export type Answer = { accepted: true; message: string } | { accepted: false; message: string };

export interface Situation {
  blockers: readonly Blocker[];
  /** The short digest of the plan. */
  plan: string;
  ending: boolean;
  now: string;
  /** Asked only of a reason that is a placeholder, which an old history may have accepted. */
  refusesPlaceholder?: () => boolean;
}

/** Stands for a payload that no converter could read. */
export const UNDECODABLE = Symbol('undecodable');

const CLAIM = ['reason', 'by', 'user'];
const FIELDS: Record<Exclude<DecisionName, 'abort'>, (keyof DecisionInput)[]> = {
  retry: ['uid', 'seen'],
  release: ['finalizer', 'uid', 'podUid', 'seen'],
  skip: ['uid', 'seen'],
  approve: ['plan'],
};

/** The `seen` of a decision on these blockers. However late it arrives, it reaches only what was reported then. */
export function seenUpTo(name: DecisionName, blockers: readonly Blocker[]): string | undefined {
  if (name !== 'release' && name !== 'skip') return undefined;
  return blockers.reduce((latest, { since = '' }) => (since > latest ? since : latest), new Date(0).toISOString());
}

/** The digests that an `approve` can name: the plan's own, or one that stands for arrivals. */
export function waitingPlans({ blockers, plan }: Pick<Situation, 'blockers' | 'plan'>): string[] {
  return unique(blockers.filter(({ cause }) => cause === 'approval-needed').map((blocker) => blocker.plan ?? plan));
}

function isJsonObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !ArrayBuffer.isView(value);
}

/** The sender of a plain signal hears no answer, so an abort that failed on its form would leave the deletion running. */
function readAbort([raw]: readonly unknown[]): DecisionInput {
  const fields = Object.entries(isJsonObject(raw) ? raw : { reason: raw });
  return Object.fromEntries(fields.filter(([key, value]) => CLAIM.includes(key) && typeof value === 'string'));
}

/** Reads whatever a sender put in a signal. Returns what is wrong with it as text. */
function readInput(name: DecisionName, args: readonly unknown[]): DecisionInput | string {
  if (name === 'abort') return readAbort(args);
  const [raw] = args;
  if (args.length > 1) return `${name} takes one JSON object, and got ${args.length} inputs.`;
  if (raw === undefined || raw === null || raw === '') return {};
  // Where no input is needed, plain text can only be a reason.
  if (typeof raw === 'string' && name === 'retry') return { reason: raw };
  if (raw === UNDECODABLE) return `${name} takes one JSON object, and its input could not be decoded.`;
  if (!isJsonObject(raw)) return `${name} takes one JSON object, such as {"reason": "…"}.`;
  const allowed = [...CLAIM, ...FIELDS[name]];
  for (const [key, value] of Object.entries(raw).filter((field) => field[1] !== undefined)) {
    // A misspelt "uid" must not widen a decision to every blocker.
    if (!allowed.includes(key)) return `${name} has no field "${clip(key, 40)}". It takes ${allowed.join(', ')}.`;
    if (typeof value !== 'string') return `"${key}" must be a string.`;
    if (value.trim() === '' && !CLAIM.includes(key)) return `"${key}" is empty.`;
    if (key === 'seen' && Number.isNaN(Date.parse(value))) return '"seen" must be a time, as in a blocker\'s "since".';
  }
  return raw;
}

function summarise(blockers: readonly Blocker[]): string {
  const lines = blockers.map(({ cause, object, finalizer }) => `${describe(object)} (${finalizer ?? cause})`);
  return blockers.length === 0 ? 'Nothing is reported as blocked.' : `Blocked now: ${listSome(unique(lines), 3)}.`;
}

function selectRelease(
  { finalizer, uid, podUid }: DecisionInput,
  blockers: readonly Blocker[],
  state: () => string,
): Blocker[] | string {
  if (podUid !== undefined) {
    if (finalizer !== undefined || uid !== undefined) return 'A release names a finalizer or a podUid, not both.';
    const pods = blockers.filter(({ cause, object }) => cause === 'node-unreachable' && object.uid === podUid);
    return pods.length > 0 ? pods : `No pod with that UID is reported as stuck on a node. ${state()}`;
  }
  if (finalizer === undefined) return 'A release needs "finalizer" or "podUid".';
  const whyNot = whyNotReleasable(finalizer);
  if (whyNot !== undefined) return `${whyNot} ${state()}`;
  const held = blockers.filter((one) => isReleasable(one, finalizer) && (uid === undefined || one.object.uid === uid));
  const barred = blockers.find((one) => one.finalizer === finalizer && (uid ?? one.object.uid) === one.object.uid);
  if (held.length === 0 && barred)
    return `${finalizer} may not be released from ${describe(barred.object)}. ${barred.evidence[0] ?? barred.message}`;
  const scope = uid === undefined ? 'No reported blocker' : 'No reported blocker with that UID';
  return held.length > 0 ? held : `${scope} is waiting on the finalizer ${finalizer}. ${state()}`;
}

export function isReleasable(blocker: Pick<Blocker, 'finalizer' | 'mayLeak'>, finalizer: string): boolean {
  return blocker.finalizer === finalizer && blocker.mayLeak !== undefined && !isNeverReleased(finalizer);
}

/** Binds a signal to the blockers reported at this moment, or says why not. It never throws. */
export function judgeDecision(name: DecisionName, args: readonly unknown[], situation: Situation): Decision | string {
  const input = readInput(name, args);
  if (typeof input === 'string') return input;
  if (situation.ending) return 'The teardown is already ending.';
  const reason = clip(input.reason?.trim() ?? '', 500);
  const user = clip(input.user?.trim() ?? '', 200);
  const claim = {
    by: clip(input.by?.trim() ?? '', 120) || 'unknown',
    ...(user && { user }),
    at: situation.now,
    ...(reason && { reason }),
  };
  if ((name === 'release' || name === 'skip') && !reason) return `${name} needs a "reason".`;
  if (name !== 'abort' && isPlaceholder(reason) && situation.refusesPlaceholder?.())
    return `The reason "${clip(reason, 40)}" ${PLACEHOLDER_ADVICE}`;

  const { uid, seen } = input;
  const waiting = waitingPlans(situation);
  const visible = situation.blockers.filter(
    ({ since = '' }) => seen === undefined || Date.parse(since) <= Date.parse(seen),
  );
  const unseen = visible.length < situation.blockers.length;
  const state = (): string =>
    `${unseen ? 'The blockers have changed since this was sent. ' : ''}${summarise(situation.blockers)}`;
  const named = visible.filter(({ object }) => uid === undefined || object.uid === uid);
  switch (name) {
    case 'abort':
      return { ...claim, action: name };
    case 'retry':
      if (uid !== undefined && named.length === 0) return `There is no such blocker to retry. ${state()}`;
      return { ...claim, action: name };
    case 'approve':
      if (waiting.length === 0) return 'No plan is waiting for approval.';
      if (input.plan === undefined || !waiting.includes(input.plan))
        return `approve needs "plan" to be the digest of the waiting plan, ${waiting.join(' or ')}.`;
      return { ...claim, action: name, plan: input.plan };
    case 'skip':
      if (situation.blockers.some(holdsEverything))
        return 'This holds up the whole teardown and cannot be skipped. Resolve it or abort.';
      if (named.length === 0) return `There is no such blocker to skip. ${state()}`;
      if (!named.some(isSkippable))
        return 'Requests that the API server fails cannot be skipped. Resolve that or abort.';
      return { ...claim, action: name, blockers: named.filter(isSkippable), narrowed: uid !== undefined || unseen };
    case 'release': {
      const blockers = selectRelease(input, visible, state);
      if (typeof blockers === 'string') return blockers;
      const narrowed = (uid ?? input.podUid) !== undefined || unseen;
      return { ...claim, action: name, finalizer: input.finalizer, blockers, narrowed };
    }
  }
}

export function describeAcceptance(decision: Decision): string {
  switch (decision.action) {
    case 'retry':
      return 'Trying again now.';
    case 'abort':
      return 'Aborting. Nothing more is started.';
    case 'approve':
      return `Plan ${decision.plan} is approved.`;
    case 'skip':
      return `Skipping ${decision.narrowed ? plural(decision.blockers.length, 'blocker') : 'all that is blocked'}.`;
    case 'release':
      if (decision.finalizer === undefined) return 'Force-deleting the pod.';
      return `Removing ${decision.finalizer} from ${decision.narrowed || guardedOutside(decision.finalizer) ? plural(decision.blockers.length, 'object') : 'the objects that it blocks'}.`;
  }
}
