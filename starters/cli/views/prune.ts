import type { Preview } from '../../../activities/prune/draft.js';
import { refusalBlockers } from '../../../model/diagnosis/workflow-blockers.js';
import type { Refusal } from '../../../model/plan/guards.js';
import { plural } from '../../../model/text/text.js';
import { describeLeftover, describeUnverified, section } from './blockers.js';
import { describePlan, planDocument } from './plan.js';

const MOST_NAMED = 100;

export function describePreview(preview: Preview, target: string): string[] {
  const { owned, doomed, names, kept, ignored, unverified } = preview.findings;
  // Counts against an empty source say nothing.
  if (preview.findings.refusals.some(({ guard }) => guard === 'empty-source')) return [];
  const unnamed = doomed > names.length ? [`and ${doomed - names.length} more`] : [];
  return [
    `${plural(owned, 'resource')} owned, ${doomed} to delete`,
    ...section('No longer desired', [...names, ...unnamed], MOST_NAMED + 1),
    ...section('Kept', kept.map(describeLeftover)),
    ...section('Labelled, but left alone', ignored.map(describeLeftover)),
    ...describeUnverified(unverified),
    ...('plan' in preview ? ['', ...describePlan(preview.plan, target)] : []),
  ];
}

export function previewDocument(preview: Preview, target: string, refusals: Refusal[]): object {
  const { owned, doomed, kept, ignored, unverified } = preview.findings;
  return {
    ...('plan' in preview
      ? planDocument(preview.plan, target)
      : { target, total: preview.resources.length, resources: preview.resources, unverified }),
    outcome: refusals.length > 0 ? 'refused' : 'planned',
    refusals,
    blockers: refusalBlockers(target, refusals),
    owned,
    undesired: doomed,
    kept,
    ignored,
  };
}
