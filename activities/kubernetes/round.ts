import type { Kube } from '../../clients/kubernetes/transport.js';
import { postEvent } from '../../clients/kubernetes/write.js';
import { uniqueBy } from '../../model/collections.js';
import type { Follower } from '../../model/diagnosis/remedies.js';
import { isUnaccountedFor } from '../../model/execution/arrivals.js';
import { mayReadLess } from '../../model/execution/full-reads.js';
import type { LaneResult, RoundRequest, RoundResult } from '../../model/execution/rounds.js';
import {
  describeReadFailures,
  describeUnsearched,
  isAccessDenied,
  obstacleOf,
} from '../../model/kubernetes/failures.js';
import { isAutoRecreated, isNamespace } from '../../model/kubernetes/kinds.js';
import { isTerminating, pin, type LiveObject } from '../../model/kubernetes/objects.js';
import { createGuardCheck, type GuardPolicy } from '../../model/plan/guards.js';
import type { PlannedObject, PlanOptions } from '../../model/plan/plan.js';
import { isPruneCandidate } from '../../model/prune/objects.js';
import { interruption } from '../attempt.js';
import { forEachSettled } from './batch.js';
import { deleteChecked, deleteInOrder, type Deleter, type DeleteResult } from './delete.js';
import { findApprovals } from './diagnosis/approval.js';
import { createInspector, type ControllerMapping } from './diagnosis/inspector.js';
import { diagnoseLane, toHolds } from './diagnosis/lane.js';
import { RECREATED } from './diagnosis/recreation.js';
import { passStalled, type Diagnosed } from './go-ahead.js';
import { keepVolumes } from './keep-data.js';
import type { LaneReading, RoundReading } from './lanes.js';
import { findLanesTakingAccess } from './own-access.js';
import { isUnchanged, takeProbes } from './probes.js';
import { noteFullReads, readEnough, type Sight } from './sight.js';

/** What a round's heartbeats carry. A retry reads it, and the CLI shows the count. */
export interface HeartbeatDetails {
  deleted: number;
  /** The UIDs of namespaces whose deletion was accepted. A retry may no longer be allowed to see that. */
  accepted: string[];
  /** The lanes whose last deletion takes the worker's own access along. */
  takingAccess: number[];
}

export interface RoundContext {
  kube: Kube;
  policy: GuardPolicy;
  mappings: readonly ControllerMapping[];
  audience: Follower;
  signal: AbortSignal;
  heartbeatDetails: HeartbeatDetails;
  /** Throws if the workflow no longer wants this round. */
  confirm(sight: Sight): Promise<void>;
  /** The full read that has just checked the guards. */
  checked?: Sight;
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
  { lane, position, members, action, held }: LaneReading,
  deletions: ReadonlyMap<string, DeleteResult>,
  unconfirmed: ReadonlySet<string>,
  heartbeatDetails: HeartbeatDetails,
  room: number,
): LaneResult {
  const resultOf = ({ uid }: LiveObject): DeleteResult['result'] | undefined => deletions.get(uid)?.result;
  const isConfirmed = ({ uid }: LiveObject): boolean => !unconfirmed.has(uid);
  const objects = members.map(({ object }) => object);
  const deleted = objects.filter((object) => resultOf(object) === 'gone' || resultOf(object) === 'accepted');
  const waiting = action.awaited.filter((object) => resultOf(object) !== 'gone');
  const onTheirWay = waiting.filter((object) => isTerminating(object) || resultOf(object) === 'accepted');
  const remaining = objects.filter(
    (object) => isConfirmed(object) && resultOf(object) !== 'gone' && !isAutoRecreated(object),
  );
  const accepted =
    position.accepted || heartbeatDetails.accepted.includes(lane.namespace?.uid ?? '') || onTheirWay.some(isNamespace);
  const changed = waiting.some((object) => resultOf(object) === 'changed');
  const next = changed ? { wave: position.wave, counts: {} } : action.next;
  // The last to be deleted are the likeliest to be the last to go.
  const watchable =
    [onTheirWay.filter(isConfirmed), onTheirWay, waiting.filter((one) => !held.has(one))].find(
      ({ length }) => length > 0,
    ) ?? waiting;
  const isLastStep = lane.namespace ? accepted : waiting.length === 0;
  return {
    lane: position.lane,
    at: accepted ? action.at : undefined,
    next: next?.wave === position.wave ? { ...next, repeat: true } : next,
    takesAccess: !!position.takesAccess || (isLastStep && heartbeatDetails.takingAccess.includes(position.lane)),
    // What keeps coming back can be deleted for ever.
    acted: position.revisit ? deleted.some(isConfirmed) : deleted.length > 0,
    swept: action.swept.length > 0,
    accepted,
    waiting: changed ? 0 : waiting.length,
    watch: changed ? [] : watchable.slice(-room).map(pin),
    weight: remaining.reduce((sum, { finalizers }) => sum + 1 + finalizers.length, 0),
    blocked: false,
    overflows: false,
  };
}

function createDeleter(context: RoundContext, { pruning, cascade }: PlanOptions): Deleter {
  const { kube, signal, heartbeatDetails } = context;
  const judge = createGuardCheck(context.policy);
  return {
    kube,
    signal,
    cascade,
    isGuarded: (object) =>
      judge(object) !== undefined || (!!pruning && !isPruneCandidate(object, pruning.selector, pruning.mayHaveOwners)),
    onDeleted(object) {
      heartbeatDetails.deleted++;
      if (isNamespace(object)) heartbeatDetails.accepted.push(object.uid);
    },
  };
}

