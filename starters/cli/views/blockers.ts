import type { RootCause } from '../../../model/diagnosis/root-causes.js';
import type { Unverified } from '../../../model/kubernetes/failures.js';
import { describe } from '../../../model/kubernetes/objects.js';
import type { Refusal } from '../../../model/plan/guards.js';
import type { Leftover } from '../../../model/report/report.js';
import { plural } from '../../../model/text/text.js';
import { indent } from '../output.js';
import { isVerbose } from '../verbosity.js';
import { describeCauses } from './causes.js';

export function describeExplanation(
  causes: readonly RootCause[],
  notes: readonly string[],
  unverified: readonly Unverified[],
): string[] {
  const nothing = unverified.length > 0 ? 'No blocker was found in what could be read.' : 'No blocker was found.';
  return [
    causes.length > 0 ? `blocked: ${plural(causes.length, 'root cause')}` : nothing,
    ...describeCauses(causes),
    ...section('Notes', notes),
    ...describeUnverified(unverified),
  ];
}

export function describeRefusals(title: string, refusals: readonly Refusal[]): string[] {
  const sentences = refusals.map(({ message }) => `${message}.`);
  return section(title, sentences);
}

export function describeUnverified(entries: readonly Unverified[]): string[] {
  return section(
    'Not verified',
    entries.map(({ what, why }) => `${what}: ${why}`),
  );
}

export function describeLeftover({ object, why, finalizers, remove }: Leftover): string {
  return `${describe(object)}: ${why}${finalizers ? ` (${finalizers.join(', ')})` : ''}${remove ? `. To remove it: ${remove}` : ''}`;
}

export function section(title: string, lines: readonly string[], most = 20): string[] {
  const shown = isVerbose() ? lines : lines.slice(0, most);
  const hidden = lines.length > shown.length ? [`and ${lines.length - most} more (-o json lists them)`] : [];
  return lines.length === 0 ? [] : ['', `${title}:`, ...indent([...shown, ...hidden])];
}
