import { EXIT_CODES } from '../../../model/report/report.js';
import { openCluster, readConfig } from '../../requests/cluster.js';
import { makePlan } from '../../requests/plan.js';
import { parseTargets } from '../../requests/target-syntax.js';
import { findTargets } from '../../requests/targets.js';
import type { PlanFlags } from '../options.js';
import { print } from '../output.js';
import { section } from '../views/blockers.js';
import { describePlan, planDocument } from '../views/plan.js';

export async function run(words: string[], flags: PlanFlags): Promise<number> {
  const request = await parseTargets(words, flags);
  const cluster = await openCluster(flags, await readConfig(flags));
  const targets = await findTargets(cluster, request, flags);
  const plan = await makePlan(cluster, targets, flags, true);
  await print(flags.output, flags.output && planDocument(plan, targets.label), () => [
    ...describePlan(plan, targets.label),
    ...section(
      'Refused',
      plan.refusals.map(({ message }) => `${message}.`),
    ),
  ]);
  return plan.refusals.length > 0 ? EXIT_CODES.refused : 0;
}
