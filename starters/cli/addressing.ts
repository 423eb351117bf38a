import { isDecisionCommand, withoutPlainSignals } from '../../model/local-mode.js';
import type { Report } from '../../model/report.js';
import { shellCommand } from '../../model/text.js';
import { asInvoked } from './invocation.js';
import type { Session } from './session.js';

/** The worker writes a blocker's commands, and cannot know how their reader runs them and reaches this Temporal. */
export function withSessionFlags(report: Report, { flags, isLocal }: Session): Report {
  const address = (command: string): string =>
    asInvoked(flags.length > 0 && isDecisionCommand(command) ? `${command} ${shellCommand(flags)}` : command);
  const { blockers } = isLocal ? withoutPlainSignals(report) : report;
  return { ...report, blockers: blockers.map((blocker) => ({ ...blocker, next: blocker.next.map(address) })) };
}
