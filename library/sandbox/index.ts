/** What `durable-teardown/workflows` exports. All of this folder runs in Temporal's workflow sandbox. */
export type { UserCleanupInput as CleanupInput } from '../../model/rules/protocol.js';
export * from '../../workflows/index.js';
export { executeTeardown, type ChildOptions } from './child.js';
