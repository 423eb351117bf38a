import { DECISIONS, type DecisionName } from '../report/decision-record.js';
import type { Report } from '../report/report.js';
import { shellCommand } from '../text/text.js';

/** What the worker of a local server tells its workflows. It may differ on replay, so it must decide no command. */
export interface LocalMode {
  allowPlainSignals: boolean;
}

/** The decisions that need the owner of the state directory. */
export const OWNER_DECISIONS: readonly string[] = ['release', 'skip', 'approve'] satisfies DecisionName[];

/** The name under which a workflow gets a signal or update that the worker has turned down. */
export function refusedName(name: string): string {
  return `refused:${name}`;
}

export function whyRefused(name: string, teardownId: string): string {
  const rule = `In local mode only the owner of the state directory may ${name}.`;
  if (!OWNER_DECISIONS.includes(name)) return `${rule} As that user, run the command again with --local.`;
  const command = shellCommand(['teardown', name, teardownId, '--local']);
  return `${rule} As that user, run ${command} with the same details as flags. To accept this from the Web UI and the temporal CLI, and so from every user of this machine, run teardown up --allow-plain-signals.`;
}

export function isDecisionCommand(command: string): boolean {
  return DECISIONS.some((name) => command.startsWith(`teardown ${name} `));
}

export function isPlainSignal(command: string): boolean {
  return command.startsWith('temporal workflow signal ');
}

/** Each plain signal that a blocker suggests repeats a `teardown` command, which works whatever `up` allows. */
export function withoutPlainSignals(report: Report): Report {
  const blockers = report.blockers.map((blocker) => {
    const stays = (_: string, index: number): boolean => !isPlainSignal(blocker.next[index] ?? '');
    return { ...blocker, next: blocker.next.filter(stays), risks: blocker.risks.filter(stays) };
  });
  return { ...report, blockers };
}
