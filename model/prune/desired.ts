import { groupBy, unique } from '../collections.js';
import type { Refusal } from '../plan/guards.js';
import { listSome } from '../text/text.js';
import type { Desire, Mandate } from './provider.js';

/** The union of all groups' desired sets, and what it lets a run do. */
export interface Wanted {
  /** For each desired key, the groups that desire it. */
  byKey: ReadonlyMap<string, readonly string[]>;
  /** The groups to prune. */
  groups: string[];
  /** What the trigger used to desire. */
  leaver?: Desire;
  /** The trigger was its group's last object, so only its own resources may go. */
  onlyOwn: boolean;
}

function isDesire(value: Partial<Desire> | null): boolean {
  return (
    typeof value?.group === 'string' && Array.isArray(value.keys) && value.keys.every((key) => typeof key === 'string')
  );
}

export function readWanted(desires: readonly Desire[], { allowEmpty, trigger }: Mandate): Wanted | Refusal {
  // A provider's null must never pass for "nothing is desired".
  const isList: boolean = Array.isArray(desires);
  if (!isList || !desires.every(isDesire))
    throw new Error('The provider gave something other than a list of what is desired');
  const leaver = trigger && desires.find(({ uid, leaving }) => uid === trigger.uid && leaving);
  if (trigger && !leaver) {
    const message =
      'The object is not among those that the provider reads as being deleted, so its resources are unknown';
    return { guard: 'unreadable-source', message };
  }

  const staying = desires.filter(({ leaving }) => !leaving);
  const pairs = staying.flatMap(({ group, keys }) => keys.map((key) => ({ group, key })));
  const byKey = new Map(
    [...groupBy(pairs, ({ key }) => key)].map(([key, same]) => [key, unique(same.map(({ group }) => group))]),
  );
  const filled = new Set(pairs.map(({ group }) => group));
  if (leaver && !filled.has(leaver.group)) return { byKey, groups: [leaver.group, ...filled], leaver, onlyOwn: true };
  if (allowEmpty) return { byKey, groups: unique(desires.map(({ group }) => group)), leaver, onlyOwn: false };

  // A group whose objects are all leaving is left to their own cleanups.
  const empty = unique(staying.map(({ group }) => group)).filter((group) => !filled.has(group));
  if (empty.length === 0 && filled.size > 0) return { byKey, groups: [...filled], leaver, onlyOwn: false };
  const what = empty.length > 0 ? `Nothing is desired in ${listSome(empty, 3)}` : 'Nothing is desired at all';
  return {
    guard: 'empty-source',
    message: `${what}, and an empty source is more often a fault than a wish ("teardown prune --allow-empty" accepts it, for one run)`,
  };
}

export function desiredBy({ byKey }: Wanted, keys: readonly string[]): string[] {
  return unique(keys.flatMap((key) => byKey.get(key) ?? []));
}
