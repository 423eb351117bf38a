import pLimit from 'p-limit';
import { wasApplied } from '../../../activities/prune/applied.js';
import {
  assess,
  ownershipOf,
  readWhole,
  rehearseCreation,
  untilUnraced,
  type Whole,
} from '../../../activities/replace/assess.js';
import { stageManifest, stagingAddress } from '../../../activities/replace/manifests.js';
import { planRemoval, type Removal } from '../../../activities/replace/removal.js';
import { callerMay } from '../../../clients/kubernetes/access-review.js';
import { toLive } from '../../../clients/kubernetes/raw.js';
import type { Kube } from '../../../clients/kubernetes/transport.js';
import { unique, uniqueBy } from '../../../model/collections.js';
import { messageOf, UsageError } from '../../../model/errors.js';
import { joinImpacts } from '../../../model/impact/impact.js';
import { classify, isWaiting, obstacleOf } from '../../../model/kubernetes/failures.js';
import { is, isNamespace, TYPES } from '../../../model/kubernetes/kinds.js';
import {
  apiVersionOf,
  describe,
  isTerminating,
  resourceName,
  type LiveObject,
} from '../../../model/kubernetes/objects.js';
import type { Refusal } from '../../../model/plan/guards.js';
import type { Plan } from '../../../model/plan/planner.js';
import { bundle, withCarried } from '../../../model/replace/keeping.js';
import { removedFields, type Loss } from '../../../model/replace/losses.js';
import { describeField, type Field } from '../../../model/replace/ownership.js';
import { describeRejection } from '../../../model/replace/rejections.js';
import type { Action } from '../../../model/report/report.js';
import { listSome } from '../../../model/text/text.js';
import type { Cluster } from '../../requests/cluster.js';
import { checkCallerRights, checkMayRelease } from '../../requests/rights.js';
import { checkIntent } from './checks.js';
import type { DesiredObject } from './desired-objects.js';
import { previewCreation, warnOfAddresses, warnOfDeletion } from './effects.js';

/** What the server's dry runs say that a desired object takes. */
export interface Intent extends DesiredObject {
  action: Action;
  why?: string;
  old?: LiveObject;
  /** The whole of the old object. It may hold secrets, as may the fields below. */
  live?: Whole;
  /** Other managers' fields: those that stay, those of them that a new object is given, and those that change. */
  kept?: Field[];
  carried?: Field[];
  overwritten?: Field[];
  removed?: Loss[];
  warnings?: string[];
  /** Whether kubectl had applied the old object. */
  applied?: boolean;
  /** The deletion of the old object, unless that has begun already. */
  removal?: Plan;
}

export interface ReplacePlan extends Pick<Plan, 'impact' | 'objects' | 'refusals' | 'warnings' | 'unverified'> {
  intents: Intent[];
}

const AT_ONCE = 8;

/** `seen` is for the message, should the server turn the manifest down. */
async function judge(kube: Kube, wanted: DesiredObject, seen: { kept: Field[] }): Promise<Intent> {
  const { address, manifest, rescued = [] } = wanted;
  const live = await readWhole(kube, address);
  if (!live) {
    await rehearseCreation(kube, address, withCarried(address, manifest, rescued));
    return { ...wanted, action: 'create', carried: rescued, kept: rescued };
  }
  const old = toLive(address.type, live);
  const { kept, overwritten, carried } = ownershipOf(address, manifest, live);
  seen.kept = kept.filter(({ manager }) => manager !== undefined);
  const found = { ...wanted, old, live, overwritten, applied: wasApplied(address.type, live) };
  if (isTerminating(old)) {
    await rehearseCreation(kube, address, withCarried(address, manifest, carried), live);
    return { ...(await asSuccessor(kube, found)), action: 'recreate', why: 'it is already being deleted' };
  }
  const assessment = await assess(kube, address, manifest, live);
  if (assessment.need === 'recreate') {
    const why = `the server will not change ${listSome(assessment.fields, 3)}`;
    return { ...(await asSuccessor(kube, found)), action: 'recreate', why };
  }
  // What Kubernetes' own controllers write would be named for every workload.
  if (assessment.need === 'nothing') return { ...found, action: 'keep', kept: carried, overwritten: [] };
  const { result } = assessment;
  const losses = { removed: removedFields(live, result), warnings: warnOfAddresses(address, live, result) };
  return { ...found, ...losses, action: 'update', kept: carried };
}

/** What a new object inherits from the live one, and what it does not. */
async function asSuccessor<Found extends Omit<Intent, 'action'>>(kube: Kube, found: Found): Promise<Found> {
  const { address, manifest, live } = found;
  if (!live) return found;
  const { carried } = ownershipOf(address, manifest, live);
  const body = withCarried(address, manifest, carried);
  const removed = removedFields(live, await previewCreation(kube, address, body, live));
  return { ...found, carried, kept: carried, removed, warnings: warnOfAddresses(address, live, body) };
}

/** Whether the server lacks the namespace or the kind, and the same files bring it. */
function needsEarlierObject({ address }: DesiredObject, desired: readonly DesiredObject[], error: unknown): boolean {
  const has = (name: string | undefined, test: (other: DesiredObject['address']) => boolean): boolean =>
    desired.some((other) => other.address.name === name && test(other.address));
  if (classify(error).class === 'done') return has(address.namespace, isNamespace);
  return isWaiting(error, 'kind-not-served') && has(resourceName(address.type), (other) => is(other, TYPES.crd));
}

