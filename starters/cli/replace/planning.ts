import pLimit from 'p-limit';
import { wasApplied } from '../../../activities/prune/applied.js';
import { assess, readWhole, rehearseCreation, untilUnraced } from '../../../activities/replace/assessing.js';
import { stageManifest, stagingAddress } from '../../../activities/replace/manifests.js';
import { ownersIn, whyCollected, whyOwnerless } from '../../../activities/replace/owners.js';
import { planRemoval, type Removal } from '../../../activities/replace/removal.js';
import { callerMay } from '../../../clients/kubernetes/access-review.js';
import { toLive } from '../../../clients/kubernetes/raw.js';
import type { Kube } from '../../../clients/kubernetes/transport.js';
import { messageOf, UsageError } from '../../../model/errors.js';
import { classify, isWaiting, obstacleOf } from '../../../model/failures.js';
import type { Refusal } from '../../../model/guards.js';
import { is, isNamespace, TYPES } from '../../../model/kinds.js';
import { apiVersionOf, describe, isTerminating, resourceName, type LiveObject } from '../../../model/objects.js';
import type { Plan } from '../../../model/planner.js';
import type { Action } from '../../../model/replace/protocol.js';
import { describeRejection } from '../../../model/replace/rejections.js';
import { listSome } from '../../../model/text.js';
import type { Cluster } from '../cluster.js';
import { checkCallerRights } from '../planning.js';
import type { Wish } from './wishes.js';

/** What the server's dry runs say that a wish takes. */
export interface Intent extends Wish {
  action: Action;
  why?: string;
  old?: LiveObject;
  /** Whether kubectl had applied the old object. */
  applied?: boolean;
  /** The deletion of the old object, unless that has begun already. */
  removal?: Plan;
}

export interface ReplacePlan extends Pick<Plan, 'objects' | 'refusals' | 'warnings' | 'unverified'> {
  intents: Intent[];
}

const AT_ONCE = 8;

async function judge(kube: Kube, wish: Wish): Promise<Intent> {
  const { address, manifest } = wish;
  const live = await readWhole(kube, address);
  const old = live && toLive(address.type, live);
  const found = { ...wish, old, applied: live && wasApplied(address.type, live) };
  if (!live || !old || isTerminating(old)) {
    await rehearseCreation(kube, address, manifest, live);
    return old ? { ...found, action: 'recreate', why: 'it is already being deleted' } : { ...wish, action: 'create' };
  }
  const assessment = await assess(kube, address, manifest, live);
  if (assessment.need !== 'recreate') return { ...found, action: assessment.need === 'update' ? 'update' : 'keep' };
  return { ...found, action: 'recreate', why: `the server will not change ${listSome(assessment.fields, 3)}` };
}

/** Whether the server lacks the namespace or the kind, and the same files bring it. */
function needsEarlierWish({ address }: Wish, wishes: readonly Wish[], error: unknown): boolean {
  const has = (name: string | undefined, test: (other: Wish['address']) => boolean): boolean =>
    wishes.some((other) => other.address.name === name && test(other.address));
  if (classify(error).class === 'done') return has(address.namespace, isNamespace);
  return isWaiting(error, 'kind-not-served') && has(resourceName(address.type), (other) => is(other, TYPES.crd));
}

function forbidden(message: string): Refusal {
  return { guard: 'caller-forbidden', message };
}

/** The dry runs are the caller's own, so they also prove that the caller could make each write. */
async function intend(kube: Kube, wish: Wish, wishes: readonly Wish[]): Promise<Intent | Refusal> {
  const { address, manifest, where } = wish;
  const subject = `${where}: ${describe(address)}`;
  const isSecret = is(address, TYPES.secret);
  let trouble = 'was turned down';
  try {
    const intent = await untilUnraced(() => judge(kube, wish));
    trouble = 'reaches the worker inside a temporary Secret, which was turned down';
    if (isSecret && intent.action !== 'keep')
      await stageManifest(kube, stagingAddress(address), manifest, { dryRun: true });
    return intent;
  } catch (error) {
    if (needsEarlierWish(wish, wishes, error)) {
      if (isSecret)
        throw new UsageError(`${subject} reaches the worker through its own namespace. Create that namespace first.`);
      if (!(await callerMay(kube, { verb: 'create', type: address.type, namespace: address.namespace })))
        return forbidden(`You may not create ${describe(address)}`);
      return { ...wish, action: 'create', why: 'it can be validated only once its namespace and kind exist' };
    }
    if (obstacleOf(error) === 'forbidden' && / cannot \w+ resource /.test(messageOf(error)))
      return forbidden(`You may not replace ${describe(address)}: ${messageOf(error)}`);
    if (isWaiting(error, 'kind-not-served'))
      throw new UsageError(`${subject}: the cluster does not serve this kind as ${apiVersionOf(address.type)}.`);
    if (obstacleOf(error) === 'invalid' && trouble === 'was turned down') trouble = 'is invalid';
    if (classify(error).class === 'transient') trouble = 'could not be validated';
    throw new UsageError(`${subject} ${trouble}: ${describeRejection(error).replace(/\.$/, '')}. Nothing was changed.`);
  }
}

