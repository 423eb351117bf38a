import { activityInfo, ApplicationFailure } from '@temporalio/activity';
import { unlessNotFound } from '../clients/temporal/connection.js';
import { settleCloud } from '../model/cluster/drain.js';
import { uniqueByUid } from '../model/collections.js';
import { messageOf } from '../model/errors.js';
import { isReleasable } from '../model/execution/decisions.js';
import { fullReadAt } from '../model/execution/full-reads.js';
import type { FullRead, RoundRequest, RoundResult, WatchResult } from '../model/execution/rounds.js';
import { leftoverOf } from '../model/impact/remnants.js';
import { isAccessDenied } from '../model/kubernetes/failures.js';
import { pin, type LiveObject, type ObjectIdentity } from '../model/kubernetes/objects.js';
import type { GuardPolicy, Refusal } from '../model/plan/guards.js';
import type { PlannedObject, PlanOptions, SealedPlan } from '../model/plan/plan.js';
import { MEMO_KEY, MOST_LISTED, type Report } from '../model/report/report.js';
import { SECOND } from '../model/text/duration.js';
import { attempt, callingWorkflowId, confirmWanted, interruption, waiting } from './attempt.js';
import { findPayerHolds } from './aws/accounts.js';
import type { Dependencies } from './dependencies.js';
import { checkPlanned } from './kubernetes/check-plan.js';
import { followAll } from './kubernetes/diagnosis/chain.js';
import { createInspector } from './kubernetes/diagnosis/inspector.js';
import { hasHadItsTime } from './kubernetes/diagnosis/lane.js';
import { forceDeletePod, releaseEach, removeFinalizer, type ReleaseResult } from './kubernetes/edit.js';
import { isolateFailures } from './kubernetes/isolate-failures.js';
import { findKept } from './kubernetes/keep-data.js';
import { readLanes } from './kubernetes/lanes.js';
import { confirmFinalizerRemains } from './kubernetes/owning-finalizer.js';
import { runRound, type HeartbeatDetails } from './kubernetes/round.js';
import { openSight, type Sight } from './kubernetes/sight.js';
import {
  markLeftovers,
  verifyPlan,
  verifyRemnants,
  type Verification,
  type VerifyRequest,
} from './kubernetes/verify.js';
import { waitUntilGone, type WaitRequest } from './kubernetes/wait.js';
import { isRecheckCurrent } from './prune/draft.js';
import { BROKEN_PLAN, createPlanStore } from './temporal/pages.js';

interface Checked {
  refusals: Refusal[];
  fullRead?: FullRead;
  /** The resources in which it found anything. */
  kinds?: string[];
}

export interface TeardownActivities {
  checkPlan(plan: SealedPlan, options: PlanOptions): Promise<Checked & { temporalFlags: string[]; backsUp?: true }>;
  deleteWave(request: RoundRequest): Promise<RoundResult>;
  waitUntilGone(request: WaitRequest): Promise<WatchResult[]>;
  /** The objects that a finalizer blocks, for when a report had no room for them all. */
  findHeld(request: RoundRequest, finalizer: string, deletedBy: string): Promise<ObjectIdentity[]>;
  releaseFinalizer(finalizer: string, objects: ObjectIdentity[]): Promise<ReleaseResult>;
  forceDeletePods(pods: ObjectIdentity[]): Promise<ReleaseResult>;
  verifyPlan(plan: SealedPlan, request: VerifyRequest): Promise<Verification & { fates?: string }>;
  isPlanOpen(teardownId: string, plan: string): Promise<boolean>;
}

const MOST_HELD = 1000;
const ISOLATE_FROM_ATTEMPT = 3;
/** A first round that follows the check this closely goes by the same reading. */
const HAND_OVER_MS = 2 * SECOND;

