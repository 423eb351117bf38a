import { WorkflowNotFoundError, type Client, type WorkflowHandle } from '@temporalio/client';
import { arrayFromPayloads, defaultPayloadConverter, type Payload } from '@temporalio/common';
import { CLOSE_SIGNAL } from '../../model/execution/protocol.js';
import type { RunHistory } from '../../model/report/record-trail.js';
import { GRPC, grpcFailure } from './connection.js';

type Events = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>;

/** The history of a run, by default the latest. Empty if Temporal no longer has it. It needs no worker. */
export async function readEvents(client: Client, id: string, runId?: string): Promise<Events> {
  try {
    return (await client.workflow.getHandle(id, runId).fetchHistory()).events ?? [];
  } catch (error) {
    if (grpcFailure(error)?.code === GRPC.notFound || error instanceof WorkflowNotFoundError) return [];
    throw error;
  }
}

function decode(payloads?: { payloads?: Payload[] | null } | null): unknown[] {
  return arrayFromPayloads(defaultPayloadConverter, payloads?.payloads);
}

export function inputOf([first]: Events): unknown {
  return decode(first?.workflowExecutionStartedEventAttributes?.input)[0];
}

/** The first argument of a workflow's latest run, or undefined if Temporal no longer has it. */
export async function readInput<Input>(client: Client, id: string): Promise<Input | undefined> {
  return inputOf(await readEvents(client, id)) as Input | undefined;
}

export interface Run extends RunHistory {
  previous?: string;
  /** What a page was first told when it was closed. */
  closedWith?: unknown;
}

/** Undefined for a run that Temporal no longer has. */
export async function readRun(client: Client, id: string, runId?: string): Promise<Run | undefined> {
  const events = await readEvents(client, id, runId);
  if (events.length === 0) return undefined;
  const activities = new Map<string, RunHistory['activities'][number]>();
  for (const event of events) {
    const { activityTaskScheduledEventAttributes: asked, activityTaskCompletedEventAttributes: done } = event;
    if (asked)
      activities.set(String(event.eventId), { name: asked.activityType?.name ?? '', args: decode(asked.input) });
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
