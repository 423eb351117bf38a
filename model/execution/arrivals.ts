import { isCopy } from '../kubernetes/copies.js';
import type { Discovery } from '../kubernetes/discovery.js';
import type { ReadFailure } from '../kubernetes/failures.js';
import { holdsData, isAutoRecreated, isNamespace } from '../kubernetes/kinds.js';
import { isTerminating, refOf, type LiveObject, type ObjectRef } from '../kubernetes/objects.js';
import { ancestorsOf, type ClusterSnapshot } from '../kubernetes/snapshot.js';

/** Why an arrival needs approval. `flood` cannot be approved: there are more than a workflow can remember. */
export type ApprovalReason = 'data' | 'unlisted' | 'cap' | 'standstill' | 'flood';

/** `made`: by an object that is confirmed. `copy`: by a controller that puts one in every namespace. */
export type ArrivalStatus = 'made' | 'copy' | 'admitted' | ApprovalReason;

/** An object that appeared in a planned namespace after planning. */
export interface Arrival {
  uid: string;
  object: ObjectRef;
  status: ArrivalStatus;
}

/** What a workflow remembers of its plan's arrivals. */
export interface ArrivalLog {
  found: [uid: string, status: ArrivalStatus][];
  approved: string[];
  /** Each resource and namespace in which something unplanned was seen. Not being able to read it later is no excuse. */
  sighted: string[];
  /** The last round only reported arrivals, so the next one acts. */
  deferred?: boolean;
}

export interface ArrivalTerms extends ArrivalLog {
  /** Resources that could not be listed for the plan. What existed of them by `requestedAt` was confirmed unseen. */
  unlisted: string[];
  requestedAt: number;
}

export const NO_ARRIVALS: ArrivalTerms = {
  found: [],
  approved: [],
  sighted: [],
  deferred: true,
  unlisted: [],
  requestedAt: 0,
};

/** Each round carries the log. It holds this many strangers, and as many that were made or copied. */
export const MOST_ARRIVALS = 2000;

export function placeOf({ resource, namespace = '' }: Pick<ReadFailure, 'resource' | 'namespace'>): string {
  return `${resource}/${namespace}`;
}

/** Nothing that was confirmed accounts for it. */
export function isUnaccountedFor(status: ArrivalStatus | undefined): boolean {
  return status !== undefined && status !== 'made' && status !== 'copy';
}

export function needsApproval(status: ArrivalStatus): status is ApprovalReason {
  return isUnaccountedFor(status) && status !== 'admitted';
}

/** How an arrival came about, as far as its metadata says. `confirmed` has no UID of a namespace. */
export function originOf(
  object: LiveObject,
  snapshot: ClusterSnapshot,
  discovery: Discovery,
  confirmed: Pick<ReadonlySet<string>, 'has'>,
): 'made' | 'copy' | undefined {
  const lineage = [object, ...ancestorsOf(object, snapshot)].filter((one) => !isNamespace(one));
  if (lineage.some(({ owners }) => owners.some(({ uid }) => confirmed.has(uid)))) return 'made';
  return !holdsData(object) && lineage.some((one) => isCopy(one, discovery)) ? 'copy' : undefined;
}

/** Events, and what Kubernetes itself keeps putting back, are no news to anyone. */
export function isWorthNoting(object: LiveObject): boolean {
  return !isAutoRecreated(object) && !isNamespace(object);
}

interface Judging {
  snapshot: ClusterSnapshot;
  log: ArrivalLog;
  /** How many more objects the cap allows than the plan has. */
  room: number;
  isSaved?: boolean;
  stoodStill(object: LiveObject): boolean;
}

/** Gives each new arrival its status, and says which of them the log has room for. */
export function judgeArrivals(
  fresh: ReadonlyMap<LiveObject, 'made' | 'copy' | undefined>,
  judging: Judging,
): { statuses: Map<string, ArrivalStatus>; found: Arrival[] } {
  const { snapshot, log, room } = judging;
  let strangers = log.found.filter(([, status]) => isUnaccountedFor(status)).length;
  let others = log.found.length - strangers;
  const passesCap = strangers + [...fresh.values()].filter((origin) => !origin).length > room;
  function statusOf(object: LiveObject, fits: boolean): ArrivalStatus {
    const home = snapshot.namespace(object.namespace);
    // Holding back would save nothing.
    if (isTerminating(object) || (home && isTerminating(home))) return 'admitted';
    if (!fits) return 'flood';
    if (holdsData(object)) return 'data';
    if (judging.isSaved) return 'unlisted';
    if (passesCap) return 'cap';
    return judging.stoodStill(object) ? 'standstill' : 'admitted';
  }

  const statuses = new Map<string, ArrivalStatus>();
  const found: Arrival[] = [];
  for (const [object, origin] of fresh) {
    const fits = (origin ? others++ : strangers++) < MOST_ARRIVALS;
    const status = origin ?? statusOf(object, fits);
    statuses.set(object.uid, status);
    if (fits) found.push({ uid: object.uid, object: refOf(object), status });
  }
  return { statuses, found };
}
