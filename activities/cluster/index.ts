import { isApplier } from '../../model/cluster/selection.js';
import { unservedIn } from '../../model/kubernetes/discovery.js';
import { describeReadFailures, type Unverified } from '../../model/kubernetes/failures.js';
import { refOf } from '../../model/kubernetes/objects.js';
import type { SealedPlan } from '../../model/plan/plan.js';
import { MOST_LISTED, type Change, type Leftover } from '../../model/report/report.js';
import { attempt, confirmWanted } from '../attempt.js';
import type { Dependencies } from '../dependencies.js';
import { openSight } from '../kubernetes/sight.js';
import { createPlanStore } from '../temporal/pages.js';
import { stopAppliers } from './gitops.js';
import { surveyCluster } from './survey.js';

export interface ClusterActivities {
  stopGitOps(plan: SealedPlan): Promise<Change[]>;
  /** What would still outlive the cluster's destruction, planned or not. */
  findLeaks(spared: string[]): Promise<{ leftovers: Leftover[]; unverified: Unverified[] }>;
}

export function createClusterActivities({ kube, temporal }: Dependencies): ClusterActivities {
  const plans = createPlanStore(temporal);
  return {
    stopGitOps: (plan) =>
      attempt(async (signal) => {
        const appliers = (await plans.objectsOf(plan)).filter(isApplier);
        await confirmWanted(temporal);
        await stopAppliers(kube, appliers, signal);
        return appliers.slice(0, MOST_LISTED).map((object) => ({ object: refOf(object), action: 'suspended' }));
      }),

    findLeaks: (spared) =>
      attempt(async () => {
        const survey = await surveyCluster(await openSight(kube), spared);
        const leftovers = survey.leaks.slice(0, MOST_LISTED).map((object) => ({
          object: refOf(object),
          why: `it ${survey.isSpared(object) ? 'had to stay' : 'came after planning'}, and may leak if the cluster is destroyed`,
        }));
        const readFailures = [...survey.snapshot.readFailures, ...unservedIn(survey.sight.discovery, [''])];
        return { leftovers, unverified: describeReadFailures(readFailures) };
      }),
  };
}
