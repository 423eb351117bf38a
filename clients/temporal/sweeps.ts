import { WorkflowNotFoundError, type Client, type WorkflowHandle } from '@temporalio/client';
import { arrayFromPayloads, defaultPayloadConverter } from '@temporalio/common';
import { sweepId, type AccountRule, type GivenUp, type SweepRequest, type Zombie } from '../../model/aws/sweep.js';
import { SWEEP_WORKFLOW } from '../../model/protocol.js';
import { GRPC, grpcFailure } from './connection.js';

type Holder = { zombies?: Zombie[] } | undefined;

/** The zombies that a run had judged and not yet deleted when its history ended. */
async function pendingZombies(run: WorkflowHandle): Promise<Zombie[]> {
  const events = (await run.fetchHistory()).events ?? [];
  const input = events[0]?.workflowExecutionStartedEventAttributes?.input?.payloads;
  const [request, carried] = arrayFromPayloads(defaultPayloadConverter, input) as [SweepRequest, Holder];
  let zombies = (carried ?? request.confirmed)?.zombies ?? [];
  for (const { activityTaskCompletedEventAttributes: completed } of events) {
    if (!completed) continue;
    const scheduled = events[Number(completed.scheduledEventId) - 1]?.activityTaskScheduledEventAttributes;
    if (scheduled?.activityType?.name === 'deleteZombies') return [];
    if (scheduled?.activityType?.name !== 'findZombies') continue;
    const [found] = arrayFromPayloads(defaultPayloadConverter, completed.result?.payloads) as [Holder];
    zombies = found?.zombies ?? [];
  }
  return zombies;
}

/** The zombies of a rule's terminated sweeps, for as long as Temporal has their histories. It needs no worker. */
export async function readGivenUp(client: Client, rule: AccountRule, cluster: string): Promise<GivenUp[]> {
  const query = [
    `WorkflowType = '${SWEEP_WORKFLOW}'`,
    `WorkflowId STARTS_WITH '${sweepId(rule, cluster)}'`,
    // The list lags, so a sweep that has just been terminated may still show as running.
    "ExecutionStatus IN ('Running', 'Terminated')",
  ].join(' AND ');
  const givenUp: GivenUp[] = [];
  for await (const { workflowId, runId } of client.workflow.list({ query })) {
    const run = client.workflow.getHandle(workflowId, runId);
    try {
      const { status, closeTime } = await run.describe();
      if (status.name !== 'TERMINATED' || !closeTime) continue;
      givenUp.push(...(await pendingZombies(run)).map((zombie) => ({ zombie, at: closeTime.toISOString() })));
    } catch (error) {
      // Its history has expired.
      if (!(error instanceof WorkflowNotFoundError) && grpcFailure(error)?.code !== GRPC.notFound) throw error;
    }
  }
  return givenUp;
}
