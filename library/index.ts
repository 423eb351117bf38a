/** What `durable-teardown` exports. */
export type { Blocker, Cause } from '../model/blockers.js';
export type { Refusal } from '../model/guards.js';
export type { ObjectRef } from '../model/objects.js';
export type { Outcome, Receipt, Report } from '../model/report.js';
export { createTeardownClient } from './client.js';
export type {
  ConnectOptions,
  DeleteRequest,
  FollowOptions,
  Signals,
  TeardownClient,
  TeardownHandle,
  TeardownPlan,
} from './types.js';
