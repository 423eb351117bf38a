import type { Config } from '../../model/config.js';
import { scheduledPrunes } from './scheduled-prunes.js';
import type { Recurrence } from './schedules.js';

/** Everything in a config that runs at an interval. */
export function recurrencesOf(config: Config, cluster: string, temporalFlags: string[]): Recurrence[] {
  return [...scheduledPrunes(config, cluster, temporalFlags)];
}
