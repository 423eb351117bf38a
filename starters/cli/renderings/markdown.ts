import { groupBy } from '../../../model/collections.js';
import { captionsOf } from '../../../model/order/why.js';
import { planDigest } from '../../../model/plan/digest.js';
import { shortDigest, toPages } from '../../../model/plan/plan.js';
import type { Plan } from '../../../model/plan/planner.js';
import { waveName } from '../../../model/plan/waves.js';
import { renderOutline } from '../../../model/report/dashboard.js';
import {
  clip,
  countKinds,
  describeCounts,
  markdownBlock,
  markdownText,
  plural,
  printable,
} from '../../../model/text/text.js';
import { describeRefusals, describeUnverified, section } from '../views/blockers.js';
import { dataLine, describeImpact } from '../views/impact.js';
import { describePlan } from '../views/plan.js';
import { renderMermaid } from './mermaid.js';

// GitHub takes 65,536 characters, and a job may add some words of its own.
const MOST_CHARACTERS = 60_000;
const SECTION_CHARACTERS = 5000;
const LINE_CHARACTERS = 400;

/** One line of ours that quotes the cluster. An indented one becomes an item of a list. */
function asText(line: string): string {
  return renderOutline([line]);
}

function within(budget: number, lines: readonly string[], more: (count: string) => string): string[] {
  let used = 0;
  const shown = lines.filter((line) => (used += line.length + 1) <= budget);
  return shown.length < lines.length ? [...shown, more(plural(lines.length - shown.length, 'more line'))] : shown;
}

/** Sections as a terminal shows them: an empty line, a title, and indented lines. */
function sections(lines: readonly string[]): string[] {
  let count = 0;
  return [...groupBy(lines, (line) => (line === '' ? ++count : count)).values()].flatMap(([, title = '', ...items]) => [
    `#### ${asText(title.replace(/:$/, ''))}`,
    within(SECTION_CHARACTERS, items.map(asText), (more) => `- and ${more}`).join('\n'),
  ]);
}

function waveList({ objects, order }: Plan): string {
  const captions = captionsOf(order);
  const items = [...groupBy(objects, ({ wave }) => wave)].map(([position, members], index) => {
    const what = asText(describeCounts(countKinds(members), 4));
    return `${index + 1}. **${asText(waveName(position))}**: ${what}<br>${asText(captions.get(position) ?? '')}`;
  });
  return within(SECTION_CHARACTERS, items, (more) => `\nand ${more.replace('line', 'wave')}`).join('\n');
}

function picture({ order }: Plan): string[] {
  const { lines, hiddenArrows } = renderMermaid(order);
  const hidden = hiddenArrows > 0 ? ` Left out: ${plural(hiddenArrows, 'arrow')}. \`plan -o dot\` has all.` : '';
  return [
    ['```mermaid', ...lines, '```'].join('\n'),
    `An arrow leads from what goes first to what has to outlive it. A dotted one is a guess.${hidden}`,
  ];
}

/** A comment for a pull request. What is refused or lost comes first, and the rest gets the room that is left. */
export function renderMarkdown(plan: Plan, target: string, flags: readonly string[]): string {
  const { objects, refusals, impact, hooks = [] } = plan;
  const waves = new Set(objects.map(({ wave }) => wave)).size;
  const homes = new Set(objects.flatMap(({ namespace }) => namespace ?? [])).size;
  const scope = [
    `**${plural(objects.length, 'object')}** in ${plural(waves, 'wave')}`,
    homes > 1 && `across ${plural(homes, 'namespace')}`,
    hooks.length > 0 && `with ${plural(hooks.length, 'Helm hook')}`,
    `plan ${markdownText(shortDigest(planDigest(plan.lanes, toPages(objects))))}`,
  ];
  const loss = dataLine(impact);
  const summary = [
    `### ${refusals.length > 0 ? 'Refused: teardown' : 'Teardown'} of ${markdownText(target)}`,
    objects.length > 0 ? `${scope.filter(Boolean).join(', ')}.` : 'Nothing to delete.',
    ...(loss ? [`> [!CAUTION]\n> ${asText(loss)}`] : []),
    ...sections([
      ...describeRefusals('Refused', refusals),
      ...describeImpact(impact),
      ...section('Warnings', plan.warnings),
      ...describeUnverified(plan.unverified),
    ]),
    ...(objects.length > 0 ? ['#### Waves', waveList(plan), ...picture(plan)] : []),
  ].join('\n\n');
  const whole = describePlan(plan, target, flags).map((line) => clip(printable(line), LINE_CHARACTERS));
  const shown = within(MOST_CHARACTERS - summary.length, whole, (more) => `and ${more} (-o json has all)`);
  return [summary, '<details><summary>The whole plan</summary>', markdownBlock(shown), '</details>'].join('\n\n');
}
