import { once } from 'node:events';
import type { Teardown } from '../../clients/temporal/teardowns.js';
import { UsageError } from '../../model/errors.js';
import type { Amendment } from '../../model/execution/protocol.js';
import type { ObjectIdentity } from '../../model/kubernetes/objects.js';
import type { Subject } from '../../model/report/report.js';
import { whoAmI, type StuckFlags } from '../requests/deletion.js';
import type { PlanFlags } from '../requests/plan.js';
import { sendAmendment } from '../requests/send-update.js';
import { warnOfNoWorker } from './follow.js';
import { say } from './output.js';
import type { Session } from './session.js';

/** The flags that a command can bring to a teardown that is already open. */
export type AmendingFlags = StuckFlags & Pick<PlanFlags, 'allowUnverified' | 'allowOutsideUsers' | 'maxObjects'>;

export function amendmentOf(
  flags: AmendingFlags,
  { origin }: Subject,
  arrivals: readonly ObjectIdentity[] = [],
): Amendment | undefined {
  const { releaseFinalizer, allowUnverified, allowOutsideUsers, stuckAfter, maxObjects } = flags;
  if (
    !releaseFinalizer &&
    !allowUnverified &&
    !allowOutsideUsers &&
    (stuckAfter ?? maxObjects ?? arrivals[0]) === undefined
  )
    return undefined;
  return {
    by: whoAmI(),
    user: origin?.startedBy,
    releaseFinalizers: releaseFinalizer ?? [],
    allowUnverified: allowUnverified ?? false,
    allowOutsideUsers,
    stuckAfterMs: stuckAfter,
    maxObjects,
    arrivals: arrivals.map(({ uid }) => uid),
  };
}

/** Only a worker can accept new flags, so without one this waits as following does. */
export async function amend(
  { temporal: { client } }: Session,
  teardown: Teardown,
  amendment: Amendment,
  deadline: number,
  interrupted: AbortSignal,
): Promise<void> {
  const left = once(interrupted, 'abort').then(() => false);
  for (let warned = false; !interrupted.aborted; warned = true) {
    try {
      if (await Promise.race([sendAmendment(client, teardown, amendment).then(() => true), left])) return;
    } catch (error) {
      if (!(error instanceof UsageError) || Date.now() >= deadline) throw error;
      if (!warned) warnOfNoWorker(teardown.taskQueue);
    }
  }
  say('warning: The new flags may not have been applied.');
}

/** Whoever runs the command again may have mended the cause, and the next recheck can be minutes away. */
export function askForRecheck(session: Session, teardown: Teardown): void {
  const nothingNew = { by: whoAmI(), releaseFinalizers: [], allowUnverified: false };
  void sendAmendment(session.temporal.client, teardown, nothingNew).catch(() => undefined);
}
