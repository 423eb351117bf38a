import { shortDigest } from '../../model/plan/plan.js';
import type { PrunePlan } from '../../model/prune/protocol.js';
import { listSome, plural } from '../../model/text/text.js';
import { askForApproval } from '../runtime/approval.js';
import { call, isInconclusive, reading, writing } from '../runtime/calls.js';
import { deleteObjects } from './objects.js';
import type { PruneRun } from './run.js';

const MOST_NAMED = 50;

/** Takes a prune one step further: plan, wait for approval, delete with rechecks. */
export async function takePruneStep(run: PruneRun): Promise<void> {
  const { pruning, control } = run;
  const work = pruning.plan?.work;
  // Until the deletion has begun, a release or skip is meant for the cleanup that runs this prune, and waits for it.
  if (!pruning.engine && control.hasDecisionPending()) pruning.stage = 'ended';
  if (pruning.stage === 'awaiting-approval') applySignals(run);
  if (pruning.stage === 'deleting' && work && 'sealed' in work) return deleteObjects(run, work);

  if (control.isAborted()) pruning.stage = 'ended';
  if (pruning.stage === 'planning') await makePlan(run);
  else if (pruning.stage === 'awaiting-approval') await awaitApproval(run);
  else if (pruning.stage === 'deleting' && work && 'resources' in work) await deleteResources(run, work);
}

function applySignals({ pruning, control }: PruneRun): void {
  for (const decision of control.takeDecisions()) {
    if (decision.action === 'approve' && decision.plan === control.report.plan) pruning.stage = 'deleting';
    else if (decision.action !== 'retry')
      control.reject(decision.action, 'A new plan came before this was carried out.');
    else if (!pruning.confirmed && pruning.stage === 'awaiting-approval') pruning.stage = 'planning';
  }
}

/** `approval` says why the plan has to wait, if it is too large. */
export function adoptPlan(run: PruneRun, plan: PrunePlan, approval?: string): void {
  const { request, pruning, control } = run;
  const { report } = control;
  const { work, names, doomed } = plan;
  const planned = 'sealed' in work ? work.sealed.total : work.resources.length;
  if (pruning.approval !== undefined) control.showBlockers([]);
  Object.assign(pruning, { plan, approval, stage: 'deleting' });
  report.plan = shortDigest(plan.digest);
  report.receipt.counts.planned = planned;
  // A trigger's finalizer needs proof even when there is nothing to delete.
  if (plan.refusals.length > 0 || (planned === 0 && ('sealed' in work || !pruning.job.trigger))) {
    pruning.stage = 'ended';
  } else {
    const shown = names.slice(0, MOST_NAMED);
    const rest = doomed > shown.length ? ` and ${doomed - shown.length} more` : '';
    const details = { evidence: [`It would delete ${listSome(shown, MOST_NAMED)}${rest}`] };
    // A plan of Kubernetes objects expires at the gate of its deletion.
    const expires = !!pruning.confirmed && !('sealed' in work);
    if (askForApproval(run, { why: approval, expires, temporalFlags: request.temporalFlags, details }))
      pruning.stage = 'awaiting-approval';
  }
  control.publish();
}

async function makePlan(run: PruneRun): Promise<void> {
  const { pruning, control, retry } = run;
  // The plan that waited is withdrawn, so nobody can approve it while the next is made.
  if (pruning.approval !== undefined) control.showBlockers([]);
  control.publish();
  const called = await call(
    () => writing('compare what is owned with what is desired', { retry }).planPrune(pruning.job, false),
    () => control.isAborted(),
  );
  if (isInconclusive(called)) pruning.inconclusive = true;
  if (called.status === 'failed') Object.assign(pruning, { stage: 'ended', plan: undefined, failure: called.message });
  else if (called.status === 'done' && called.value) adoptPlan(run, called.value, called.value.excess);
}

/** The waiting plan stays as it is, so that its digest holds, unless the need for approval has passed. */
async function awaitApproval(run: PruneRun): Promise<void> {
  const { pruning, control } = run;
  await control.park();
  // What a person confirmed is never swapped for a plan that they have not seen.
  if (control.needsAttention() || pruning.confirmed) return;
  const { owned = 0, doomed = 0, keptCount = 0 } = pruning.plan ?? {};
  const called = await call(
    () => reading('see whether approval is still needed').planPrune(pruning.job, true, { owned, doomed, keptCount }),
    () => control.needsAttention(),
  );
  const plan = called.status === 'done' ? called.value : undefined;
  if (plan && !control.needsAttention()) adoptPlan(run, plan);
}

async function deleteResources(
  { pruning, control, retry }: PruneRun,
  { resources }: Extract<PrunePlan['work'], { resources: unknown }>,
): Promise<void> {
  const { job, plan, progress = { fates: {}, deleted: 0 } } = pruning;
  const summary = resources.length > 0 ? `recheck and delete ${plural(resources.length, 'resource')}` : 'prove absence';
  control.publish();
  const called = await call(
    () =>
      writing(summary, { retry }).deleteResources(
        job,
        resources,
        { own: plan?.own, realms: plan?.realms, ...progress },
        retry.maximumAttempts ?? 1,
      ),
    () => control.isAborted(),
  );
  pruning.progress = called.status === 'done' ? called.value.progress : undefined;
  if (isInconclusive(called)) pruning.inconclusive = true;
  if (called.status === 'failed') pruning.failure = called.message;
  if (called.status === 'failed' || (called.status === 'done' && !called.value.interrupted)) pruning.stage = 'ended';
}
