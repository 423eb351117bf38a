import type { Config } from '../../model/config/config.js';
import { DEFAULT_TIMING, PRUNE_WORKFLOW } from '../../model/execution/protocol.js';
import type { PruneRequest } from '../../model/prune/protocol.js';
import { pruneSubject } from '../../model/prune/subject.js';
import type { Recurrence } from './schedules.js';

export function scheduledPrunes(config: Config, cluster: string, temporalFlags: string[]): Recurrence[] {
  return config.prune.flatMap(({ name, every, provider, threshold }) => {
    if (every === undefined) return [];
    const subject = { ...pruneSubject(name, cluster, provider), trigger: 'scheduled', rule: name };
    const job = { provider, threshold };
    const request: PruneRequest = { subject, job, permits: [], timing: DEFAULT_TIMING, temporalFlags };
    const summary = `Prune ${name}`;
    return [{ name: `prune:${name}`, everyMs: every, workflowType: PRUNE_WORKFLOW, request, subject, summary }];
  });
}
