import { setTimeout as sleep } from 'node:timers/promises';
import type { Temporal } from '../../clients/temporal/connection.js';
import { visitBlocked } from '../../clients/temporal/teardowns.js';
import { SECOND } from '../../model/text/duration.js';
import type { Health } from '../health.js';
import type { Logger } from '../logging.js';
import { addBlockedGauges } from './blocked.js';

const PROBE_EVERY_MS = 2 * SECOND;
const PROBE_DEADLINE_MS = 4 * SECOND;

/**
 * Call it once the worker polls. The SDK ends the process when polling fails for good, but retries in silence while
 * Temporal is away, so that is probed. It is done in the background, since a kubelet waits only a second.
 */
export function reportWorkerHealth(
  health: Health,
  { temporal, clusterId, log }: { temporal: Temporal; clusterId: string; log: Logger },
  interrupted: AbortSignal,
): void {
  const { client, settings } = temporal;
  let answers = true;
  async function probe(): Promise<void> {
    while (await sleep(PROBE_EVERY_MS, true, { signal: interrupted, ref: false }).catch(() => false)) {
      answers = await client
        .withDeadline(Date.now() + PROBE_DEADLINE_MS, () =>
          client.workflowService.describeNamespace({ namespace: settings.namespace }),
        )
        .then(Boolean, () => false);
    }
  }
  void probe();
  const refresh = addBlockedGauges(health.registry, (visit) => visitBlocked(client, clusterId, visit), log);
  health.beforeScrape(() => refresh(answers));
  health.judge('worker', () => (interrupted.aborted ? ['draining'] : answers ? [] : ['Temporal does not answer']));
}