async function act(
  context: RoundContext,
  reading: RoundReading & Sight,
  options: PlanOptions,
): Promise<Map<string, DeleteResult>> {
  const { kube, signal, heartbeatDetails } = context;
  const { lanes } = reading;
  const deletions = new Map<string, DeleteResult>();
  if (lanes.every(({ action }) => !action.namespace && action.due.every(({ object }) => isTerminating(object))))
    return deletions;
  if (options.allowUnverified) heartbeatDetails.takingAccess.push(...(await findLanesTakingAccess(kube, lanes)));
  await context.confirm(reading);

  const deleter = createDeleter(context, options);
  await forEachSettled(lanes, signal, async ({ lane, action: { namespace } }) => {
    if (namespace) deletions.set(namespace.uid, await deleteChecked(deleter, namespace, lane.namespace?.deletedAs));
  });
  // Where a namespace was to go at once and did not, its credentials stay too.
  const going = lanes.filter(
    ({ action }) => !action.namespace || deletions.get(action.namespace.uid)?.result === 'accepted',
  );
  const due = uniqueBy(
    going.flatMap(({ action }) => action.due),
    ({ object }) => object.uid,
  );
  await deleteInOrder(deleter, due, reading, deletions);

  const notice = {
    type: 'Warning',
    reason: RECREATED,
    message: 'Appeared after a teardown of its namespace had deleted its wave',
  } as const;
  await Promise.all(
    lanes.flatMap(({ action }) => action.swept.slice(0, MOST_EVENTS)).map((object) => postEvent(kube, object, notice)),
  );
  return deletions;
}

/** One round: read, guard, delete what is due, and say what each lane waits for or what blocks it. */
export async function runRound(
  context: RoundContext,
  original: RoundRequest,
  planned: readonly PlannedObject[],
): Promise<RoundResult> {
  const { kube, heartbeatDetails, audience } = context;
  const positions = original.positions.map((position) =>
    heartbeatDetails.accepted.includes(original.plan.lanes[position.lane]?.namespace?.uid ?? '')
      ? { ...position, accepted: true, takesAccess: heartbeatDetails.takingAccess.includes(position.lane) }
      : position,
  );
  const startedAt = Date.now();
  const settings = [context.policy, context.mappings, audience];
  if (mayReadLess(original, startedAt) && (await isUnchanged(kube, original, settings)))
    return { ...NO_ROUND, unchanged: true, probes: original.probes };
  let reading;
  try {
    reading = await readEnough(context, { ...original, positions }, planned);
  } catch (error) {
    if (!isAccessDenied(error) || !positions.every(({ takesAccess }) => takesAccess)) throw error;
    return { ...NO_ROUND, lanes: positions.map(({ lane }) => endedUnseen(lane)) };
  }

  const { read, lanes, scope, arrivals, discovery } = reading;
  if (original.options.keepData) {
    // A volume may have been bound since the last round, or have got its old policy back.
    const going = [...scope].flatMap((uid) => read.snapshot.find(uid) ?? []);
    if (await keepVolumes(kube, going, audience.teardownId, context.signal)) throw interruption('A volume was kept');
  }
  const news = { arrivals: arrivals.found, sighted: arrivals.sighted, kinds: reading.reader.kindsFound() };
  // A round can be lost with its worker, so a stranger enters the history before it is deleted.
  const mayDefer = original.arrivals !== undefined && !original.arrivals.deferred;
  if (mayDefer && arrivals.found.some(({ status }) => isUnaccountedFor(status))) return { ...NO_ROUND, ...news };

  const deletions = await act(context, reading, original.options);
  const room = Math.ceil(MOST_WATCHED / lanes.length);
  const inspector = createInspector(kube, discovery, context.mappings, read);
  const approvals = findApprovals(lanes, arrivals, read.snapshot, audience);
  const facts = { deletions, scope, planned, approvals, unconfirmed: arrivals.unconfirmed, timing: original.timing };
  const diagnosed = await Promise.all(
    lanes.map(async (lane): Promise<Diagnosed> => {
      if (lane.lostAccess) return { lane, result: endedUnseen(lane.position.lane), findings: [] };
      const result = summarise(lane, deletions, arrivals.unconfirmed, heartbeatDetails, room);
      const findings = await diagnoseLane(inspector, lane, result, facts).catch((error: unknown) => {
        if (result.takesAccess && obstacleOf(error) === 'unauthorized') return [];
        throw error;
      });
      // What is known to be held up is not taken on trust, and is no place to test whether comebacks have stopped.
      if (findings.some(({ cause }) => cause !== 'recreated'))
        Object.assign(result, { swept: false, takesAccess: false });
      return { lane, result, findings };
    }),
  );
  await passStalled({ ...original, positions }, reading, diagnosed, {
    deletions,
    inspector,
    async remove(members) {
      await context.confirm(reading);
      await deleteInOrder(createDeleter(context, original.options), members, reading, deletions);
    },
  });
  noteFullReads(reading, planned, diagnosed, startedAt);
  const probes = await takeProbes(kube, original, settings, { reading, diagnosed, deletions, startedAt });
  const newestDeletion = read.snapshot.objects.reduce(
    (newest, { deletedAt = '' }) => (deletedAt > newest ? deletedAt : newest),
    '',
  );
  // What went unread while acting was either accepted or could not be helped, and the receipt says so.
  const acted = [...deletions.values()].some(({ result }) => result === 'gone' || result === 'accepted');
  const unverified = acted
    ? [...describeReadFailures(reading.readFailures), ...describeUnsearched(reading.unsearched)]
    : [];
  return { ...toHolds(diagnosed, audience), newestDeletion, unverified, ...news, probes };
}
