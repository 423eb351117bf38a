import { ApplicationFailure } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { unlessNotFound } from '../../clients/temporal/connection.js';
import { readInput } from '../../clients/temporal/inputs.js';
import { pageIds } from '../../clients/temporal/start.js';
import { CLOSE_SIGNAL, FATES, type Fate, type PageInput } from '../../model/execution/protocol.js';
import { planDigest } from '../../model/plan/digest.js';
import { objectsOf, type Page, type PlannedObject, type SealedPlan } from '../../model/plan/plan.js';
import { drainSignal } from '../drain.js';

/** Reads plans from wherever they are kept. The cache only saves time: Temporal holds every page. */
export interface PlanStore {
  objectsOf(plan: SealedPlan): Promise<PlannedObject[]>;
  /** Whether every page is still held by an open workflow, and so outlives any retention period. */
  isIntact(plan: SealedPlan): Promise<boolean>;
  /** Leaves each object's fate with its page, and ends the page workflows. Returns the fates of an inline plan. */
  close(plan: SealedPlan, fates?: readonly Fate[]): Promise<string | undefined>;
}

export const BROKEN_PLAN = 'broken-plan';
const CACHED_PLANS = 4;
const PAGES_AT_ONCE = 4;

function broken(message: string): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, BROKEN_PLAN);
}

export async function readPageInput(client: Client, id: string): Promise<PageInput> {
  const input = await readInput<PageInput>(client, id);
  if (!input) throw broken(`The plan's page ${id} no longer exists`);
  return input;
}

export async function closePage(client: Client, id: string, fates: string | undefined): Promise<void> {
  const handle = client.workflow.getHandle(id);
  const isSignalled = await unlessNotFound(handle.signal(CLOSE_SIGNAL, fates).then(() => true));
  // In local mode the worker stops with the teardown, so the page has to end first.
  const draining = drainSignal();
  if (!isSignalled || draining.aborted) return;
  await unlessNotFound(client.withAbortSignal(draining, () => handle.result())).catch((error: unknown) => {
    // The signal is stored, and this worker will no longer run the page.
    if (!draining.aborted) throw error;
  });
}

export function createPlanStore(client: Client): PlanStore {
  const cache = new Map<string, { digest: string; pages: Page[] }>();
  const limit = pLimit(PAGES_AT_ONCE);

  const readPage = async (id: string): Promise<Page> => (await readPageInput(client, id)).page;

  async function pagesOf(plan: SealedPlan): Promise<Page[]> {
    const key = pageIds(plan)[0];
    const cached = key === undefined ? undefined : cache.get(key);
    if (cached?.digest === plan.digest) return cached.pages;
    const pages = 'inline' in plan.contents ? [plan.contents.inline] : await limit.map(pageIds(plan), readPage);
    if (planDigest(plan.lanes, pages) !== plan.digest)
      throw broken('The plan does not match the digest that was confirmed');
    if (key !== undefined) cache.set(key, { digest: plan.digest, pages });
    for (const oldest of [...cache.keys()].slice(0, -CACHED_PLANS)) cache.delete(oldest);
    return pages;
  }

  return {
    objectsOf: async (plan) => (await pagesOf(plan)).flatMap(objectsOf),
    async isIntact(plan) {
      const pages = await limit.map(pageIds(plan), (id) => client.workflow.getHandle(id).describe());
      return pages.every(({ status }) => status.name === 'RUNNING');
    },
    async close(plan, fates) {
      const letters = fates?.map((fate) => FATES[fate]).join('');
      if ('inline' in plan.contents) return letters;
      const sizes = fates
        ? (await pagesOf(plan)).map((page) => page.reduce((sum, { objects }) => sum + objects.length, 0))
        : [];
      await limit.map(pageIds(plan), (id, index) => {
        const start = sizes.slice(0, index).reduce((sum, size) => sum + size, 0);
        return closePage(client, id, letters?.slice(start, start + (sizes[index] ?? 0)));
      });
      cache.delete(pageIds(plan)[0] ?? '');
      return undefined;
    },
  };
}
