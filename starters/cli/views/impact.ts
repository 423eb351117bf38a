import { impactLines } from '../../../model/impact/describe.js';
import type { Impact } from '../../../model/impact/impact.js';
import { section } from './blockers.js';

export { dataLine } from '../../../model/impact/describe.js';

const MOST_LINES = 40;

export function describeImpact(impact: Impact): string[] {
  const { data, others } = impactLines(impact);
  return [...section('Data', data, MOST_LINES), ...section('Other impact', others, MOST_LINES)];
}
