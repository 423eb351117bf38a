import { ApplicationFailure } from '@temporalio/activity';
import type { Kube } from '../../clients/kubernetes/transport.js';
import type { CloudResource } from '../../model/cluster/drain.js';
import { groupBy } from '../../model/collections.js';
import type { Fate } from '../../model/execution/protocol.js';
import { leftoverOf, type Remnant } from '../../model/impact/remnants.js';
import {
  describeReadFailures,
  isAccessDenied,
  type ReadFailure,
  type Unverified,
} from '../../model/kubernetes/failures.js';
import { homeOf, isNamespace } from '../../model/kubernetes/kinds.js';
import {
  isTerminating,
  qualifiedUid,
  refOf,
  serverUid,
  slotOf,
  type LiveObject,
  type ObjectIdentity,
  type ObjectRef,
} from '../../model/kubernetes/objects.js';
import { expiryOf, SPELLINGS } from '../../model/plan/expiry.js';
import type { PlannedObject } from '../../model/plan/plan.js';
import { MOST_LISTED, type Leftover } from '../../model/report/report.js';
import { abortMark } from '../../model/rules/marks.js';
import { listSome } from '../../model/text/text.js';
import { forEachSettled } from './batch.js';
import { readDiscovery } from './discovery.js';
import { annotate } from './edit.js';
import { createReader, lookUp, type Lookup } from './reader.js';

export interface VerifyRequest {
  skipped: string[];
  aborted: boolean;
  /** What a prune leaves is no longer its to mark. */
  unmarked?: boolean;
  /** A person has left something behind, so it ends incomplete whatever can be read. */
  skipping?: boolean;
  /** The lanes that took the worker's own access along, which --allow-unverified accepted. */
  takingAccess?: number[];
  cloud?: CloudResource[];
  /** The UIDs that a person released from their cleanup. */
  released?: string[];
  keepData?: true;
}

export interface Verification {
  counts: Record<Fate, number>;
  leftovers: Leftover[];
  remnants?: Leftover[];
  kept?: Leftover[];
  cloud?: CloudResource[];
  replaced: ObjectRef[];
  unverified: Unverified[];
}

function whyLeft(object: LiveObject, planned: PlannedObject, { skipped, aborted }: VerifyRequest): string {
  if (skipped.includes(object.uid)) return 'skipped';
  if (isTerminating(object)) return 'its deletion has begun and is not finished';
  if (aborted) return 'the teardown was aborted before its turn';
  if (skipped.length > 0) return 'kept for the sake of an object that was skipped';
  if (planned.via === 'reclaimed')
    return `its policy no longer has it deleted, so ${object.traits?.storage?.handle ?? 'its storage'} stays`;
  return planned.via === 'owned' ? 'it no longer belongs only to owners in the plan' : 'it is still there';
}

function accessEnded({ name }: PlannedObject): Unverified {
  return {
    what: `that namespace ${name} is gone`,
    why: 'access ended after its deletion was accepted',
    namespace: name,
  };
}

/**
 * The receipt comes from the cluster's final state, never from a tally of requests. It fails while that cannot be read,
 * unless someone has accepted not knowing.
 */
