import { activityInfo, ApplicationFailure } from '@temporalio/activity';
import { ApplicationFailureCategory } from '@temporalio/common';
import { attempt } from '../activities/attempt.js';
import { canSearchBy } from '../clients/temporal/search-attributes.js';
import { sealTeardown } from '../clients/temporal/start.js';
import { readTeardown } from '../clients/temporal/teardowns.js';
import { messageOf, UsageError } from '../model/errors.js';
import { clusterQueue } from '../model/execution/ids.js';
import { SEARCH_ATTRIBUTES } from '../model/execution/protocol.js';
import { isOpen } from '../model/report/report.js';
import type { Access } from './access.js';
import { checkClusterQueue, draftTeardown, earlyEnd, findOpenId } from './draft.js';
import type { ChildActivities } from './sandbox/child.js';

export function createChildActivities(access: Access): ChildActivities {
  const { client, clusterId, moved } = access;
  function failForGood(error: unknown): never {
    if (moved.aborted) throw ApplicationFailure.nonRetryable(messageOf(moved.reason));
    throw error instanceof UsageError ? ApplicationFailure.nonRetryable(error.message, error.name) : error;
  }
  return {
    prepareTeardown: (request, onClusterQueue) =>
      attempt(async () => {
        const draft = await draftTeardown(access, request, !onClusterQueue).catch(failForGood);
        const open = await findOpenId(access, draft);
        if (open !== undefined) return { state: 'open', id: open };
        const report = earlyEnd(draft);
        if (report) return { state: 'ended', report };
        if (onClusterQueue) await checkClusterQueue(access).catch(failForGood);
        const taskQueue = onClusterQueue ? clusterQueue(clusterId) : activityInfo().taskQueue;
        const searchable = await canSearchBy(client, Object.keys(SEARCH_ATTRIBUTES));
        const sealed = await sealTeardown(client, { id: draft.id, taskQueue }, draft.plan, draft.terms);
        return { state: 'sealed', taskQueue, searchable, ...sealed };
      }),

    readFinalReport: (id) =>
      attempt(async () => {
        const teardown = await readTeardown(client, id);
        if (!teardown) throw ApplicationFailure.nonRetryable(`Temporal has no teardown ${id}`);
        if (!isOpen(teardown.report.outcome)) return teardown.report;
        throw ApplicationFailure.create({
          message: `${id} is still ${teardown.report.outcome}`,
          category: ApplicationFailureCategory.BENIGN,
        });
      }),
  };
}
