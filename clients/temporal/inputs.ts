import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { GRPC, grpcFailure } from './connection.js';

/** The first argument of a workflow's latest run, or undefined if Temporal no longer has it. It needs no worker. */
export async function readInput<Input>(client: Client, id: string): Promise<Input | undefined> {
  try {
    const { events } = await client.workflow.getHandle(id).fetchHistory();
    const payload = events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0];
    return payload && defaultPayloadConverter.fromPayload<Input>(payload);
  } catch (error) {
    if (grpcFailure(error)?.code === GRPC.notFound || error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}
