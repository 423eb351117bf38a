import { groupBy } from '../collections.js';
import type { Blocker } from '../diagnosis/blockers.js';
import type { TeardownRequest } from '../execution/protocol.js';
import { describe, refOf, type Address, type ObjectIdentity } from '../kubernetes/objects.js';
import type { Refusal } from '../plan/guards.js';
import type { Cascade, PlanOptions, SealedPlan } from '../plan/plan.js';
import { newReport, type Action, type ReplacementRecord, type Report, type Written } from '../report/report.js';
import { shellCommand } from '../text/text.js';

export const REPLACE_WORKFLOW = 'replace';
export const MOST_REPLACEMENTS = 200;

export type Body = Record<string, unknown>;
/** Where a worker finds a manifest. That of a Secret stays in the cluster, inside another Secret. */
export type StoredManifest = { inline: Body } | { pageIds: string[]; digest: string } | { staged: ObjectIdentity };

/** One object of a confirmed request. The worker may do less than `action`, and never deletes unless it says so. */
export interface Replacement {
  address: Address;
  action: Action;
  /** The object that had the name when this was confirmed. No other is updated or deleted. */
  uid?: string;
  /** kubectl had applied that object, so its successor gets the record that a prune looks for. */
  applied?: boolean;
  /** Unset for an object that is kept as it is. */
  manifest?: StoredManifest;
  /** The file that holds the manifest, for suggested commands. */
  source: string;
}

export interface ReplaceRequest extends Pick<TeardownRequest, 'subject' | 'options' | 'permits' | 'timing'> {
  /** The short digest of all that was confirmed. That of the manifests alone is the subject's `desired`. */
  digest: string;
  /** Marks the objects that this request creates. */
  token: string;
  replacements: Replacement[];
  cascade: Cascade['policy'];
  waitReady: boolean;
}

/** What an activity needs to know about one object's turn. */
export interface Turn extends Pick<ReplaceRequest, 'digest' | 'token' | 'cascade' | 'options'> {
  replacement: Replacement;
}

export type TurnResult =
  | { next: 'done'; state: Written; uid: string }
  /** The name has to become free first. */
  | { next: 'delete'; uid: string; plan: SealedPlan; options: Pick<PlanOptions, 'cascade' | 'observeOnly'> }
  | { next: 'blocked'; blocker: Blocker }
  | { next: 'give-up'; why: string };

export interface Checked {
  refusals: Refusal[];
  temporalFlags: string[];
}

/** Who has a name now. */
export interface Holder {
  uid: string;
  ours: boolean;
  terminating: boolean;
}

export type Rollout =
  { state: 'ready' } | { state: 'waiting'; progress: string; evidence: string[] } | { state: 'gone'; takenBy?: string };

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

export function copiesOf(replacements: readonly Replacement[]): ObjectIdentity[] {
  return replacements.flatMap(({ manifest }) => (manifest && 'staged' in manifest ? [manifest.staged] : []));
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
  const input = source.startsWith('-k ') ? ['-k', source.slice(3)] : ['-f', source];
  const flags = [...input, ...(address.namespace ? ['-n', address.namespace] : [])];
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
  if (holder === null) {
    const doubt = 'The worker could not check what has the name now, so the object may be missing.';
    return { state: 'unknown', detail: `${why} ${doubt} ${create}` };
  }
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
