import type { CloudResource } from '../cluster/drain.js';
import type { Blocker, Cause } from '../diagnosis/blockers.js';
import type { Unverified } from '../kubernetes/failures.js';
import type { ObjectRef } from '../kubernetes/objects.js';
import type { Refusal } from '../plan/guards.js';
import type { KindCounts } from '../text/text.js';
import type { DecisionRecord } from './decision-record.js';

export const PHASES = ['running', 'blocked', 'clean', 'forced', 'incomplete', 'refused'] as const;
export type Outcome = (typeof PHASES)[number];

export const EXIT_CODES: Record<Outcome, number> = {
  clean: 0,
  forced: 0,
  running: 2,
  blocked: 2,
  refused: 3,
  incomplete: 4,
};

export function isOpen(outcome: Outcome): boolean {
  return outcome === 'running' || outcome === 'blocked';
}

export interface Rejection {
  signal: string;
  at: string;
  why: string;
}

export interface Leftover {
  object: ObjectRef;
  why: string;
  finalizers?: string[];
  /** Set on what was never planned, and existed only for what went: the command that removes it. */
  remove?: string;
}

/** `planned` is the sum of `deleted`, `replaced`, `left` and `unverified` once a teardown has ended. */
export interface Counts {
  planned: number;
  /** Gone, whoever sent the request. */
  deleted: number;
  /** Gone, and a new object has taken the name. */
  replaced: number;
  left: number;
  unverified: number;
  /** Finalizers removed and pods force-deleted. */
  released: number;
  /** Objects that were found in a planned namespace after planning. They are not among the planned. */
  arrived?: number;
  /** Objects that a rule's cleanup changed. They count as planned too. */
  changed?: number;
  /** Resources that a prune never planned, although it might have: in use, or a possible leak. */
  kept?: number;
}

export interface Change {
  object: ObjectRef;
  action: 'deleted' | 'detached' | 'cleared' | 'unbound' | 'suspended';
}

/** How a teardown was asked for. */
export interface Origin {
  /** The Kubernetes identity that the command, the library or the watcher saw. */
  startedBy?: string;
  /** The short digest of the saved plan that it runs. */
  savedPlan?: string;
  /** The files that hold its objects, on the caller's disk or the worker's. */
  backups?: string[];
  /** With --keep-data: the volumes that it has switched to Retain, once it has ended. */
  kept?: Leftover[];
}

export interface Receipt extends Origin {
  counts: Counts;
  decisions: DecisionRecord[];
  leftovers: Leftover[];
  /** The planned objects whose name now belongs to a new object. */
  replaced: ObjectRef[];
  unverified: Unverified[];
  /** What a rule's cleanup did, or what was stopped in a whole cluster. */
  changes?: Change[];
  /** For a whole cluster: what has become of the things outside it. */
  cloud?: CloudResource[];
  /** What a prune found labelled but not its own. */
  ignored?: Leftover[];
}

export interface WaveProgress {
  number: number;
  of: number;
  name: string;
  counts: KindCounts;
  /** Objects that are being waited for. */
  waiting: number;
}

/** The state of one teardown: what `-o json` prints, and what its workflow keeps in its memo and returns. */
export interface Report {
  id: string;
  outcome: Outcome;
  blockers: Blocker[];
  /** Blockers beyond those listed. */
  moreBlockers: number;
  /** Since when each of its latest causes has held it up. Unlike a blocker's `since`, it outlasts a pause between them. */
  blockedSince?: Partial<Record<Cause, string>>;
  receipt: Receipt;
  target: string;
  cluster: string;
  kinds: string[];
  namespaces: string[];
  /** The short digest of the plan. */
  plan: string;
  /** The waves that are under way. */
  progress: WaveProgress[];
  /** Each wave that has begun, as it stood then. */
  waves: WaveProgress[];
  rejections: Rejection[];
  refusals: Refusal[];
  /** Why the watcher started it: `deleted`, `opted-out`, `adopted` or `expired`. */
  trigger?: string;
  /** The part of the config that it was started for. */
  rule?: string;
  /** Why it ended early, where that is no failure. */
  note?: string;
  /** Set by `replace`: one record for each manifest, in the order of their turns. */
  replacements?: ReplacementRecord[];
  /** A digest of what is to stay: a replacement's or a command's prune's desired set, or a whole cluster's `--except`. */
  desired?: string;
}

export interface Subject extends Pick<
  Report,
  'target' | 'cluster' | 'kinds' | 'namespaces' | 'trigger' | 'rule' | 'desired'
> {
  origin?: Origin;
}

export const MEMO_KEY = 'report';
export const MOST_LISTED = 100;

export function newReport(id: string, { origin, ...subject }: Subject, plan: string, planned: number): Report {
  const counts = { planned, deleted: 0, replaced: 0, left: 0, unverified: 0, released: 0 };
  return {
    id,
    outcome: 'running',
    blockers: [],
    moreBlockers: 0,
    receipt: { counts, decisions: [], leftovers: [], replaced: [], unverified: [], ...origin },
    ...subject,
    plan,
    progress: [],
    waves: [],
    rejections: [],
    refusals: [],
  };
}

/** Whether `entry` says nothing that `other` does not. */
function isCoveredBy(entry: Unverified, other: Unverified): boolean {
  if (entry.why !== other.why || entry.namespace !== other.namespace) return false;
  return entry.resources?.every((resource) => other.resources?.includes(resource)) ?? entry.what === other.what;
}

/** Rounds report the same read failures again, some more fully than others. */
export function recordUnverified(receipt: Pick<Receipt, 'unverified'>, entries: readonly Unverified[]): void {
  for (const entry of entries) {
    if (receipt.unverified.some((known) => isCoveredBy(entry, known))) continue;
    receipt.unverified = [...receipt.unverified.filter((known) => !isCoveredBy(known, entry)), entry].slice(
      0,
      MOST_LISTED,
    );
  }
}

/** What a workflow knows of its end that its receipt does not say. */
export interface Ending {
  refusals?: Refusal[];
  /** Something that should have gone, or been done, was not. */
  unfinished?: boolean;
  /** Someone else skipped a cleanup. */
  forced?: boolean;
  /** For a plan without pages, one letter for each object. */
  fates?: string;
}

export function outcomeOf({ counts, decisions }: Receipt, { refusals = [], unfinished, forced }: Ending): Outcome {
  if (refusals.length > 0) return 'refused';
  // What was skipped and cannot be read may well be there.
  const isSkippedUnseen = counts.unverified > 0 && decisions.some(({ action }) => action === 'skip');
  if (unfinished || isSkippedUnseen) return 'incomplete';
  return forced || counts.released > 0 ? 'forced' : 'clean';
}

export type Action = 'keep' | 'create' | 'update' | 'recreate';

export type Written = 'unchanged' | 'updated' | 'created' | 'recreated';

/** How one object stands in a report. */
export interface ReplacementRecord {
  /** Its UID is that of the latest object seen under the name, and empty while there is none. */
  object: ObjectRef;
  action: Action;
  state: 'pending' | 'deleting' | 'creating' | Written | 'left' | 'missing' | 'taken' | 'unknown';
  oldUid?: string;
  /** Set while and after its rollout is waited for. */
  ready?: boolean;
  detail?: string;
  /** The Secret that holds this Secret's manifest until the workflow ends. */
  stagedIn?: string;
}
