// Runs the real round against a cluster that is only a list, where hundreds of teardowns take seconds.
import { runRound } from '../../../dist/activities/kubernetes/round.js';
import { isServerError } from '../../../dist/model/kubernetes/failures.js';
import {
  applyRound,
  duePositions,
  readyLanes,
  startLanes,
  wakeParked,
} from '../../../dist/model/execution/progress.js';
import { DEFAULT_TIMING } from '../../../dist/model/execution/protocol.js';
import { resourceName } from '../../../dist/model/kubernetes/objects.js';
import { createFakeKube } from './fake-kube.js';
import { cascade, fromSketch, KINDS, linkUp, ownerRef, pick, POLICY, PROTECTED } from './worlds.js';

const MOST_ROUNDS = 120;
const DELETED_AT = '2026-01-02T00:00:00Z';
/** The blockers that waiting does not resolve. */
const NEEDS_A_PERSON = ['protected', 'recreated', 'approval-needed'];

function createCluster(initial, outages) {
  const cluster = {
    round: 0,
    failedReads: 0,
    /** Each DELETE since the last tick, with all that it dooms. */
    deletions: [],
    objects: initial.map((object) => ({ ...object })),
    /** Its own deletion has begun, or one that takes it along. */
    doomed: new Set(),
    delete(object) {
      const before = cluster.doomed;
      cluster.doomed = cascade([...before, object.uid], cluster.objects);
      object.deletedAt = DELETED_AT;
      const doomed = cluster.objects.filter(({ uid }) => cluster.doomed.has(uid) && !before.has(uid));
      cluster.deletions.push({ object, doomed });
    },
    statusOfReading(type) {
      const outage = outages.find(
        ({ kind, from, rounds }) => KINDS[kind] === type && from <= cluster.round && cluster.round < from + rounds,
      );
      if (outage) cluster.failedReads++;
      return outage?.status;
    },
    /** Controllers lag: each tick finishes what was terminating, and takes the cascade one step further. */
    tick() {
      Object.assign(cluster, { round: cluster.round + 1, deletions: [] });
      const isEmpty = ({ name }) => !cluster.objects.some(({ namespace }) => namespace === name);
      const lingers = (object) => object.lingersFor-- > 0;
      const stays = (object) =>
        !object.deletedAt || lingers(object) || (object.type.kind === 'Namespace' && !isEmpty(object));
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
function disturb({ action, victim, other, sketch, arrival }, name, cluster, exclusions) {
  if (arrival) {
    if (!cascade(cluster.doomed, [...cluster.objects, arrival]).has(arrival.uid)) cluster.objects.push({ ...arrival });
    return;
  }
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

/**
 * Runs a plan to its end, and calls `onDelete` with each DELETE and all that it dooms. Reads that fail are sat out.
 * What only a person could resolve is skipped, so that every run has to finish.
 */
export async function simulate(plan, initial, { disturbances = [], outages = [], timing, onDelete = () => {} } = {}) {
  const cluster = createCluster(initial, outages);
  const exclusions = { skipped: [], skippedWaves: [], spared: [] };
  const lanes = startLanes(plan, 0);
  const request = { plan, options: { overrideKeep: false, allowUnverified: false }, exclusions, timing, kinds: [] };
  const context = {
    kube: createFakeKube(cluster),
    policy: POLICY,
    mappings: [],
    audience: { teardownId: 'simulated', temporalFlags: [] },
    signal: new AbortController().signal,
    confirm: async () => {},
  };

  for (; lanes.some(({ finished }) => !finished); cluster.tick()) {
    if (readyLanes(plan, lanes).length === 0) throw new Error('Every unfinished lane waits for another');
    for (const [index, event] of disturbances.entries()) {
      if (event.round === cluster.round) disturb(event, `late${index}`, cluster, exclusions);
    }
    // An object of a kind that no round reads is sure to be seen only if it comes during a wait.
    const isNew = ({ uid, type }) =>
      !initial.some((one) => one.uid === uid) && !request.kinds.includes(resourceName(type));
    if (cluster.objects.some(isNew)) for (const lane of lanes) lane.fullRead &&= { ...lane.fullRead, goodUntil: 0 };
    const now = cluster.round * DEFAULT_TIMING.stuckAfterMs;
    wakeParked(lanes, now, 1);

    const positions = duePositions(plan, lanes, now, DEFAULT_TIMING);
    const heartbeatDetails = { deleted: 0, accepted: [], takingAccess: [] };
    const unfinished = lanes.flatMap(({ finished, wave }, lane) => (finished ? [] : [[lane, wave]]));
    const result = await runRound(
      { ...context, heartbeatDetails },
      { ...request, positions, unfinished },
      plan.objects,
    ).catch((error) => {
      if (!isServerError(error)) throw error;
      return { lanes: [], holds: [] };
    });
    if (cluster.round === MOST_ROUNDS) throw new Error(`No end in sight: ${JSON.stringify(result)}`);
    request.kinds = [...request.kinds, ...(result.kinds ?? [])];
    for (const deletion of cluster.deletions) onDelete({ ...deletion, cluster, exclusions });
    for (const one of result.lanes)
      applyRound(lanes[one.lane], one, plan.lanes[one.lane].namespace !== undefined, now, DEFAULT_TIMING);
    for (const { blocker, holdsUp } of result.holds)
      if (NEEDS_A_PERSON.includes(blocker.cause)) exclusions.skipped.push(...holdsUp);
  }
  return { left: cluster.objects, skipped: exclusions.skipped, failedReads: cluster.failedReads };
}
