import { groupBy } from '../collections.js';
import { dataLine, impactLines } from '../impact/describe.js';
import type { Plan } from '../plan/planner.js';
import { waveName } from '../plan/waves.js';
import { listSome, plural } from '../text/text.js';
import { renderOutline } from './dashboard.js';

const MOST_LINES = 15;
const MOST_KINDS = 8;
const NAMES_PER_KIND = 3;

type Shown = Pick<Plan, 'objects'> & Partial<Pick<Plan, 'impact' | 'warnings' | 'unverified'>>;

function section(title: string, lines: readonly string[], most = MOST_LINES): string[] {
  const hidden = lines.length > most ? [`and ${lines.length - most} more`] : [];
  return lines.length === 0 ? [] : [title, ...[...lines.slice(0, most), ...hidden].map((line) => `  ${line}`)];
}

/** The workflow's "details" in the Web UI: what was confirmed. The impact comes first, so that it is never cut off. */
export function renderPlanDetails({ objects, impact, warnings = [], unverified = [] }: Shown, digest: string): string {
  const waves = [...groupBy(objects, ({ wave }) => wave)];
  const { data = [], others = [] } = impact ? impactLines(impact) : {};
  const loss = impact && dataLine(impact);
  return renderOutline([
    `Plan ${digest}: ${plural(objects.length, 'object')} in ${plural(waves.length, 'wave')}.${loss ? ` ${loss}` : ''}`,
    ...section('Data:', data),
    ...section('Other impact:', others),
    ...section('Warnings:', warnings),
    ...section(
      'Not verified:',
      unverified.map(({ what, why }) => `${what}: ${why}`),
    ),
    ...waves.flatMap(([position, members], index) =>
      section(
        `Wave ${index + 1}, ${waveName(position)}:`,
        [...groupBy(members, ({ type }) => type.kind)].map(([kind, same]) => {
          const names = same.map(({ namespace, name }) => (namespace ? `${namespace}/${name}` : name));
          return `${plural(same.length, kind)}: ${listSome(names, NAMES_PER_KIND)}`;
        }),
        MOST_KINDS,
      ),
    ),
  ]);
}
