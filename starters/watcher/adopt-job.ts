import { startTeardown } from '../../clients/temporal/start.js';
import { createScopeTest, type Adoption } from '../../model/config/watcher.js';
import { teardownId } from '../../model/execution/ids.js';
import { DEFAULT_TIMING } from '../../model/execution/protocol.js';
import type { LiveObject } from '../../model/kubernetes/objects.js';
import { watchingPlan } from '../../model/plan/plan.js';
import { wasAborted } from '../../model/rules/marks.js';
import { SECOND } from '../../model/text/duration.js';
import type { WatchContext, WatchJob } from './job.js';
import { launch, watchedSubject, withDeadline } from './launch.js';

const JOB = 'adopt';

/** An adopted object gets the teardown that `teardown delete` would attach to, in a form that deletes nothing. */
export function createAdoptJob(context: WatchContext, adoption: Adoption, index: number): WatchJob {
  const inScope = createScopeTest(adoption);

  function adopt(object: LiveObject): Promise<void> {
    const plan = watchingPlan([object]);
    const request = {
      subject: watchedSubject(context, object, 'adopted'),
      options: { overrideKeep: false, allowUnverified: false, observeOnly: true },
      permits: [],
      // It has been stuck for long enough already.
      timing: { ...DEFAULT_TIMING, stuckAfterMs: SECOND },
    };
    return launch(context, {
      id: teardownId(context.cluster, object),
      job: JOB,
      objects: [object],
      sameJob: ({ report }) =>
        report.trigger === 'adopted' ||
        report.receipt.leftovers.some((left) => left.object.uid === object.uid && left.finalizers),
      start: (temporal, destination) =>
        withDeadline(temporal, () => startTeardown(temporal.client, destination, plan, request)),
    });
  }

  return {
    name: `${JOB}[${index}]`,
    scope: adoption,
    annotations: [],
    batched: false,
    needOf(object) {
      if (object.deletedAt === undefined || !inScope(object) || wasAborted(object, JOB)) return undefined;
      return { state: object.deletedAt, at: Date.parse(object.deletedAt) + adoption.after };
    },
    async act(objects) {
      for (const object of objects) await adopt(object);
    },
  };
}
