import type { Cause } from '../blockers.js';
import { unique } from '../collections.js';
import { waitingPlans } from '../decisions.js';
import { isOpen, type Report } from '../report.js';

/** What a workflow tells its worker, for logs, metrics and the webhook. */
export type LifecycleEvent =
  /** `causes` are those that this teardown meets for the first time. */
  | { name: 'blocked'; causes: Cause[] }
  | { name: 'released'; count: number; total: number }
  /** `causes` are all that it has met. */
  | { name: 'finished'; causes: Cause[]; durationMs: number };

/** What has been told already. It is part of a workflow's state, so it outlasts restarts and new runs. */
export interface Told {
  causes: Cause[];
  released: number;
  /** The plan whose approval was last asked for. */
  plan?: string;
}

/** What is new in a report. It adds that to `told`. */
export function takeNews(told: Told, report: Report, ageMs: number): LifecycleEvent[] {
  const news: LifecycleEvent[] = [];
  const total = report.receipt.counts.released;
  if (total > told.released) {
    news.push({ name: 'released', count: total - told.released, total });
    told.released = total;
  }
  if (!isOpen(report.outcome)) return [...news, { name: 'finished', causes: told.causes, durationMs: ageMs }];

  const present = unique(report.blockers.map(({ cause }) => cause));
  const causes = present.filter((one) => one !== 'approval-needed' && !told.causes.includes(one));
  told.causes = unique([...told.causes, ...present]);
  if (causes.length > 0) news.push({ name: 'blocked', causes });
  // Approvals can be subscribed to by themselves, and a new plan makes the command of the last message useless.
  const [plan] = waitingPlans(report);
  if (plan !== undefined && told.plan !== plan) {
    news.push({ name: 'blocked', causes: ['approval-needed'] });
    told.plan = plan;
  }
  return news;
}

/** A recheck may clear a report's blockers before it finds them again, and that must not make a cause young. */
export function dateCauses({ blockers, blockedSince }: Report, now: string): Report['blockedSince'] {
  if (blockers.length === 0) return blockedSince;
  return Object.fromEntries(blockers.map(({ cause }) => [cause, blockedSince?.[cause] ?? now]));
}

/** An event, with the teardown that it happened to. */
export interface Occurrence {
  event: LifecycleEvent;
  report: Report;
  /** The workflow's type. */
  type: string;
  /** The same whenever this event of this teardown is told again, as it is when a workflow task is retried. */
  key: string;
  at: string;
}
