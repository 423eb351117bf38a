import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import {
  CLEANUP_WORKFLOW,
  PRUNE_WORKFLOW,
  SWEEP_WORKFLOW,
  TEARDOWN_WORKFLOW,
  type SEARCH_ATTRIBUTES,
} from '../../model/execution/protocol.js';
import { parseIdentity, type Poller } from '../../model/kubernetes/cluster-identity.js';
import { REPLACE_WORKFLOW } from '../../model/replace/protocol.js';
import { isOpen, MEMO_KEY, type Report } from '../../model/report/report.js';
import { SECOND } from '../../model/text/duration.js';
import { unlessNotFound } from './connection.js';
import { searchableIfPossible } from './search-attributes.js';

/** A teardown as Temporal's server knows it. Reading one needs no worker. */
export interface Teardown {
  report: Report;
  taskQueue: string;
  startedAt: Date;
  closedAt?: Date;
  /** It was ended from outside, and so has marked none of its objects. */
  cutOff: boolean;
  /** A task has been waiting for a worker for a while. */
  unserved?: boolean;
  /** How many deletions the round in flight has made. */
  deleted?: number;
}

export type Filters = Partial<Record<keyof typeof SEARCH_ATTRIBUTES, string>>;

export const LISTED_TYPES = [TEARDOWN_WORKFLOW, CLEANUP_WORKFLOW, SWEEP_WORKFLOW, PRUNE_WORKFLOW, REPLACE_WORKFLOW];
const SCAN_DEADLINE_MS = 30 * SECOND;
const UNSERVED_AFTER_MS = 8 * SECOND;
// A read can meet a run that has just continued as new, and that teardown is still open.
const ENDED = ['COMPLETED', 'FAILED', 'CANCELLED', 'TERMINATED', 'TIMED_OUT'];
// Each entry carries a whole report.
const PAGE_SIZE = 100;

function toTeardown({
  workflowId,
  memo,
  status,
  taskQueue,
  startTime,
  closeTime,
}: Omit<WorkflowExecutionInfo, 'raw'>): Teardown | undefined {
  const report = memo?.[MEMO_KEY] as Report | undefined;
  if (report?.receipt === undefined) return undefined;
  // A Schedule adds the time to the ID, which the report that it starts a run with cannot know.
  report.id = workflowId;
  // A terminated workflow had no chance to write its receipt.
  const cutOff = ENDED.includes(status.name) && isOpen(report.outcome);
  if (cutOff) {
    Object.assign(report, { outcome: 'incomplete', blockers: [], moreBlockers: 0, progress: [] });
    report.receipt.counts.unverified = report.receipt.counts.planned;
    report.receipt.unverified.push({
      what: 'which of the planned objects are gone',
      why: `the workflow ended as ${status.name}`,
    });
  }
  return { report, taskQueue, cutOff, startedAt: startTime, closedAt: isOpen(report.outcome) ? undefined : closeTime };
}

export async function readTeardown(client: Client, id: string): Promise<Teardown | undefined> {
  const description = await unlessNotFound(client.workflow.getHandle(id).describe());
  if (!description) return undefined;
  const teardown = toTeardown(description);
  const { pendingWorkflowTask: task, pendingActivities } = description.raw;
  const [activity] = pendingActivities ?? [];
  const waitingSince =
    task && !task.startedTime
      ? task.originalScheduledTime
      : activity?.lastStartedTime
        ? undefined
        : activity?.scheduledTime;
  const unserved = !!waitingSince && Date.now() - Number(waitingSince.seconds) * SECOND > UNSERVED_AFTER_MS;
  const heartbeatDetails = activity?.heartbeatDetails?.payloads?.[0];
  const deleted =
    heartbeatDetails &&
    defaultPayloadConverter.fromPayload<{ deleted?: number } | undefined>(heartbeatDetails)?.deleted;
  return teardown && { ...teardown, unserved, deleted };
}

export async function readOpenTeardown(client: Client, id: string): Promise<Teardown | undefined> {
  const teardown = await readTeardown(client, id);
  return teardown && isOpen(teardown.report.outcome) ? teardown : undefined;
}

function quoted(text: string): string {
  return `'${text.replace(/['\\]/g, '\\$&')}'`;
}

