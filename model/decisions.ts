import { holdsEverything, type Blocker } from './blockers.js';
import { unique } from './collections.js';
import { isProtective, whyNotReleasable } from './finalizers.js';
import { describe } from './objects.js';
import type { Claim, DecisionName } from './report.js';
import { clip, listSome } from './text.js';

/** The JSON object that a signal or update carries. */
export interface DecisionInput {
  reason?: string;
  by?: string;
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
}

const FIELDS: Record<DecisionName, (keyof DecisionInput)[]> = {
  retry: ['uid', 'seen'],
  release: ['finalizer', 'uid', 'podUid', 'seen'],
  skip: ['uid', 'seen'],
  approve: ['plan'],
  abort: [],
};

/** Reads whatever a sender put in a signal. Returns what is wrong with it as text. */
function readInput(name: DecisionName, args: readonly unknown[]): DecisionInput | string {
  const [raw] = args;
  if (args.length > 1) return `${name} takes one JSON object, and got ${args.length} inputs.`;
  if (raw === undefined || raw === null || raw === '') return {};
  // Where no input is needed, plain text can only be a reason, and an abort must not fail on its form.
  if (typeof raw === 'string' && (name === 'abort' || name === 'retry')) return { reason: raw };
  if (typeof raw !== 'object' || Array.isArray(raw)) return `${name} takes one JSON object, such as {"reason": "…"}.`;
  const allowed: string[] = ['reason', 'by', ...FIELDS[name]];
  for (const [key, value] of Object.entries(raw)) {
    // A misspelt "uid" must not widen a decision to every blocker.
    if (!allowed.includes(key)) return `${name} has no field "${clip(key, 40)}". It takes ${allowed.join(', ')}.`;
    if (typeof value !== 'string') return `"${key}" must be a string.`;
    if (value.trim() === '' && key !== 'by' && key !== 'reason') return `"${key}" is empty.`;
    if (key === 'seen' && Number.isNaN(Date.parse(value))) return '"seen" must be a time, as in a blocker\'s "since".';
  }
  return raw;
}

function summarise(blockers: readonly Blocker[]): string {
  const lines = blockers.map(({ cause, object, finalizer }) => `${describe(object)} (${finalizer ?? cause})`);
  return blockers.length === 0 ? 'Nothing is reported as blocked.' : `Blocked now: ${listSome(unique(lines), 3)}.`;
}

function selectRelease({ finalizer, uid, podUid }: DecisionInput, blockers: readonly Blocker[]): Blocker[] | string {
  if (podUid !== undefined) {
    if (finalizer !== undefined || uid !== undefined) return 'A release names a finalizer or a podUid, not both.';
    const pods = blockers.filter(({ cause, object }) => cause === 'node-unreachable' && object.uid === podUid);
    return pods.length > 0 ? pods : `No pod with that UID is reported as stuck on a node. ${summarise(blockers)}`;
  }
  if (finalizer === undefined) return 'A release needs "finalizer" or "podUid".';
  const objection = whyNotReleasable(finalizer);
  if (objection !== undefined) return `${objection} ${summarise(blockers)}`;
  const held = blockers.filter((one) => isReleasable(one, finalizer) && (uid === undefined || one.object.uid === uid));
  const scope = uid === undefined ? 'No reported blocker' : 'No reported blocker with that UID';
  return held.length > 0 ? held : `${scope} is waiting on the finalizer ${finalizer}. ${summarise(blockers)}`;
}

export function isReleasable(blocker: Pick<Blocker, 'finalizer' | 'mayLeak'>, finalizer: string): boolean {
  return blocker.finalizer === finalizer && blocker.mayLeak !== undefined && !isProtective(finalizer);
}

/** Binds a signal to the blockers reported at this moment, or says why not. It never throws. */
export function judgeDecision(name: DecisionName, args: readonly unknown[], situation: Situation): Decision | string {
  const input = readInput(name, args);
  if (typeof input === 'string') return input;
  if (situation.ending) return 'The teardown is already ending.';
  const reason = clip(input.reason?.trim() ?? '', 500);
  const claim = { by: clip(input.by?.trim() ?? '', 120) || 'unknown', at: situation.now, ...(reason && { reason }) };
  if ((name === 'release' || name === 'skip') && !reason) return `${name} needs a "reason".`;

  const { uid, seen } = input;
  const waitsForApproval = situation.blockers.some(({ cause }) => cause === 'approval-needed');
  const visible = situation.blockers.filter(
    ({ since = '' }) => seen === undefined || Date.parse(since) <= Date.parse(seen),
  );
  switch (name) {
    case 'abort':
    case 'retry':
      return { ...claim, action: name };
    case 'approve':
      if (!waitsForApproval) return 'No plan is waiting for approval.';
      if (input.plan !== situation.plan)
        return `approve needs "plan" to be the digest of the waiting plan, ${situation.plan}.`;
      return { ...claim, action: name, plan: situation.plan };
    case 'skip': {
      if (situation.blockers.some(holdsEverything))
        return 'This holds up the whole teardown and cannot be skipped. Resolve it or abort.';
      const blockers = visible.filter(({ object }) => uid === undefined || object.uid === uid);
      if (blockers.length === 0) return `There is no such blocker to skip. ${summarise(situation.blockers)}`;
      return {
        ...claim,
        action: name,
        blockers,
        narrowed: uid !== undefined || visible.length < situation.blockers.length,
      };
    }
    case 'release': {
      const blockers = selectRelease(input, visible);
      if (typeof blockers === 'string') return blockers;
      const narrowed = (uid ?? input.podUid) !== undefined || visible.length < situation.blockers.length;
      return { ...claim, action: name, finalizer: input.finalizer, blockers, narrowed };
    }
  }
}
