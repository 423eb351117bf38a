import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  condition,
  isCancellation,
  proxyActivities,
  TimeoutFailure,
  type ActivityInterfaceFor,
  type ActivityOptions,
} from '@temporalio/workflow';
import type { Activities } from '../../activities/index.js';
import { outageBlocker } from '../../model/diagnosis/workflow-blockers.js';
import { summaryLine } from '../../model/report/dashboard.js';
import type { WorkflowControl } from './control.js';

const OPTIONS: ActivityOptions = {
  // A dead worker shows in its heartbeats, so the overall limit only has to exceed the largest wave.
  heartbeatTimeout: '10s',
  startToCloseTimeout: '6h',
  retry: { initialInterval: '250ms', backoffCoefficient: 2, maximumInterval: '5s', maximumAttempts: 6 },
};

/** Activities that only read. Cancelling one does not wait for it. */
export function reading(summary: string): ActivityInterfaceFor<Activities> {
  return proxyActivities<Activities>({ ...OPTIONS, summary: summaryLine(summary) });
}

/** Activities that write. Cancelling one waits for its calls in flight, so that nothing happens after the receipt. */
export function writing(
  summary: string,
  own: Pick<ActivityOptions, 'retry' | 'taskQueue'> = {},
): ActivityInterfaceFor<Activities> {
  const cancellationType = ActivityCancellationType.WAIT_CANCELLATION_COMPLETED;
  return proxyActivities<Activities>({ ...OPTIONS, ...own, cancellationType, summary: summaryLine(summary) });
}

export type Called<Value> =
  | { status: 'done'; value: Value }
  | { status: 'interrupted' }
  /** Its retry policy has run out. */
  | { status: 'failed'; type?: string; message: string };

function typeOf({ cause }: ActivityFailure): string | undefined {
  if (cause instanceof TimeoutFailure) return 'unanswered';
  return cause instanceof ApplicationFailure ? (cause.type ?? undefined) : undefined;
}

/** The last attempt was throttled, or died with its worker. Neither says whether the work can be done. */
export function isInconclusive(called: Called<unknown>): boolean {
  return called.status === 'failed' && (called.type === 'throttled' || called.type === 'unanswered');
}

/** Runs an activity, and cancels it as soon as `interrupt` holds. Failure and cancellation are results. */
export async function call<Value>(
  activity: () => Promise<Value>,
  interrupt: () => boolean = () => false,
): Promise<Called<Value>> {
  const scope = new CancellationScope();
  let settled = false;
  void condition(() => settled || interrupt()).then(() => {
    if (!settled) scope.cancel();
  });
  try {
    return { status: 'done', value: await scope.run(activity) };
  } catch (error) {
    if (isCancellation(error)) return { status: 'interrupted' };
    if (!(error instanceof ActivityFailure)) throw error;
    const type = typeOf(error);
    return type === 'interrupted' || interrupt()
      ? { status: 'interrupted' }
      : { status: 'failed', type, message: error.cause?.message ?? error.message };
  } finally {
    settled = true;
  }
}

/** Runs an activity that an abort cancels, and parks if its retries run out. Undefined: take the step again. */
export async function callOrPark<Value>(
  control: WorkflowControl,
  activity: () => Promise<Value>,
): Promise<Value | undefined> {
  const called = await call(activity, () => control.isAborted());
  control.showBlockers(called.status === 'failed' ? [outageBlocker(control.report, called)] : []);
  if (called.status === 'failed') await control.park();
  return called.status === 'done' ? called.value : undefined;
}
