import type { Kube } from '../../clients/kubernetes/transport.js';
import { postEvent } from '../../clients/kubernetes/writing.js';
import { isStranger } from '../../model/arrivals.js';
import type { Finding } from '../../model/blockers.js';
import { isAccessDenied, obstacleOf } from '../../model/failures.js';
import { describeGaps } from '../../model/gaps.js';
import { createJudge, type GuardPolicy } from '../../model/guards.js';
import { isAmbient, isNamespace } from '../../model/kinds.js';
import { isTerminating, pin, type LiveObject } from '../../model/objects.js';
import type { PlannedObject, PlanOptions } from '../../model/plan.js';
import { isNominated } from '../../model/prune/objects.js';
import type { Follower } from '../../model/remedies.js';
import type { LaneResult, RoundRequest, RoundResult } from '../../model/rounds.js';
import { forEachSettled } from './batch.js';
import { readCatalog } from './catalog.js';
import { deleteChecked, deleteInOrder, type Deleter, type Deletion } from './deleting.js';
import { findApprovals } from './diagnosis/approval.js';
import { createInspector, type Mapping } from './diagnosis/inspector.js';
import { diagnoseLane, toHolds } from './diagnosis/lane.js';
import { RECREATED } from './diagnosis/recreation.js';
import { readLanes, type LaneReading } from './lanes.js';
import { findLanesTakingAccess } from './own-access.js';
import { createReader } from './reader.js';

/** What a round's heartbeats carry. A retry reads it, and the CLI shows the count. */
export interface RoundPulse {
  deleted: number;
  /** The UIDs of namespaces whose deletion was accepted. A retry may no longer be allowed to see that. */
  accepted: string[];
  /** The lanes whose last deletion takes the worker's own access along. */
  takingAccess: number[];
}

export interface RoundContext {
  kube: Kube;
  policy: GuardPolicy;
  mappings: readonly Mapping[];
  audience: Follower;
  signal: AbortSignal;
  pulse: RoundPulse;
  /** Throws if the workflow no longer wants this round. */
  confirm(): Promise<void>;
}

const MOST_WATCHED = 200;
const MOST_EVENTS = 5;

const NO_ROUND: RoundResult = { lanes: [], holds: [], moreBlockers: 0, newestDeletion: '', unverified: [] };

function endedUnseen(lane: number): LaneResult {
  return {
    lane,
    takesAccess: true,
    acted: false,
    swept: false,
    accepted: true,
    waiting: 0,
    watch: [],
    weight: 0,
    blocked: false,
    overflows: false,
  };
}

function summarise(
  { lane, position, members, move }: LaneReading,
  deletions: ReadonlyMap<string, Deletion>,
  unconfirmed: ReadonlySet<string>,
  pulse: RoundPulse,
  room: number,
): LaneResult {
  const resultOf = ({ uid }: LiveObject): Deletion['result'] | undefined => deletions.get(uid)?.result;
  const isConfirmed = ({ uid }: LiveObject): boolean => !unconfirmed.has(uid);
  const objects = members.map(({ object }) => object);
  const deleted = objects.filter((object) => resultOf(object) === 'gone' || resultOf(object) === 'accepted');
  const waiting = move.awaited.filter((object) => resultOf(object) !== 'gone');
  const onTheirWay = waiting.filter((object) => isTerminating(object) || resultOf(object) === 'accepted');
  const remaining = objects.filter(
    (object) => isConfirmed(object) && resultOf(object) !== 'gone' && !isAmbient(object),
  );
  const accepted =
    position.accepted || pulse.accepted.includes(lane.namespace?.uid ?? '') || onTheirWay.some(isNamespace);
  const changed = waiting.some((object) => resultOf(object) === 'changed');
  const next = changed ? { wave: position.wave, counts: {} } : move.next;
  // The last to be deleted are the likeliest to be the last to go.
  const watchable = [onTheirWay.filter(isConfirmed), onTheirWay].find(({ length }) => length > 0) ?? waiting;
  const isLastStep = lane.namespace ? accepted : waiting.length === 0;
  return {
    lane: position.lane,
    at: accepted ? move.at : undefined,
    next: next?.wave === position.wave ? { ...next, repeat: true } : next,
    takesAccess: !!position.takesAccess || (isLastStep && pulse.takingAccess.includes(position.lane)),
    // What keeps coming back can be deleted for ever.
    acted: position.revisit ? deleted.some(isConfirmed) : deleted.length > 0,
    swept: move.swept.length > 0,
    accepted,
    waiting: changed ? 0 : waiting.length,
    watch: changed ? [] : watchable.slice(-room).map(pin),
    weight: remaining.reduce((sum, { finalizers }) => sum + 1 + finalizers.length, 0),
    blocked: false,
    overflows: false,
  };
}

