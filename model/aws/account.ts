import { isTerminating, type LiveObject } from '../kubernetes/objects.js';
import { valueAt } from '../yaml/outline.js';
import type { AwsAccount } from './parameters.js';

/** What an account object says of itself. It holds the account ID, so it never leaves the activity that read it. */
export interface Account {
  object: LiveObject;
  /** Empty when there is none. It may be malformed. */
  id: string;
  byoc: boolean;
  manualSts: boolean;
  pool: string;
  state: string;
}

/** `object` must have been read with the pause annotation. */
export function readAccount({ fields }: AwsAccount, object: LiveObject, body: unknown): Account {
  const at = (path: string): unknown => valueAt(body, path.split('.')) ?? '';
  // A value of another type is not "none": as text it fails every later test.
  const textAt = (path: string): string =>
    typeof at(path) === 'string' ? (at(path) as string) : `(${typeof at(path)})`;
  const isSet = (path: string): boolean => at(path) === true || at(path) === 'true';
  return {
    object,
    id: textAt(fields.accountId),
    byoc: isSet(fields.byoc),
    manualSts: isSet(fields.manualSts),
    pool: textAt(fields.pool),
    state: textAt(fields.state),
  };
}

export function isAccountId(id: string): boolean {
  return /^\d{12}$/.test(id);
}

/** Takes any twelve digits, however they are separated or quoted: missing a payer is the worse mistake. */
export function parsePayers(list: string): string[] {
  return list.replace(/(\d{4})-(\d{4})-(\d{4})/g, '$1$2$3').match(/\d{12}/g) ?? [];
}

/** The ID is saved only once AWS has made the account, so only an old object that stopped trying is sure to have none. */
export function mayBeInCreation({ zombies }: AwsAccount, { object, state, byoc }: Account, now: number): boolean {
  const age = (object.deletedAt ? Date.parse(object.deletedAt) : now) - Date.parse(object.createdAt);
  return !byoc && !(age >= zombies.minAge && (state === '' || zombies.failedStates.includes(state)));
}

export function isZombie(parameters: AwsAccount, account: Account, now: number): boolean {
  const { poolKind, pauseAnnotation } = parameters.zombies;
  const { object, id, byoc, pool } = account;
  const poolOwned = object.owners.length > 0 ? object.owners.some(({ kind }) => kind === poolKind) : pool !== '';
  const paused = (object.annotations[pauseAnnotation] ?? 'false').toLowerCase() !== 'false';
  return (
    poolOwned && !byoc && !paused && id === '' && !isTerminating(object) && !mayBeInCreation(parameters, account, now)
  );
}

/** Undefined where the name needs a label that the object lacks. */
export function roleFor({ role, byocRole, idLabel }: AwsAccount, { byoc, object }: Account): string | undefined {
  const pattern = byoc ? byocRole : role;
  const id = object.labels[idLabel];
  return pattern.includes('{id}') && !id ? undefined : pattern.replaceAll('{id}', id ?? '');
}

export interface AccountStatus {
  /** `State`, or `Status` where AWS gives no `State`. */
  state: string;
  field: 'State' | 'Status';
}

/** Whether a probe settles the account without STS, and if so whether nothing can have leaked. */
export function judgeStatus(
  { releaseOn }: AwsAccount,
  { state, field }: AccountStatus,
): 'closed' | 'may-return' | undefined {
  // The older field has no CLOSED, and calls a closed account SUSPENDED.
  const meanings = field === 'Status' && state === 'SUSPENDED' ? ['CLOSED', 'SUSPENDED'] : [state];
  if (!releaseOn.some((listed) => meanings.includes(listed))) return undefined;
  return meanings.includes('CLOSED') ? 'closed' : 'may-return';
}

// The last group of a UUID can be twelve digits too.
const ACCOUNT_ID = /(?<!\d|[\da-f]{8}(?:-[\da-f]{4}){3}-)\d{8}(\d{4})(?!\d)/g;
const GROUPED_ACCOUNT_ID = /(?<![\w-])\d{4}-\d{4}-(\d{4})(?![\w-])/g;
// An access key's ID also encodes its account.
const KEY_ID = /\bA(?:KI|SI|RO|ID)A[A-Z0-9]{12,}\b/g;

/** Leaves the last four digits of each AWS account ID, and nothing of an access key's ID. */
export function maskAws(text: string): string {
  return text.replace(ACCOUNT_ID, '********$1').replace(GROUPED_ACCOUNT_ID, '********$1').replace(KEY_ID, '(key ID)');
}
