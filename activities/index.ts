import { createSweepActivities, type SweepActivities } from './aws/sweep.js';
import { createBackupActivities, type BackupActivities } from './backup/index.js';
import { createCleanupActivities, type CleanupActivities } from './cleanups/index.js';
import { createClusterActivities, type ClusterActivities } from './cluster/index.js';
import type { Dependencies } from './dependencies.js';
import { createHelmActivities, type HelmActivities } from './helm/index.js';
import { createPruneActivities, type PruneActivities } from './prune/index.js';
import { createReplaceActivities, type ReplaceActivities } from './replace/index.js';
import { createTeardownActivities, type TeardownActivities } from './teardown.js';

export type Activities = TeardownActivities &
  CleanupActivities &
  SweepActivities &
  PruneActivities &
  ReplaceActivities &
  HelmActivities &
  BackupActivities &
  ClusterActivities;

export function createActivities(dependencies: Dependencies): Activities {
  return {
    ...createTeardownActivities(dependencies),
    ...createCleanupActivities(dependencies),
    ...createSweepActivities(dependencies),
    ...createReplaceActivities(dependencies),
    ...createPruneActivities(dependencies),
    ...createHelmActivities(dependencies),
    ...createBackupActivities(dependencies),
    ...createClusterActivities(dependencies),
  };
}
