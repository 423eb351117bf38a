import type { Config } from '../../model/config/config.js';
import { scheduledPrunes } from './scheduled-prunes.js';
import { scheduledSweeps } from './scheduled-sweeps.js';
import type { Recurrence } from './schedules.js';

/** Everything in a config that runs at an interval. */
export function recurrencesOf(config: Config, cluster: string, temporalFlags: string[]): Recurrence[] {
  return [...scheduledSweeps(config, cluster, temporalFlags), ...scheduledPrunes(config, cluster, temporalFlags)];
}
