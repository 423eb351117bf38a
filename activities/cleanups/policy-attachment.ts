import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import { listAll } from '../../clients/kubernetes/reading.js';
import { deletePinned } from '../../clients/kubernetes/writing.js';
import { SECOND } from '../../model/duration.js';
import { isTerminating, pin, type LiveObject, type Pinned } from '../../model/objects.js';
import { judgePolicy, ownPolicyNames, type PolicyTargets, type PolicyVerdict } from '../../model/rules/attachment.js';
import type { CleanupOf } from '../../model/rules/cleanups.js';
import { editPinned } from '../kubernetes/editing.js';
import { waitUntilGone } from '../kubernetes/waiting.js';
import type { CleanupContext } from './context.js';

interface RawPolicy extends RawObject {
  spec?: PolicyTargets;
}

const FINALIZER_PATIENCE_MS = 5 * SECOND;

async function deletePolicy(context: CleanupContext, policy: LiveObject): Promise<void> {
  const { kube, signal } = context;
  if (!isTerminating(policy)) {
    context.checkGuards(policy);
    await context.beforeWrite();
    // The version pins the list of targets: a policy that has just gained one must not go.
    const gone = await deletePinned(kube, policy, { resourceVersion: policy.resourceVersion });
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
  policy: Pinned,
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
  const judge = ({ spec = {}, metadata }: RawPolicy): PolicyVerdict =>
    judgePolicy(spec, ownNames.includes(metadata.name), route, trigger);
  const keep = (raw: RawPolicy): Pinned[] => (judge(raw).action === 'none' ? [] : [pin(toLive(type, raw))]);
  const policies = await listAll(context.kube, { type, namespace: route.namespace }, keep, { full: true });
  for (const policy of policies.flat()) await context.step(policy, () => settlePolicy(context, policy, judge));
}
