import { ScheduleAlreadyRunning, ScheduleNotFoundError, type Client, type ScheduleOptions } from '@temporalio/client';
import { searchableIfPossible } from '../../clients/temporal/search-attributes.js';
import { isAccountRule, sweepSubject, type SweepRequest } from '../../model/aws/sweep.js';
import type { Config } from '../../model/config/config.js';
import { clusterQueue } from '../../model/execution/ids.js';
import { DEFAULT_TIMING, PRUNE_WORKFLOW, searchPairsOf, SWEEP_WORKFLOW } from '../../model/execution/protocol.js';
import type { PruneRequest } from '../../model/prune/protocol.js';
import { pruneSubject } from '../../model/prune/settings.js';
import { summaryLine } from '../../model/report/dashboard.js';
import { MEMO_KEY, newReport, type Subject } from '../../model/report/report.js';

/** A workflow that the config wants run at an interval. */
export interface Recurrence {
  /** Unique within a cluster, such as `zombies:accounts`. */
  name: string;
  everyMs: number;
  workflowType: string;
  request: { subject: Subject };
  summary: string;
}

function scheduledSweeps(config: Config, cluster: string, temporalFlags: string[]): Recurrence[] {
  return config.rules
    .filter(isAccountRule)
    .filter(({ cleanup }) => cleanup.zombies.enabled)
    .map((rule) => {
      const subject = sweepSubject(cluster, rule);
      const request: SweepRequest = { rule, subject, timing: DEFAULT_TIMING, temporalFlags };
      const [name, summary] = [`zombies:${rule.name}`, `Collect ${subject.target}`];
      return { name, everyMs: rule.cleanup.zombies.every, workflowType: SWEEP_WORKFLOW, request, summary };
    });
}

function scheduledPrunes(config: Config, cluster: string, temporalFlags: string[]): Recurrence[] {
  return config.prune.flatMap(({ name, every, provider, threshold }) => {
    if (every === undefined) return [];
    const subject = { ...pruneSubject(name, cluster, provider), trigger: 'scheduled', rule: name };
    const job = { provider, threshold };
    const request: PruneRequest = { subject, job, permits: [], timing: DEFAULT_TIMING, temporalFlags };
    const summary = `Prune ${name}`;
    return [{ name: `prune:${name}`, everyMs: every, workflowType: PRUNE_WORKFLOW, request, summary }];
  });
}

/** Everything in a config that runs at an interval. */
export function recurrencesOf(config: Config, cluster: string, temporalFlags: string[]): Recurrence[] {
  return [...scheduledSweeps(config, cluster, temporalFlags), ...scheduledPrunes(config, cluster, temporalFlags)];
}

function scheduleId(cluster: string, name: string): string {
  return `teardown-schedule:${cluster}:${name}`;
}

function scheduleFor(cluster: string, recurrence: Recurrence, searchable: boolean): ScheduleOptions {
  const { name, everyMs, workflowType, request, summary } = recurrence;
  const workflowId = `${name}:${cluster}`;
  const report = newReport(workflowId, request.subject, '', 0);
  return {
    scheduleId: scheduleId(cluster, name),
    spec: { intervals: [{ every: everyMs }] },
    // A run that waits for approval holds back later ones, and runs missed in an outage are not made up for.
    policies: { overlap: 'SKIP', catchupWindow: Math.max(everyMs, 10_000) },
    action: {
      type: 'startWorkflow',
      workflowType,
      workflowId,
      taskQueue: clusterQueue(cluster),
      args: [request],
      staticSummary: summaryLine(summary),
      memo: { [MEMO_KEY]: report },
      ...(searchable && { typedSearchAttributes: searchPairsOf(report) }),
    },
  };
}

async function createOrUpdate(client: Client, options: ScheduleOptions): Promise<void> {
  try {
    await client.schedule.create(options);
  } catch (error) {
    if (!(error instanceof ScheduleAlreadyRunning)) throw error;
    const { spec, policies, action } = options;
    // The state is kept, so a schedule that a person paused stays paused.
    await client.schedule.getHandle(options.scheduleId).update(({ state }) => ({ spec, policies, action, state }));
  }
}

/** Makes this cluster's Temporal Schedules those that the config asks for, and no others. */
export async function alignSchedules(client: Client, cluster: string, wanted: readonly Recurrence[]): Promise<void> {
  for (const recurrence of wanted) {
    await searchableIfPossible((searchable) => createOrUpdate(client, scheduleFor(cluster, recurrence, searchable)));
  }
  const keep = new Set(wanted.map(({ name }) => scheduleId(cluster, name)));
  for await (const { scheduleId: id } of client.schedule.list()) {
    if (!id.startsWith(scheduleId(cluster, '')) || keep.has(id)) continue;
    await client.schedule
      .getHandle(id)
      .delete()
      .catch((error: unknown) => {
        if (!(error instanceof ScheduleNotFoundError)) throw error;
      });
  }
}
