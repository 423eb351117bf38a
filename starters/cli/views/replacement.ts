import { describe } from '../../../model/objects.js';
import { countKinds, describeCounts, plural } from '../../../model/text.js';
import { indent } from '../output.js';
import type { Intent, ReplacePlan } from '../replace/planning.js';
import { describeUnverified, section } from './blockers.js';

function describeIntent({ action, address, why, removal }: Intent): string[] {
  const along = describeCounts(countKinds(removal?.objects.filter(({ via }) => via !== 'target') ?? []), 8);
  return [
    `${action.padEnd(8)} ${describe(address)}${why ? `: ${why}` : ''}`,
    ...indent(along ? [`deletes with it: ${along}`] : [], 9),
  ];
}

export function describeReplacePlan({ intents, warnings, unverified }: ReplacePlan, target: string): string[] {
  return [
    `Plan for ${target}: ${plural(intents.length, 'object')}`,
    '',
    ...indent(intents.flatMap(describeIntent)),
    ...section('Warnings', warnings),
    ...describeUnverified(unverified),
  ];
}
