import { plural } from '../text/text.js';

export const DECISIONS = ['retry', 'release', 'skip', 'approve', 'abort'] as const;
export type DecisionName = (typeof DECISIONS)[number];

/** Who claimed to ask, when and why. Nothing here is authenticated. */
export interface Claim {
  by: string;
  /** The Kubernetes identity that the sender's command saw. */
  user?: string;
  at: string;
  reason?: string;
}

export function nameClaimant({ by, user }: Claim): string {
  return user === undefined ? by : `${user} (${by})`;
}

export interface DecisionRecord extends Claim {
  /** Those that begin with `allow-` record what a command confirmed with a flag. */
  action: DecisionName | 'allow-release' | 'allow-unverified' | 'allow-arrivals' | 'allow-outside-users';
  finalizer?: string;
  plan?: string;
  /** The objects that it took effect on. `count` is larger when they were too many to list. */
  uids: string[];
  count: number;
  mayLeak?: string;
}

export function decisionLine(decision: DecisionRecord): string {
  const { action, finalizer, count, reason } = decision;
  const what = [action, finalizer, count > 0 && `on ${plural(count, 'object')}`].filter(Boolean).join(' ');
  return `Decided: ${what}, by ${nameClaimant(decision)}${reason ? `: ${reason}` : ''}`;
}

const MOST_UIDS = 1500;
const MOST_RETRIES = 10;
const MOST_DECISIONS = 200;
const OTHERS = {
  by: 'several',
  user: undefined,
  reason: 'More decisions than a receipt can list. The history has each one.',
};

/** Adds a decision while keeping the receipt small enough for one payload. The history keeps every detail. */
export function recordDecision({ decisions }: { decisions: DecisionRecord[] }, decided: DecisionRecord): void {
  const repeats = decided.action === 'release' || decided.action === 'skip';
  const folded = repeats && decisions.length >= MOST_DECISIONS;
  const record = folded ? { ...decided, ...OTHERS } : decided;
  const room = Math.max(0, MOST_UIDS - decisions.reduce((sum, { uids }) => sum + uids.length, 0));
  // One release can take several batches.
  const likeness = ({ action, by, user, reason, finalizer, at }: DecisionRecord): string =>
    JSON.stringify([action, by, user, reason, finalizer, folded || at]);
  const earlier = repeats ? decisions.findLast((other) => likeness(other) === likeness(record)) : undefined;
  if (earlier) {
    earlier.uids.push(...record.uids.slice(0, room));
    earlier.count += record.count;
    return;
  }
  decisions.push({ ...record, uids: record.uids.slice(0, Math.max(1, room)) });
  const [oldestRetry, ...laterRetries] = decisions.filter(({ action }) => action === 'retry');
  if (oldestRetry && laterRetries.length >= MOST_RETRIES) decisions.splice(decisions.indexOf(oldestRetry), 1);
}