function warningsFor({ address, old, removal }: Intent, cascade: Removal['cascade']): string[] {
  const owner = old?.owners.find(({ controller }) => controller);
  if (!removal) return [];
  const orphaned = `What ${describe(address)} owns stays. The new object adopts only what its selector matches.`;
  return [
    ...(owner ? [`${owner.kind} ${owner.name} controls ${describe(address)}, and may create it again first.`] : []),
    ...(cascade === 'orphan' ? [orphaned] : []),
    ...removal.warnings,
  ];
}

/** Throws for a manifest that would be written only for the garbage collector to delete it. */
async function checkOwners({ kube, catalog }: Cluster, intent: Intent, doomed: ReadonlySet<string>): Promise<void> {
  const { action, address, manifest, where } = intent;
  if (action === 'keep') return;
  const subject = `${where}: ${describe(address)}`;
  const why = await whyOwnerless(kube, catalog, address, ownersIn(manifest), doomed).catch((error: unknown) => {
    throw new UsageError(`${subject} names an owner that could not be read: ${messageOf(error)}. Nothing was changed.`);
  });
  if (why === undefined) return;
  throw new UsageError(
    `${subject} names the owner ${why}, so the garbage collector could delete it. ` +
      'Remove that entry of metadata.ownerReferences, or leave the object to its owner. Nothing was changed.',
  );
}

/** Throws for an object that would be left in place, and then go with the owners that it has. */
async function checkSurvival(
  { kube, catalog }: Cluster,
  { action, address, manifest, old, where }: Intent,
): Promise<void> {
  const keepsOwners = action === 'keep' || (action === 'update' && ownersIn(manifest).length === 0);
  const why = keepsOwners && old ? await whyCollected(kube, catalog, address, old.owners) : undefined;
  if (why === undefined) return;
  throw new UsageError(
    `${where}: ${describe(address)} is about to go with its owner, since ${why}. ` +
      'Run this again once it has gone, or remove its metadata.ownerReferences in the cluster. Nothing was changed.',
  );
}

/** Validates every manifest and guards every deletion. Changes nothing. */
export async function planReplacements(
  cluster: Cluster,
  wishes: readonly Wish[],
  terms: Omit<Removal, 'old'>,
): Promise<ReplacePlan> {
  const { kube, catalog } = cluster;
  const judged = await pLimit(AT_ONCE).map(wishes, (wish) => intend(kube, wish, wishes));
  const intents = judged.filter((one) => 'action' in one);
  const refusals = judged.filter((one) => 'guard' in one);
  for (const intent of intents) {
    const { action, old } = intent;
    if (action !== 'recreate' || !old || isTerminating(old)) continue;
    intent.removal = await planRemoval(kube, catalog, { ...terms, old });
    refusals.push(...intent.removal.refusals, ...(await checkCallerRights(kube, intent.removal)));
  }

  const removals = intents.flatMap(({ removal }) => removal ?? []);
  const objects = removals.flatMap((removal) => removal.objects);
  // What goes along with another object would be lost if its own turn came first.
  const takenAlong = new Set(objects.filter(({ via }) => via !== 'target').map(({ uid }) => uid));
  const goesAlong = ({ old }: Intent): boolean => takenAlong.has(old?.uid ?? '');
  const followers = intents
    .filter(goesAlong)
    .map((one): Intent => (one.removal ? one : { ...one, action: 'create', why: 'it goes along with another object' }));
  const ordered = [...intents.filter((one) => !goesAlong(one)), ...followers];
  const doomed = new Set(objects.map(({ uid }) => uid));
  for (const intent of ordered) {
    await checkOwners(cluster, intent, doomed);
    await checkSurvival(cluster, intent);
  }
  return {
    intents: ordered,
    objects,
    refusals,
    warnings: intents.flatMap((intent) => warningsFor(intent, terms.cascade)),
    unverified: removals.flatMap(({ unverified }) => unverified),
  };
}
