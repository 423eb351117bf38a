import type { Client } from '@temporalio/client';
import { sweepId, type AccountRule, type GivenUp, type SweepRequest, type Zombie } from '../../model/aws/sweep.js';
import { SWEEP_WORKFLOW } from '../../model/execution/protocol.js';
import type { RunHistory } from '../../model/report/record-trail.js';
import { unlessNotFound } from './connection.js';
import { readRun } from './inputs.js';

type Holder = { zombies?: Zombie[] } | undefined;

/** The zombies that a run had judged and not yet deleted when its history ended. */
function pendingZombies({ args, activities }: RunHistory): Zombie[] {
  const completed = activities.filter(({ result }) => result !== undefined);
  if (completed.some(({ name }) => name === 'deleteZombies')) return [];
  const [request, carried] = args as [SweepRequest, Holder];
  const found = completed.findLast(({ name }) => name === 'findZombies')?.result as Holder;
  return (found ?? carried ?? request.confirmed)?.zombies ?? [];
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
    // Its history may have expired.
    const { status, closeTime } = (await unlessNotFound(client.workflow.getHandle(workflowId, runId).describe())) ?? {};
    if (status?.name !== 'TERMINATED' || !closeTime) continue;
    const run = await readRun(client, workflowId, runId);
    if (run) givenUp.push(...pendingZombies(run).map((zombie) => ({ zombie, at: closeTime.toISOString() })));
  }
  return givenUp;
}
