import { Client, WorkflowNotFoundError, WorkflowUpdateRPCTimeoutOrCancelledError } from '@temporalio/client';
import { unlessNotFound } from '../../clients/temporal/connection.js';
import type { Teardown } from '../../clients/temporal/teardowns.js';
import { UsageError } from '../../model/errors.js';
import type { Answer, DecisionInput } from '../../model/execution/decisions.js';
import { AMEND_UPDATE, type Amendment } from '../../model/execution/protocol.js';
import type { DecisionName } from '../../model/report/decision-record.js';
import { SECOND } from '../../model/text/duration.js';

// Longer than a workflow waits for a dead worker before it turns to a live one.
const ANSWER_WITHIN_MS = 20 * SECOND;
// An abort has a way round a missing worker, so it gives up on an answer sooner.
const ABORT_ANSWER_WITHIN_MS = 5 * SECOND;

export const ALREADY_ENDED: Answer = { accepted: false, message: 'The teardown has already ended.' };

/** Undefined when no worker answered. */
async function update(client: Client, id: string, name: string, input: object): Promise<Answer | undefined> {
  const handle = client.workflow.getHandle(id);
  const patience = name === 'abort' ? ABORT_ANSWER_WITHIN_MS : ANSWER_WITHIN_MS;
  try {
    return await client.withDeadline(Date.now() + patience, () =>
      handle.executeUpdate<Answer, [object]>(name, { args: [input] }),
    );
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return ALREADY_ENDED;
    if (error instanceof WorkflowUpdateRPCTimeoutOrCancelledError) return undefined;
    throw error;
  }
}

function unanswered({ taskQueue }: Teardown, what: string): UsageError {
  return new UsageError(
    `No worker answered on ${taskQueue}, so ${what} is not confirmed. Start "teardown worker", and check "teardown status" before you send it again.`,
  );
}

/** An abort must not depend on a worker: as a signal it is stored, and read before anything more is deleted. */
export async function signalAbort(client: Client, { report }: Teardown, input: DecisionInput): Promise<Answer> {
  const recorded = { accepted: true, message: 'The abort is recorded. Nothing more is started.' };
  const signalled = client.workflow.getHandle(report.id).signal('abort', input);
  return (await unlessNotFound(signalled.then(() => recorded))) ?? ALREADY_ENDED;
}

export async function sendDecision(
  client: Client,
  teardown: Teardown,
  name: DecisionName,
  input: DecisionInput,
): Promise<Answer> {
  const answer = await update(client, teardown.report.id, name, input);
  if (answer) return answer;
  if (name === 'abort') return signalAbort(client, teardown, input);
  throw unanswered(teardown, `the ${name}`);
}

export async function sendAmendment(client: Client, teardown: Teardown, amendment: Amendment): Promise<void> {
  if (!(await update(client, teardown.report.id, AMEND_UPDATE, amendment)))
    throw unanswered(teardown, 'the change of flags');
}
