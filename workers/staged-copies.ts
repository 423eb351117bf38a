import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { discardCopiesOfRun } from '../activities/replace/leftovers.js';
import type { Kube } from '../clients/kubernetes/transport.js';
import { messageOf } from '../model/errors.js';
import { describeOnlyCopy, REPLACE_WORKFLOW } from '../model/replace/protocol.js';
import { MEMO_KEY, type Report } from '../model/report/report.js';
import { MINUTE, SECOND } from '../model/text/duration.js';
import type { Logger } from './logging.js';

const EVERY_MS = 10 * SECOND;
const CUT_OFF = `WorkflowType = '${REPLACE_WORKFLOW}' AND ExecutionStatus IN ('Terminated', 'TimedOut', 'Failed')`;

/** A terminated workflow runs no more code, so workers remove the copies of Secrets that it leaves. */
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

  while (!signal.aborted) {
    await client.withAbortSignal(signal, scan).catch((error: unknown) => {
      log.debug({ error: messageOf(error) }, 'cannot list terminated replacements');
    });
    await sleep(EVERY_MS, undefined, { signal, ref: false }).catch(() => undefined);
  }
}
