import { condition } from '@temporalio/workflow';
import type { Blocker } from '../../model/diagnosis/blockers.js';
import { approvalBlocker } from '../../model/diagnosis/workflow-blockers.js';
import { waitingPlans } from '../../model/execution/decisions.js';
import type { Timing } from '../../model/execution/protocol.js';
import type { Refusal } from '../../model/plan/guards.js';
import { formatDuration } from '../../model/text/duration.js';
import { callOrPark } from './calls.js';
import type { Run, WorkflowControl } from './control.js';

interface Approval {
  /** Why the plan has to wait, however soon it begins. */
  why?: string;
  /** A person confirmed the plan, which must not lie armed: if it begins long after, it has to wait too. */
  expires: boolean;
  temporalFlags: string[];
  /** What helps to judge it. */
  details?: Pick<Blocker, 'evidence' | 'related'>;
}

type Gated = Run<{ timing: Timing }>;

/** The approval gate. If the plan has to wait, this shows the blocker that asks for `approve`, and says so. */
export function askForApproval({ request, state, control }: Gated, approval: Approval): boolean {
  const waited = Date.now() - state.requestedAt;
  const isLate = approval.expires && waited > (request.timing.approveAfterMs ?? Infinity);
  const why = approval.why ?? (isLate && `it was confirmed ${formatDuration(waited)} before a worker could start it`);
  if (!why) return false;
  const blocker = approvalBlocker(control.report, why, approval.temporalFlags);
  const { evidence = [], related } = approval.details ?? {};
  control.showBlockers([{ ...blocker, evidence: [...blocker.evidence, ...evidence], related }]);
  control.publish();
  return true;
}

function isWaitingForApproval(control: WorkflowControl): boolean {
  return waitingPlans(control.report).length > 0;
}

export function wasApproved(control: WorkflowControl): boolean {
  return control.report.receipt.decisions.some(({ action }) => action === 'approve');
}

/**
 * The worker's guards have the last word. They speak before anything is changed, and again after an approval.
 * Returns their answer once it is final, and undefined until then.
 */
export async function checkGuards<Checked extends { refusals: Refusal[]; temporalFlags: string[] }>(
  run: Gated,
  check: () => Promise<Checked>,
  why?: string,
): Promise<Checked | undefined> {
  const { control } = run;
  if (isWaitingForApproval(control)) {
    await condition(() => control.needsAttention());
    return undefined;
  }
  const checked = await callOrPark(control, check);
  if (!checked || control.isAborted()) return undefined;
  if (checked.refusals.length > 0 || wasApproved(control)) return checked;
  return askForApproval(run, { why, expires: true, temporalFlags: checked.temporalFlags }) ? undefined : checked;
}
