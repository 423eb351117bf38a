import { isExtension, isNamespace, is, TYPES } from '../kubernetes/kinds.js';
import { isTerminating, resourceName, type LiveObject, type ResourceType } from '../kubernetes/objects.js';
import { HOUR, MINUTE } from '../text/duration.js';
import type { NextAction } from './next-action.js';
import { DEFAULT_TIMING } from './protocol.js';
import type { FullRead, RoundPosition, RoundRequest } from './rounds.js';

const LONGEST_WAIT_MS = MINUTE;
/** However briskly the waves follow each other. */
const LONGEST_TRUST_MS = 5 * MINUTE;

/** What a newcomer most likely is, or shows itself by, if it is a user or holds data. */
const ALWAYS_READ = [TYPES.pod, TYPES.claim, TYPES.volume, TYPES.secret];

export function fullReadAt(at: number, now: number): FullRead {
  return { at, goodUntil: now + LONGEST_WAIT_MS };
}

/** Whether a round may begin with less than everything. A lane that has just stalled is diagnosed from everything. */
export function mayReadLess({ positions, timing = DEFAULT_TIMING }: RoundRequest, now: number): boolean {
  return positions.every(
    ({ fullRead, diagnose, parked, progressAt = now }) =>
      fullRead && now - fullRead.at < HOUR && (parked || !diagnose || fullRead.at >= progressAt + timing.stuckAfterMs),
  );
}

/** The resources that a round lists between full reads. `found`: those in which a full read found anything. */
export function kindsBetween(
  planned: readonly { type: ResourceType }[],
  served: readonly ResourceType[],
  found: readonly string[],
): Set<string> {
  const types = new Set([
    ...planned.map(({ type }) => type),
    ...ALWAYS_READ,
    ...served.filter((type) => isExtension({ type })),
  ]);
  return new Set([...found, ...[...types].map(resourceName)]);
}

function takesAnyKind(object: LiveObject): boolean {
  return isNamespace(object) || is(object, TYPES.crd) || !!object.traits?.inventory?.cascades;
}

/** Whether everything has to be read before a lane does this. */
export function needsFullRead({ fullRead }: RoundPosition, { namespace, due, at }: NextAction, now: number): boolean {
  const going = [...(namespace ? [namespace] : []), ...due.map(({ object }) => object)].filter(
    (object) => !isTerminating(object),
  );
  // What is left in a namespace that is on its way out goes anyway.
  if (at && !namespace) return false;
  return going.some(takesAnyKind) || (going.length > 0 && now > (fullRead?.goodUntil ?? 0));
}

interface Round {
  startedAt: number;
  /** Set if all kinds were read: whether that was wherever the lane has objects. */
  full?: { coversLane: boolean };
  acted: boolean;
  blocked: boolean;
}

/** How long a lane may go on without a full read, after this round. A wait ends it, and so does being blocked. */
export function fullReadAfter(earlier: FullRead | undefined, round: Round, now: number): FullRead | undefined {
  const { startedAt, full, acted, blocked } = round;
  const wasGood = startedAt <= (earlier?.goodUntil ?? 0);
  if (full?.coversLane) return { ...fullReadAt(startedAt, now), ...(blocked && { goodUntil: 0 }) };
  if (!earlier || !wasGood || blocked)
    return full ? { at: startedAt, goodUntil: 0 } : earlier && { ...earlier, goodUntil: 0 };
  return acted ? { ...earlier, goodUntil: Math.min(now + LONGEST_WAIT_MS, earlier.at + LONGEST_TRUST_MS) } : earlier;
}
