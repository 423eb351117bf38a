import { condition } from '@temporalio/workflow';
import type { SweepRequest, Zombie } from '../model/aws/sweep.js';
import type { TeardownRequest } from '../model/execution/protocol.js';
import { describe, refOf } from '../model/kubernetes/objects.js';
import { shortDigest } from '../model/plan/plan.js';
import { MOST_LISTED, recordUnverified, type Ending, type Leftover, type Report } from '../model/report/report.js';
import { plural } from '../model/text/text.js';
import { applySignals } from './deletion/apply-signals.js';
import { advanceDeletion, mergeResult, startDeletion } from './deletion/deletion.js';
import type { DeletionRun } from './deletion/stage.js';
import { askForApproval } from './runtime/approval.js';
import { call, callOrPark, reading, writing } from './runtime/calls.js';
import type { Run } from './runtime/control.js';
import { runWorkflow, type WorkflowDefinition } from './runtime/runner.js';
import { newState, type WorkflowState } from './runtime/state.js';

interface SweepState extends WorkflowState {
  step: 'finding' | 'awaiting-approval' | 'deleting' | 'waiting' | 'ended';
  zombies: Zombie[];
  spared: Leftover[];
  /** Zombies whose deletion was refused. */
  failures: number;
  /** The deleted objects, which are watched until their finalizers are released. */
  going?: TeardownRequest;
}

type Sweep = Run<SweepRequest, SweepState>;

const definition: WorkflowDefinition<SweepRequest, SweepState> = {
  start: ({ subject, confirmed }) => ({
    ...newState(subject),
    step: 'finding',
    zombies: confirmed?.zombies ?? [],
    spared: [],
    failures: 0,
  }),
  // What may be left unread is for the rule to say, so there is nothing to loosen.
  options: () => ({ allowUnverified: true }),
  applySignals(sweep) {
    const { state, control } = sweep;
    if (state.going) return applySignals(deletionOf(sweep, state.going));
    if (control.takeDecisions().some(({ action }) => action === 'approve')) state.step = 'deleting';
    return undefined;
  },
  async step(sweep) {
    const { state, control } = sweep;
    if (state.going) await seeThemGo(sweep, state.going);
    else if (control.isAborted()) await abort(sweep);
    else if (state.step === 'finding') await find(sweep);
    else if (state.step === 'deleting') await collect(sweep);
    else await condition(() => control.needsAttention());
    return state.step === 'ended' ? end(sweep) : undefined;
  },
};

/** Collects pool objects that never got an account: find them, ask if they are many, delete them, and see them go. */
export function zombieSweep(request: SweepRequest, carried?: SweepState): Promise<Report> {
  return runWorkflow(definition, request, carried);
}

function deletionOf(sweep: Sweep, going: TeardownRequest): DeletionRun {
  return { ...sweep, request: { ...going, timing: sweep.request.timing } };
}

async function seeThemGo(sweep: Sweep, going: TeardownRequest): Promise<void> {
  const result = await advanceDeletion(deletionOf(sweep, going));
  if (!result) return;
  mergeResult(sweep.control.report.receipt, result);
  sweep.state.step = 'ended';
}

async function abort({ request, state, control }: Sweep): Promise<void> {
  const { receipt } = control.report;
  const marked = await call(() =>
    writing('mark the zombies, so that no later sweep takes them').spareZombies(request.rule, state.zombies),
  );
  if (marked.status === 'failed')
    recordUnverified(receipt, [{ what: 'that later sweeps leave these zombies out', why: marked.message }]);
  receipt.counts.planned = state.zombies.length;
  // An abort during the deletes leaves it open which of them were sent.
  receipt.counts[state.step === 'deleting' ? 'unverified' : 'left'] = state.zombies.length;
  receipt.leftovers = state.zombies.map((zombie) => ({ object: refOf(zombie), why: 'the sweep was aborted' }));
  state.step = 'ended';
}

function end({ state, control }: Sweep): Ending {
  const { receipt } = control.report;
  receipt.counts.planned += state.failures;
  receipt.counts.left += state.failures;
  // An object that was spared on purpose is no failure: the next sweep judges it again.
  receipt.leftovers = [...receipt.leftovers, ...state.spared].slice(0, MOST_LISTED);
  return { unfinished: control.isAborted() || receipt.counts.left > 0 };
}

async function find(sweep: Sweep): Promise<void> {
  const { request, state, control } = sweep;
  const { rule, confirmed, temporalFlags } = request;
  const { report } = control;
  const found = confirmed
    ? { ...confirmed, spared: [] }
    : await callOrPark(control, () => reading('find zombies').findZombies(rule, request.subject.cluster));
  if (!found) return;
  const { zombies, spared, plan } = found;
  Object.assign(state, { zombies, spared, step: zombies.length > 0 ? 'deleting' : 'ended' });
  report.plan = plan;
  report.receipt.counts.planned = zombies.length;

  const { maxPerSweep } = rule.cleanup.zombies;
  // A pool replaces what is collected. Many at once means that the replacements fail too, and collecting feeds a loop.
  const why =
    zombies.length > maxPerSweep
      ? `it would delete ${plural(zombies.length, 'zombie')}, and the cap is ${maxPerSweep}`
      : undefined;
  const details = { evidence: zombies.slice(0, 7).map(describe), related: zombies.slice(0, MOST_LISTED).map(refOf) };
  if (askForApproval(sweep, { why, expires: true, temporalFlags, details })) state.step = 'awaiting-approval';
}

async function collect(sweep: Sweep): Promise<void> {
  const { request, state, control } = sweep;
  const { rule, subject, timing } = request;
  const deleted = await callOrPark(control, () =>
    writing(`delete ${plural(state.zombies.length, 'zombie')}`).deleteZombies(rule, state.zombies),
  );
  if (!deleted) return;
  const { going: plan, spared, unverified, failures = 0 } = deleted;
  recordUnverified(control.report.receipt, unverified);
  control.report.receipt.counts.planned = plan?.total ?? 0;
  Object.assign(state, {
    zombies: [],
    failures,
    spared: [...state.spared, ...spared].slice(0, MOST_LISTED),
    step: plan ? 'waiting' : 'ended',
  });
  if (!plan) return;
  state.going = {
    subject,
    plan,
    timing,
    permits: [],
    options: { overrideKeep: false, allowUnverified: false, observeOnly: true },
  };
  startDeletion(sweep, plan, true);
  control.report.plan = shortDigest(plan.digest);
}
