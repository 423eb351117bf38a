import { createCleanupActivities, type CleanupActivities } from './cleanups/index.js';
import type { Dependencies } from './dependencies.js';
import { createPruneActivities, type PruneActivities } from './prune/index.js';
import { createReplaceActivities, type ReplaceActivities } from './replace/index.js';
import { createTeardownActivities, type TeardownActivities } from './teardown.js';

export type Activities = TeardownActivities & CleanupActivities & PruneActivities & ReplaceActivities;

export function createActivities(dependencies: Dependencies): Activities {
  return {
    ...createTeardownActivities(dependencies),
    ...createCleanupActivities(dependencies),
    ...createReplaceActivities(dependencies),
    ...createPruneActivities(dependencies),
  };
}
