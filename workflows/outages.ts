import { outageBlocker } from '../model/holdups.js';
import { call } from './calls.js';
import type { Desk } from './desk.js';

/** Runs an activity that an abort cancels, and parks if its retries run out. Undefined: take the step again. */
export async function callOrPark<Value, Basis>(
  desk: Desk<Basis>,
  activity: () => Promise<Value>,
): Promise<Value | undefined> {
  const called = await call(activity, () => desk.isAborted());
  desk.showBlockers(called.status === 'failed' ? [outageBlocker(desk.report, called)] : []);
  if (called.status === 'failed') await desk.park();
  return called.status === 'done' ? called.value : undefined;
}
