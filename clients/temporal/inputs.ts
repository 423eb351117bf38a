import { WorkflowNotFoundError, type Client, type WorkflowHandle } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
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

export function inputOf([first]: Events): unknown {
  const payload = first?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0];
  return payload && defaultPayloadConverter.fromPayload(payload);
}

/** The first argument of a workflow's latest run, or undefined if Temporal no longer has it. */
export async function readInput<Input>(client: Client, id: string): Promise<Input | undefined> {
  return inputOf(await readEvents(client, id)) as Input | undefined;
}