async function act(
  context: RoundContext,
  lanes: readonly LaneReading[],
  world: Parameters<typeof deleteInOrder>[3],
  { pruning, cascade, allowUnverified }: PlanOptions,
): Promise<Map<string, Deletion>> {
  const { kube, signal, pulse } = context;
  if (lanes.every(({ move }) => !move.namespace && move.due.every(({ object }) => isTerminating(object))))
    return new Map();
  if (allowUnverified) pulse.takingAccess.push(...(await findLanesTakingAccess(kube, lanes)));
  await context.confirm();

  const judge = createJudge(context.policy);
  const deleter: Deleter = {
    kube,
    signal,
    cascade,
    isGuarded: (object) =>
      judge(object) !== undefined || (!!pruning && !isNominated(object, pruning.selector, pruning.mayHaveOwners)),
    onDeleted(object) {
      pulse.deleted++;
      if (isNamespace(object)) pulse.accepted.push(object.uid);
    },
  };
  const deletions = new Map<string, Deletion>();
  await forEachSettled(lanes, signal, async ({ lane, move: { namespace } }) => {
    if (namespace) deletions.set(namespace.uid, await deleteChecked(deleter, namespace, lane.namespace?.deletedAs));
  });
  // Where a namespace was to go at once and did not, its credentials stay too.
  const going = lanes.filter(({ move }) => !move.namespace || deletions.get(move.namespace.uid)?.result === 'accepted');
  const waveOf = new Map(
    lanes.flatMap(({ members }) => members.map(({ object, wave }) => [object.uid, wave] as const)),
  );
  for (const { lane } of lanes) if (lane.namespace) waveOf.set(lane.namespace.uid, Infinity);
  const due = going.flatMap(({ move }) => move.due);
  for (const [uid, deletion] of await deleteInOrder(deleter, due, waveOf, world)) deletions.set(uid, deletion);

  const notice = {
    type: 'Warning',
    reason: RECREATED,
    message: 'Created again after a teardown of its namespace deleted it',
  } as const;
  await Promise.all(
    lanes.flatMap(({ move }) => move.swept.slice(0, MOST_EVENTS)).map((object) => postEvent(kube, object, notice)),
  );
  return deletions;
}

/** One round: read, guard, delete what is due, and say what each lane waits for or what blocks it. */
export async function runRound(
  context: RoundContext,
  original: RoundRequest,
  planned: readonly PlannedObject[],
): Promise<RoundResult> {
  const { kube, pulse, audience } = context;
  const positions = original.positions.map((position) =>
    pulse.accepted.includes(original.plan.lanes[position.lane]?.namespace?.uid ?? '')
      ? { ...position, accepted: true, takesAccess: pulse.takingAccess.includes(position.lane) }
      : position,
  );
  const reader = createReader(kube);
  let catalog, reading;
  try {
    catalog = await readCatalog(kube);
    reading = await readLanes(reader, catalog, { ...original, positions }, planned, context.policy);
  } catch (error) {
    if (!isAccessDenied(error) || !positions.every(({ takesAccess }) => takesAccess)) throw error;
    return { ...NO_ROUND, lanes: positions.map(({ lane }) => endedUnseen(lane)) };
  }

  const { surveyed, lanes, scope, arrivals } = reading;
  // A round can be lost with its worker, so a stranger enters the history before it is deleted.
  const mayDefer = original.arrivals !== undefined && !original.arrivals.deferred;
  if (mayDefer && arrivals.found.some(({ status }) => isStranger(status)))
    return { ...NO_ROUND, arrivals: arrivals.found };

  const deletions = await act(context, lanes, surveyed.world, original.options);
  const room = Math.ceil(MOST_WATCHED / lanes.length);
  const inspector = createInspector(kube, catalog, context.mappings, surveyed);
  const approvals = findApprovals(lanes, arrivals, surveyed.world, audience);
  const facts = { deletions, scope, planned, approvals, unconfirmed: arrivals.unconfirmed, timing: original.timing };
  const diagnosed = await Promise.all(
    lanes.map(async (lane): Promise<{ result: LaneResult; findings: Finding[] }> => {
      if (lane.lostAccess) return { result: endedUnseen(lane.position.lane), findings: [] };
      const result = summarise(lane, deletions, arrivals.unconfirmed, pulse, room);
      const findings = await diagnoseLane(inspector, lane, result, facts).catch((error: unknown) => {
        if (result.takesAccess && obstacleOf(error) === 'unauthorized') return [];
        throw error;
      });
      // What is known to be held up is not taken on trust, and is no place to test whether comebacks have stopped.
      if (findings.some(({ cause }) => cause !== 'recreated'))
        Object.assign(result, { swept: false, takesAccess: false });
      return { result, findings };
    }),
  );
  const newestDeletion = surveyed.world.objects.reduce(
    (newest, { deletedAt = '' }) => (deletedAt > newest ? deletedAt : newest),
    '',
  );
  // What went unread while acting was either accepted or could not be helped, and the receipt says so.
  const acted = [...deletions.values()].some(({ result }) => result === 'gone' || result === 'accepted');
  const unverified = acted ? describeGaps(surveyed.world.gaps) : [];
  return { ...toHolds(diagnosed, audience), newestDeletion, unverified, arrivals: arrivals.found };
}
