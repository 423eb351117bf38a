import { findingKey, mergeFindings, type Finding } from '../../../model/blockers.js';
import { groupBy, unique } from '../../../model/collections.js';
import { isNamespace } from '../../../model/kinds.js';
import { describe, isTerminating, resourceName, type LiveObject } from '../../../model/objects.js';
import type { PlannedObject } from '../../../model/plan.js';
import { inspect, toBlocker, type Audience } from '../../../model/remedies.js';
import { MOST_BLOCKERS, type LaneResult, type RoundResult } from '../../../model/rounds.js';
import type { Deletion } from '../deleting.js';
import type { LaneReading } from '../lanes.js';
import { followAll } from './chain.js';
import { diagnoseGaps, failingConversion } from './gaps.js';
import type { Inspector } from './inspector.js';
import { missingPermission } from './permissions.js';
import { guardFinding } from './protection.js';
import { describeRecreation } from './recreation.js';
import { diagnoseAdmissionError } from './webhooks.js';

interface RoundFacts {
  deletions: ReadonlyMap<string, Deletion>;
  scope: ReadonlySet<string>;
  planned: readonly PlannedObject[];
}

const MOST_HELD_UP = 50;

async function diagnoseRefusal(
  inspector: Inspector,
  object: LiveObject,
  { obstacle, message }: Extract<Deletion, { result: 'refused' }>,
): Promise<Finding> {
  const resource = resourceName(object.type);
  switch (obstacle) {
    case 'webhook-denied':
    case 'webhook-unreachable':
      return diagnoseAdmissionError(inspector, 'DELETE', object, message);
    case 'conversion-unreachable':
      return failingConversion(inspector, resource, message, [object]);
    case 'forbidden':
    case 'unauthorized':
      return missingPermission(inspector, object, {
        verb: 'delete',
        resources: [resource],
        namespace: object.namespace,
        evidence: [message],
      });
    case 'invalid':
      return {
        ...(await missingPermission(inspector, object, { verb: 'delete', resources: [resource], evidence: [message] })),
        message: `The API server refuses to delete ${describe(object)}.`,
        remedies: [inspect(object)],
      };
  }
}

/** What blocks a lane. A refusal is reported at once, and slowness only when the workflow asks. */
export async function diagnoseLane(
  inspector: Inspector,
  reading: LaneReading,
  result: LaneResult,
  facts: RoundFacts,
): Promise<Finding[]> {
  const { move, position, lane } = reading;
  const { deletions, scope, planned } = facts;
  const refusals = move.awaited.flatMap((object) => {
    const deletion = deletions.get(object.uid);
    if (deletion?.result !== 'refused') return [];
    // The garbage collector has its own rights, and deletes what has lost its owner.
    const collected =
      deletion.obstacle === 'forbidden' && object.owners.length > 0 && object.owners.every(({ uid }) => scope.has(uid));
    return collected && !position.diagnose ? [] : [diagnoseRefusal(inspector, object, deletion)];
  });
  // A lane stays blocked while it tests whether the objects have stopped coming back.
  const comebacks = [...move.recreated, ...(position.parked ? move.swept : [])].slice(0, MOST_BLOCKERS);
  const [first, ...rest] =
    move.gaps.length === 0
      ? []
      : planned.filter(
          (one) => one.lane === position.lane && (lane.namespace ? isNamespace(one) : one.wave <= position.wave),
        );
  const stuck =
    position.diagnose && !result.acted
      ? move.awaited.filter((object) => isTerminating(object) || !deletions.has(object.uid))
      : [];
  const parts = await Promise.all([
    Promise.resolve(
      move.objections.map((one) => guardFinding(one, scope.has(one.subject.uid) ? [one.subject] : one.stops)),
    ),
    Promise.all(refusals),
    Promise.all(
      comebacks.map((object) =>
        describeRecreation(
          inspector,
          object,
          'It came back each time that it was deleted, so the teardown has not gone on to credentials',
        ),
      ),
    ),
    first ? diagnoseGaps(inspector, move.gaps, [first, ...rest]) : [],
    followAll(inspector, stuck),
  ]);
  return parts.flat();
}

/** Merges the findings of all lanes, and keeps as many as one report can carry, some from every root cause. */
export function toHolds(
  diagnosed: readonly { result: LaneResult; findings: Finding[] }[],
  audience: Audience,
): Pick<RoundResult, 'lanes' | 'holds' | 'moreBlockers'> {
  const lanesOf = groupBy(
    diagnosed.flatMap(({ result, findings }) => findings.map((finding) => ({ finding, lane: result.lane }))),
    ({ finding }) => findingKey(finding),
  );
  const merged = mergeFindings(diagnosed.flatMap(({ findings }) => findings));
  const ranked = [...groupBy(merged, ({ root }) => root).values()].flatMap((group) =>
    group.map((finding, rank) => ({ finding, rank })),
  );
  const shown = ranked
    .sort((a, b) => a.rank - b.rank)
    .slice(0, MOST_BLOCKERS)
    .map(({ finding }) => finding);
  const listedInFull = new Set(shown.filter(({ holdsUp }) => holdsUp.length <= MOST_HELD_UP).map(findingKey));
  return {
    lanes: diagnosed.map(({ result, findings }) => ({
      ...result,
      blocked: findings.length > 0,
      overflows: findings.some((finding) => !listedInFull.has(findingKey(finding))),
    })),
    holds: shown.map((finding) => ({
      blocker: toBlocker(finding, audience),
      lanes: unique((lanesOf.get(findingKey(finding)) ?? []).map(({ lane }) => lane)),
      holdsUp: finding.holdsUp.length <= MOST_HELD_UP ? finding.holdsUp.map(({ uid }) => uid) : [],
    })),
    moreBlockers: merged.length - shown.length,
  };
}
