import { startTeardown } from '../../clients/temporal/starting.js';
import { SECOND } from '../../model/duration.js';
import { teardownId } from '../../model/ids.js';
import type { LiveObject } from '../../model/objects.js';
import { watchingPlan } from '../../model/plan.js';
import { DEFAULT_TIMING } from '../../model/protocol.js';
import { wasAborted } from '../../model/rules/marks.js';
import { createScopeTest, type Adoption } from '../../model/watch-config.js';
import type { Job, WatchContext } from './job.js';
import { launch, subjectOf, withDeadline } from './launching.js';

const JOB = 'adopt';

/** An adopted object gets the teardown that `teardown delete` would attach to, in a form that deletes nothing. */
export function createAdoptJob(context: WatchContext, adoption: Adoption, index: number): Job {
  const inScope = createScopeTest(adoption);

  function adopt(object: LiveObject): Promise<void> {
    const plan = watchingPlan([object]);
    const request = {
      subject: subjectOf(context, object, 'adopted'),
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
