// Drives the model's own decisions through a cluster that is only a list, where thousands of teardowns take seconds.
import { findViolations } from '../../../dist/model/plan/guards.js';
import { findMembers } from '../../../dist/model/execution/membership.js';
import { decideNextAction } from '../../../dist/model/execution/next-action.js';
import {
  applyRound,
  duePositions,
  readyLanes,
  startLanes,
  wakeParked,
} from '../../../dist/model/execution/progress.js';
import { DEFAULT_TIMING } from '../../../dist/model/execution/protocol.js';
import { indexSnapshot } from '../../../dist/model/kubernetes/snapshot.js';
import { cascade, fromSketch, linkUp, ownerRef, pick, POLICY, PROTECTED } from './worlds.js';

const MOST_ROUNDS = 150;
const DELETED_AT = '2026-01-02T00:00:00Z';

function createCluster(initial) {
  const cluster = {
    objects: initial.map((object) => ({ ...object })),
    /** Its own deletion has begun, or one that takes it along. */
    doomed: new Set(),
    delete(object) {
      const before = cluster.doomed;
      cluster.doomed = cascade([...before, object.uid], cluster.objects);
      object.deletedAt = DELETED_AT;
      return cluster.objects.filter(({ uid }) => cluster.doomed.has(uid) && !before.has(uid));
    },
    /** Controllers lag: each tick finishes what was terminating, and takes the cascade one step further. */
    tick() {
      const isEmpty = ({ name }) => !cluster.objects.some(({ namespace }) => namespace === name);
      const stays = (object) => !object.deletedAt || (object.type.kind === 'Namespace' && !isEmpty(object));
      cluster.objects = cluster.objects.filter(stays);
      const begun = new Set([...cluster.doomed].filter((uid) => cluster.find(uid)?.deletedAt ?? !cluster.find(uid)));
      const isNext = (object) =>
        begun.has(`Namespace:${object.namespace}`) ||
        (object.type.kind === 'Widget' && begun.has('CustomResourceDefinition:widgets.example.com')) ||
        begun.has(object.traits?.reclaimedWith) ||
        (object.owners.length > 0 && object.owners.every(({ uid }) => !cluster.find(uid)));
      for (const object of cluster.objects.filter(isNext)) object.deletedAt = DELETED_AT;
    },
    find: (uid) => cluster.objects.find((object) => object.uid === uid),
  };
  return cluster;
}

/** What other people do meanwhile. It never touches what is already lost. */
function disturb({ action, victim, other, sketch }, name, cluster, exclusions) {
  const safe = cluster.objects.filter(({ uid }) => !cluster.doomed.has(uid));
  const object = pick(safe, victim);
  if (!object) return;
  if (action === 'protect') object.labels = PROTECTED;
  if (action === 'hold') object.finalizers = ['example.com/cleanup'];
  if (action === 'skip') exclusions.skipped.push(object.uid);
  if (action === 'adopt') {
    const owner = pick(
      safe.filter((one) => !one.namespace || one.namespace === object.namespace),
      other,
    );
    if (owner && owner !== object) object.owners = [...object.owners, ownerRef(owner)];
  }
  if (action === 'arrive') {
    const arrival = fromSketch(sketch, name, safe);
    linkUp(arrival, sketch, safe);
    if (!cascade(cluster.doomed, [...cluster.objects, arrival]).has(arrival.uid)) cluster.objects.push(arrival);
  }
}

function resultOf(position, move, acted) {
  const waiting = move.awaited.length;
  const accepted = position.accepted || move.awaited.some(({ type }) => type.kind === 'Namespace');
  return {
    lane: position.lane,
    at: accepted ? move.at : undefined,
    next: move.next,
    acted,
    swept: move.swept.length > 0,
    accepted,
    waiting,
    watch: [],
    weight: waiting,
    blocked: move.violations.length + move.recreated.length > 0,
    overflows: false,
  };
}

/**
 * Runs a plan to its end, and calls `onDelete` with each DELETE and all that it dooms.
 * Whatever blocks is skipped, as a person would, so that every run has to finish.
 */
export function simulate(plan, initial, disturbances, onDelete) {
  const cluster = createCluster(initial);
  const exclusions = { skipped: [], skippedWaves: [], spared: [] };
  const lanes = startLanes(plan, 0);

  for (let round = 0; lanes.some(({ finished }) => !finished); round++) {
    if (readyLanes(plan, lanes).length === 0) throw new Error('Every unfinished lane waits for another');
    if (round === MOST_ROUNDS) throw new Error(`No end in sight: ${JSON.stringify(lanes)}`);
    for (const [index, event] of disturbances.entries()) {
      if (event.round === round) disturb(event, `late${index}`, cluster, exclusions);
    }
    const now = round * DEFAULT_TIMING.stuckAfterMs;
    wakeParked(lanes, now, 1);

    const snapshot = indexSnapshot(cluster.objects);
    const { scope, toGo } = findMembers(plan.lanes, plan.objects, snapshot, exclusions);
    const violations = findViolations(scope, snapshot, POLICY);
    const moves = duePositions(plan, lanes, now, DEFAULT_TIMING).map((position) => {
      const view = { lane: plan.lanes[position.lane], members: toGo.get(position.lane) ?? [] };
      return { position, move: decideNextAction({ ...view, position, violations, gaps: [], unknown: [] }) };
    });
    for (const { position, move } of moves) {
      const due = [move.namespace, ...move.due.map(({ object }) => object)].filter((one) => one && !one.deletedAt);
      for (const object of due) onDelete({ object, doomed: cluster.delete(object), cluster, exclusions, round });
      const isNamespace = plan.lanes[position.lane].namespace !== undefined;
      applyRound(lanes[position.lane], resultOf(position, move, due.length > 0), isNamespace, now, DEFAULT_TIMING);
    }
    const blocking = moves.flatMap(({ move }) => [
      ...move.violations.flatMap(({ subject, stops }) => (scope.has(subject.uid) ? [subject] : stops)),
      ...move.recreated,
    ]);
    exclusions.skipped.push(...blocking.map(({ uid }) => uid));
    cluster.tick();
  }
  return { left: cluster.objects, skipped: exclusions.skipped };
}
