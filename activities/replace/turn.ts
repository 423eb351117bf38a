import { toLive } from '../../clients/kubernetes/raw.js';
import { createObject, putAsRead } from '../../clients/kubernetes/write.js';
import { sealPlan } from '../../clients/temporal/start.js';
import type { Finding } from '../../model/diagnosis/blockers.js';
import { toBlocker } from '../../model/diagnosis/remedies.js';
import { classify, type Obstacle } from '../../model/kubernetes/failures.js';
import { describe, refOf, type LiveObject, type Owner } from '../../model/kubernetes/objects.js';
import type { SealedPlan } from '../../model/plan/plan.js';
import type { Plan } from '../../model/plan/planner.js';
import { asCreation } from '../../model/replace/creation.js';
import { changedSince, unbundle } from '../../model/replace/keeping.js';
import { judgeHolder, type Body, type Turn, type TurnResult } from '../../model/replace/protocol.js';
import { describeRejection } from '../../model/replace/rejections.js';
import { listSome } from '../../model/text/text.js';
import { callingWorkflow, callingWorkflowId, confirmWanted } from '../attempt.js';
import type { Dependencies } from '../dependencies.js';
import { createInspector } from '../kubernetes/diagnosis/inspector.js';
import { diagnoseAdmissionError } from '../kubernetes/diagnosis/webhooks.js';
import { readDiscovery } from '../kubernetes/discovery.js';
import { assess, holderOf, ownershipOf, readWhole, untilUnraced, type Whole } from './assess.js';
import { loadManifest } from './manifests.js';
import { ownersIn, whyOwnerless } from './owners.js';
import { planRemoval, planWaiting, requireAccess } from './removal.js';

function seal({ temporal }: Dependencies, turn: Turn, plan: Pick<Plan, 'lanes' | 'objects'>): Promise<SealedPlan> {
  return sealPlan(temporal, { ...callingWorkflow(), heldFor: turn.digest }, plan);
}

/** An owner may have gone since the plan was confirmed. */
async function checkOwners(
  { kube }: Dependencies,
  { replacement }: Turn,
  owners: readonly Owner[],
): Promise<TurnResult | undefined> {
  if (owners.length === 0) return undefined;
  const why = await whyOwnerless(kube, await readDiscovery(kube), replacement.address, owners);
  return why === undefined ? undefined : { next: 'give-up', why: `Its manifest names the owner ${why}.` };
}

/** Decides from who has the name now, so it is the same step before the delete, after it, and after a crash. */
async function act(dependencies: Dependencies, turn: Turn, stored: Body, live?: Whole): Promise<TurnResult> {
  const { manifest, carried } = unbundle(stored);
  const { kube, temporal, guards } = dependencies;
  const { address, action, uid: confirmedUid } = turn.replacement;
  const state = confirmedUid === undefined ? 'created' : 'recreated';
  const owners = ownersIn(manifest);
  if (!live) {
    const ownerless = await checkOwners(dependencies, turn, owners);
    if (ownerless) return ownerless;
    await confirmWanted(temporal);
    const created = await createObject(kube, address, asCreation(turn.replacement, manifest, turn.token, carried));
    return { next: 'done', state, uid: created.metadata.uid };
  }

  const old = toLive(address.type, live);
  const { uid } = old;
  const verdict = judgeHolder(turn.replacement, holderOf(live, turn.token));
  if (verdict.next === 'give-up') return verdict;
  if (verdict.next === 'done') return { next: 'done', state, uid };
  if (verdict.next === 'wait') {
    const plan = await seal(dependencies, turn, planWaiting(old));
    return { next: 'delete', uid, plan, options: { observeOnly: true } };
  }

  const assessment = await assess(kube, address, manifest, live);
  // What an earlier attempt has updated needs nothing now.
  if (assessment.need === 'nothing') return { next: 'done', state: action === 'update' ? 'updated' : 'unchanged', uid };
  const ownerless = await checkOwners(dependencies, turn, owners);
  if (ownerless) return ownerless;
  if (assessment.need === 'update') {
    await confirmWanted(temporal);
    await putAsRead(kube, address, assessment.body);
    return { next: 'done', state: 'updated', uid };
  }
  if (action !== 'recreate') {
    const fields = listSome(assessment.fields, 3);
    return { next: 'give-up', why: `Its deletion was not confirmed, and an update can no longer change ${fields}.` };
  }
  const changed = changedSince(carried, ownershipOf(address, manifest, live).carried);
  if (changed.length > 0) {
    const fields = listSome(changed, 3);
    return {
      next: 'give-up',
      why: `A recreation would lose what another manager has since done to ${fields}. Run the command again.`,
    };
  }
  const plan = requireAccess(await planRemoval(kube, await readDiscovery(kube), { ...turn, old, guards }));
  if (plan.refusals[0]) return { next: 'give-up', why: `${plan.refusals[0].message}.` };
  // It went by itself while the plan was being made.
  const sealed = await seal(dependencies, turn, plan.objects.length > 0 ? plan : planWaiting(old));
  return { next: 'delete', uid, plan: sealed, options: { cascade: { uid, policy: turn.cascade } } };
}

async function diagnose(
  { kube, mappings }: Dependencies,
  subject: LiveObject,
  obstacle: Obstacle,
  message: string,
): Promise<Finding> {
  if (obstacle === 'webhook-denied' || obstacle === 'webhook-unreachable') {
    const inspector = createInspector(kube, await readDiscovery(kube), mappings);
    return diagnoseAdmissionError(inspector, subject.uid === '' ? 'CREATE' : 'UPDATE', subject, message);
  }
  return {
    cause: obstacle === 'invalid' ? 'manifest-rejected' : obstacle === 'unauthorized' ? 'forbidden' : obstacle,
    subject,
    message: `The API server does not let the worker write ${describe(subject)}.`,
    evidence: [message],
    root: 'write',
    remedies: [],
    holdsUp: [subject],
  };
}

/** Takes one object as far towards its manifest as it can go without waiting. */
export async function takeTurn(dependencies: Dependencies, turn: Turn): Promise<TurnResult> {
  const { kube, temporal, temporalFlags } = dependencies;
  const { address, manifest: stored } = turn.replacement;
  const manifest = stored && (await loadManifest(kube, temporal, stored));
  if (!manifest) return { next: 'give-up', why: 'The stored copy of its manifest has been removed.' };
  const seen: { live?: Whole } = {};
  try {
    return await untilUnraced(async () => {
      seen.live = await readWhole(kube, address);
      return act(dependencies, turn, manifest, seen.live);
    });
  } catch (error) {
    const failure = classify(error);
    // Here a 404 is about the namespace.
    if (failure.class !== 'permanent' && failure.class !== 'done') throw error;
    const unborn = { ...address, uid: '', resourceVersion: '', creationTimestamp: '' };
    const subject = toLive(address.type, seen.live ?? { metadata: unborn });
    const obstacle = failure.class === 'done' ? 'invalid' : failure.obstacle;
    const finding = await diagnose(dependencies, subject, obstacle, describeRejection(error));
    const consequence = seen.live
      ? 'The old object has not been deleted'
      : `${describe(subject)} is missing until then`;
    const blocker = toBlocker(
      { ...finding, subject, related: [refOf(finding.subject)], evidence: [...finding.evidence, consequence] },
      { teardownId: callingWorkflowId(), temporalFlags },
    );
    return { next: 'blocked', blocker };
  }
}
