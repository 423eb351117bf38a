import type { Teardown } from '../../../clients/temporal/teardowns.js';
import { unique } from '../../../model/collections.js';
import { handleOf } from '../../../model/execution/handles.js';
import { formatDuration, SECOND } from '../../../model/text/duration.js';
import { clip } from '../../../model/text/text.js';
import { table } from '../output.js';
import { isVerbose } from '../verbosity.js';

const LONGEST_TARGET = 40;

type Column = [title: string, cell: (teardown: Teardown) => string];

/** With `asCandidates` it always shows what tells teardowns of one target apart. */
export function tabulateTeardowns(
  teardowns: readonly Teardown[],
  isPaused: (teardown: Teardown) => boolean,
  asCandidates = false,
): string[] {
  const severalClusters = unique(teardowns.map(({ report }) => report.cluster)).length > 1;
  const jobOf = ({ report }: Teardown): string => report.rule ?? report.id.replace(/[:-].*/, '');
  const all: (Column | false)[] = [
    ['PHASE', (one) => `${one.report.outcome}${isPaused(one) ? ' (paused)' : ''}`],
    ['CAUSE', ({ report }) => unique(report.blockers.map(({ cause }) => cause)).join() || '-'],
    ['AGE', ({ startedAt }) => formatDuration(Math.max(SECOND, Date.now() - startedAt.getTime()))],
    (asCandidates || severalClusters) && ['CLUSTER', ({ report }) => report.cluster],
    (asCandidates || teardowns.some((one) => jobOf(one) !== 'delete')) && ['JOB', jobOf],
    [
      'TARGET',
      ({ report }) => (process.stdout.isTTY && !isVerbose() ? clip(report.target, LONGEST_TARGET) : report.target),
    ],
    ['HANDLE', ({ report }) => handleOf(report.id)],
    isVerbose() && ['ID', ({ report }) => report.id],
  ];
  const columns = all.filter((column) => column !== false);
  return table([columns.map(([title]) => title), ...teardowns.map((one) => columns.map(([, cell]) => cell(one)))]);
}
