import { annotate } from '../../activities/kubernetes/edit.js';
import { openSight, type Sight } from '../../activities/kubernetes/sight.js';
import { readSnapshot } from '../../activities/kubernetes/snapshot.js';
import { postEvent } from '../../clients/kubernetes/write.js';
import { readInput } from '../../clients/temporal/inputs.js';
import { startTeardown } from '../../clients/temporal/start.js';
import { listStartedSince, readOpenTeardown, readTeardown } from '../../clients/temporal/teardowns.js';
import { unique } from '../../model/collections.js';
import { createScopeTest, type Expiration } from '../../model/config/watcher.js';
import { requestId, teardownId } from '../../model/execution/ids.js';
import { DEFAULT_TIMING, type TeardownRequest } from '../../model/execution/protocol.js';
import { homeOf } from '../../model/kubernetes/kinds.js';
import { describe, isTerminating, type LiveObject } from '../../model/kubernetes/objects.js';
import { expiryOf } from '../../model/plan/expiry.js';
import { MOST_NAMESPACES, type PlanOptions } from '../../model/plan/plan.js';
import type { Plan } from '../../model/plan/planner.js';
import { isOpen, type Subject } from '../../model/report/report.js';
import { abortMark, RESTART, wasAborted } from '../../model/rules/marks.js';
import { formatDuration } from '../../model/text/duration.js';
import { clip, plural } from '../../model/text/text.js';
import { planObjects, planOptions } from '../requests/plan.js';
import type { WatchContext, WatchJob } from './job.js';
import { launch, onlySay, watchedSubject, withDeadline } from './launch.js';

const JOB = 'expire';
const TRIGGER = 'expired';
const MOST_REMEMBERED = 10_000;