export async function verifyPlan(
  kube: Kube,
  planned: readonly PlannedObject[],
  request: VerifyRequest,
): Promise<{ verification: Verification; fates: Fate[] }> {
  const isExcused = ({ lane }: PlannedObject): boolean => request.aborted || !!request.takingAccess?.includes(lane);
  let lookup: Lookup<PlannedObject>;
  try {
    lookup = await lookUp(createReader(kube), await readDiscovery(kube), planned);
  } catch (error) {
    if (!isAccessDenied(error) || !planned.every(isExcused)) throw error;
    const readFailure: ReadFailure = { why: 'forbidden', resource: 'the planned objects', verb: 'get' };
    lookup = { found: [], unknown: planned.map((wanted) => ({ wanted, readFailure })) };
  }
  const bySlot = new Map(lookup.found.map((object) => [slotOf(object), object]));
  const readFailureOf = new Map(lookup.unknown.map(({ wanted, readFailure }) => [wanted.uid, readFailure]));
  const goneNamespaces = new Set<string | undefined>(
    planned
      .filter((one) => isNamespace(one) && !readFailureOf.has(one.uid) && bySlot.get(slotOf(one))?.uid !== one.uid)
      .map(({ name }) => name),
  );
  const fateOf = (object: PlannedObject): Fate => {
    const readFailure = readFailureOf.get(object.uid);
    // The namespace controller passes over a kind that is not served.
    if (readFailure)
      return goneNamespaces.has(homeOf(object)) && readFailure.why !== 'unserved' ? 'deleted' : 'unverified';
    const now = bySlot.get(slotOf(object));
    return now ? (now.uid === serverUid(object) ? 'left' : 'replaced') : 'deleted';
  };
  const unknown = lookup.unknown.filter(({ wanted }) => fateOf(wanted) === 'unverified');
  const blinding = request.skipping
    ? []
    : unknown.filter(({ wanted }) => !isExcused(wanted)).map(({ readFailure }) => readFailure);
  if (blinding[0]) {
    const reasons = describeReadFailures(blinding).map(({ what, why }) => `${what}: ${why}`);
    throw ApplicationFailure.nonRetryable(`Cannot verify ${listSome(reasons, 2)}`, blinding[0].why);
  }

  const byFate = groupBy(planned, fateOf);
  const withFate = (fate: Fate): PlannedObject[] => byFate.get(fate) ?? [];
  const leftovers = withFate('left')
    .sort(
      (a, b) => Number(request.skipped.includes(b.uid)) - Number(request.skipped.includes(a.uid)) || a.wave - b.wave,
    )
    .slice(0, MOST_LISTED)
    .flatMap((object): Leftover[] => {
      const live = bySlot.get(slotOf(object));
      const finalizers = live?.finalizers.length ? { finalizers: [...live.finalizers] } : {};
      return live ? [{ object: refOf(object), why: whyLeft(live, object, request), ...finalizers }] : [];
    });
  const count = (fate: Fate): number => withFate(fate).length;
  const verification = {
    counts: {
      deleted: count('deleted'),
      replaced: count('replaced'),
      left: count('left'),
      unverified: count('unverified'),
    },
    leftovers,
    replaced: withFate('replaced').slice(0, MOST_LISTED).map(refOf),
    unverified: [
      ...unknown
        .map(({ wanted }) => wanted)
        .filter((one) => isNamespace(one) && request.takingAccess?.includes(one.lane))
        .map(accessEnded),
      ...describeReadFailures(unknown.map(({ readFailure }) => readFailure)),
    ],
  };
  return { verification, fates: planned.map(fateOf) };
}

/** Those that are still there, or may be, now that what they existed for has gone. */
export async function verifyRemnants(
  kube: Kube,
  remnants: readonly Remnant[],
  gone: ReadonlySet<string>,
): Promise<Leftover[]> {
  const due = remnants.filter(({ of }) => gone.has(of));
  if (due.length === 0) return [];
  const { found, unknown } = await lookUp(
    createReader(kube),
    await readDiscovery(kube),
    due.map(({ object }) => object),
  );
  const there = new Set(
    [...found.filter((one) => !isTerminating(one)), ...unknown.map(({ wanted }) => wanted)].map(({ uid }) => uid),
  );
  return due.filter(({ object }) => there.has(object.uid)).map(leftoverOf);
}

/** Keeps a watcher from taking up again what a person chose to leave, long after the history has expired. */
export async function markLeftovers(kube: Kube, left: readonly ObjectIdentity[], signal: AbortSignal): Promise<void> {
  if (left.length === 0) return;
  const uids = new Set(left.map((object) => qualifiedUid(object)));
  const { found } = await lookUp(createReader(kube), await readDiscovery(kube), left);
  const now = new Date().toISOString();
  await forEachSettled(
    found.filter((object) => uids.has(qualifiedUid(object))),
    signal,
    async (object) => {
      const mayExpire = ['set', 'unreadable'].includes(expiryOf(object, SPELLINGS).state);
      const job = isTerminating(object) ? 'adopt' : mayExpire ? 'expire' : undefined;
      if (job) await annotate(kube, object, { [abortMark(job)]: now });
    },
  );
}
