import type { Kube } from '../../clients/kubernetes/transport.js';
import { postEvent } from '../../clients/kubernetes/writing.js';
import type { Finding } from '../../model/blockers.js';
import { isAccessDenied, obstacleOf } from '../../model/failures.js';
import { describeGaps, type Unverified } from '../../model/gaps.js';
import { createJudge, type GuardPolicy } from '../../model/guards.js';
import { isAmbient, isNamespace } from '../../model/kinds.js';
import { isTerminating, pin, type LiveObject } from '../../model/objects.js';
import type { Lane, PlannedObject, PlanOptions } from '../../model/plan.js';
import { isNominated } from '../../model/prune/objects.js';
import type { Audience } from '../../model/remedies.js';
import type { LaneResult, RoundRequest, RoundResult } from '../../model/rounds.js';
import { forEachSettled } from './batch.js';
import { readCatalog } from './catalog.js';
import { deleteChecked, deleteInOrder, type Deleter, type Deletion } from './deleting.js';
import { createInspector, type Mapping } from './diagnosis/inspector.js';
import { diagnoseLane, toHolds } from './diagnosis/lane.js';
import { RECREATED } from './diagnosis/recreation.js';
import { readLanes, type LaneReading } from './lanes.js';
import { createReader } from './reader.js';

/** What a round's heartbeats carry. A retry reads it, and the CLI shows the count. */
export interface RoundPulse {
  deleted: number;
  /** The UIDs of namespaces whose deletion was accepted. A retry may no longer be allowed to see that. */
  accepted: string[];
}

export interface RoundContext {
  kube: Kube;
  policy: GuardPolicy;
  mappings: readonly Mapping[];
  audience: Audience;
  signal: AbortSignal;
  pulse: RoundPulse;
  /** Throws if the workflow no longer wants this round. */
  confirm(): Promise<void>;
}

const MOST_WATCHED = 200;
const MOST_EVENTS = 5;

function lostAccess(lanes: readonly (Lane | undefined)[]): Unverified[] {
  return lanes.flatMap((lane) =>
    lane?.namespace
      ? [
          {
            what: `that namespace ${lane.namespace.name} is gone`,
            why: 'access ended after its deletion was accepted',
            namespace: lane.namespace.name,
          },
        ]
      : [],
  );
}

function finished(lane: number): LaneResult {
  return {
    lane,
    lostAccess: true,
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
  pulse: RoundPulse,
  room: number,
): LaneResult {
  const resultOf = ({ uid }: LiveObject): Deletion['result'] | undefined => deletions.get(uid)?.result;
  const waiting = move.awaited.filter((object) => resultOf(object) !== 'gone');
  const onTheirWay = waiting.filter((object) => isTerminating(object) || resultOf(object) === 'accepted');
  const remaining = members
    .map(({ object }) => object)
    .filter((object) => resultOf(object) !== 'gone' && !isAmbient(object));
  const accepted =
    position.accepted || pulse.accepted.includes(lane.namespace?.uid ?? '') || onTheirWay.some(isNamespace);
  const changed = waiting.some((object) => resultOf(object) === 'changed');
  const again = { wave: position.wave, counts: {} };
  // The last to be deleted are the likeliest to be the last to go.
  const watch = changed ? [] : (onTheirWay.length > 0 ? onTheirWay : waiting).slice(-room).map(pin);
  return {
    lane: position.lane,
    at: accepted ? move.at : undefined,
    next: changed ? again : move.next,
    acted: members.some(({ object }) => resultOf(object) === 'gone' || resultOf(object) === 'accepted'),
    swept: move.swept.length > 0,
    accepted,
    waiting: changed ? 0 : waiting.length,
    watch,
    weight: remaining.reduce((sum, { finalizers }) => sum + 1 + finalizers.length, 0),
    blocked: false,
    overflows: false,
  };
}

async function act(
  context: RoundContext,
  lanes: readonly LaneReading[],
  world: Parameters<typeof deleteInOrder>[3],
  { pruning, cascade }: PlanOptions,
): Promise<Map<string, Deletion>> {
  const { kube, signal, pulse } = context;
  const namespaces = lanes.flatMap(({ move }) => move.namespace ?? []);
  if (namespaces.length === 0 && lanes.every(({ move }) => move.due.every(({ object }) => isTerminating(object))))
    return new Map();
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
  await forEachSettled(namespaces, signal, async (namespace) => {
    deletions.set(namespace.uid, await deleteChecked(deleter, namespace));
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
  const { kube, pulse } = context;
  const laneAt = ({ lane }: { lane: number }): Lane | undefined => original.plan.lanes[lane];
  const positions = original.positions.map((position) => ({
    ...position,
    accepted: position.accepted || pulse.accepted.includes(laneAt(position)?.namespace?.uid ?? ''),
  }));
  const reader = createReader(kube);
  let catalog, reading;
  try {
    catalog = await readCatalog(kube);
    reading = await readLanes(reader, catalog, { ...original, positions }, planned, context.policy);
  } catch (error) {
    // The namespace took the caller's own ServiceAccount along.
    if (!isAccessDenied(error) || !positions.every(({ accepted }) => accepted)) throw error;
    const unverified = lostAccess(positions.map(laneAt));
    return {
      lanes: positions.map(({ lane }) => finished(lane)),
      holds: [],
      moreBlockers: 0,
      newestDeletion: '',
      unverified,
    };
  }

  const { surveyed, lanes, scope } = reading;
  const deletions = await act(context, lanes, surveyed.world, original.options);
  const room = Math.ceil(MOST_WATCHED / lanes.length);
  const inspector = createInspector(kube, catalog, context.mappings, surveyed);
  const diagnosed = await Promise.all(
    lanes.map(async (lane): Promise<{ result: LaneResult; findings: Finding[] }> => {
      if (lane.lostAccess) return { result: finished(lane.position.lane), findings: [] };
      const result = summarise(lane, deletions, pulse, room);
      const findings = await diagnoseLane(inspector, lane, result, { deletions, scope, planned }).catch(
        (error: unknown) => {
          if (result.accepted && obstacleOf(error) === 'unauthorized') return [];
          throw error;
        },
      );
      return { result, findings };
    }),
  );
  const newestDeletion = surveyed.world.objects.reduce(
    (newest, { deletedAt = '' }) => (deletedAt > newest ? deletedAt : newest),
    '',
  );
  // What went unread while acting was either accepted or could not be helped, and the receipt says so.
  const unchecked = diagnosed.some(({ result }) => result.acted) ? describeGaps(surveyed.world.gaps) : [];
  const unverified = [...lostAccess(lanes.filter((lane) => lane.lostAccess).map(({ lane }) => lane)), ...unchecked];
  return { ...toHolds(diagnosed, context.audience), newestDeletion, unverified };
}
