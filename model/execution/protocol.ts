import type { Drain } from '../cluster/drain.js';
import type { Hook } from '../helm/release.js';
import type { Unverified } from '../kubernetes/failures.js';
import type { Page, PlanOptions, SealedPlan } from '../plan/plan.js';
import type { Claim } from '../report/decision-record.js';
import type { Report, Subject } from '../report/report.js';

/** Names that starters, workers and people's scripts share. They are part of the contract. */
export const TEARDOWN_WORKFLOW = 'teardown';
export const CLEANUP_WORKFLOW = 'cleanup';
export const SWEEP_WORKFLOW = 'zombieSweep';
export const PRUNE_WORKFLOW = 'prune';
export const PAGE_WORKFLOW = 'planPage';
export const AMEND_UPDATE = 'amend';
export const REPORT_QUERY = 'report';
export const INTERRUPTED_QUERY = 'interrupted';
export const CLOSE_SIGNAL = 'close';

/** AWS work has slots of its own, so that slow accounts never hold up Kubernetes work. */
export function awsQueue(taskQueue: string): string {
  return `${taskQueue}:aws`;
}

export const SEARCH_ATTRIBUTES = {
  TeardownPhase: 'Keyword',
  TeardownCluster: 'Keyword',
  TeardownCause: 'KeywordList',
  TeardownKind: 'KeywordList',
  TeardownNamespace: 'KeywordList',
} as const;

type SearchPair =
  | { key: { name: string; type: 'KEYWORD' }; value: string }
  | { key: { name: string; type: 'KEYWORD_LIST' }; value: string[] };

export function searchPairsOf(report: Report): SearchPair[] {
  const values: Record<keyof typeof SEARCH_ATTRIBUTES, string | string[]> = {
    TeardownPhase: report.outcome,
    TeardownCluster: report.cluster,
    TeardownCause: [...new Set(report.blockers.map(({ cause }) => cause))].sort(),
    TeardownKind: report.kinds,
    TeardownNamespace: report.namespaces,
  };
  return Object.entries(values).map(([name, value]) =>
    typeof value === 'string'
      ? { key: { name, type: 'KEYWORD' }, value }
      : { key: { name, type: 'KEYWORD_LIST' }, value },
  );
}

/** Every duration is an input, so that a change of default never changes how a history replays. */
export interface Timing {
  stuckAfterMs: number;
  /** How long a namespace is left alone between waves, to see whether what was deleted comes back. */
  settleMs: number;
  firstRecheckMs: number;
  longestRecheckMs: number;
  /** A teardown that has not begun by then needs approval. */
  approveAfterMs?: number;
  /** What is found in a planned namespace after this long without progress needs approval. An hour by default. */
  standstillMs?: number;
  /** The history length at which a run hands over to the next. */
  eventsPerRun: number;
}

export const DEFAULT_TIMING: Timing = {
  stuckAfterMs: 60_000,
  settleMs: 1_500,
  firstRecheckMs: 5_000,
  longestRecheckMs: 300_000,
  eventsPerRun: 2_000,
};

/** Permission to remove one finalizer from whatever it blocks. */
export interface AutoRelease extends Claim {
  finalizer: string;
}

export interface TeardownRequest {
  subject: Subject;
  plan: SealedPlan;
  options: PlanOptions;
  /** The finalizers to remove once they are stuck, from --release-finalizer. */
  permits: AutoRelease[];
  /** What the caller could not read while planning. */
  unverified?: Unverified[];
  timing: Timing;
  /** Why the plan must be approved before it runs, if it must. */
  approval?: string;
  hooks?: Hook[];
  /** The UIDs that go only once all else has gone: Helm's records, and node pools. */
  last?: string[];
  drain?: Drain;
}

export interface PageInput {
  teardownId: string;
  /** The short digest of the plan. */
  plan: string;
  page: Page;
  /** A piece of a large manifest. Such a page has no objects. */
  text?: string;
  /** A page that no teardown has claimed by then ends. */
  expiresAfterMs: number;
}

/** The flags of a command that attaches to an open teardown. */
export interface Amendment {
  by: string;
  user?: string;
  releaseFinalizers: string[];
  allowUnverified: boolean;
  allowOutsideUsers?: boolean;
  stuckAfterMs?: number;
  maxObjects?: number;
  /** The UIDs of the arrivals that the command showed, and that were confirmed. */
  arrivals?: string[];
}

/** One letter for each object of a page, in its order. */
export const FATES = { deleted: 'd', replaced: 'r', left: 'l', unverified: 'u' } as const;
export type Fate = keyof typeof FATES;

/** The workflow's result. `fates` is set for a plan without pages. */
export type TeardownResult = Report & { fates?: string };
