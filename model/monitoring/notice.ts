import type { Blocker, Cause } from '../diagnosis/blockers.js';
import type { Outcome, Receipt, Report } from '../report/report.js';
import type { Occurrence } from './events.js';
import type { NoticeEvent } from './settings.js';

/** What the webhook receives in the `json` format. It is part of the contract. */
export interface Notice {
  event: NoticeEvent;
  /** The same in every attempt to deliver this notice. */
  key: string;
  at: string;
  id: string;
  type: string;
  cluster: string;
  target: string;
  outcome: Outcome;
  link?: string;
  cause?: Cause;
  message: string;
  /** The command that ends the wait without a repair, and what it could cost. */
  unblock?: string;
  risk?: string;
  blockers: Blocker[];
  moreBlockers: number;
  receipt?: Receipt;
  durationSeconds?: number;
}

const MOST_BLOCKERS = 5;
const WAYS_OUT = ['teardown approve ', 'teardown release ', 'teardown retry '];
const SCHEDULED = ['scheduled', 'zombies'];

function wayOut({ next, risks }: Blocker): Pick<Notice, 'unblock' | 'risk'> {
  const positions = WAYS_OUT.map((start) => next.findIndex((command) => command.startsWith(start)));
  const position = positions.find((index) => index >= 0) ?? 0;
  return { unblock: next[position], risk: risks[position] };
}

function describeEnd({ outcome, note, refusals, receipt: { counts, decisions } }: Report): string {
  const leak = decisions.find(({ mayLeak }) => mayLeak !== undefined)?.mayLeak;
  const tally = `Ended ${outcome}: ${counts.deleted} of ${counts.planned} planned deleted.`;
  return [tally, refusals[0]?.message, note, leak].filter(Boolean).join(' ');
}

/** A sweep or scheduled prune that found nothing to do. */
function wasIdle({ trigger = '', outcome, receipt }: Report): boolean {
  return SCHEDULED.includes(trigger) && outcome === 'clean' && receipt.counts.planned === 0;
}

/** Undefined where nobody is to be told. */
export function noticeOf(
  { event, report, type, key, at }: Occurrence,
  wanted: readonly NoticeEvent[],
  link: string | undefined,
): Notice | undefined {
  if (event.name === 'released') return undefined;
  const { id, cluster, target, outcome, receipt } = report;
  const about = { key, at, id, type, cluster, target, outcome, link };
  const listing = (blockers: Blocker[]): Pick<Notice, 'blockers' | 'moreBlockers'> => {
    const listed = blockers.slice(0, MOST_BLOCKERS);
    return { blockers: listed, moreBlockers: report.blockers.length + report.moreBlockers - listed.length };
  };

  if (event.name === 'finished') {
    const name = outcome === 'forced' ? 'forced' : 'finished';
    if (wasIdle(report) || !(wanted.includes(name) || wanted.includes('finished'))) return undefined;
    const cause = report.blockers[0]?.cause ?? (outcome === 'clean' ? undefined : event.causes.at(-1));
    const ending = { receipt, durationSeconds: event.durationMs / 1000 };
    return { event: name, ...about, cause, message: describeEnd(report), ...listing(report.blockers), ...ending };
  }

  // One blocker of each new cause goes first, so that many of one cause cannot crowd out another.
  const samples = event.causes.flatMap((cause) => report.blockers.find((one) => one.cause === cause) ?? []);
  const [first] = samples;
  const name = first?.cause === 'approval-needed' ? 'approval-needed' : 'blocked';
  if (!first || !wanted.includes(name)) return undefined;
  const blockers = [...samples, ...report.blockers.filter((one) => !samples.includes(one))];
  return { event: name, ...about, cause: first.cause, message: first.message, ...wayOut(first), ...listing(blockers) };
}

export const NOTIFY_WORKFLOW = 'notify';

const LONGEST_ID = 255;

/** Calls to the webhook have slots of their own, so that a webhook that hangs never holds up a deletion. */
export function notifyQueue(taskQueue: string): string {
  return `${taskQueue}:notify`;
}

export function notifyId(key: string, teardownId: string): string {
  return `${NOTIFY_WORKFLOW}:${key}:${teardownId}`.slice(0, LONGEST_ID);
}

/** About two hours in all. */
export const DELIVERY_RETRY = { initialInterval: 2_000, maximumInterval: 600_000, maximumAttempts: 20 };
export type DeliveryRetry = typeof DELIVERY_RETRY;
