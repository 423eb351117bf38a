import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { discardAbandonedCopies, discardCopiesOfRun } from '../activities/replace/leftovers.js';
import { callerMay } from '../clients/kubernetes/access-review.js';
import type { Kube } from '../clients/kubernetes/transport.js';
import { readOpenTeardown } from '../clients/temporal/teardowns.js';
import { messageOf } from '../model/errors.js';
import { TYPES } from '../model/kubernetes/kinds.js';
import { describe } from '../model/kubernetes/objects.js';
import { describeOnlyCopy, REPLACE_WORKFLOW } from '../model/replace/protocol.js';
import { MEMO_KEY, type Report } from '../model/report/report.js';
import { MINUTE, SECOND } from '../model/text/duration.js';
import type { Logger } from './logging.js';

const EVERY_MS = 10 * SECOND;
/** The API server reads every Secret to answer a label selector. */
const LIST_SECRETS_EVERY_MS = 5 * MINUTE;
const CUT_OFF = `WorkflowType = '${REPLACE_WORKFLOW}' AND ExecutionStatus IN ('Terminated', 'TimedOut', 'Failed')`;

/** A terminated workflow and a killed command run no more code, so workers remove the copies of Secrets they leave. */
export async function collectStagedCopies(
  { kube, client, clusterId, log }: { kube: Kube; client: Client; clusterId: string; log: Logger },
  signal: AbortSignal,
): Promise<void> {
  // By run ID. It only saves requests: a worker that starts looks at every run once more.
  let dueAt = new Map<string, number>();

  /** Says when to look at the run again. */
  async function collect(workflowId: string, runId: string, closedAt: Date): Promise<number> {
    try {
      const left = await discardCopiesOfRun(kube, client, { id: workflowId, runId, closedAt });
      if (left.length === 0) return Infinity;
      if (!dueAt.has(runId))
        for (const { copy, secret } of left) log.warn({ workflowId, copy: copy.name }, describeOnlyCopy(secret));
    } catch (error) {
      log.warn({ workflowId, error: messageOf(error) }, 'cannot remove the copies of Secrets yet');
    }
    return Date.now() + MINUTE;
  }

  async function scan(): Promise<void> {
    const next = new Map<string, number>();
    for await (const { workflowId, runId, memo, closeTime = new Date() } of client.workflow.list({ query: CUT_OFF })) {
      const report = memo?.[MEMO_KEY] as Report | undefined;
      if (report?.cluster !== clusterId || !report.replacements?.some(({ stagedIn }) => stagedIn)) continue;
      const due = dueAt.get(runId) ?? 0;
      next.set(runId, due > Date.now() ? due : await collect(workflowId, runId, closeTime));
    }
    dueAt = next;
  }

  let named: string[] = [];
  async function collectAbandoned(): Promise<void> {
    // A refused list would raise an alarm in the audit log every few minutes.
    if (!(await callerMay(kube, { verb: 'list', type: TYPES.secret }))) return;
    const left = await discardAbandonedCopies(kube, (id) => readOpenTeardown(client, id));
    for (const { copy, why } of left) if (!named.includes(copy.uid)) log.warn(`${describe(copy)} stays: ${why}`);
    named = left.map(({ copy }) => copy.uid);
  }

  let listAt = 0;
  while (!signal.aborted) {
    if (Date.now() >= listAt) {
      listAt = Date.now() + LIST_SECRETS_EVERY_MS;
      await client.withAbortSignal(signal, collectAbandoned).catch((error: unknown) => {
        log.debug({ error: messageOf(error) }, 'cannot list the copies of Secrets');
      });
    }
    await client.withAbortSignal(signal, scan).catch((error: unknown) => {
      log.debug({ error: messageOf(error) }, 'cannot list terminated replacements');
    });
    await sleep(EVERY_MS, undefined, { signal, ref: false }).catch(() => undefined);
  }
}
