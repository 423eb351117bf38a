import { EXIT_CODES, isOpen } from '../../../model/report.js';
import { withSessionFlags } from '../addressing.js';
import { readConfig } from '../cluster.js';
import { documentOf } from '../following.js';
import type { TemporalFlags } from '../options.js';
import { print } from '../output.js';
import { withTeardown } from '../session.js';
import { describeOpenEnd, describeReport } from '../views/report.js';

export async function run([id = '']: string[], flags: TemporalFlags & { exitCode?: boolean }): Promise<number> {
  return withTeardown(id, flags, await readConfig(flags), async (session, teardown) => {
    const { report, unserved, taskQueue } = teardown;
    const link = session.linkTo(id);
    const paused = session.isPaused(teardown);
    await print(flags.output, documentOf(session, teardown), () => [
      ...describeReport(withSessionFlags(report, session)),
      '',
      ...(paused ? describeOpenEnd(id, true, session.flags) : []),
      ...(unserved && !paused && isOpen(report.outcome) ? [`No worker is serving ${taskQueue}.`] : []),
      `ID:     ${id}`,
      ...(link ? [`Web UI: ${link}`] : []),
    ]);
    return flags.exitCode ? EXIT_CODES[report.outcome] : 0;
  });
}