async function* query(client: Client, conditions: string[]): AsyncGenerator<Teardown> {
  const all = [
    `WorkflowType IN (${LISTED_TYPES.map(quoted).join()})`,
    "ExecutionStatus != 'ContinuedAsNew'",
    ...conditions,
  ];
  for await (const info of client.workflow.list({ query: all.join(' AND '), pageSize: PAGE_SIZE })) {
    const teardown = toTeardown(info);
    if (teardown) yield teardown;
  }
}

/** Those that have ended come latest first. */
export function scanTeardowns(client: Client, state: 'open' | 'ended'): AsyncGenerator<Teardown> {
  return query(client, [`ExecutionStatus ${state === 'open' ? '=' : '!='} 'Running'`]);
}

function matches({ outcome, cluster, blockers, kinds, namespaces }: Report, filters: Filters): boolean {
  const values: Record<keyof Filters, string[]> = {
    TeardownPhase: [outcome],
    TeardownCluster: [cluster],
    TeardownCause: blockers.map(({ cause }) => cause),
    TeardownKind: kinds,
    TeardownNamespace: namespaces,
  };
  return Object.entries(filters).every(([name, wanted]) => values[name as keyof Filters].includes(wanted));
}

/** Open teardowns first, then the latest to end. The server narrows the search where it has the attributes. */
export async function listTeardowns(client: Client, filters: Filters, limit: number): Promise<Teardown[]> {
  const collect = async (conditions: string[]): Promise<Teardown[]> => {
    const found: Teardown[] = [];
    for await (const teardown of query(client, conditions)) {
      if (matches(teardown.report, filters) && found.push(teardown) === limit) break;
    }
    return found;
  };
  // A terminated workflow keeps its last phase, and one that was started before registration has no attributes.
  const narrowing = Object.entries(filters)
    .filter(([name, value]) => !(name === 'TeardownPhase' && value === 'incomplete'))
    .map(([name, value]) => `(${name} = ${quoted(value)} OR TeardownCluster IS NULL)`);
  return searchableIfPossible((searchable) => collect(searchable ? narrowing : []));
}

/** Every blocked teardown of one cluster, a page at a time. It fails if any page does. */
export async function visitBlocked(client: Client, cluster: string, visit: (report: Report) => void): Promise<void> {
  const scan = async (...conditions: string[]): Promise<void> => {
    for await (const { report } of query(client, ["ExecutionStatus = 'Running'", ...conditions]))
      if (report.cluster === cluster && report.outcome === 'blocked') visit(report);
  };
  const narrowing = `((TeardownCluster = ${quoted(cluster)} AND TeardownPhase = 'blocked') OR TeardownCluster IS NULL)`;
  await client.withDeadline(Date.now() + SCAN_DEADLINE_MS, () =>
    searchableIfPossible((searchable) => (searchable ? scan(narrowing) : scan())),
  );
}

/** The open teardown of an object that is itself gone, and whose UID is therefore unknown. */
export async function findOpenByPrefix(client: Client, prefix: string, cluster: string): Promise<Teardown | undefined> {
  for await (const { report } of query(client, [
    `WorkflowId STARTS_WITH ${quoted(prefix)}`,
    "ExecutionStatus = 'Running'",
  ])) {
    // The list may lag behind.
    const teardown = report.cluster === cluster ? await readOpenTeardown(client, report.id) : undefined;
    if (teardown) return teardown;
  }
  return undefined;
}

export async function listStartedSince(client: Client, since: Date): Promise<Teardown[]> {
  const found: Teardown[] = [];
  const conditions = [`WorkflowType = ${quoted(TEARDOWN_WORKFLOW)}`, `StartTime >= ${quoted(since.toISOString())}`];
  for await (const teardown of query(client, conditions)) found.push(teardown);
  return found;
}

export async function hasPollers(client: Client, taskQueue: string): Promise<boolean> {
  const { namespace } = client.options;
  const { pollers } = await client.workflowService.describeTaskQueue({ namespace, taskQueue: { name: taskQueue } });
  return pollers.length > 0;
}

// A live worker polls at least once a minute, and Temporal remembers a stopped one for five.
const GONE_AFTER_MS = 90 * SECOND;

export async function readPollers(client: Client, taskQueue: string): Promise<Poller[]> {
  const { namespace } = client.options;
  const { pollers } = await client.workflowService.describeTaskQueue({ namespace, taskQueue: { name: taskQueue } });
  return pollers
    .filter(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds) * SECOND < GONE_AFTER_MS)
    .map(({ identity }) => parseIdentity(identity ?? ''));
}
