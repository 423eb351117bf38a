import { EXIT_CODES } from '../../../model/report/report.js';
import { openCluster, readConfig } from '../../requests/cluster.js';
import { makePlan, type PlanFlags } from '../../requests/plan.js';
import { parseTargets } from '../../requests/targets/index.js';
import type { CommonFlags } from '../options.js';
import { print, say } from '../output.js';
import { describeRefusals } from '../views/blockers.js';
import { describePlan, planDocument } from '../views/plan.js';

export async function run(words: string[], flags: PlanFlags & CommonFlags): Promise<number> {
  const findTargets = await parseTargets(words, flags, say);
  const cluster = await openCluster(flags, await readConfig(flags));
  const targets = await findTargets(cluster);
  const plan = await makePlan(cluster, targets, flags, true);
  await print(flags.output, flags.output && planDocument(plan, targets.label), () => [
    ...describePlan(plan, targets.label),
    ...describeRefusals('Refused', plan.refusals),
  ]);
  return plan.refusals.length > 0 ? EXIT_CODES.refused : 0;
}
