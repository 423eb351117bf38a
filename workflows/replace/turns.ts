import { outageBlocker } from '../../model/diagnosis/workflow-blockers.js';
import { describe, resourceName } from '../../model/kubernetes/objects.js';
import { isWritten, settle } from '../../model/replace/protocol.js';
import { recordUnverified } from '../../model/report/report.js';
import { applySignals } from '../deletion/apply-signals.js';
import { advanceDeletion, mergeResult, startDeletion } from '../deletion/deletion.js';
import { call, reading, writing } from '../runtime/calls.js';
import { entryAt, record, type ReplaceRun } from './run.js';

function nextTurn({ state, control }: ReplaceRun): void {
  Object.assign(state, { index: state.index + 1, step: 'writing', rechecks: 0, writeInDoubt: undefined });
  control.showBlockers([]);
}

/** Updates or creates the object whose turn it is, or finds that its name has to become free first. */
export async function write(run: ReplaceRun): Promise<void> {
  const { request, state, control } = run;
  const { digest, token, cascade, options } = request;
  const [replacement, entry] = entryAt(run, state.index);
  if (replacement.action === 'keep') {
    nextTurn(run);
    return;
  }
  control.publish();
  const verb =
    entry.state === 'creating' ? 'create' : replacement.action === 'recreate' ? 'validate' : replacement.action;
  const called = await call(
    () =>
      writing(`${verb} ${describe(entry.object)}`).writeReplacement({ replacement, digest, token, cascade, options }),
    () => control.isInterrupted(),
  );
  state.writeInDoubt = called.status !== 'done';
  if (called.status === 'interrupted') return;
  const result =
    called.status === 'done'
      ? called.value
      : ({ next: 'blocked', blocker: outageBlocker(control.report, called) } as const);
  switch (result.next) {
    case 'done':
      record(run, state.index, { state: result.state, uid: result.uid });
      nextTurn(run);
      return;
    case 'delete':
      Object.assign(state, { removal: result, step: 'deleting', rechecks: 0 });
      control.report.receipt.counts.planned += result.plan.total;
      record(run, state.index, { state: 'deleting', uid: result.uid, oldUid: entry.oldUid ?? result.uid });
      startDeletion(run, result.plan, true);
      return;
    case 'blocked':
      control.showBlockers([result.blocker]);
      return control.park();
    case 'give-up':
      return giveUp(run, result.why);
  }
}

/** The old object is deleted as in any teardown: with its order, guards, diagnosis and signals. */
export async function deleteOld(run: ReplaceRun): Promise<void> {
  const { request, state, control } = run;
  const { removal } = state;
  if (!removal) throw new RangeError('No deletion is under way');
  const options = { ...request.options, ...removal.options };
  const deletion = { request: { ...request, plan: removal.plan, options }, state, control };
  await applySignals(deletion);
  const result = await advanceDeletion(deletion);
  if (!result) return;

  const { receipt } = control.report;
  if (removal.before) {
    const { deleted, replaced, left, unverified } = removal.before.counts;
    Object.assign(receipt.counts, { deleted, replaced, left, unverified });
    receipt.leftovers = removal.before.leftovers;
  }
  mergeResult(receipt, result);
  const oldOneStays = result.counts.left > 0 && (await isHeldBy(run, removal.uid));
  Object.assign(state, { removal: undefined, step: 'writing', rechecks: 0, recheckAt: undefined });
  if (control.isAborted()) return;
  if (oldOneStays) return giveUp(run, 'Its deletion was skipped.');
  record(run, state.index, { state: 'creating', uid: '' });
}

async function isHeldBy(run: ReplaceRun, uid: string): Promise<boolean> {
  const holder = await readHolder(run);
  return holder === null || holder?.uid === uid;
}

async function readHolder(run: ReplaceRun): Promise<Parameters<typeof settle>[1]> {
  const [{ address }] = entryAt(run, run.state.index);
  const read = await call(() => reading(`look at ${describe(address)}`).readHolder(address, run.request.token));
  return read.status === 'done' ? read.value : null;
}

/** Ends an object's turn early, and records how it stands from a fresh read. */
export async function giveUp(run: ReplaceRun, why: string): Promise<void> {
  const [replacement] = entryAt(run, run.state.index);
  run.control.showBlockers([]);
  if (replacement.action !== 'keep') {
    const holder = await readHolder(run);
    const settled = settle(replacement, holder, why);
    if (settled.state === 'left' && replacement.action === 'update' && run.state.writeInDoubt)
      Object.assign(settled, { state: 'unknown', detail: `${why} Its update got no answer, and may have been made.` });
    record(run, run.state.index, { ...settled, uid: holder?.uid ?? '' });
  }
  nextTurn(run);
}

/** Other objects' turns can take days, and can take along what has been settled. */
export async function recheckSurvivors(run: ReplaceRun): Promise<void> {
  const { request, control } = run;
  const survivors = request.replacements.flatMap((replacement, index) => {
    const isFresh = replacement.action !== 'keep' && index === request.replacements.length - 1;
    // A Job may delete itself once it is done.
    const isTransient = resourceName(replacement.address.type) === 'jobs.batch';
    return isWritten(entryAt(run, index)[1]) && !isFresh && !isTransient ? [{ replacement, index }] : [];
  });
  if (survivors.length === 0) return;
  const addresses = survivors.map(({ replacement }) => replacement.address);
  const read = await call(() => reading('see that the rest is still there').readHolders(addresses, request.token));
  if (read.status === 'failed')
    recordUnverified(control.report.receipt, [
      { what: 'that the objects of earlier turns are still there', why: read.message },
    ]);
  if (read.status !== 'done') return;
  for (const [position, { replacement, index }] of survivors.entries()) {
    const holder = read.value[position] ?? undefined;
    if (holder && !holder.terminating && holder.uid === entryAt(run, index)[1].object.uid) continue;
    record(run, index, { ...settle(replacement, holder, 'Something deleted it.'), uid: holder?.uid ?? '' });
  }
}
