import { hostname, userInfo } from 'node:os';
import type { Client } from '@temporalio/client';
import { findOpenByPrefix, readOpenTeardown, type Teardown } from '../../clients/temporal/teardowns.js';
import { UsageError } from '../../model/errors.js';
import { handleOf } from '../../model/execution/handles.js';
import { DELETE, objectIdPrefix, requestId, teardownId } from '../../model/execution/ids.js';
import { DEFAULT_TIMING, type TeardownRequest } from '../../model/execution/protocol.js';
import type { PlanOptions } from '../../model/plan/plan.js';
import type { Plan } from '../../model/plan/planner.js';
import type { Origin, Report, Subject } from '../../model/report/report.js';
import { HOUR, SECOND } from '../../model/text/duration.js';
import { shellCommand } from '../../model/text/text.js';
import type { Targets } from './targets/form.js';

// Argo CD waits 5 s before it heals an application.
const GITOPS_SETTLE_MS = 7 * SECOND;

/** The command and the library name a deletion alike, so that each finds the other's. */
export function nameDeletion(cluster: string, targets: Targets, origin?: Origin): { id: string; subject: Subject } {
  const { label, kinds, namespaces, single, found, identity, except } = targets;
  // A whole cluster's namespaces go one by one, and its ID has to stay.
  const words = except === undefined ? [...kinds, ...namespaces] : kinds;
  const id =
    single && found[0]
      ? teardownId(cluster, found[0])
      : requestId(DELETE, cluster, words.slice(0, 3).join('.'), identity);
  return { id, subject: { target: label, cluster, kinds, namespaces, desired: except, origin } };
}

/** Why a command may not take an open teardown for its own, if it may not. */
function differenceOf({ desired, receipt }: Report, { desired: except, origin = {} }: Subject): string | undefined {
  if (desired !== except) return 'with another --except';
  if (origin.kept && !receipt.kept) return 'without --keep-data';
  if (origin.savedPlan !== undefined && origin.savedPlan !== receipt.savedPlan) return 'with another plan';
  return origin.backups?.some((file) => !receipt.backups?.includes(file)) ? 'without this backup' : undefined;
}

/** An open teardown of the same targets. It may outlive its one target, whose UID is then unknown. */
export async function findOpenDeletion(
  client: Client,
  subject: Subject,
  targets: Targets,
): Promise<Teardown | undefined> {
  const { single, found } = targets;
  const open = await (single && found.length === 0
    ? findOpenByPrefix(client, objectIdPrefix(DELETE, single), subject.cluster)
    : readOpenTeardown(client, nameDeletion(subject.cluster, targets).id));
  const difference = open && differenceOf(open.report, subject);
  if (!open || difference === undefined) return open;
  throw new UsageError(
    `A teardown of ${subject.target} is open ${difference}, and goes on deleting. Stop it first: ${shellCommand(['teardown', 'abort', handleOf(open.report.id)])}`,
  );
}

/** The name that goes into receipts. It is a claim, like any other in a signal. */
export function whoAmI(): string {
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    return `unknown@${hostname()}`;
  }
}

export interface StuckFlags {
  releaseFinalizer?: string[];
  stuckAfter?: number;
}

/** The part of a request that says when it is stuck and what it may release then. `reason` goes into the receipt. */
export function stuckSettings(
  { releaseFinalizer = [], stuckAfter = DEFAULT_TIMING.stuckAfterMs }: StuckFlags,
  reason = '--release-finalizer',
): Pick<TeardownRequest, 'permits' | 'timing'> {
  const claim = { by: whoAmI(), at: new Date().toISOString(), reason };
  return {
    permits: releaseFinalizer.map((finalizer) => ({ ...claim, finalizer })),
    timing: { ...DEFAULT_TIMING, approveAfterMs: HOUR, stuckAfterMs: stuckAfter },
  };
}

/** All that a deletion is started with, besides its plan. */
export function requestSettings(
  { reapplied }: Plan,
  subject: Subject,
  options: PlanOptions,
  { permits, timing }: ReturnType<typeof stuckSettings>,
): Omit<TeardownRequest, 'plan'> {
  return { subject, options, permits, timing: { ...timing, ...(reapplied && { settleMs: GITOPS_SETTLE_MS }) } };
}
