import { groupBy } from '../collections.js';
import { describe, refOf } from '../kubernetes/objects.js';
import { newReport, type ReplacementRecord, type Report } from '../report/report.js';
import { shellCommand } from '../text/text.js';
import type { Holder, Replacement, ReplaceRequest } from './protocol.js';

type Planned = Pick<Replacement, 'address' | 'action' | 'uid' | 'manifest'>;

export function firstRecord({ address, action, uid, manifest }: Planned): ReplacementRecord {
  return {
    object: refOf({ ...address, uid: uid ?? '' }),
    action,
    state: action === 'keep' ? 'unchanged' : 'pending',
    ...(action === 'recreate' && { oldUid: uid }),
    ...(manifest && 'staged' in manifest && { stagedIn: manifest.staged.name }),
  };
}

export function firstReport(id: string, { subject, digest, replacements }: ReplaceRequest): Report {
  const records = replacements.map(firstRecord);
  return { ...newReport(id, subject, digest, 0), replacements: records, note: summariseRecords(records) };
}

export function isWritten({ state }: ReplacementRecord): boolean {
  return state === 'unchanged' || state === 'updated' || state === 'created' || state === 'recreated';
}

export function isUnderWay({ state }: ReplacementRecord): boolean {
  return state === 'pending' || state === 'deleting' || state === 'creating';
}

/** `1 recreated, 2 unchanged, 1 not ready.` */
export function summariseRecords(records: readonly ReplacementRecord[]): string {
  const states = [...groupBy(records, ({ state }) => state)].map(([state, members]) => `${members.length} ${state}`);
  const unready = records.filter(({ ready }) => ready === false).length;
  return `${[...states, ...(unready > 0 ? [`${unready} not ready`] : [])].join(', ')}.`;
}

export function describeRecord({ object, state, ready, detail }: ReplacementRecord): string {
  const rollout = ready === undefined ? '' : ready ? ', ready' : ', not ready';
  return `${describe(object)}: ${state}${rollout}${detail ? `. ${detail}` : ''}`;
}

export function howToCreate({ address, source }: Replacement): string {
  const flags = ['-f', source, ...(address.namespace ? ['-n', address.namespace] : [])];
  const ours = shellCommand(['teardown', 'replace', ...flags]);
  const theirs = shellCommand(['kubectl', 'create', ...flags]);
  return `To create it, run: ${ours} (or, once the name is free, ${theirs})`;
}

export function describeOnlyCopy(secret: Replacement['address']): string {
  return `it may hold the only copy of the data of ${describe(secret)}. The same replace command creates that Secret with it, and removes it`;
}

type HolderVerdict = { next: 'done' | 'wait' | 'assess' } | { next: 'give-up'; why: string };

/** Waiting may release the finalizers that the request names, so it is only for what was confirmed. */
export function judgeHolder({ action, uid }: Pick<Replacement, 'action' | 'uid'>, holder: Holder): HolderVerdict {
  if (holder.ours)
    return holder.terminating ? { next: 'give-up', why: 'Something deleted the new object.' } : { next: 'done' };
  if (holder.uid !== uid) return { next: 'give-up', why: 'Another object took the name.' };
  if (!holder.terminating) return { next: 'assess' };
  return action === 'update' ? { next: 'give-up', why: 'Something deleted it before its update.' } : { next: 'wait' };
}

/** Where an object stands when its turn ends early. `holder` is null when the cluster could not be asked. */
export function settle(
  replacement: Replacement,
  holder: Holder | undefined | null,
  why: string,
): Pick<ReplacementRecord, 'state' | 'detail'> {
  const create = howToCreate(replacement);
  if (holder === null)
    return { state: 'unknown', detail: `${why} It could not be read, and may be missing. ${create}` };
  if (!holder) return { state: 'missing', detail: `${why} The object is missing. ${create}` };
  if (holder.terminating) {
    const fate = 'It is being deleted, and will be missing once that has finished.';
    return { state: 'missing', detail: `${why} ${fate} ${create}` };
  }
  if (holder.ours) return { state: replacement.action === 'recreate' ? 'recreated' : 'created', detail: undefined };
  if (holder.uid === replacement.uid) return { state: 'left', detail: `${why} The old object is still there.` };
  return { state: 'taken', detail: takenBy(holder.uid) };
}

export function takenBy(uid: string): string {
  return `Someone else's object (UID ${uid}) has the name, and was left alone. To replace that one, run the command again.`;
}
