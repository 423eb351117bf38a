import {
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  defineUpdate,
  inWorkflowContext,
  patched,
  setDefaultSignalHandler,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { blockerKey, type Blocker } from '../../model/diagnosis/blockers.js';
import { describeAcceptance, judgeDecision, type Answer, type Decision } from '../../model/execution/decisions.js';
import { OWNER_DECISIONS, refusedName, whyRefused } from '../../model/execution/local-mode.js';
import { AMEND_UPDATE, INTERRUPTED_QUERY, REPORT_QUERY, type Timing } from '../../model/execution/protocol.js';
import { dateCauses } from '../../model/monitoring/events.js';
import { summaryLine } from '../../model/report/dashboard.js';
import { DECISIONS, recordDecision, type DecisionName } from '../../model/report/decision-record.js';
import type { Outcome, Report } from '../../model/report/report.js';
import { formatDuration } from '../../model/text/duration.js';
import { clip } from '../../model/text/text.js';
import { unbatch } from './interceptors.js';
import { announce, createPublisher } from './publishing.js';
import type { BlockerSnapshot, WorkflowState } from './state.js';

/** Where people meet a workflow: it shows the report, takes decisions, and parks. */
export interface WorkflowControl {
  report: Report;
  isAborted(): boolean;
  /** An abort, or a skip that a deletion in flight could overtake. */
  isInterrupted(): boolean;
  /** A release or skip has been accepted, and not yet taken. */
  hasDecisionPending(): boolean;
  hasRetryPending(): boolean;
  /** Something came in that the workflow has not looked at, or it is time for a new run. */
  needsAttention(): boolean;
  /** The history is long, and no decision is waiting to be carried out. */
  shouldContinueAsNew(): boolean;
  /** Accepted decisions, in order. Each is already bound to the blockers that it was meant for. */
  takeDecisions(): (Decision & { basis: BlockerSnapshot })[];
  /** For handlers of the workflow's own. */
  nudge(): void;
  /** Shows in the status that a decision was turned down, or could not be carried out. */
  reject(signal: string, why: string): void;
  showBlockers(blockers: readonly Blocker[], more?: number): void;
  publish(): void;
  nextRecheckMs(): number;
  /** Waits on a durable timer, with no worker slot, or until something needs attention. */
  sleep(milliseconds: number, summary: string): Promise<void>;
  /** The same, while blocked: by default until the next recheck. */
  park(milliseconds?: number): Promise<void>;
  close(outcome: Outcome, blockers?: Blocker[]): Report;
}

const MOST_REJECTIONS = 20;
const HISTORY_BYTES = 4_000_000;

/** Call it from the workflow's root scope, so that it sees a cancellation. */
export function openControl(state: WorkflowState, timing: Timing): WorkflowControl {
  const { report } = state;
  const { runId } = workflowInfo();
  const publish = createPublisher(report, () => {
    announce(state);
  });
  const now = (): string => new Date().toISOString();
  const inbox: (Decision & { basis: BlockerSnapshot })[] = [];
  let aborted = false;
  let closed = false;
  let nudged = false;
  let publishing = false;

  const isHistoryFull = (): boolean => {
    const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
    return continueAsNewSuggested || historyLength >= timing.eventsPerRun || historySize >= HISTORY_BYTES;
  };
  const needsAttention = (): boolean => nudged || aborted || isHistoryFull();

  function nudge(): void {
    nudged = true;
    state.rechecks = 0;
    if (state.recheckAt !== undefined) state.recheckAt = Math.min(state.recheckAt, Date.now() + timing.firstRecheckMs);
    // A flood of signals must fill neither one task nor the history with reports. All of a task's signals share one.
    if (publishing || workflowInfo().historySize >= 2 * HISTORY_BYTES) return;
    publishing = true;
    void Promise.resolve().then(() => {
      publishing = false;
      // If the SDK cut the task off for taking too long, this runs as no workflow, or as another.
      if (inWorkflowContext() && workflowInfo().runId === runId) publish();
    });
  }

  function reject(signal: string, why: string): void {
    report.rejections = [...report.rejections, { signal: clip(signal, 40), at: now(), why: clip(why, 700) }].slice(
      -MOST_REJECTIONS,
    );
  }

  function showBlockers(blockers: readonly Blocker[], more = 0): void {
    const since = new Map(report.blockers.map((blocker) => [blockerKey(blocker), blocker.since]));
    // What has been decided on is no longer on offer, so a repeated signal finds nothing to apply to.
    const decided = new Set(
      inbox.flatMap((decision) => ('blockers' in decision ? decision.blockers.map(blockerKey) : [])),
    );
    report.blockers = blockers
      .filter((one) => !decided.has(blockerKey(one)))
      .map((one) => ({ ...one, since: since.get(blockerKey(one)) ?? now() }));
    report.moreBlockers = more;
    report.blockedSince = dateCauses(report, now());
    report.outcome = report.blockers.length + more > 0 ? 'blocked' : 'running';
  }

  function turnDown(name: string, message: string): Answer {
    reject(name, message);
    nudge();
    return { accepted: false, message };
  }

  function decide(name: DecisionName, args: readonly unknown[]): Answer {
    const decision = judgeDecision(name, args, {
      blockers: report.blockers,
      plan: report.plan,
      ending: aborted || closed,
      now: now(),
      refusesPlaceholder: () => patched('refuse-placeholder-reasons'),
    });
    if (typeof decision === 'string') return turnDown(name, decision);
    const { action, by, user, at, reason } = decision;
    // Releases and skips are recorded when they are carried out, with the UIDs that they reached.
    if (!('blockers' in decision)) {
      recordDecision(report.receipt, {
        action,
        by,
        user,
        at,
        reason,
        uids: [],
        count: 0,
        ...('plan' in decision && { plan: decision.plan }),
      });
    }
    if (action === 'abort') aborted = true;
    else if (action !== 'retry' || inbox.at(-1)?.action !== 'retry') inbox.push({ ...decision, basis: state.basis });
    if (action === 'approve') showBlockers(report.blockers.filter(({ cause }) => cause !== 'approval-needed'));
    if ('blockers' in decision) showBlockers(report.blockers, report.moreBlockers);
    nudge();
    return { accepted: true, message: describeAcceptance(decision) };
  }

  function receive(name: string, args: readonly unknown[]): void {
    const known = DECISIONS.find((decision) => decision === name);
    const refused = OWNER_DECISIONS.find((decision) => refusedName(decision) === name);
    if (known) decide(known, args);
    else if (refused) turnDown(refused, whyRefused(refused, report.id));
    else turnDown(name, `There is no such signal. The signals are ${DECISIONS.join(', ')}.`);
  }

  // This comes first, so that the signals that were waiting for the run are read in the order they were sent.
  setDefaultSignalHandler((name, ...args) => {
    for (const signal of unbatch(name, args)) receive(...signal);
  });
  // Updates have no validator: a rejection has to reach the history to show in the status.
  for (const name of DECISIONS) {
    setHandler(defineSignal<unknown[]>(name), (...args) => void decide(name, args));
    setHandler(defineUpdate<Answer, unknown[]>(name), (...args) => decide(name, args));
  }
  for (const name of [...OWNER_DECISIONS, AMEND_UPDATE])
    setHandler(defineUpdate<Answer>(refusedName(name)), () => turnDown(name, whyRefused(name, report.id)));
  const hasDecisionPending = (): boolean => inbox.some((decision) => 'blockers' in decision);
  const isInterrupted = (): boolean => aborted || inbox.some(({ action }) => action === 'skip');
  setHandler(defineQuery<Report>(REPORT_QUERY), () => report);
  setHandler(defineQuery<boolean>(INTERRUPTED_QUERY), () => aborted || hasDecisionPending());
  CancellationScope.current().cancelRequested.catch(() => {
    if (!aborted) decide('abort', [{ by: 'Temporal', reason: 'The workflow was cancelled' }]);
  });

  const nextRecheckMs = (): number =>
    Math.min(timing.firstRecheckMs * 2 ** Math.min(state.rechecks++, 30), timing.longestRecheckMs);
  async function sleep(milliseconds: number, summary: string): Promise<void> {
    publish();
    await condition(needsAttention, Math.max(1, milliseconds), { summary: summaryLine(summary) });
  }

  return {
    report,
    isAborted: () => aborted,
    isInterrupted,
    hasRetryPending: () => inbox.some(({ action }) => action === 'retry'),
    hasDecisionPending,
    needsAttention,
    shouldContinueAsNew: () => isHistoryFull() && inbox.length === 0 && !aborted,
    takeDecisions() {
      nudged = false;
      return inbox.splice(0);
    },
    nudge,
    reject,
    showBlockers,
    publish,
    nextRecheckMs,
    sleep,
    async park(delay = nextRecheckMs()): Promise<void> {
      await sleep(
        delay,
        `blocked (${report.blockers[0]?.cause ?? 'unknown'}): check again in ${formatDuration(delay)}`,
      );
    },
    close(outcome, blockers = []): Report {
      for (const { action } of inbox.splice(0).filter((decision) => 'blockers' in decision))
        reject(action, 'The teardown ended before this was carried out.');
      closed = true;
      Object.assign(report, { outcome, blockers, moreBlockers: 0, blockedSince: undefined, progress: [] });
      publish();
      return report;
    },
  };
}

/** What every step of a workflow is given. */
export interface Run<Request, State extends WorkflowState = WorkflowState> {
  request: Request;
  state: State;
  control: WorkflowControl;
}