function forbidden(message: string): Refusal {
  return { guard: 'caller-forbidden', message };
}

/** The dry runs are the caller's own, so they also prove that the caller could make each write. */
async function intend(kube: Kube, wanted: DesiredObject, desired: readonly DesiredObject[]): Promise<Intent | Refusal> {
  const { address, manifest, where } = wanted;
  const subject = `${where}: ${describe(address)}`;
  const isSecret = is(address, TYPES.secret);
  const seen: { kept: Field[] } = { kept: [] };
  let trouble = 'was turned down';
  try {
    const intent = await untilUnraced(() => judge(kube, wanted, seen));
    trouble = 'reaches the worker inside a temporary Secret, which was turned down';
    if (isSecret && intent.action !== 'keep')
      await stageManifest(kube, stagingAddress(address), bundle(manifest, intent.carried), { dryRun: true });
    return intent;
  } catch (error) {
    if (needsEarlierObject(wanted, desired, error)) {
      if (isSecret)
        throw new UsageError(`${subject} reaches the worker through its own namespace. Create that namespace first.`);
      if (!(await callerMay(kube, { verb: 'create', type: address.type, namespace: address.namespace })))
        return forbidden(`You may not create ${describe(address)}`);
      return { ...wanted, action: 'create', why: 'it can be validated only once its namespace and kind exist' };
    }
    if (obstacleOf(error) === 'forbidden' && / cannot \w+ resource /.test(messageOf(error)))
      return forbidden(`You may not replace ${describe(address)}: ${messageOf(error)}`);
    if (isWaiting(error, 'kind-not-served'))
      throw new UsageError(`${subject}: the cluster does not serve this kind as ${apiVersionOf(address.type)}.`);
    if (obstacleOf(error) === 'invalid' && trouble === 'was turned down') trouble = 'is invalid';
    if (classify(error).class === 'transient') trouble = 'could not be validated';
    const others = listSome(seen.kept.map(describeField), 5);
    const hint = trouble === 'is invalid' && others ? ` It was tried with what other managers own: ${others}.` : '';
    throw new UsageError(
      `${subject} ${trouble}: ${describeRejection(error).replace(/\.$/, '')}.${hint} Nothing was changed.`,
    );
  }
}

async function warningsFor(
  cluster: Cluster,
  { address, old, removal, warnings = [] }: Intent,
  cascade: Removal['cascade'],
): Promise<string[]> {
  if (!old || !removal) return warnings;
  const owner = old.owners.find(({ controller }) => controller);
  const orphaned = `What ${describe(address)} owns stays. The new object adopts only what its selector matches.`;
  return [
    ...warnings,
    ...(await warnOfDeletion(cluster, old, removal.objects)),
    ...(owner ? [`${owner.kind} ${owner.name} controls ${describe(address)}, and may create it again first.`] : []),
    ...(cascade === 'orphan' ? [orphaned] : []),
    ...removal.warnings,
  ];
}

/** Validates every manifest and guards every deletion. Changes nothing. */
export async function planReplacements(
  cluster: Cluster,
  desired: readonly DesiredObject[],
  terms: Omit<Removal, 'old'>,
  releases?: readonly string[],
): Promise<ReplacePlan> {
  const { kube, discovery } = cluster;
  const judged = await pLimit(AT_ONCE).map(desired, (wanted) => intend(kube, wanted, desired));
  const intents = judged.filter((one) => 'action' in one);
  const refusals = judged.filter((one) => 'guard' in one);
  for (const intent of intents) {
    const { action, old } = intent;
    if (action !== 'recreate' || !old) continue;
    if (isTerminating(old)) {
      refusals.push(...(await checkMayRelease(kube, [old], releases)));
      continue;
    }
    intent.removal = await planRemoval(kube, discovery, { ...terms, old });
    refusals.push(...intent.removal.refusals, ...(await checkCallerRights(kube, intent.removal, releases)));
  }

  const removals = intents.flatMap(({ removal }) => removal ?? []);
  const objects = removals.flatMap((removal) => removal.objects);
  // What goes along with another object would be lost if its own turn came first.
  const cascade = new Set(objects.filter(({ via }) => via !== 'target').map(({ uid }) => uid));
  const goesAlong = ({ old }: Intent): boolean => cascade.has(old?.uid ?? '');
  const followers = await pLimit(AT_ONCE).map(intents.filter(goesAlong), async (one): Promise<Intent> =>
    one.removal
      ? one
      : { ...(await asSuccessor(kube, one)), action: 'create', why: 'it goes along with another object' },
  );
  const ordered = [...intents.filter((one) => !goesAlong(one)), ...followers];
  const doomed = new Set(objects.map(({ uid }) => uid));
  for (const intent of ordered) refusals.push(...(await checkIntent(cluster, intent, doomed, terms)));
  const warnings = await pLimit(AT_ONCE).map(ordered, (intent) => warningsFor(cluster, intent, terms.cascade));
  return {
    intents: ordered,
    objects,
    impact: joinImpacts(removals.map(({ impact }) => impact)),
    refusals: uniqueBy(refusals, ({ message }) => message),
    warnings: unique(warnings.flat()),
    unverified: removals.flatMap(({ unverified }) => unverified),
  };
}
