import type { Refusal } from './guards.js';
import { refusalBlockers } from './holdups.js';
import type { Plan } from './planner.js';
import { newReport, type Report, type Subject } from './report.js';

/** The final report of a request that needs no workflow: a guard said no, or there is nothing to do. */
export function earlyReport(
  id: string,
  subject: Subject,
  refusals: Refusal[],
  plan?: Pick<Plan, 'objects' | 'unverified'>,
): Report {
  const report = newReport(id, subject, '', plan?.objects.length ?? 0);
  return {
    ...report,
    outcome: refusals.length > 0 ? 'refused' : 'clean',
    refusals,
    blockers: refusalBlockers(subject.target, refusals),
    receipt: { ...report.receipt, unverified: plan?.unverified ?? [] },
  };
}
