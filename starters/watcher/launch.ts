import { annotate, editPinned } from '../../activities/kubernetes/edit.js';
import { getLive } from '../../clients/kubernetes/read.js';
import type { Destination } from '../../clients/temporal/start.js';
import { readTeardown, type Teardown } from '../../clients/temporal/teardowns.js';
import { messageOf } from '../../model/errors.js';
import { clusterQueue } from '../../model/execution/ids.js';
import { describe, type LiveObject } from '../../model/kubernetes/objects.js';
import { isOpen, type Subject } from '../../model/report/report.js';
import { abortMark, RESTART } from '../../model/rules/marks.js';
import { SECOND } from '../../model/text/duration.js';
import { clip } from '../../model/text/text.js';
import { LABEL_LENGTH, nameOf, summarise } from '../requests/targets/form.js';
import type { WatchContext } from './job.js';

type Temporal = NonNullable<WatchContext['temporal']>;

export interface Launch {
  id: string;
  /** The name under which an abort is marked on the object. */
  job: string;
  objects: LiveObject[];
  /** Whether an earlier workflow under this ID was doing this same job, so that its abort still stands. */
  sameJob: (earlier: Teardown) => boolean;
  /** Says whether it started a workflow. */
  start: (temporal: Temporal, destination: Destination) => Promise<boolean>;
}

const TEMPORAL_DEADLINE_MS = 20 * SECOND;

export function watchedSubject({ cluster, user }: WatchContext, object: LiveObject, trigger: string): Subject {
  return {
    target: clip(nameOf(object), LABEL_LENGTH),
    cluster,
    ...summarise([object]),
    trigger,
    origin: { startedBy: user },
  };
}

export function withDeadline<Value>({ client }: Temporal, work: () => Promise<Value>): Promise<Value> {
  return client.withDeadline(Date.now() + TEMPORAL_DEADLINE_MS, work);
}

const announced = new WeakMap<WatchContext, Set<string>>();

/** In a dry run, says once what would be done, and returns true. */
export function onlySay(context: WatchContext, message: string, about: Record<string, unknown>): boolean {
  if (context.temporal) return false;
  const said = announced.get(context) ?? new Set();
  const line = JSON.stringify([message, about]);
  if (!said.has(line)) context.log.info(about, message);
  announced.set(context, said.add(line));
  return true;
}

/** Carries the workflow's ID to the line that logs the failure. */
export class LaunchFailure extends Error {
  constructor(
    readonly workflowId: string,
    cause: unknown,
  ) {
    super(messageOf(cause), { cause });
  }
}

/** Starts a workflow unless it is open already, or a person has ended it. Temporal's ID makes replicas agree. */
export function launch(context: WatchContext, wanted: Launch): Promise<void> {
  return startUnlessSettled(context, wanted).catch((error: unknown) => {
    throw new LaunchFailure(wanted.id, error);
  });
}

async function startUnlessSettled(context: WatchContext, { id, job, objects, sameJob, start }: Launch): Promise<void> {
  const { kube, temporal, log, cluster } = context;
  const about = { workflowId: id, job, object: objects.slice(0, 5).map(describe).join(', ') };
  if (onlySay(context, 'would start a workflow', about) || !temporal) return;

  const mark = abortMark(job);
  const restarting = objects.filter(({ annotations }) => annotations[mark] === RESTART);
  const earlier = await withDeadline(temporal, () => readTeardown(temporal.client, id));
  if (earlier && isOpen(earlier.report.outcome)) return;
  // That workflow may have done the job since the objects were read. If so they have changed, and are looked at anew.
  for (const object of earlier ? objects : [])
    if ((await getLive(kube, object))?.resourceVersion !== object.resourceVersion) return;
  // It was terminated, or could not mark the object itself. The mark has to be there before the history expires.
  if (earlier?.report.outcome === 'incomplete' && sameJob(earlier) && restarting.length === 0) {
    for (const object of objects)
      await annotate(kube, object, { [mark]: (earlier.closedAt ?? new Date()).toISOString() });
    log.info(about, 'not starting a workflow that was aborted');
    return;
  }
  if (!(await start(temporal, { id, taskQueue: clusterQueue(cluster), onlyIfNew: !earlier }))) return;
  log.info(about, 'started a workflow');
  for (const object of restarting) {
    await editPinned(kube, object, ({ metadata }) =>
      metadata.annotations?.[mark] === RESTART ? { metadata: { annotations: { [mark]: null } } } : undefined,
    );
  }
}
