import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import { arrayFromPayloads, defaultPayloadConverter, type Payload } from '@temporalio/common';
import pLimit from 'p-limit';
import { objectsOf, pageId, type SealedPlan } from '../../model/plan.js';
import { CLOSE_SIGNAL, type PageInput } from '../../model/protocol.js';
import {
  arrivalEntries,
  completeEntries,
  findMissing,
  planEntries,
  resourceEntries,
  type Entry,
  type ObjectRecord,
} from '../../model/record/entries.js';
import { followTrail, type RunHistory } from '../../model/record/trail.js';
import type { Report } from '../../model/report.js';
import { GRPC, grpcFailure } from './connection.js';

interface Run extends RunHistory {
  previous?: string;
  /** What a page was first told when it was closed. */
  closedWith?: unknown;
}

const PAGES_AT_ONCE = 4;

function decode(payloads?: { payloads?: Payload[] | null } | null): unknown[] {
  return arrayFromPayloads(defaultPayloadConverter, payloads?.payloads);
}

/** Undefined for a run that Temporal no longer has. */
async function readRun(client: Client, id: string, runId?: string): Promise<Run | undefined> {
  let events;
  try {
    events = (await client.workflow.getHandle(id, runId).fetchHistory()).events ?? [];
  } catch (error) {
    if (grpcFailure(error)?.code === GRPC.notFound || error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
  const activities = new Map<string, RunHistory['activities'][number]>();
  for (const {
    eventId,
    activityTaskScheduledEventAttributes: asked,
    activityTaskCompletedEventAttributes: done,
  } of events) {
    if (asked) activities.set(String(eventId), { name: asked.activityType?.name ?? '', args: decode(asked.input) });
    const activity = done && activities.get(String(done.scheduledEventId));
    if (activity) [activity.result] = decode(done.result);
  }
  const started = events[0]?.workflowExecutionStartedEventAttributes;
  const closing = events.find((event) => event.workflowExecutionSignaledEventAttributes?.signalName === CLOSE_SIGNAL);
  return {
    args: decode(started?.input),
    result: decode(events.at(-1)?.workflowExecutionCompletedEventAttributes?.result)[0],
    activities: [...activities.values()],
    previous: started?.continuedExecutionRunId || undefined,
    closedWith: id.startsWith('page:')
      ? decode(closing?.workflowExecutionSignaledEventAttributes?.input)[0]
      : undefined,
  };
}

/** Oldest first, as far back as they are kept. A run that was given its whole plan needs earlier ones only for arrivals. */
async function readRuns(client: Client, { id, receipt }: Report, expired: string[]): Promise<Run[]> {
  const runs: Run[] = [];
  for (let runId: string | undefined; ;) {
    const run = await readRun(client, id, runId);
    if (!run) expired.push(runs.length > 0 ? 'its earlier runs' : 'its history');
    else runs.unshift(run);
    runId = run?.previous;
    const hasPlan = (run?.args[0] as { plan?: SealedPlan } | undefined)?.plan;
    if (runId === undefined || (hasPlan && !receipt.counts.arrived)) return runs;
  }
}

/** Every object of a teardown with its fate. It reads only histories, so it needs neither a worker nor the cluster. */
export async function readRecord(client: Client, report: Report): Promise<ObjectRecord> {
  const expired: string[] = [];
  async function readPlan(plan: SealedPlan, fates?: string): Promise<Entry[]> {
    const { contents } = plan;
    if ('inline' in contents) return planEntries(report, plan, objectsOf(contents.inline), fates);
    const ids = Array.from({ length: contents.pages }, (_, index) => pageId(contents.pagePrefix, index));
    const pages = await pLimit(PAGES_AT_ONCE).map(ids, (id) => readRun(client, id));
    const kept = pages.filter((page) => page !== undefined);
    if (kept.length < ids.length) expired.push(`${ids.length - kept.length} of the plan's ${ids.length} pages`);
    return kept.flatMap(({ args, closedWith }) =>
      planEntries(
        report,
        plan,
        objectsOf((args[0] as PageInput).page),
        typeof closedWith === 'string' ? closedWith : '',
      ),
    );
  }

  const { batches, arrivals, trigger } = followTrail(await readRuns(client, report, expired));
  const parts: Entry[][] = [];
  for (const batch of batches) {
    parts.push(
      'plan' in batch
        ? await readPlan(batch.plan, batch.fates)
        : resourceEntries(report, batch.resources, batch.progress),
    );
  }
  const planned = parts.flat();
  const objects = completeEntries(report, [...planned, ...arrivalEntries(arrivals, planned)], trigger);
  return { objects, missing: findMissing(report, objects, expired) };
}
