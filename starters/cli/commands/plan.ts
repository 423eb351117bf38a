import { UsageError } from '../../../model/errors.js';
import { EXIT_CODES } from '../../../model/report/report.js';
import { shellCommand } from '../../../model/text/text.js';
import { clusterFlags, openCluster, readConfig } from '../../requests/cluster.js';
import { makePlan, type PlanFlags } from '../../requests/plan.js';
import { savePlan } from '../../requests/saved-plan.js';
import { parseTargets } from '../../requests/targets/index.js';
import type { CommonFlags } from '../options.js';
import { asInvoked, print, say } from '../output.js';
import { printRendering } from '../renderings/index.js';
import { describeRefusals, section } from '../views/blockers.js';
import { describePlan, planDocument } from '../views/plan.js';
import { describeWhy, findPlanned, whyDocument } from '../views/why.js';

export async function run(
  words: string[],
  flags: PlanFlags & CommonFlags & { why?: string; out?: string; clusterId?: string },
): Promise<number> {
  if (flags.rendering && flags.why !== undefined)
    throw new UsageError(`--why cannot be combined with -o ${flags.rendering}.`);
  const findTargets = await parseTargets(words, flags, say);
  const cluster = await openCluster(flags, await readConfig(flags));
  const targets = await findTargets(cluster);
  const plan = await makePlan(cluster, targets, flags, true);
  const subject =
    flags.why === undefined ? undefined : findPlanned(plan.order, cluster.discovery, flags.why, flags.namespace);
  const document = flags.output && {
    ...planDocument(plan, targets.label, clusterFlags(flags)),
    why: subject && whyDocument(plan.order, subject),
  };
  if (flags.rendering) await printRendering(plan, targets.label, flags);
  else
    await print(flags.output, document, () => [
      ...(subject
        ? [...describeWhy(plan.order, subject), ...section('Warnings', plan.warnings)]
        : describePlan(plan, targets.label, clusterFlags(flags))),
      ...describeRefusals('Refused', plan.refusals),
    ]);
  if (flags.out !== undefined && plan.refusals.length === 0) {
    await savePlan(flags.out, cluster, flags, targets, plan);
    const command = shellCommand(['teardown', 'delete', '--plan', flags.out, ...clusterFlags(flags)]);
    say('', `Saved. To run it: ${asInvoked(command)}`);
  } else if (flags.out !== undefined) say('', `It is refused, so ${flags.out} was not written.`);
  return plan.refusals.length > 0 ? EXIT_CODES.refused : 0;
}
