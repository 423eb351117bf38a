import type { Kube } from '../../clients/kubernetes/transport.js';
import { groupBy } from '../../model/collections.js';
import { isAccessDenied } from '../../model/failures.js';
import { describeGaps, type Unverified } from '../../model/gaps.js';
import { homeOf, isNamespace } from '../../model/kinds.js';
import { isTerminating, refOf, slotOf, type LiveObject, type ObjectRef } from '../../model/objects.js';
import type { PlannedObject } from '../../model/plan.js';
import type { Fate } from '../../model/protocol.js';
import { MOST_LISTED, type Leftover } from '../../model/report.js';
import { readCatalog } from './catalog.js';
import { lookUp, type Lookup } from './lookup.js';
import { createReader } from './reader.js';

export interface VerifyRequest {
  skipped: string[];
  aborted: boolean;
  /** What a prune leaves is no longer its to mark. */
  unmarked?: boolean;
  /** Lanes that lost access after the deletion of their namespace was accepted. */
  outOfSight: number[];
}

export interface Verification {
  counts: Record<Fate, number>;
  leftovers: Leftover[];
  replaced: ObjectRef[];
  unverified: Unverified[];
}

function whyLeft(object: LiveObject, planned: PlannedObject, { skipped, aborted }: VerifyRequest): string {
  if (skipped.includes(object.uid)) return 'skipped';
  if (isTerminating(object)) return 'its deletion has begun and is not finished';
  if (aborted) return 'the teardown was aborted before its turn';
  if (skipped.length > 0) return 'kept for the sake of an object that was skipped';
  return planned.via === 'owned' ? 'it no longer belongs only to owners in the plan' : 'it is still there';
}

/** The receipt comes from the cluster's final state, never from a tally of requests. */
export async function verifyPlan(
  kube: Kube,
  planned: readonly PlannedObject[],
  request: VerifyRequest,
): Promise<{ verification: Verification; fates: Fate[] }> {
  const visible = planned.filter(({ lane }) => !request.outOfSight.includes(lane));
  let lookup: Lookup<PlannedObject>;
  try {
    lookup =
      visible.length === 0
        ? { found: [], unknown: [] }
        : await lookUp(createReader(kube), await readCatalog(kube), visible);
  } catch (error) {
    if (!isAccessDenied(error)) throw error;
    lookup = {
      found: [],
      unknown: visible.map((wanted) => ({
        wanted,
        gap: { why: 'forbidden', resource: 'the planned objects', verb: 'get' },
      })),
    };
  }
  const bySlot = new Map(lookup.found.map((object) => [slotOf(object), object]));
  const unreadable = new Set(lookup.unknown.map(({ wanted }) => wanted.uid));
  const goneNamespaces = new Set<string | undefined>(
    visible
      .filter((one) => isNamespace(one) && !unreadable.has(one.uid) && bySlot.get(slotOf(one))?.uid !== one.uid)
      .map(({ name }) => name),
  );
  const fateOf = (object: PlannedObject): Fate => {
    if (request.outOfSight.includes(object.lane)) return 'unverified';
    if (unreadable.has(object.uid)) return goneNamespaces.has(homeOf(object)) ? 'deleted' : 'unverified';
    const now = bySlot.get(slotOf(object));
    return now ? (now.uid === object.uid ? 'left' : 'replaced') : 'deleted';
  };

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
    unverified: describeGaps(
      lookup.unknown.filter(({ wanted }) => fateOf(wanted) === 'unverified').map(({ gap }) => gap),
    ),
  };
  return { verification, fates: planned.map(fateOf) };
}
