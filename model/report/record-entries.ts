import { groupBy } from '../collections.js';
import { FATES, type Fate } from '../execution/protocol.js';
import { describe, refOf, type ObjectRef } from '../kubernetes/objects.js';
import { waveNumber, type Inclusion, type PlannedObject, type SealedPlan } from '../plan/plan.js';
import { accountFor, type Progress } from '../prune/protocol.js';
import { plural } from '../text/text.js';
import type { Trail } from './record-trail.js';
import type { DecisionRecord } from './decision-record.js';
import { isOpen, MOST_LISTED, type Change, type ReplacementRecord, type Report } from './report.js';

/** What became of one object. */
export interface Entry extends ObjectRef {
  fate: Fate | 'pending' | 'released' | Change['action'] | ReplacementRecord['state'];
  wave?: number;
  via?: Inclusion | 'arrival';
  why?: string;
  /** The decisions that reached it. */
  decisions?: Omit<DecisionRecord, 'uids' | 'count'>[];
}

export interface ObjectRecord {
  objects: Entry[];
  /** A sentence for each part that cannot be told. Empty when the record is whole. */
  missing: string[];
}

const FATE_OF = new Map<string | undefined, Fate>(
  Object.entries(FATES).map(([fate, letter]) => [letter, fate as Fate]),
);

/** For an object whose fate nobody has read. */
function presumedFate({ outcome, receipt }: Report): Entry['fate'] {
  if (isOpen(outcome)) return 'pending';
  return outcome !== 'refused' && receipt.counts.unverified > 0 ? 'unverified' : 'left';
}

export function planEntries(report: Report, plan: SealedPlan, objects: readonly PlannedObject[], fates = ''): Entry[] {
  return objects.map((object, index) => ({
    ...refOf(object),
    fate: FATE_OF.get(fates[index]) ?? presumedFate(report),
    wave: waveNumber(plan, object.wave),
    via: object.via,
  }));
}

export function resourceEntries(report: Report, resources: readonly ObjectRef[], progress?: Progress): Entry[] {
  return resources.map((object): Entry => {
    if (!progress) return { ...object, fate: presumedFate(report) };
    const { changes, kept, failed } = accountFor([object], progress);
    const [left] = [...kept, ...failed];
    if (left) return { ...object, fate: progress.fates[object.uid] ? 'left' : presumedFate(report), why: left.why };
    return { ...object, fate: changes.length > 0 ? 'deleted' : 'unverified' };
  });
}

/** Nobody reads an arrival at the end, so only the end of its namespace says that it is gone. */
export function arrivalEntries(arrivals: readonly ObjectRef[], planned: readonly Entry[]): Entry[] {
  const homes = new Map(planned.filter(isNamespaceRef).map(({ name, fate }) => [name, fate]));
  return arrivals.map((object) => {
    const fate = homes.get(object.namespace ?? '');
    const isGone = fate === 'deleted' || fate === 'replaced';
    return { ...object, fate: isGone ? 'deleted' : fate === 'pending' ? fate : 'unverified', via: 'arrival' };
  });
}

export function isNamespaceRef({ apiVersion, kind }: ObjectRef): boolean {
  return apiVersion === 'v1' && kind === 'Namespace';
}

/** Adds what only the report knows: a cleanup's changes, a replacement's new objects, reasons and decisions. */
export function completeEntries(report: Report, planned: readonly Entry[], trigger: Trail['trigger']): Entry[] {
  const { outcome, receipt, blockers, replacements = [] } = report;
  // Some APIs give several objects one UID.
  const keyOf = (object: ObjectRef): string => `${object.uid} ${describe(object)}`;
  const entries = new Map(planned.map((entry) => [keyOf(entry), entry]));
  function note(object: ObjectRef, fate: Entry['fate'], why?: string): void {
    const entry = entries.get(keyOf(object)) ?? { ...object, fate };
    entries.set(keyOf(object), { ...entry, ...(why !== undefined && { why }) });
  }
  for (const { object, action } of receipt.changes ?? []) if (action !== 'suspended') note(object, action);
  for (const { object, state, detail } of replacements) note(object, state, detail);
  if (trigger?.released) note(trigger.object, 'released');
  else if (trigger && isOpen(outcome)) note(trigger.object, 'pending');
  for (const { object, why, remove } of receipt.leftovers) if (!remove) note(object, 'left', why);
  for (const { object, cause } of isOpen(outcome) ? blockers : [])
    if (object.uid) note(object, 'pending', `blocked: ${cause}`);
  const byUid = groupBy(entries.values(), ({ uid }) => uid);
  for (const { action, by, user, at, reason, finalizer, mayLeak, uids } of receipt.decisions) {
    for (const entry of uids.flatMap((uid) => byUid.get(uid) ?? []))
      entry.decisions = [...(entry.decisions ?? []), { action, by, user, at, reason, finalizer, mayLeak }];
  }
  return [...entries.values()];
}

/** What the counts know of and the entries do not. `expired` says which histories Temporal no longer has. */
export function findMissing({ receipt }: Report, entries: readonly Entry[], expired: readonly string[]): string[] {
  const total = receipt.counts.planned + (receipt.counts.arrived ?? 0);
  const unlisted = total - entries.filter(({ fate }) => fate !== 'released').length;
  const unnamed = receipt.decisions.reduce(
    (sum, { action, count, uids }) => sum + (action === 'release' ? count - uids.length : 0),
    0,
  );
  const share = `${unlisted} of ${plural(total, 'object')} are not listed`;
  const loss = unlisted > 0 ? share : 'Objects that were named only there are not listed';
  return [
    expired.length > 0 && `Part of the record has expired: Temporal no longer has ${expired.join(', nor ')}. ${loss}.`,
    expired.length === 0 && unlisted > 0 && `${share}: a cleanup counts all its changes, and names ${MOST_LISTED}.`,
    unnamed > 0 && `The receipt had no room to say which objects got ${plural(unnamed, 'release')}.`,
  ].filter((sentence) => sentence !== false);
}
