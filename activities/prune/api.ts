/** What `durable-teardown/prune` exports: the provider interface, and the rules to run one under in any activity. */
export type { Deletion, Desire, Listing, Mandate, PruneProvider, Resource } from '../../model/prune/provider.js';
export type { Findings, Progress } from '../../model/prune/protocol.js';
export { DEFAULT_THRESHOLD, type Threshold } from '../../model/prune/settings.js';
export { deletePlanned, troubleIn } from './delete.js';
export { draftPrune } from './plan.js';
