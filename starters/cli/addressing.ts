import { DECISIONS, type Report } from '../../model/report.js';
import { shellCommand } from '../../model/text.js';
import { asInvoked } from './invocation.js';
import type { Session } from './session.js';

const isDecision = (command: string): boolean => DECISIONS.some((name) => command.startsWith(`teardown ${name} `));

/** The worker writes a blocker's commands, and cannot know how their reader runs them and reaches this Temporal. */
export function withSessionFlags(report: Report, { flags }: Session): Report {
  const address = (command: string): string =>
    asInvoked(flags.length > 0 && isDecision(command) ? `${command} ${shellCommand(flags)}` : command);
  return { ...report, blockers: report.blockers.map((blocker) => ({ ...blocker, next: blocker.next.map(address) })) };
}
