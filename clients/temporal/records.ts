import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import type { PageInput } from '../../model/execution/protocol.js';
import { objectsOf, type SealedPlan } from '../../model/plan/plan.js';
import {
  arrivalEntries,
  completeEntries,
  findMissing,
  planEntries,
  resourceEntries,
  type Entry,
  type ObjectRecord,
} from '../../model/report/record-entries.js';
import { followTrail } from '../../model/report/record-trail.js';
import type { Report } from '../../model/report/report.js';
import { readRun, type Run } from './inputs.js';
import { pageIds } from './start.js';

const PAGES_AT_ONCE = 4;

/** Oldest first, as far back as they are kept. A run that was given its whole plan needs earlier ones only for arrivals. */
async function readRuns(client: Client, { id, receipt }: Report, expired: string[]): Promise<Run[]> {
  const runs: Run[] = [];
  for (let runId: string | undefined; ;) {
    const run = await readRun(client, id, runId);
    if (!run) expired.push(runs.length > 0 ? 'its earlier runs' : 'its history');
    else runs.unshift(run);
    runId = run?.previous;
    const hasPlan = (run?.args[0] as { plan?: SealedPlan } | undefined)?.plan;
    if (runId === undefined || (hasPlan && !receipt.counts.arrived)) return runs;
  }
}

/** Every object of a teardown with its fate. It reads only histories, so it needs neither a worker nor the cluster. */
export async function readRecord(client: Client, report: Report): Promise<ObjectRecord> {
  const expired: string[] = [];
  async function readPlan(plan: SealedPlan, fates?: string): Promise<Entry[]> {
    const { contents } = plan;
    if ('inline' in contents) return planEntries(report, plan, objectsOf(contents.inline), fates);
    const ids = pageIds(plan);
    const pages = await pLimit(PAGES_AT_ONCE).map(ids, (id) => readRun(client, id));
    const kept = pages.filter((page) => page !== undefined);
    if (kept.length < ids.length) expired.push(`${ids.length - kept.length} of the plan's ${ids.length} pages`);
    return kept.flatMap(({ args, closedWith }) =>
      planEntries(
        report,
        plan,
        objectsOf((args[0] as PageInput).page),
        typeof closedWith === 'string' ? closedWith : '',
      ),
    );
  }

  const { batches, arrivals, trigger } = followTrail(await readRuns(client, report, expired));
  const parts: Entry[][] = [];
  for (const batch of batches) {
    parts.push(
      'plan' in batch
        ? await readPlan(batch.plan, batch.fates)
        : resourceEntries(report, batch.resources, batch.progress),
    );
  }
  const planned = parts.flat();
  const objects = completeEntries(report, [...planned, ...arrivalEntries(arrivals, planned)], trigger);
  return { objects, missing: findMissing(report, objects, expired) };
}
