import type { PlanOptions, SealedPlan } from '../../model/plan/plan.js';
import type { Subject } from '../../model/report/report.js';
import { attempt, callingWorkflowId } from '../attempt.js';
import type { Dependencies } from '../dependencies.js';
import { keepVolumes } from '../kubernetes/keep-data.js';
import { createPlanStore } from '../temporal/pages.js';
import { backupPathIn, writeBackup } from './write.js';

export interface BackupActivities {
  /** Returns the file's path on this worker's disk. */
  backUp(plan: SealedPlan, subject: Subject, options: PlanOptions): Promise<string>;
  keepVolumes(plan: SealedPlan): Promise<boolean>;
}

export function createBackupActivities({ kube, temporal, backupDirectory }: Dependencies): BackupActivities {
  const plans = createPlanStore(temporal);
  return {
    backUp: (plan, { cluster, target }, { keepData, allowUnverified }) =>
      attempt(async () => {
        if (backupDirectory === undefined) throw new Error('A backup is due, and this worker has no backup.directory');
        const file = backupPathIn(backupDirectory, target);
        const unread = allowUnverified ? ['any kind that could not be listed for the plan'] : [];
        const summary = { cluster, teardown: callingWorkflowId(), target, keepsData: !!keepData, unread };
        await writeBackup(kube, file, await plans.objectsOf(plan), summary);
        return file;
      }),

    keepVolumes: (plan) =>
      attempt(async (signal) => keepVolumes(kube, await plans.objectsOf(plan), callingWorkflowId(), signal)),
  };
}
