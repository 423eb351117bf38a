import { describe } from '../../../model/kubernetes/objects.js';
import { describeLoss } from '../../../model/replace/losses.js';
import { describeField } from '../../../model/replace/ownership.js';
import { countKinds, describeCounts, listSome, plural } from '../../../model/text/text.js';
import { indent } from '../output.js';
import type { Intent, ReplacePlan } from '../replace/plan.js';
import { describeUnverified, section } from './blockers.js';
import { describeImpact } from './impact.js';

function describeIntent({
  action,
  address,
  why,
  removal,
  removed = [],
  overwritten = [],
  kept = [],
}: Intent): string[] {
  const along = describeCounts(countKinds(removal?.objects.filter(({ via }) => via !== 'target') ?? []), 8);
  return [
    `${action.padEnd(8)} ${describe(address)}${why ? `: ${why}` : ''}`,
    ...indent(
      [
        ...(along ? [`deletes with it: ${along}`] : []),
        ...removed.map(describeLoss),
        ...overwritten.map((field) => `overwrites ${describeField(field)}`),
        ...(kept.length > 0 ? [`keeps ${listSome(kept.map(describeField), 8)}`] : []),
      ],
      9,
    ),
  ];
}

export function describeReplacePlan({ intents, impact, warnings, unverified }: ReplacePlan, target: string): string[] {
  return [
    `Plan for ${target}: ${plural(intents.length, 'object')}`,
    ...describeImpact(impact),
    '',
    ...indent(intents.flatMap(describeIntent)),
    ...section('Warnings', warnings),
    ...describeUnverified(unverified),
  ];
}
