import { refOf } from '../../../model/kubernetes/objects.js';
import type { Plan } from '../../../model/plan/planner.js';
import { printable } from '../../../model/text/text.js';
import { clusterFlags } from '../../requests/cluster.js';
import type { CommonFlags } from '../options.js';
import { say } from '../output.js';
import { describeRefusals, section } from '../views/blockers.js';
import { renderDot } from './dot.js';
import { renderMarkdown } from './markdown.js';
import { kubectlName } from './names.js';

function render(plan: Plan, target: string, flags: CommonFlags): string[] {
  if (flags.rendering === 'markdown') return renderMarkdown(plan, target, clusterFlags(flags)).split('\n');
  if (flags.rendering === 'dot') return renderDot(plan, target);
  // Names get piped to other tools, which would not heed the guards.
  return plan.refusals.length > 0 ? [] : plan.objects.map(refOf).map(kubectlName);
}

/** `-o name`, `-o markdown` or `-o dot`. Standard error says why a plan is refused, since the rest goes to a file. */
export async function printRendering(plan: Plan, target: string, flags: CommonFlags): Promise<void> {
  say(...section('Warnings', plan.warnings), ...describeRefusals('Refused', plan.refusals));
  const text = render(plan, target, flags).map((line) => `${printable(line)}\n`);
  await new Promise((resolve) => process.stdout.write(text.join(''), resolve));
}
