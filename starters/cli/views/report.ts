import { uniqueBy } from '../../../model/collections.js';
import type { Blocker } from '../../../model/diagnosis/blockers.js';
import { describe } from '../../../model/kubernetes/objects.js';
import { describeRecord, isUnderWay, isWritten } from '../../../model/replace/protocol.js';
import type { Entry, ObjectRecord } from '../../../model/report/record-entries.js';
import { isOpen, type DecisionRecord, type Report, type WaveProgress } from '../../../model/report/report.js';
import { describeCounts, plural, shellCommand } from '../../../model/text/text.js';
import { asInvoked, table } from '../output.js';
import {
  describeBlocker,
  describeBlockers,
  describeRefusals,
  describeUnverified,
  nameBlocker,
  section,
} from './blockers.js';

export function describeProgress({ number, of, name, counts }: WaveProgress): string {
  return `wave ${number}/${of} ${name}: ${describeCounts(counts) || 'what is left'}`;
}

const MOST_EXPLAINED = 3;
const MOST_NAMED = 10;

function nameBlockers(blockers: readonly Blocker[], more: number): string[] {
  const lines = blockers.slice(0, MOST_NAMED).map(nameBlocker);
  const unnamed = more + blockers.length - lines.length;
  return [...lines, ...(unnamed > 0 ? [`and ${plural(unnamed, 'more blocker')}`] : [])];
}

/** For someone who is watching: one example of each trouble in full, and the names of the others. */
export function describeBriefly(blockers: readonly Blocker[], more: number): string[] {
  const examples = uniqueBy(blockers, ({ cause, finalizer = '' }) => `${cause}/${finalizer}`).slice(0, MOST_EXPLAINED);
  const others = blockers.filter((blocker) => !examples.includes(blocker));
  return [
    ...examples.flatMap((blocker) => ['', ...describeBlocker(blocker)]),
    ...section('Also blocked ("teardown status" has more)', nameBlockers(others, more)),
  ];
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

function describeDecision({ at, by, action, finalizer, plan, count, reason, mayLeak }: DecisionRecord): string {
  const what = [action, finalizer, plan, count > 0 && `on ${plural(count, 'object')}`].filter(Boolean).join(' ');
  return `${at} ${by}: ${what}${reason ? ` (${reason})` : ''}.${mayLeak ? ` ${mayLeak}` : ''}`;
}

/** `explained`: the blockers are on the screen already. */
export function describeReport(report: Report, explained = false): string[] {
  const { receipt, refusals, blockers, moreBlockers } = report;
  const blocked = explained
    ? section('Blocked', nameBlockers(blockers, moreBlockers))
    : describeBlockers(blockers, moreBlockers);
  const leftovers = receipt.leftovers.map(
    ({ object, why, finalizers }) => `${describe(object)}: ${why}${finalizers ? ` (${finalizers.join(', ')})` : ''}`,
  );
  return [
    headline(report),
    // An object whose turn went wrong is among the leftovers, once there are any.
    ...section(
      'Objects',
      (refusals.length > 0 ? [] : (report.replacements ?? []))
        .filter((one) => isOpen(report.outcome) || isWritten(one) || isUnderWay(one))
        .map(describeRecord),
    ),
    ...report.progress.map((wave) => `  ${describeProgress(wave)}`),
    ...describeRefusals('Guards', refusals),
    ...(refusals.length > 0 ? [] : blocked),
    ...section(
      'Done',
      (receipt.changes ?? []).map(({ action, object }) => `${action} ${describe(object)}`),
    ),
    ...section('Decisions', receipt.decisions.map(describeDecision)),
    ...section(
      'Rejected',
      report.rejections.map(({ at, signal, why }) => `${at} ${signal}: ${why}`),
    ),
    ...section('Left behind', leftovers),
    ...section('Name taken by a new object, which was left alone', receipt.replaced.map(describe)),
    ...describeUnverified(receipt.unverified),
  ];
}

export function describeOpenEnd(id: string, paused: boolean, flags: readonly string[]): string[] {
  const command = (verb: string): string => asInvoked(shellCommand(['teardown', verb, id, ...flags]));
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
