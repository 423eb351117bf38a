import { awsAccount, zombies } from './accounts.js';
import { blockedRoute, boundPolicy, deletedRoute, optedOutRoute, tenant } from './cleanups.js';
import {
  contestedSelection,
  namespaceWithOperator,
  pagedPlan,
  protectedByConfig,
  protectedLate,
  stuckFinalizer,
} from './deletes.js';
import { prunedInventory, reclaimedVolume } from './effects.js';
import { killedCommand } from './killed.js';
import { lapseWhileBlocked, lapseWhileWaiting } from './lapses.js';
import { prune, replaceConfigMap, replaceSecret, scheduledPrune } from './manifests.js';
import { partlyFinished, stuckBesideCopies } from './stalls.js';
import { adoption, approvedExpiry, expiry, extendedExpiry } from './unattended.js';

// These wait the longest, so a short run begins with them.
const EARLY = [partlyFinished, stuckBesideCopies, lapseWhileBlocked, lapseWhileWaiting, killedCommand];

const card = (weight, play, variant = {}) => ({ weight, play, variant, early: EARLY.includes(play) });
const forEachAction = (weight, play, actions) => actions.map((action) => card(weight, play, { action }));

/** The deck. Each scenario causes at least one teardown, and a weight is its share of a long run. */
export const SCENARIOS = [
  card(80, deletedRoute),
  card(60, deletedRoute, { contested: true }),
  card(30, optedOutRoute),
  ...forEachAction(2, blockedRoute, ['release', 'skip', 'abort']),
  card(12, boundPolicy),
  card(6, tenant),
  card(8, awsAccount),
  card(4, zombies),
  card(12, contestedSelection),
  card(1, pagedPlan),
  ...forEachAction(2, protectedLate, ['skip', 'abort']),
  card(2, protectedByConfig),
  ...forEachAction(3, stuckFinalizer, ['release', 'permit', 'skip', 'abort']),
  card(6, namespaceWithOperator),
  ...forEachAction(2, partlyFinished, ['release', 'skip', 'wait']),
  ...forEachAction(2, stuckBesideCopies, ['release', 'skip']),
  card(1, lapseWhileBlocked, { code: 401, everywhere: true }),
  card(2, lapseWhileBlocked, { code: 401, allowUnverified: true }),
  card(2, lapseWhileBlocked, { code: 403 }),
  card(2, lapseWhileBlocked, { code: 403, brief: true }),
  card(2, lapseWhileWaiting, { code: 403 }),
  card(3, reclaimedVolume),
  card(3, reclaimedVolume, { whole: true }),
  card(4, prunedInventory),
  card(2, killedCommand),
  card(10, expiry),
  card(2, extendedExpiry),
  card(2, approvedExpiry),
  card(3, adoption),
  card(7, prune),
  card(3, scheduledPrune),
  card(6, replaceSecret),
  card(3, replaceConfigMap),
  card(3, replaceConfigMap, { taken: true }),
];
