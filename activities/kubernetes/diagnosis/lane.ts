import { groupBy, unique } from '../../../model/collections.js';
import { findingKey, mergeFindings, type Finding } from '../../../model/diagnosis/blockers.js';
import { drastic, inspect, teardownOf, toBlocker, type Audience } from '../../../model/diagnosis/remedies.js';
import type { Timing } from '../../../model/execution/protocol.js';
import { MOST_BLOCKERS, type LaneResult, type RoundResult } from '../../../model/execution/rounds.js';
import { is, isNamespace, TYPES } from '../../../model/kubernetes/kinds.js';
import { describe, isTerminating, resourceName, type LiveObject } from '../../../model/kubernetes/objects.js';
import type { PlannedObject } from '../../../model/plan/plan.js';
import { formatDuration, SECOND } from '../../../model/text/duration.js';
import type { DeleteResult } from '../delete.js';
import type { LaneReading } from '../lanes.js';
import { diagnoseRefusal } from './admission.js';
import { guardFinding } from './approval.js';
import { followAll, PATIENCE_MS } from './chain.js';
import type { Inspector } from './inspector.js';
import { isWithinGrace } from './pods.js';
import { diagnoseReadFailures } from './read-failures.js';
import { describeRecreation } from './recreation.js';

interface RoundFacts {
  deletions: ReadonlyMap<string, DeleteResult>;
  scope: ReadonlySet<string>;
  planned: readonly PlannedObject[];
  approvals: ReadonlyMap<string | undefined, Finding>;
  unconfirmed: ReadonlySet<string>;
  timing?: Timing;
}

const MOST_HELD_UP = 50;

/** Deleting an arrival does not start the lane's clock again, but its controller gets the same time as any other. */
export function hasHadItsTime(
  { uid, deletedAt }: LiveObject,
  { unconfirmed, timing }: Pick<RoundFacts, 'unconfirmed' | 'timing'>,
): boolean {
  if (!unconfirmed.has(uid) || deletedAt === undefined) return true;
  // The timestamp is cut to whole seconds.
  return Date.now() - Date.parse(deletedAt) - SECOND >= (timing?.stuckAfterMs ?? 0);
}

/** No cause was found, and yet the lane does not move. */
function stalled(inspector: Inspector, object: LiveObject, quietMs: number, isInventory: boolean): Finding {
  const isGraceful = is(object, TYPES.pod) && isTerminating(object) && isWithinGrace(inspector, object);
  const state = isGraceful
    ? `It is within its grace period, which ends at ${object.deletedAt ?? ''}`
    : isTerminating(object)
      ? `Its deletion was requested at ${object.deletedAt ?? ''}`
      : isInventory
        ? 'Its deletion has not begun: it is in the inventory of a Flux or Argo CD object, and is left to that controller'
        : 'Its deletion has not begun: it waits for its owner or the garbage collector, or changes faster than it can be checked';
  const risk = 'Deletes it yourself, where its controller has let go of it.';
  return {
    cause: 'stalled',
    subject: object,
    message: `${describe(object)} is still there, and nothing that was confirmed has gone for ${formatDuration(quietMs)}.`,
    evidence: [state],
    root: `stalled/${resourceName(object.type)}`,
    remedies: [
      inspect(object),
      ...(isInventory && !isTerminating(object) ? [drastic(teardownOf([object], risk))] : []),
    ],
    holdsUp: [object],
  };
}

/** What blocks a lane. A refusal is reported at once, and slowness only when the workflow asks. */
export async function diagnoseLane(
  inspector: Inspector,
  reading: LaneReading,
  result: LaneResult,
  facts: RoundFacts,
): Promise<Finding[]> {
  const { action, position, lane } = reading;
  const { deletions, scope, planned } = facts;
  const refusals = action.awaited.flatMap((object) => {
    const deletion = deletions.get(object.uid);
    if (deletion?.result !== 'refused') return [];
    // The garbage collector has its own rights, and deletes what has lost its owner.
    const collected =
      deletion.obstacle === 'forbidden' && object.owners.length > 0 && object.owners.every(({ uid }) => scope.has(uid));
    return collected && !position.diagnose ? [] : [diagnoseRefusal(inspector, 'delete', object, deletion)];
  });
  const [first, ...rest] =
    action.readFailures.length === 0
      ? []
      : planned.filter(
          (one) => one.lane === position.lane && (lane.namespace ? isNamespace(one) : one.wave <= position.wave),
        );
  // A watch sees only a sample, so this round may be the first to learn of progress.
  const moved = result.acted || result.weight < (position.weight ?? 0);
  const isQuiet = position.diagnose && (position.parked ? !result.acted : !moved);
  const stuck = (isQuiet ? action.awaited : []).filter(
    (object) => (isTerminating(object) || !deletions.has(object.uid)) && hasHadItsTime(object, facts),
  );
  const parts = await Promise.all([
    Promise.resolve([
      ...action.violations.map((one) => guardFinding(one, scope.has(one.subject.uid) ? [one.subject] : one.stops)),
      ...unique(action.unapproved.flatMap(({ namespace }) => facts.approvals.get(namespace) ?? [])),
    ]),
    Promise.all(refusals),
    first ? diagnoseReadFailures(inspector, action.readFailures, [first, ...rest]) : [],
    followAll(inspector, stuck),
  ]);
  const findings = parts.flat();

  // A lane stays blocked while it tests whether the objects have stopped coming back.
  const comebacks = [...action.recreated, ...(position.parked && findings.length === 0 ? action.swept : [])];
  const seen = 'It came back each time that it was deleted, so the teardown has not gone on to credentials';
  findings.push(
    ...(await Promise.all(comebacks.slice(0, MOST_BLOCKERS).map((one) => describeRecreation(inspector, one, seen)))),
  );
  const quietMs = inspector.now - (position.progressAt ?? inspector.now);
  if (findings.length > 0 || !isQuiet || moved || quietMs < PATIENCE_MS) return findings;
  const inventory = new Set(planned.filter(({ via }) => via === 'inventory').map(({ uid }) => uid));
  return action.awaited
    .filter(({ uid }) => deletions.get(uid)?.result !== 'gone')
    .map((object) => stalled(inspector, object, quietMs, inventory.has(object.uid)));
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
      approval: finding.approval,
    })),
    moreBlockers: merged.length - shown.length,
  };
}
