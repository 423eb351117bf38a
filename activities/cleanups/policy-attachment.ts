import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import { listAll, pathOf, type Collection } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { deletePinned } from '../../clients/kubernetes/write.js';
import { classify } from '../../model/kubernetes/failures.js';
import { isTerminating, pin, type LiveObject, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import { judgePolicy, ownPolicyNames, type PolicyTargets, type PolicyVerdict } from '../../model/rules/attachment.js';
import type { CleanupOf } from '../../model/rules/cleanups.js';
import { SECOND } from '../../model/text/duration.js';
import { editPinned } from '../kubernetes/edit.js';
import { onePer, shareReads } from '../kubernetes/shared-reads.js';
import { waitUntilGone } from '../kubernetes/wait.js';
import type { CleanupContext } from './context.js';

interface RawPolicy extends RawObject {
  spec?: PolicyTargets;
}

interface ListedPolicy {
  policy: ObjectIdentity;
  targets: PolicyTargets;
}

const FINALIZER_PATIENCE_MS = 5 * SECOND;

const sharing = onePer(() => shareReads<ListedPolicy[]>({ burst: 2 }));

/** Every route's cleanup needs all policies of its namespace. Unshared, a burst would cost the square of its size. */
function listPolicies(kube: Kube, collection: Collection): Promise<ListedPolicy[]> {
  const keep = (raw: RawPolicy): ListedPolicy => {
    const { targetRef, targetRefs, targetSelectors } = raw.spec ?? {};
    return { policy: pin(toLive(collection.type, raw)), targets: { targetRef, targetRefs, targetSelectors } };
  };
  return sharing(kube)(pathOf(collection), () => listAll(kube, collection, keep, { full: true }));
}

async function deletePolicy(context: CleanupContext, policy: LiveObject): Promise<void> {
  const { kube, signal } = context;
  if (!isTerminating(policy)) {
    context.checkGuards(policy);
    await context.beforeWrite();
    // The version pins the list of targets: a policy that has just gained one must not go.
    const gone = await deletePinned(kube, policy, { resourceVersion: policy.resourceVersion }).catch(
      (error: unknown) => {
        // A DELETE whose reply was lost is sent again, and finds its own work.
        if (classify(error).class !== 'done') throw error;
        return true;
      },
    );
    context.did('deleted', policy);
    if (gone) return;
  }
  const [waited] = await waitUntilGone(
    kube,
    { lanes: [{ lane: 0, objects: [pin(policy)] }], timeoutMs: FINALIZER_PATIENCE_MS },
    signal,
  );
  if (!waited?.gone)
    throw new Error(`It is being deleted, and waits for ${policy.finalizers.join(', ') || 'a finalizer'}`);
}

async function settlePolicy(
  context: CleanupContext,
  policy: ObjectIdentity,
  judge: (raw: RawPolicy) => PolicyVerdict,
): Promise<void> {
  const edit = async (raw: RawPolicy): Promise<{ spec: PolicyTargets } | undefined> => {
    const verdict = judge(raw);
    if (verdict.action === 'leave') context.keep(policy, verdict.why);
    if (verdict.action === 'delete') await deletePolicy(context, toLive(policy.type, raw));
    if (verdict.action !== 'detach') return undefined;
    context.checkGuards(toLive(policy.type, raw));
    await context.beforeWrite();
    return { spec: verdict.spec };
  };
  if (await editPinned(context.kube, policy, edit, { full: true })) context.did('detached', policy);
}

/** Deletes the operator's policy for a route, and takes the route out of policies that have other targets. */
export async function detachPolicies(context: CleanupContext, cleanup: CleanupOf<'policy-attachment'>): Promise<void> {
  const { object: route, trigger } = context.job;
  const type = await context.typeOf(cleanup.policyKind);
  if (!type) return;
  const ownNames = ownPolicyNames(cleanup.ownNames, route);
  const verdictOn = (name: string, targets: PolicyTargets): PolicyVerdict =>
    judgePolicy(targets, ownNames.includes(name), route, trigger);
  const judge = ({ spec = {}, metadata }: RawPolicy): PolicyVerdict => verdictOn(metadata.name, spec);
  for (const { policy, targets } of await listPolicies(context.kube, { type, namespace: route.namespace })) {
    if (verdictOn(policy.name, targets).action !== 'none')
      await context.step(policy, () => settlePolicy(context, policy, judge));
  }
}
