import { fstatSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasPollers, readTeardown, type Teardown } from '../../clients/temporal/teardowns.js';
import { handleOf } from '../../model/execution/handles.js';
import { EXIT_CODES, isOpen } from '../../model/report/report.js';
import { MINUTE, SECOND } from '../../model/text/duration.js';
import type { EmbeddedWorker } from './embedded-worker.js';
import { print, say, type Format } from './output.js';
import { forPeople, withSessionFlags, type Session } from './session.js';
import { createProgressView } from './views/progress.js';
import { describeOpenEnd, describeReport } from './views/report.js';

export const DEFAULT_TIMEOUT_MS = 10 * MINUTE;
const POLL_MS = 400;
const READ_DEADLINE_MS = 5 * SECOND;

/** `shown`: its progress and blockers have been written to standard error. */
type Followed = Teardown & { shown?: boolean };

export async function warnIfUnserved(session: Session, { taskQueue }: Teardown): Promise<boolean> {
  const served = session.isLocal || (await hasPollers(session.temporal.client, taskQueue).catch(() => true));
  if (!served) warnOfNoWorker(taskQueue);
  return !served;
}

export function warnOfNoWorker(taskQueue: string): void {
  say(`warning: No worker polls ${taskQueue}. The teardown waits until "teardown worker" runs for this cluster.`);
}

/** Shows progress until the teardown ends, the time is up or `interrupted` is aborted. Outages of Temporal are sat out. */
export async function follow(
  session: Session,
  start: Teardown,
  embedded: EmbeddedWorker,
  timeoutMs: number,
  interrupted: AbortSignal,
): Promise<Followed> {
  const { client, connection } = session.temporal;
  const { id } = start.report;
  const deadline = Date.now() + timeoutMs;
  const view = await createProgressView(session.isLocal);
  const leaving = new AbortController();
  // The long poll for the result only cuts the last pause short.
  const ended = new AbortController();
  void connection
    .withAbortSignal(leaving.signal, () => client.workflow.getHandle(id).result())
    .then(
      () => {
        ended.abort();
      },
      () => undefined,
    );

  let teardown = start;
  let warned = await warnIfUnserved(session, start);
  let reachable = true;
  for (;;) {
    await embedded.ensure();
    const read = await connection
      .withDeadline(Date.now() + READ_DEADLINE_MS, () => readTeardown(client, id))
      .catch(() => undefined);
    if (!read && reachable)
      view.say('warning: Temporal does not answer. Nothing is lost, and this command keeps trying.');
    reachable = read !== undefined;
    teardown = read ?? teardown;
    view.show({ ...teardown, report: forPeople(teardown.report, session) });
    if (!isOpen(teardown.report.outcome)) break;
    if (teardown.unserved && !warned && !session.isLocal) warnOfNoWorker(teardown.taskQueue);
    warned ||= teardown.unserved === true;
    if (interrupted.aborted || Date.now() >= deadline) break;
    const signal = AbortSignal.any(ended.signal.aborted ? [interrupted] : [interrupted, ended.signal]);
    await sleep(Math.min(POLL_MS, deadline - Date.now()), undefined, { signal }).catch(() => undefined);
  }
  leaving.abort();
  view.clear();
  return { ...teardown, shown: true };
}

/** What `-o` prints for one teardown. */
export function documentOf(session: Session, teardown: Teardown): object {
  const { report, startedAt, closedAt } = teardown;
  return {
    ...withSessionFlags(report, session),
    handle: handleOf(report.id),
    paused: session.isPaused(teardown),
    link: session.linkTo(report.id),
    startedAt: startedAt.toISOString(),
    closedAt: closedAt?.toISOString(),
  };
}

/** Whether standard output and standard error go to one terminal, pipe or file. */
function sharesOutput(): boolean {
  const [out, error] = [fstatSync(process.stdout.fd), fstatSync(process.stderr.fd)];
  return out.dev === error.dev && out.ino === error.ino;
}

/** Prints where a teardown stands as the command ends, and gives the exit code for that. */
export async function conclude(
  session: Session,
  teardown: Followed,
  format: Format | undefined,
  extra?: object,
): Promise<number> {
  const { report } = teardown;
  const explained = teardown.shown && sharesOutput();
  await print(format, { ...documentOf(session, teardown), ...extra }, () =>
    describeReport(forPeople(report, session), explained),
  );
  if (isOpen(report.outcome)) say('', ...describeOpenEnd(report.id, session.isPaused(teardown), session.flags));
  return EXIT_CODES[report.outcome];
}
