import { outageBlocker } from '../../model/holdups.js';
import { describe, resourceName } from '../../model/objects.js';
import { FATES, type Fate } from '../../model/protocol.js';
import { isWritten, settle } from '../../model/replace/records.js';
import { MOST_LISTED, recordUnverified } from '../../model/report.js';
import { applySignals } from '../deletion/apply-signals.js';
import { engineState, takeStep } from '../deletion/deletion.js';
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
    case 'delete': {
      const { counts, leftovers } = control.report.receipt;
      state.removal = { ...result, before: { counts: { ...counts }, leftovers } };
      counts.planned += result.plan.total;
      // The activity has just checked the guards, and each round checks them again.
      Object.assign(state, engineState(result.plan), { stage: 'deleting', step: 'deleting', rechecks: 0 });
      record(run, state.index, { state: 'deleting', uid: result.uid, oldUid: entry.oldUid ?? result.uid });
      control.report.waves = [];
      control.showBlockers([]);
      return;
    }
    case 'blocked':
      control.showBlockers([result.blocker]);
      return control.park();
    case 'give-up':
      return giveUp(run, result.why);
  }
}

/** The old object goes through the same engine as any teardown: its order, guards, diagnosis and signals. */
export async function deleteOld(run: ReplaceRun): Promise<void> {
  const { request, state, control } = run;
  const { removal } = state;
  if (!removal) throw new RangeError('No deletion is under way');
  if (state.stage !== 'ended') {
    const options = { ...request.options, ...removal.options };
    const engine = { request: { ...request, plan: removal.plan, options }, state, control };
    await applySignals(engine);
    if (control.isAborted()) state.stage = 'verifying';
    return takeStep(engine);
  }

  // The engine has written the receipt of this one plan.
  const { receipt } = control.report;
  const oldOneStays = receipt.counts.left > 0 && (await isHeldBy(run, removal.uid));
  const isVerified = receipt.counts.unverified < receipt.counts.planned;
  for (const fate of Object.keys(FATES) as Fate[])
    receipt.counts[fate] = isVerified ? receipt.counts[fate] + removal.before.counts[fate] : 0;
  if (!isVerified) receipt.counts.unverified = receipt.counts.planned;
  receipt.leftovers = [...new Set([...removal.before.leftovers, ...receipt.leftovers])].slice(0, MOST_LISTED);
  control.report.progress = [];
  Object.assign(state, engineState(), { removal: undefined, step: 'writing', rechecks: 0, recheckAt: undefined });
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