export function createExpireJob(context: WatchContext, expiration: Expiration, index: number): WatchJob {
  const { kube, cluster, config, log, temporal } = context;
  const { spellings, maxAtOnce, window, allowUnverified, kinds, namespaces, selector } = expiration;
  const inScope = createScopeTest(expiration);
  const batchId = requestId(JOB, cluster, kinds.join('.'), [kinds, namespaces, selector]);
  const told = new Map<string, string>();
  // Temporal knows what was started, but its lists lag a moment behind.
  const startedHere = new Map<string, number>();

  /** One Event for each thing that is wrong with an object, however often it is looked at. */
  async function tell(object: LiveObject, reason: string, message: string): Promise<void> {
    if (told.get(object.uid) === message) return;
    if (told.size >= MOST_REMEMBERED) told.clear();
    told.set(object.uid, message);
    log.warn({ job: JOB, object: describe(object), reason }, message);
    if (temporal) await postEvent(kube, object, { type: 'Warning', reason, message: clip(message, 1000) });
  }

  const optionsFor = (targets: LiveObject[]): PlanOptions => ({
    ...planOptions({ allowUnverified }, context),
    expiring: { uids: targets.map(({ uid }) => uid), spellings },
  });

  /** One reading serves the plans of all that expire together. */
  async function readAround(objects: LiveObject[]): Promise<Sight> {
    const sight = await openSight(kube);
    await readSnapshot(sight.reader, sight.discovery, { around: objects, expected: [], beyondNamespaces: true });
    return sight;
  }

  /** Undefined if a guard refuses. */
  async function plan(targets: LiveObject[], { reader, discovery }: Sight): Promise<Plan | undefined> {
    const request = { targets, options: optionsFor(targets), includeDependants: false };
    const planned = await planObjects({ kube, config, discovery }, request, true, reader);
    const [refusal] = planned.refusals;
    const [only, another] = targets;
    if (refusal && only && !another)
      await tell(only, 'ExpiryRefused', `It has expired, and is kept: ${refusal.message}.`);
    return refusal || planned.objects.length === 0 ? undefined : planned;
  }

  function start(id: string, objects: LiveObject[], planned: Plan, subject: Subject, approval?: string): Promise<void> {
    const request = { subject, options: optionsFor(objects), permits: [], timing: DEFAULT_TIMING, approval };
    return launch(context, {
      id,
      job: JOB,
      objects,
      // The batch's ID is used again for other objects.
      sameJob: ({ report, cutOff }) => approval === undefined && (report.trigger === TRIGGER || cutOff),
      async start(to, destination) {
        const started = await withDeadline(to, () => startTeardown(to.client, destination, planned, request));
        if (started && approval === undefined) startedHere.set(id, Date.now());
        return started;
      },
    });
  }

  async function isUnderWay(id: string): Promise<boolean> {
    return !!temporal && !!(await withDeadline(temporal, () => readOpenTeardown(temporal.client, id)));
  }

  /** The UIDs in the last batch, if a person ended it. A terminated one had no chance to mark them. */
  async function readLastBatch(): Promise<string[]> {
    const batch = temporal && (await withDeadline(temporal, () => readTeardown(temporal.client, batchId)));
    if (batch && isOpen(batch.report.outcome))
      throw new Error(`Nothing more expires while the teardown ${batchId} is open`);
    if (!temporal || batch?.report.outcome !== 'incomplete') return [];
    const request = await withDeadline(temporal, () => readInput<TeardownRequest>(temporal.client, batchId));
    return request?.options.expiring?.uids ?? [];
  }

  async function countRecent(): Promise<number> {
    const since = Date.now() - window;
    for (const [id, at] of startedHere) if (at < since) startedHere.delete(id);
    const listed = temporal
      ? await withDeadline(temporal, () => listStartedSince(temporal.client, new Date(since)))
      : [];
    const ours = listed.filter(
      ({ report }) =>
        report.cluster === cluster && report.rule === batchId && report.id !== batchId && report.outcome !== 'refused',
    );
    return unique([...startedHere.keys(), ...ours.map(({ report }) => report.id)]).length;
  }

  /** Too many at once looks like a mistake, so they become one plan that a person approves or aborts. */
  async function askForApproval(expired: LiveObject[], sight: Sight): Promise<void> {
    const planned = await plan(expired, sight);
    const [first] = expired;
    // Each passed the guards alone, so it is their sum that is too large. The rest waits for the next batch.
    if (!planned && expired.length > 1) return askForApproval(expired.slice(0, Math.ceil(expired.length / 2)), sight);
    if (!planned || !first) return;
    const approval = `more than ${maxAtOnce} objects have expired within ${formatDuration(window)}`;
    if (
      onlySay(context, 'would wait for approval', {
        job: JOB,
        workflowId: batchId,
        why: approval,
        objects: expired.map(describe),
      })
    )
      return;
    const subject = {
      ...watchedSubject(context, first, TRIGGER),
      rule: batchId,
      target: plural(expired.length, 'expired object'),
      kinds: unique(expired.map(({ type }) => type.kind.toLowerCase())),
      namespaces: unique(expired.flatMap((object) => homeOf(object) ?? [])).slice(0, 25),
    };
    await start(batchId, expired, planned, subject, approval);
  }

  async function act(objects: LiveObject[]): Promise<void> {
    const expired: LiveObject[] = [];
    for (const object of objects) {
      const expiry = expiryOf(object, spellings);
      if (expiry.state === 'unreadable')
        await tell(object, 'ExpiryUnreadable', `${expiry.problem}. The object is kept.`);
      else expired.push(object);
    }
    if (expired.length === 0) return;
    const givenUp = await readLastBatch();

    const ready: LiveObject[] = [];
    const plans = new Map<LiveObject, Plan>();
    let sight: Sight | undefined;
    for (const [index, object] of expired.entries()) {
      if (index % MOST_NAMESPACES === 0 && ready.length < MOST_NAMESPACES) sight = undefined;
      if (ready.length === MOST_NAMESPACES || (await isUnderWay(teardownId(cluster, object)))) continue;
      if (givenUp.includes(object.uid) && object.annotations[abortMark(JOB)] !== RESTART) {
        await annotate(kube, object, { [abortMark(JOB)]: new Date().toISOString() });
        continue;
      }
      sight ??= await readAround(expired.slice(index, index + MOST_NAMESPACES));
      const planned = await plan([object], sight);
      if (planned && ready.push(object) <= maxAtOnce) plans.set(object, planned);
    }
    if (ready.length === 0) return;
    if (ready.length + (await countRecent()) > maxAtOnce)
      return askForApproval(ready, sight ?? (await openSight(kube)));
    for (const [object, planned] of plans)
      await start(teardownId(cluster, object), [object], planned, {
        ...watchedSubject(context, object, TRIGGER),
        rule: batchId,
      });
  }

  return {
    name: `${JOB}[${index}]`,
    scope: expiration,
    annotations: [],
    batched: true,
    needOf(object) {
      const expiry =
        isTerminating(object) || !inScope(object) || wasAborted(object, JOB) ? undefined : expiryOf(object, spellings);
      if (expiry?.state === 'unreadable') return { state: expiry.problem, at: 0 };
      return expiry?.state === 'set' && expiry.at < Infinity ? { state: expiry.mark, at: expiry.at } : undefined;
    },
    act,
  };
}
