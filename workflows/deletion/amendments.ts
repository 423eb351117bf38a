import { defineUpdate, setHandler } from '@temporalio/workflow';
import { MOST_ARRIVALS } from '../../model/execution/arrivals.js';
import type { Answer } from '../../model/execution/decisions.js';
import { wakeParked } from '../../model/execution/progress.js';
import { AMEND_UPDATE, type Amendment, type Timing } from '../../model/execution/protocol.js';
import { whyNotReleasable } from '../../model/kubernetes/finalizers.js';
import type { PlanOptions } from '../../model/plan/plan.js';
import { recordDecision } from '../../model/report/decision-record.js';
import { clip } from '../../model/text/text.js';
import type { Run } from '../runtime/control.js';
import { approveArrivals } from './arrivals.js';

export type AmendableOptions = Pick<PlanOptions, 'allowUnverified' | 'allowOutsideUsers' | 'maxObjects'>;

function validate(amendment: Partial<Amendment> | null | undefined): void {
  const { by, releaseFinalizers, stuckAfterMs = 1, maxObjects = 0, arrivals = [] } = amendment ?? {};
  const hasUids =
    Array.isArray(arrivals) && arrivals.length <= MOST_ARRIVALS && arrivals.every((uid) => typeof uid === 'string');
  if (typeof by !== 'string' || !Array.isArray(releaseFinalizers) || !(stuckAfterMs > 0 && maxObjects >= 0 && hasUids))
    throw new Error('Not an amendment.');
  for (const finalizer of releaseFinalizers as unknown[]) {
    const whyNot = whyNotReleasable(typeof finalizer === 'string' ? finalizer : '');
    if (whyNot !== undefined) throw new Error(whyNot);
  }
}

/** Lets a command that attaches bring new flags. Each that loosens something is recorded as a decision. */
export function acceptAmendments(
  { request, state, control }: Run<{ timing: Timing }>,
  options: AmendableOptions,
): void {
  function amend(amendment: Amendment): Answer {
    const { by, releaseFinalizers, allowUnverified, allowOutsideUsers, stuckAfterMs, maxObjects, arrivals } = amendment;
    const user = typeof amendment.user === 'string' ? clip(amendment.user, 200) : undefined;
    const claim = { by: clip(by, 120), user, at: new Date().toISOString() };
    const record = { ...claim, uids: [], count: 0 };
    for (const finalizer of releaseFinalizers) {
      if (state.permits.some((permit) => permit.finalizer === finalizer)) continue;
      state.permits.push({ ...claim, finalizer, reason: '--release-finalizer' });
      recordDecision(control.report.receipt, { ...record, action: 'allow-release', finalizer });
    }
    if (allowUnverified && !options.allowUnverified) {
      options.allowUnverified = true;
      recordDecision(control.report.receipt, { ...record, action: 'allow-unverified' });
    }
    if (allowOutsideUsers && !options.allowOutsideUsers) {
      options.allowOutsideUsers = claim;
      const users = control.report.blockers.filter(({ evidence }) => evidence.includes('Guard: outside-users'));
      const broken = { uids: users.map(({ object }) => object.uid), count: users.length };
      recordDecision(control.report.receipt, { ...claim, ...broken, action: 'allow-outside-users' });
    }
    const uids = approveArrivals(state, arrivals ?? []);
    if (uids.length > 0)
      recordDecision(control.report.receipt, { ...claim, action: 'allow-arrivals', uids, count: uids.length });
    if (maxObjects !== undefined) options.maxObjects = Math.min(maxObjects, options.maxObjects ?? Infinity);
    if (stuckAfterMs !== undefined) request.timing.stuckAfterMs = stuckAfterMs;
    for (const lane of state.lanes.filter(({ watch }) => watch.length > 0)) lane.lookAt = Date.now();
    // Whoever runs the command again may know of a change that no probe shows.
    state.probes = undefined;
    wakeParked(state.lanes, Date.now(), 1);
    control.nudge();
    return { accepted: true, message: 'Applied.' };
  }
  setHandler(defineUpdate<Answer, [Amendment]>(AMEND_UPDATE), amend, { validator: validate });
}
