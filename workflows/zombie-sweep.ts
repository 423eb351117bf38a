import { CancellationScope, condition, continueAsNew } from '@temporalio/workflow';
import type { SweepRequest, Zombie } from '../model/aws/sweep.js';
import { approvalBlocker } from '../model/holdups.js';
import { describe, refOf } from '../model/objects.js';
import { shortDigest } from '../model/plan.js';
import type { TeardownRequest } from '../model/protocol.js';
import { MOST_LISTED, outcomeOf, recordUnverified, type Leftover, type Report } from '../model/report.js';
import { plural } from '../model/text.js';
import { acceptAmendments } from './amendments.js';
import { call, reading, writing } from './calls.js';
import { openDesk, type Desk } from './desk.js';
import { engineState, forgetWatches, startState, takeStep } from './engine.js';
import type { Basis, TeardownState } from './run.js';
import { whyTooLate } from './lateness.js';
import { callOrPark } from './outages.js';
import { carryOutDecisions } from './unblocking.js';

interface SweepState extends TeardownState {
  step: 'finding' | 'awaiting-approval' | 'deleting' | 'waiting' | 'ended';
  zombies: Zombie[];
  spared: Leftover[];
  /** Zombies whose deletion was refused. */
  failures: number;
  /** The deleted objects, which the engine watches until their finalizers are released. */
  going?: TeardownRequest;
}

interface Sweep {
  request: SweepRequest;
  state: SweepState;
  desk: Desk<Basis>;
}

/** Collects pool objects that never got an account: find them, ask if they are many, delete them, and see them go. */
export async function zombieSweep(request: SweepRequest, carried?: SweepState): Promise<Report> {
  const state: SweepState = carried ?? {
    ...startState(request.subject),
    step: 'finding',
    zombies: request.confirmed?.zombies ?? [],
    spared: [],
    failures: 0,
  };
  const desk = openDesk(state, request.timing);
  const sweep = { request, state, desk };
  // Amendments change the request's timing, of which a new run's state holds only a copy.
  if (state.going) state.going.timing = request.timing;
  // What may be left unread is for the rule to say, so there is nothing to loosen.
  acceptAmendments({ request: { timing: request.timing, options: { allowUnverified: true } }, state, desk });

  return CancellationScope.nonCancellable(async () => {
    while (state.step !== 'ended') {
      if (state.going) await carryOutDecisions({ request: state.going, state, desk });
      else if (desk.takeDecisions().some(({ action }) => action === 'approve')) state.step = 'deleting';
      if (desk.isTimeToHandOver()) return continueAsNew<typeof zombieSweep>(request, forgetWatches(state));
      await takeSweepStep(sweep);
    }
    const { receipt } = desk.report;
    // An object that was spared on purpose is no failure: the next sweep judges it again.
    receipt.counts.planned += state.failures;
    receipt.counts.left += state.failures;
    const outcome = outcomeOf(receipt, desk.isAborted());
    receipt.leftovers = [...receipt.leftovers, ...state.spared].slice(0, MOST_LISTED);
    return desk.close(outcome);
  });
}

async function takeSweepStep(sweep: Sweep): Promise<void> {
  const { state, desk } = sweep;
  if (state.going) {
    if (desk.isAborted()) state.stage = 'verifying';
    await takeStep({ request: state.going, state, desk });
    if (state.stage === 'ended') state.step = 'ended';
  } else if (desk.isAborted()) {
    const { receipt } = desk.report;
    const marked = await call(() =>
      writing('mark the zombies, so that no later sweep takes them').spareZombies(sweep.request.rule, state.zombies),
    );
    if (marked.status === 'failed')
      recordUnverified(receipt, [{ what: 'that later sweeps leave these zombies out', why: marked.message }]);
    receipt.counts.planned = state.zombies.length;
    // An abort during the deletes leaves it open which of them were sent.
    receipt.counts[state.step === 'deleting' ? 'unverified' : 'left'] = state.zombies.length;
    receipt.leftovers = state.zombies.map((zombie) => ({ object: refOf(zombie), why: 'the sweep was aborted' }));
    state.step = 'ended';
  } else if (state.step === 'finding') {
    await find(sweep);
  } else {
    await (state.step === 'deleting' ? collect(sweep) : condition(() => desk.needsAttention()));
  }
}

async function find({ request, state, desk }: Sweep): Promise<void> {
  const { rule, confirmed, timing, temporalFlags } = request;
  const { report } = desk;
  const found = confirmed
    ? { ...confirmed, spared: [] }
    : await callOrPark(desk, () => reading('find zombies').findZombies(rule, request.subject.cluster));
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
      : whyTooLate(state.requestedAt, timing);
  if (why === undefined) return;
  const blocker = approvalBlocker(report, why, temporalFlags);
  desk.showBlockers([
    {
      ...blocker,
      evidence: [...blocker.evidence, ...zombies.slice(0, 7).map(describe)],
      related: zombies.slice(0, MOST_LISTED).map(refOf),
    },
  ]);
  desk.publish();
  state.step = 'awaiting-approval';
}

async function collect({ request, state, desk }: Sweep): Promise<void> {
  const { rule, subject, timing } = request;
  const deleted = await callOrPark(desk, () =>
    writing(`delete ${plural(state.zombies.length, 'zombie')}`).deleteZombies(rule, state.zombies),
  );
  if (!deleted) return;
  const { going: plan, spared, unverified, failures = 0 } = deleted;
  recordUnverified(desk.report.receipt, unverified);
  desk.report.receipt.counts.planned = plan?.total ?? 0;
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
  Object.assign(state, engineState(plan), { stage: 'deleting' });
  desk.report.plan = shortDigest(plan.digest);
}
