import { randomBytes } from 'node:crypto';
import { WorkflowExecutionAlreadyStartedError, type Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { unique } from '../../model/collections.js';
import {
  PAGE_WORKFLOW,
  searchPairsOf,
  TEARDOWN_WORKFLOW,
  type PageInput,
  type TeardownRequest,
} from '../../model/execution/protocol.js';
import { planDigest } from '../../model/plan/digest.js';
import { fitsInline, pageId, shortDigest, toPages, type SealedPlan } from '../../model/plan/plan.js';
import type { Plan } from '../../model/plan/planner.js';
import { summaryLine } from '../../model/report/dashboard.js';
import { renderPlanDetails } from '../../model/report/plan-details.js';
import { MEMO_KEY, MOST_LISTED, newReport, type Report } from '../../model/report/report.js';
import { MINUTE } from '../../model/text/duration.js';
import { plural } from '../../model/text/text.js';
import { searchableIfPossible } from './search-attributes.js';

export interface Destination {
  id: string;
  taskQueue: string;
  /** Do not start if any workflow has had this ID, even one that has ended. */
  onlyIfNew?: boolean;
  /** The short digest in the workflow's report, where that is not the digest of the pages themselves. */
  heldFor?: string;
}

const UNSEALED_LIFETIME_MS = 10 * MINUTE;
const PAGES_AT_ONCE = 4;

/** What a workflow is started with. */
export interface Opening<Request extends object = object> {
  request: Request;
  summary: string;
  /** What was confirmed, as Markdown for the Web UI. */
  details?: string;
  report: Report;
}

/** Starts a workflow with its first report. Says whether this call started it, or found one open under the ID. */
export async function startWithReport(
  client: Client,
  workflowType: string,
  { id, taskQueue, onlyIfNew }: Destination,
  { request, summary, details, report }: Opening,
): Promise<boolean> {
  try {
    await searchableIfPossible((searchable) =>
      client.workflow.start(workflowType, {
        workflowId: id,
        taskQueue,
        workflowIdReusePolicy: onlyIfNew ? 'REJECT_DUPLICATE' : 'ALLOW_DUPLICATE',
        args: [request],
        staticSummary: summaryLine(summary),
        staticDetails: details,
        memo: { [MEMO_KEY]: report },
        ...(searchable && { typedSearchAttributes: searchPairsOf(report) }),
      }),
    );
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
}

export function pageIds({ contents }: SealedPlan): string[] {
  return 'inline' in contents
    ? []
    : Array.from({ length: contents.pages }, (_, index) => pageId(contents.pagePrefix, index));
}

export async function handOverPages(
  client: Client,
  { id, taskQueue, heldFor }: Destination,
  digest: string,
  pages: Pick<PageInput, 'page' | 'text'>[],
): Promise<{ pagePrefix: string; pages: number }> {
  const pagePrefix = `page:${shortDigest(digest)}:${randomBytes(4).toString('hex')}:`;
  await pLimit(PAGES_AT_ONCE).map(pages, (page, index) => {
    const input: PageInput = {
      teardownId: id,
      plan: heldFor ?? shortDigest(digest),
      ...page,
      expiresAfterMs: UNSEALED_LIFETIME_MS,
    };
    const staticSummary = `Page ${index + 1} of ${pages.length} of plan ${shortDigest(digest)}`;
    return client.workflow.start(PAGE_WORKFLOW, {
      workflowId: pageId(pagePrefix, index),
      taskQueue,
      args: [input],
      staticSummary,
    });
  });
  return { pagePrefix, pages: pages.length };
}

/** Hands the pages of a large plan to Temporal. They expire unless a workflow takes on the plan with their digest. */
export async function sealPlan(
  client: Client,
  destination: Destination,
  { lanes, objects, remnants, accepted, impact }: Confirmed,
): Promise<SealedPlan> {
  const pages = toPages(objects);
  const digest = planDigest(lanes, pages);
  const showsData = impact && [...impact.volumes, ...impact.snapshots].every(({ fate }) => fate !== 'unknown');
  const notes = {
    ...(remnants?.[0] && { remnants: remnants.slice(0, MOST_LISTED) }),
    accepted,
    showsData: showsData || undefined,
  };
  const contents = fitsInline(pages)
    ? { inline: pages.flat() }
    : await handOverPages(
        client,
        destination,
        digest,
        pages.map((page) => ({ page })),
      );
  return { digest, total: objects.length, waves: unique(objects.map(({ wave }) => wave)), lanes, contents, ...notes };
}

type Confirmed = Pick<Plan, 'lanes' | 'objects'> &
  Partial<Pick<Plan, 'impact' | 'warnings' | 'unverified' | 'remnants' | 'accepted' | 'hooks' | 'last' | 'drain'>>;

/** Hands over a confirmed plan's pages, and returns what its workflow has to be started with. */
export async function sealTeardown(
  client: Client,
  destination: Destination,
  plan: Confirmed,
  rest: Omit<TeardownRequest, 'plan'>,
): Promise<Opening<TeardownRequest>> {
  const unverified = plan.unverified?.slice(0, MOST_LISTED);
  const { hooks, last, drain } = plan;
  const request: TeardownRequest = {
    ...rest,
    unverified,
    hooks,
    last,
    drain,
    plan: await sealPlan(client, destination, plan),
  };
  const { digest, total } = request.plan;
  const summary = rest.options.observeOnly
    ? `See ${rest.subject.target} go`
    : `Delete ${rest.subject.target} (${plural(total, 'object')})`;
  const report = newReport(destination.id, rest.subject, shortDigest(digest), total);
  return { request, summary, details: renderPlanDetails(plan, report.plan), report };
}

/** Starts a confirmed plan. Its pages go first, and starting the teardown with their digest is the seal. */
export async function startTeardown(
  client: Client,
  destination: Destination,
  plan: Confirmed,
  rest: Omit<TeardownRequest, 'plan'>,
): Promise<boolean> {
  return startWithReport(client, TEARDOWN_WORKFLOW, destination, await sealTeardown(client, destination, plan, rest));
}
