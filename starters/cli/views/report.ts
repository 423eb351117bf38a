import { handleOf } from '../../../model/execution/handles.js';
import { describe } from '../../../model/kubernetes/objects.js';
import { describeRecord, isUnderWay, isWritten } from '../../../model/replace/protocol.js';
import type { Entry, ObjectRecord } from '../../../model/report/record-entries.js';
import { nameClaimant, type DecisionRecord } from '../../../model/report/decision-record.js';
import { isOpen, type Report, type WaveProgress } from '../../../model/report/report.js';
import { describeCounts, plural, shellCommand } from '../../../model/text/text.js';
import { asInvoked, table } from '../output.js';
import { describeLeftover, describeRefusals, describeUnverified, section } from './blockers.js';
import { describeBlockers } from './causes.js';

export function describeProgress({ number, of, name, counts }: WaveProgress): string {
  return `wave ${number}/${of} ${name}: ${describeCounts(counts) || 'what is left'}`;
}

function headline({ outcome, target, note, receipt: { counts } }: Report): string {
  if (outcome === 'refused') return `refused: ${target}. Nothing was changed.`;
  if (note !== undefined) return `${outcome}: ${target}. ${note}`;
  if (counts.changed !== undefined)
    return `${outcome}: cleanup of ${target}. ${counts.deleted} deleted, ${counts.changed} changed, ${counts.left} left.`;
  const arrived = counts.arrived ? ` ${counts.arrived.toLocaleString('en-US')} more arrived after planning.` : '';
  if (isOpen(outcome))
    return `${outcome}: ${target}, ${plural(counts.planned, 'object')} planned${arrived && `.${arrived}`}`;
  if (counts.planned === 0) return `${outcome}: ${target}. There was nothing to delete.`;
  const others = (['replaced', 'left', 'unverified', 'released'] as const).flatMap((key) =>
    counts[key] > 0 ? [`${counts[key].toLocaleString('en-US')} ${key}`] : [],
  );
  return `${outcome}: ${target}. ${[`${counts.deleted.toLocaleString('en-US')} of ${plural(counts.planned, 'object')} deleted`, ...others].join(', ')}.${arrived}`;
}

function describeDecision(decision: DecisionRecord): string {
  const { at, action, finalizer, plan, count, reason, mayLeak } = decision;
  const what = [action, finalizer, plan, count > 0 && `on ${plural(count, 'object')}`].filter(Boolean).join(' ');
  return `${at} ${nameClaimant(decision)}: ${what}${reason ? ` (${reason})` : ''}.${mayLeak ? ` ${mayLeak}` : ''}`;
}

/** `explained`: the blockers are on the screen already. */
export function describeReport(report: Report, explained = false): string[] {
  const { receipt, refusals, blockers, moreBlockers } = report;
  return [
    headline(report),
    ...report.progress.map((wave) => `  ${describeProgress(wave)}`),
    ...(refusals.length > 0 ? [] : describeBlockers(blockers, moreBlockers, explained)),
    // An object whose turn went wrong is among the leftovers, once there are any.
    ...section(
      'Objects',
      (refusals.length > 0 ? [] : (report.replacements ?? []))
        .filter((one) => isOpen(report.outcome) || isWritten(one) || isUnderWay(one))
        .map(describeRecord),
    ),
    ...describeRefusals('Guards', refusals),
    ...section(
      'Done',
      (receipt.changes ?? []).map(({ action, object }) => `${action} ${describe(object)}`),
    ),
    ...section(
      'Outside the cluster',
      (receipt.cloud ?? []).map(({ fate, id, object }) => `${fate}: ${id} (${describe(object)})`),
      40,
    ),
    ...section('Decisions', receipt.decisions.map(describeDecision)),
    ...section(
      'Rejected',
      report.rejections.map(({ at, signal, why }) => `${at} ${signal}: ${why}`),
    ),
    ...section('Left behind', receipt.leftovers.map(describeLeftover)),
    ...section(
      'Kept, and still billed',
      (receipt.kept ?? []).map(
        ({ object, why, remove = '' }) =>
          `${describe(object)}: ${why}. Once the claim is gone, this destroys it for good: ${remove}`,
      ),
    ),
    ...section(
      'To bring it back',
      (receipt.backups ?? []).map((file) => asInvoked(shellCommand(['teardown', 'restore', file]))),
    ),
    ...section('Name taken by a new object, which was left alone', receipt.replaced.map(describe)),
    ...describeUnverified(receipt.unverified),
  ];
}

export function describeOpenEnd(id: string, paused: boolean, flags: readonly string[]): string[] {
  const command = (verb: string): string => asInvoked(shellCommand(['teardown', verb, handleOf(id), ...flags]));
  return paused
    ? [
        'The teardown is still open, and paused until a command runs it again.',
        `  Resume: run the same command, or ${command('retry')}`,
        `  Abort:  ${command('abort')}`,
      ]
    : [
        'The teardown is still open, and goes on without this command.',
        `  Resume following it: run the same command`,
        `  Status: ${command('status')}`,
        `  Abort:  ${command('abort')}`,
      ];
}

function noteOn({ why, via, decisions = [] }: Entry): string {
  const decided = decisions.map(({ action, finalizer, by }) => [action, finalizer, 'by', by].filter(Boolean).join(' '));
  return [via === 'arrival' && 'arrived after planning', why, ...decided].filter(Boolean).join('; ');
}

export function describeObjects({ objects }: ObjectRecord): string[] {
  if (objects.length === 0) return ['No objects.'];
  const rows = objects.map((entry) => {
    const { fate, wave, kind, namespace = '-', name, uid } = entry;
    return [fate, String(wave ?? '-'), kind, namespace, name, uid || '-', noteOn(entry)];
  });
  return table([['FATE', 'WAVE', 'KIND', 'NAMESPACE', 'NAME', 'UID', 'NOTE'], ...rows]);
}
