import { approvalBlocker } from '../../model/holdups.js';
import { shortDigest } from '../../model/plan.js';
import type { PrunePlan } from '../../model/prune/protocol.js';
import { listSome, plural } from '../../model/text.js';
import { call, isInconclusive, reading, writing } from '../calls.js';
import { deleteObjects } from './objects.js';
import { whyTooLate } from '../lateness.js';
import type { PruneRun } from './run.js';

const MOST_NAMED = 50;

/** Takes a prune one step further: plan, wait for approval, delete with rechecks. */
export async function takePruneStep(run: PruneRun): Promise<void> {
  const { pruning, desk } = run;
  const work = pruning.plan?.work;
  // Until the engine has the plan, a release or skip is meant for the cleanup that runs this prune, and waits for it.
  if (!pruning.engine && desk.hasDecisionPending()) pruning.stage = 'ended';
  if (pruning.stage === 'awaiting-approval') carryOutDecisions(run);
  if (pruning.stage === 'deleting' && work && 'sealed' in work) return deleteObjects(run, work);

  if (desk.isAborted()) pruning.stage = 'ended';
  if (pruning.stage === 'planning') await makePlan(run);
  else if (pruning.stage === 'awaiting-approval') await awaitApproval(run);
  else if (pruning.stage === 'deleting' && work && 'resources' in work) await deleteResources(run, work);
}

function carryOutDecisions({ pruning, desk }: PruneRun): void {
  for (const decision of desk.takeDecisions()) {
    if (decision.action === 'approve' && decision.plan === desk.report.plan) pruning.stage = 'deleting';
    else if (decision.action !== 'retry') desk.reject(decision.action, 'A new plan came before this was carried out.');
    else if (!pruning.confirmed && pruning.stage === 'awaiting-approval') pruning.stage = 'planning';
  }
}

/** `approval` says why the plan has to wait, if it has to. */
export function adoptPlan({ request, pruning, desk }: PruneRun, plan: PrunePlan, approval: string | undefined): void {
  const { report } = desk;
  const { work, names, doomed } = plan;
  const planned = 'sealed' in work ? work.sealed.total : work.resources.length;
  if (pruning.approval !== undefined) desk.showBlockers([]);
  Object.assign(pruning, { plan, approval, stage: 'deleting' });
  report.plan = shortDigest(plan.digest);
  report.receipt.counts.planned = planned;
  // A trigger's finalizer needs proof even when there is nothing to delete.
  if (plan.refusals.length > 0 || (planned === 0 && ('sealed' in work || !pruning.job.trigger))) {
    pruning.stage = 'ended';
  } else if (approval !== undefined) {
    const blocker = approvalBlocker(report, approval, request.temporalFlags);
    const shown = names.slice(0, MOST_NAMED);
    const rest = doomed > shown.length ? ` and ${doomed - shown.length} more` : '';
    blocker.evidence.push(`It would delete ${listSome(shown, MOST_NAMED)}${rest}`);
    desk.showBlockers([blocker]);
    pruning.stage = 'awaiting-approval';
  }
  desk.publish();
}

/** The engine checks this itself for a plan of Kubernetes objects. */
export function whyLate({ request, state }: PruneRun, { work }: PrunePlan): string | undefined {
  return 'sealed' in work ? undefined : whyTooLate(state.requestedAt, request.timing);
}

async function makePlan(run: PruneRun): Promise<void> {
  const { pruning, desk, retry } = run;
  // The plan that waited is withdrawn, so nobody can approve it while the next is made.
  if (pruning.approval !== undefined) desk.showBlockers([]);
  desk.publish();
  const called = await call(
    () => writing('compare what is owned with what is desired', { retry }).planPrune(pruning.job, false),
    () => desk.isAborted(),
  );
  if (isInconclusive(called)) pruning.inconclusive = true;
  if (called.status === 'failed') Object.assign(pruning, { stage: 'ended', plan: undefined, failure: called.message });
  else if (called.status === 'done' && called.value) adoptPlan(run, called.value, called.value.excess);
}

/** The waiting plan stays as it is, so that its digest holds, unless the need for approval has passed. */
async function awaitApproval(run: PruneRun): Promise<void> {
  const { pruning, desk } = run;
  await desk.park();
  // What a person confirmed is never swapped for a plan that they have not seen.
  if (desk.needsAttention() || pruning.confirmed) return;
  const called = await call(
    () => reading('see whether approval is still needed').planPrune(pruning.job, true),
    () => desk.needsAttention(),
  );
  const plan = called.status === 'done' ? called.value : undefined;
  if (plan && !desk.needsAttention()) adoptPlan(run, plan, undefined);
}

async function deleteResources(
  { pruning, desk, retry }: PruneRun,
  { resources }: Extract<PrunePlan['work'], { resources: unknown }>,
): Promise<void> {
  const { job, plan, progress = { fates: {}, deleted: 0 } } = pruning;
  const summary = resources.length > 0 ? `recheck and delete ${plural(resources.length, 'resource')}` : 'prove absence';
  desk.publish();
  const called = await call(
    () =>
      writing(summary, { retry }).deleteResources(
        job,
        resources,
        { own: plan?.own, realms: plan?.realms, ...progress },
        retry.maximumAttempts ?? 1,
      ),
    () => desk.isAborted(),
  );
  pruning.progress = called.status === 'done' ? called.value.progress : undefined;
  if (isInconclusive(called)) pruning.inconclusive = true;
  if (called.status === 'failed') pruning.failure = called.message;
  if (called.status === 'failed' || (called.status === 'done' && !called.value.interrupted)) pruning.stage = 'ended';
}
