import { readRecord } from '../../../clients/temporal/records.js';
import type { Teardown } from '../../../clients/temporal/teardowns.js';
import { handleOf } from '../../../model/execution/handles.js';
import { EXIT_CODES, isOpen } from '../../../model/report/report.js';
import { readConfig } from '../../requests/cluster.js';
import { documentOf } from '../follow.js';
import type { TemporalFlags } from '../options.js';
import { print, say } from '../output.js';
import { forPeople, withTeardown, type Session } from '../session.js';
import { describeObjects, describeOpenEnd, describeReport } from '../views/report.js';

interface Flags extends TemporalFlags {
  exitCode?: boolean;
  objects?: boolean;
}

async function showReport(session: Session, teardown: Teardown, { output }: Flags): Promise<void> {
  const { report, unserved, taskQueue } = teardown;
  const link = session.linkTo(report.id);
  const paused = session.isPaused(teardown);
  await print(output, documentOf(session, teardown), () => [
    ...describeReport(forPeople(report, session)),
    '',
    ...(paused ? describeOpenEnd(report.id, true, session.flags) : []),
    ...(unserved && !paused && isOpen(report.outcome) ? [`No worker is serving ${taskQueue}.`] : []),
    ...(report.receipt.startedBy ? [`By:     ${report.receipt.startedBy}`] : []),
    `Handle: ${handleOf(report.id)}`,
    `ID:     ${report.id}`,
    ...(link ? [`Web UI: ${link}${session.isLocal ? ' (while "teardown up" runs)' : ''}`] : []),
  ]);
}

async function showObjects(session: Session, teardown: Teardown, { output }: Flags): Promise<void> {
  const record = await readRecord(session.temporal.client, teardown.report);
  await print(output, { ...documentOf(session, teardown), ...record }, () => describeObjects(record));
  if (isOpen(teardown.report.outcome))
    say('The teardown is open. Fates are read when a plan ends, so a pending object may be gone already.');
  say(...record.missing.map((sentence) => `warning: ${sentence}`));
}

export async function run(words: string[], flags: Flags): Promise<number> {
  async function show(session: Session, teardown: Teardown): Promise<number> {
    await (flags.objects ? showObjects : showReport)(session, teardown, flags);
    return flags.exitCode ? EXIT_CODES[teardown.report.outcome] : 0;
  }
  return withTeardown(words.join('/'), flags, await readConfig(flags), show, { onlyReads: true });
}
