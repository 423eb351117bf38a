import { isAccountRule, sweepSubject, type SweepRequest } from '../../model/aws/sweep.js';
import type { Config } from '../../model/config/config.js';
import { DEFAULT_TIMING, SWEEP_WORKFLOW } from '../../model/execution/protocol.js';
import type { Recurrence } from './schedules.js';

export function scheduledSweeps(config: Config, cluster: string, temporalFlags: string[]): Recurrence[] {
  return config.rules
    .filter(isAccountRule)
    .filter(({ cleanup }) => cleanup.zombies.enabled)
    .map((rule) => {
      const request: SweepRequest = {
        rule,
        subject: sweepSubject(cluster, rule),
        timing: DEFAULT_TIMING,
        temporalFlags,
      };
      const { subject } = request;
      return {
        name: `zombies:${rule.name}`,
        everyMs: rule.cleanup.zombies.every,
        workflowType: SWEEP_WORKFLOW,
        request,
        subject,
        summary: `Collect ${subject.target}`,
      };
    });
}
