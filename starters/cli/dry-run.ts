import type { Kube } from '../../clients/kubernetes/transport.js';
import type { Refusal } from '../../model/plan/guards.js';
import type { Plan } from '../../model/plan/planner.js';
import { EXIT_CODES } from '../../model/report/report.js';
import { clusterFlags } from '../requests/cluster.js';
import type { StuckFlags } from '../requests/deletion.js';
import { checkCallerRights } from '../requests/rights.js';
import { dryRunDeletes } from '../requests/server-dry-run.js';
import type { CommonFlags, DryRunFlags } from './options.js';
import { print, say } from './output.js';
import { printRendering } from './renderings/index.js';
import { describeRefusals } from './views/blockers.js';
import { describePlan, planDocument } from './views/plan.js';

/** For --dry-run=server. What is refused already gets no DELETE, not even a dry one. */
export async function askServer(
  kube: Kube,
  plan: Pick<Plan, 'objects' | 'warnings'>,
  refusals: Refusal[],
  { dryRun }: DryRunFlags,
): Promise<void> {
  if (dryRun !== 'server' || refusals.length > 0) return;
  const answer = await dryRunDeletes(kube, plan.objects);
  for (const refusal of answer.refusals) refusals.push(refusal);
  plan.warnings.push(...answer.warnings);
}

export function endDryRun(refusals: readonly Refusal[], { dryRun }: DryRunFlags): number {
  say('', `Dry run (${String(dryRun)}). Nothing was changed.`);
  return refusals.length > 0 ? EXIT_CODES.refused : 0;
}

/** All that `delete` checks before it asks. It never reaches Temporal, so it neither starts nor resumes anything. */
export async function dryRunDeletion(
  kube: Kube,
  plan: Plan,
  target: string,
  flags: CommonFlags & DryRunFlags & StuckFlags,
): Promise<number> {
  plan.refusals.push(...(await checkCallerRights(kube, plan, flags.releaseFinalizer)));
  await askServer(kube, plan, plan.refusals, flags);
  const same = clusterFlags(flags);
  if (flags.rendering) await printRendering(plan, target, flags);
  else {
    await print(flags.output, flags.output && { ...planDocument(plan, target, same), dryRun: flags.dryRun }, () => [
      ...describePlan(plan, target, same),
      ...describeRefusals('Refused', plan.refusals),
    ]);
  }
  return endDryRun(plan.refusals, flags);
}
