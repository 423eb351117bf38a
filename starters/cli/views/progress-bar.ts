import type { Teardown } from '../../../clients/temporal/teardowns.js';
import { isUnderWay } from '../../../model/replace/protocol.js';
import { plural } from '../../../model/text/text.js';

const WIDTH = 20;

export interface Measure {
  /** From 0 to 1. Unset where the report does not tell. */
  share?: number;
  text: string;
}

const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);

/** The bar is the share of the planned objects that are deleted, or in earlier waves. */
export function measure({ report, deleted = 0 }: Pick<Teardown, 'report' | 'deleted'>): Measure {
  const { progress, replacements = [], note, outcome } = report;
  const [first] = progress;
  const blocked = outcome === 'blocked' ? 'blocked, ' : '';
  if (replacements.length > 0) {
    const done = replacements.filter((one) => !isUnderWay(one)).length;
    const text = `${blocked}${done} of ${plural(replacements.length, 'object')} done`;
    return { share: done / replacements.length, text };
  }
  if (!first) return { text: outcome === 'blocked' ? 'blocked' : (note ?? 'checking').replace(/\.$/, '') };

  const waiting = sum(progress.map((wave) => wave.waiting));
  const total = Math.max(deleted, waiting, sum(progress.flatMap(({ counts }) => Object.values(counts))));
  const among = (count: number): string => `${count.toLocaleString('en-US')} of ${plural(total, 'object')}`;
  const [done, work] =
    waiting > 0 && deleted === 0
      ? [total - waiting, `waiting for ${among(waiting)}`]
      : [deleted, total > 0 ? `${among(deleted)} deleted` : 'working'];
  const lowest = Math.min(...progress.map(({ number }) => number));
  const waves = progress.map(({ number }) => number).join(',');
  const earlier = sum(report.waves.flatMap(({ number, counts }) => (number < lowest ? Object.values(counts) : [])));
  return {
    share: (earlier + done) / (report.receipt.counts.planned || 1),
    text: `wave ${waves}/${first.of}: ${blocked}${work}`,
  };
}

export function drawBar(share: number): string {
  const filled = Math.round(Math.min(1, share) * WIDTH);
  return `[${'#'.repeat(filled)}${'-'.repeat(WIDTH - filled)}]`;
}
