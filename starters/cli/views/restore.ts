import type { BackupSummary } from '../../../model/backup/format.js';
import { precedenceOf } from '../../../model/backup/selection.js';
import { groupBy } from '../../../model/collections.js';
import { isNamespace } from '../../../model/kubernetes/kinds.js';
import { describe, refOf, type ObjectRef } from '../../../model/kubernetes/objects.js';
import type { Refusal } from '../../../model/plan/guards.js';
import { countKinds, describeCounts, listSome, plural } from '../../../model/text/text.js';
import type { Entry } from '../../restore/plan.js';
import { describeRefusals, section } from './blockers.js';

interface RestoreDocument {
  outcome: 'planned' | 'restored' | 'incomplete' | 'refused';
  target: string;
  /** `uid` is that of the saved object, and `liveUid` that of whatever has its name now. */
  objects: (ObjectRef & Pick<Entry, 'state' | 'why'> & { liveUid?: string; volume?: string })[];
  lost: string[];
  refusals: Refusal[];
}

export function describeRestorePlan(
  { target, writtenAt }: BackupSummary,
  entries: readonly Entry[],
  losses: readonly string[],
): string[] {
  const having = (...states: Entry['state'][]): Entry[] => entries.filter(({ state }) => states.includes(state));
  const counts = (some: readonly Entry[]): string => describeCounts(countKinds(some.map(({ saved }) => saved)), 8);
  const missing = having('missing').sort((a, b) => (precedenceOf(a.saved) ?? 3) - (precedenceOf(b.saved) ?? 3));
  const kinds = [...groupBy(missing, ({ saved }) => saved.type.kind)].map(([kind, some]) => {
    const names = some.map(({ saved: { namespace, name } }) => (namespace ? `${namespace}/${name}` : name));
    return `${plural(some.length, kind)}: ${listSome(names, 5)}`;
  });
  const there = having('present', 'restored');
  return [
    `Restore of ${target}, as it was at ${writtenAt}: ${plural(missing.length, 'object')} to create`,
    ...section('Creates', kinds, Infinity),
    ...section(
      'Binds',
      missing.flatMap(({ saved, volume }) =>
        volume ? `${describe(saved)} to ${describe(volume)}, which has its data` : [],
      ),
    ),
    ...section('Leaves as they are', [
      ...(there.length > 0 ? [`${counts(there)}: there already`] : []),
      ...having('taken').map(({ saved }) => `${describe(saved)}: another object has its name`),
    ]),
    ...section(
      'Leaves out',
      [...groupBy(having('left-out'), ({ why }) => why)].map(([why = '', some]) => `${counts(some)}: ${why}`),
    ),
    ...section('Cannot come back', losses),
  ];
}

export function restoreDocument(
  { target }: BackupSummary,
  entries: readonly Entry[],
  lost: string[],
  refusals: Refusal[],
  isDryRun: boolean,
): RestoreDocument {
  // A namespace holds nothing of its own that could differ.
  const isShort = entries.some(({ state, saved }) => state === 'failed' || (state === 'taken' && !isNamespace(saved)));
  const outcome = refusals[0] ? 'refused' : isDryRun ? 'planned' : isShort ? 'incomplete' : 'restored';
  const objects = entries.map(({ saved, state, why, uid, volume }) => ({
    ...refOf(saved),
    ...{ state, why, liveUid: uid, volume: volume?.name },
  }));
  return { outcome, target, objects, lost, refusals };
}

/** `shown`: the losses that were known beforehand. */
export function describeRestore(
  { outcome, target, objects, refusals, lost }: RestoreDocument,
  shown: readonly string[],
): string[] {
  if (outcome === 'refused')
    return [`refused: ${target}. Nothing was changed.`, ...describeRefusals('Guards', refusals)];
  if (outcome === 'planned') return ['', 'Nothing was changed.'];
  const known = new Set(shown);
  const having = (state: Entry['state']): RestoreDocument['objects'] => objects.filter((one) => one.state === state);
  return [
    `${outcome}: ${target}. ${plural(having('restored').length, 'object')} back from the backup.`,
    ...section(
      'Did not come back',
      lost.filter((one) => !known.has(one)),
    ),
    ...section(
      'Failed (the same command tries again)',
      having('failed').map((one) => `${describe(one)}: ${one.why ?? ''}`),
    ),
    ...section('Not restored, since another object has the name', having('taken').map(describe)),
  ];
}