export function createTeardownActivities({
  kube,
  temporal,
  aws,
  guards,
  accountRules,
  mappings,
  readSource,
  temporalFlags,
  backupDirectory,
}: Dependencies): TeardownActivities {
  const plans = createPlanStore(temporal);
  const policyFor = ({ overrideKeep, expiring, spareData, cascade }: PlanOptions): GuardPolicy => ({
    ...guards,
    overrideKeep,
    expiring,
    spareData,
    recreating: cascade?.uid,
  });

  const justChecked = new Map<string, Sight>();
  const runKey = ({ digest }: SealedPlan): string => `${activityInfo().workflowExecution?.runId ?? ''} ${digest}`;

  async function check(plan: SealedPlan, options: PlanOptions): Promise<Checked> {
    if (options.observeOnly) return { refusals: [] };
    const planned = await plans.objectsOf(plan);
    if (!(await plans.isIntact(plan)))
      return { refusals: [{ guard: 'unsealed', message: 'The plan expired before it was sealed' }] };
    const startedAt = Date.now();
    const { reader, discovery } = await openSight(kube);
    const refusals = await checkPlanned({ reader, discovery }, planned, policyFor(options), options);
    const key = runKey(plan);
    // Volumes are switched in between.
    if (!options.keepData) justChecked.set(key, { reader, discovery });
    setTimeout(() => justChecked.delete(key), HAND_OVER_MS).unref();
    return { refusals, fullRead: fullReadAt(startedAt, Date.now()), kinds: reader.kindsFound() };
  }

  /** A retry cannot tell a release by its lost predecessor from one by the controller, and must not claim "clean". */
  async function releaseOwningUp(
    ...[objects, signal, release]: Parameters<typeof releaseEach>
  ): Promise<ReleaseResult> {
    if (activityInfo().attempt === 1) return releaseEach(objects, signal, release);
    const result = await releaseEach(objects, signal, (object) =>
      release(object).catch((error: unknown) => {
        // Only a refused write shows that the predecessor's did not happen. A refused read has to be tried again.
        const isUnread = isAccessDenied(error) && !/cannot (patch|delete) resource/.test(messageOf(error));
        throw isUnread ? new Error(messageOf(error)) : error;
      }),
    );
    return { ...result, released: [...result.released, ...result.absent], absent: [] };
  }

  return {
    checkPlan: (plan, options) =>
      attempt(async () => {
        const { refusals, ...read } = await check(plan, options).catch((error: unknown): Checked => {
          if (error instanceof ApplicationFailure && error.type === BROKEN_PLAN)
            return { refusals: [{ guard: 'unsealed', message: error.message }] };
          throw error;
        });
        if (refusals.length > 0) await plans.close(plan);
        const backsUp = backupDirectory !== undefined && !options.noBackup && !options.observeOnly;
        return { refusals: refusals.slice(0, MOST_LISTED), ...read, temporalFlags, ...(backsUp && { backsUp }) };
      }),

    deleteWave(request) {
      const earlier = activityInfo().heartbeatDetails as HeartbeatDetails | undefined;
      const heartbeatDetails = { deleted: 0, accepted: [], takingAccess: [], ...earlier };
      const teardownId = callingWorkflowId();
      const checked = justChecked.get(runKey(request.plan));
      justChecked.delete(runKey(request.plan));
      const confirm = async (signal: AbortSignal, planned: readonly PlannedObject[], sight: Sight): Promise<void> => {
        if (!(await isRecheckCurrent({ kube, signal, readSource }, sight, request, planned)))
          throw interruption('What is desired has to be read again');
        await confirmWanted(temporal);
        await confirmFinalizerRemains(kube, request.options.behind);
      };
      return attempt(async (signal) => {
        const planned = await plans.objectsOf(request.plan);
        const context = {
          kube,
          mappings,
          signal,
          heartbeatDetails,
          confirm: (sight: Sight) => confirm(signal, planned, sight),
          policy: policyFor(request.options),
          audience: { teardownId, temporalFlags, behind: request.options.behind },
        };
        // Passing trouble is cheaper to retry. Lanes that are known to fail would only fail again.
        if (activityInfo().attempt < ISOLATE_FROM_ATTEMPT && !request.positions.some(({ failing }) => failing))
          return runRound({ ...context, checked }, request, planned);
        return isolateFailures(request.positions, (positions) =>
          runRound(context, { ...request, positions, unfinished: undefined, probes: undefined }, planned),
        );
      }, heartbeatDetails);
    },

    waitUntilGone: (request) => waiting((signal) => waitUntilGone(kube, request, signal)),

    findHeld: (request, finalizer, deletedBy) =>
      attempt(async () => {
        const { reader, discovery } = await openSight(kube);
        const { lanes, read, arrivals } = await readLanes(
          reader,
          discovery,
          request,
          await plans.objectsOf(request.plan),
          policyFor(request.options),
        );
        const findings = await followAll(
          createInspector(kube, discovery, mappings, read),
          lanes
            .flatMap(({ action }) => action.awaited)
            .filter((object) => hasHadItsTime(object, { ...arrivals, timing: request.timing })),
        );
        const held = findings
          .filter((finding) => isReleasable(finding, finalizer))
          .map(({ subject }): Partial<LiveObject> & ObjectIdentity => subject)
          .filter(({ deletedAt }) => deletedAt !== undefined && deletedAt <= deletedBy);
        return uniqueByUid(held).slice(0, MOST_HELD).map(pin);
      }),

    releaseFinalizer: (finalizer, objects) =>
      attempt(async (signal) => {
        const payers = await findPayerHolds(kube, accountRules, finalizer, objects, aws);
        const others = objects.filter((object) => !payers.has(object));
        const result = await releaseOwningUp(others, signal, (object) => removeFinalizer(kube, object, finalizer));
        return { ...result, refused: [...payers.values(), ...result.refused].slice(0, MOST_LISTED) };
      }),

    forceDeletePods: (pods) => attempt((signal) => releaseOwningUp(pods, signal, (pod) => forceDeletePod(kube, pod))),

    verifyPlan: (plan, request) =>
      attempt(async (signal) => {
        const planned = await plans.objectsOf(plan);
        const { verification, fates } = await verifyPlan(kube, planned, request);
        // The receipt matters more than the marks. A watcher adds them itself while the history lasts.
        await markLeftovers(
          kube,
          planned.filter((_, index) => fates[index] === 'left' && !request.unmarked),
          signal,
        ).catch(() => undefined);
        const gone = new Set(planned.filter((_, index) => fates[index] !== 'left').map(({ uid }) => uid));
        const { remnants: expected = [] } = plan;
        const remnants = await verifyRemnants(kube, expected, gone).catch(() => expected.map(leftoverOf));
        const cloud = request.cloud && settleCloud(request.cloud, gone, request.released ?? []);
        const kept = request.keepData && (await findKept(kube, callingWorkflowId()));
        return { ...verification, remnants, cloud, kept, fates: await plans.close(plan, fates) };
      }),

    isPlanOpen: (teardownId, plan) =>
      attempt(async () => {
        const found = await unlessNotFound(temporal.workflow.getHandle(teardownId).describe());
        return found?.status.name === 'RUNNING' && (found.memo?.[MEMO_KEY] as Report | undefined)?.plan === plan;
      }),
  };
}
