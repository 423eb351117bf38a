import { DECISIONS, type Report } from '../../model/report.js';
import { shellCommand } from '../../model/text.js';
import type { Session } from './session.js';

/** The worker writes a blocker's commands, and cannot know which flags lead their reader to this Temporal. */
export function withSessionFlags(report: Report, { flags }: Session): Report {
  if (flags.length === 0) return report;
  const address = (command: string): string =>
    DECISIONS.some((name) => command.startsWith(`teardown ${name} `)) ? `${command} ${shellCommand(flags)}` : command;
  return { ...report, blockers: report.blockers.map((blocker) => ({ ...blocker, next: blocker.next.map(address) })) };
}
