import { createCleanupActivities, type CleanupActivities } from './cleanups/index.js';
import type { Dependencies } from './dependencies.js';
import { createTeardownActivities, type TeardownActivities } from './teardown.js';

export type Activities = TeardownActivities & CleanupActivities;

export function createActivities(dependencies: Dependencies): Activities {
  return { ...createTeardownActivities(dependencies), ...createCleanupActivities(dependencies) };
}
