/** What `durable-teardown` exports. */
export type { Blocker, Cause } from '../model/diagnosis/blockers.js';
export type { Impact } from '../model/impact/impact.js';
export type { Refusal } from '../model/plan/guards.js';
export type { ObjectRef } from '../model/kubernetes/objects.js';
export type { Outcome, Receipt, Report } from '../model/report/report.js';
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
