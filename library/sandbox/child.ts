import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { executeChild, ParentClosePolicy, proxyActivities } from '@temporalio/workflow';
import type { Opening } from '../../clients/temporal/start.js';
import { searchPairsOf, TEARDOWN_WORKFLOW, type TeardownRequest } from '../../model/execution/protocol.js';
import { summaryLine } from '../../model/report/dashboard.js';
import { MEMO_KEY, type Report } from '../../model/report/report.js';
import type { teardown } from '../../workflows/teardown.js';
import type { DeleteRequest } from '../types.js';

export interface ChildOptions {
  /** Leave the work to the cluster's `teardown worker`, with its metrics and webhook. By default it stays on this queue. */
  onClusterQueue?: boolean;
}

interface SealedChild extends Opening<TeardownRequest> {
  state: 'sealed';
  taskQueue: string;
  /** Starting a child with a search attribute that is not registered would wedge its parent. */
  searchable: boolean;
}

export interface ChildActivities {
  prepareTeardown(
    request: DeleteRequest,
    onClusterQueue: boolean,
  ): Promise<SealedChild | { state: 'open'; id: string } | { state: 'ended'; report: Report }>;
  /** Fails while the teardown is open, so that the retry policy waits, with no worker slot and no history. */
  readFinalReport(id: string): Promise<Report>;
}

const activities = proxyActivities<ChildActivities>({
  heartbeatTimeout: '10s',
  startToCloseTimeout: '1h',
  retry: { initialInterval: '1s', maximumInterval: '1m' },
});

async function runChild({ taskQueue, searchable, request, summary, details, report }: SealedChild): Promise<Report> {
  try {
    return await executeChild<typeof teardown>(TEARDOWN_WORKFLOW, {
      workflowId: report.id,
      taskQueue,
      args: [request],
      memo: { [MEMO_KEY]: report },
      staticSummary: summaryLine(summary),
      staticDetails: details,
      // A cancelled teardown starts nothing more and writes its receipt. A terminated one cannot.
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
      ...(searchable && { typedSearchAttributes: searchPairsOf(report) }),
    });
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return activities.readFinalReport(report.id);
    throw error;
  }
}

/**
 * Plans a deletion, runs it as a child of the calling workflow, and returns its final report. Every outcome is a
 * result. If a teardown of the same targets is already open, this waits for that one instead.
 */
export async function executeTeardown(request: DeleteRequest, options: ChildOptions = {}): Promise<Report> {
  const prepared = await activities.prepareTeardown(request, options.onClusterQueue ?? false);
  switch (prepared.state) {
    case 'ended':
      return prepared.report;
    case 'open':
      return activities.readFinalReport(prepared.id);
    case 'sealed':
      return runChild(prepared);
  }
}
