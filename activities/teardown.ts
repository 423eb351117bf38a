import { activityInfo, ApplicationFailure } from '@temporalio/activity';
import { unlessNotFound } from '../clients/temporal/connection.js';
import { uniqueByUid } from '../model/collections.js';
import { messageOf } from '../model/errors.js';
import { isReleasable } from '../model/execution/decisions.js';
import type { RoundRequest, RoundResult, WatchResult } from '../model/execution/rounds.js';
import { isAccessDenied } from '../model/kubernetes/failures.js';
import { pin, type LiveObject, type ObjectIdentity } from '../model/kubernetes/objects.js';
import { cascadeOf } from '../model/kubernetes/snapshot.js';
import { lowestLimit, type GuardPolicy, type Refusal } from '../model/plan/guards.js';
import type { PlannedObject, PlanOptions, SealedPlan } from '../model/plan/plan.js';
import { checkScope } from '../model/plan/planner.js';
import { MEMO_KEY, MOST_LISTED, type Report } from '../model/report/report.js';
import { attempt, callingWorkflowId, confirmWanted, interruption, waiting } from './attempt.js';
import { findPayerHolds } from './aws/accounts.js';
import type { Dependencies } from './dependencies.js';
import { followAll } from './kubernetes/diagnosis/chain.js';
import { createInspector } from './kubernetes/diagnosis/inspector.js';
import { hasHadItsTime } from './kubernetes/diagnosis/lane.js';
import { readDiscovery } from './kubernetes/discovery.js';
import { forceDeletePod, releaseEach, removeFinalizer, type ReleaseResult } from './kubernetes/edit.js';
import { isolateFailures } from './kubernetes/isolate-failures.js';
import { readLanes } from './kubernetes/lanes.js';
import { confirmFinalizerRemains } from './kubernetes/owning-finalizer.js';
import { createReader } from './kubernetes/reader.js';
import { runRound, type HeartbeatDetails } from './kubernetes/round.js';
import { readSnapshot } from './kubernetes/snapshot.js';
import { markLeftovers, verifyPlan, type Verification, type VerifyRequest } from './kubernetes/verify.js';
import { waitUntilGone, type WaitRequest } from './kubernetes/wait.js';
import { isRecheckCurrent } from './prune/draft.js';
import { BROKEN_PLAN, createPlanStore } from './temporal/pages.js';

export interface TeardownActivities {
  checkPlan(plan: SealedPlan, options: PlanOptions): Promise<{ refusals: Refusal[]; temporalFlags: string[] }>;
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

export function createTeardownActivities({
  kube,
  temporal,
  aws,
  guards,
  accountRules,
  mappings,
  readSource,
  temporalFlags,
}: Dependencies): TeardownActivities {
  const plans = createPlanStore(temporal);
  const policyFor = ({ overrideKeep, expiring, spareData, cascade }: PlanOptions): GuardPolicy => ({
    ...guards,
    overrideKeep,
    expiring,
    spareData,
    recreating: cascade?.uid,
  });

  async function findRefusals(plan: SealedPlan, options: PlanOptions): Promise<Refusal[]> {
    if (options.observeOnly) return [];
    const planned = await plans.objectsOf(plan);
    if (!(await plans.isIntact(plan))) return [{ guard: 'unsealed', message: 'The plan expired before it was sealed' }];
    const { snapshot } = await readSnapshot(createReader(kube), await readDiscovery(kube), {
      around: planned,
      expected: planned,
      beyondNamespaces: true,
    });
    const scope = cascadeOf(
      planned.map(({ uid }) => uid),
      snapshot,
      'certain',
    );
    return checkScope(scope, snapshot, policyFor(options), {
      ...options,
      maxObjects: lowestLimit(options.maxObjects, guards.maxObjects),
    }).refusals;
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
        const refusals = await findRefusals(plan, options).catch((error: unknown): Refusal[] => {
          if (error instanceof ApplicationFailure && error.type === BROKEN_PLAN)
            return [{ guard: 'unsealed', message: error.message }];
          throw error;
        });
        if (refusals.length > 0) await plans.close(plan);
        return { refusals: refusals.slice(0, MOST_LISTED), temporalFlags };
      }),

    deleteWave(request) {
      const earlier = activityInfo().heartbeatDetails as HeartbeatDetails | undefined;
      const heartbeatDetails = { deleted: 0, accepted: [], takingAccess: [], ...earlier };
      const teardownId = callingWorkflowId();
      const confirm = async (signal: AbortSignal, planned: readonly PlannedObject[]): Promise<void> => {
        if (!(await isRecheckCurrent({ kube, signal, readSource }, request, planned)))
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
          confirm: () => confirm(signal, planned),
          policy: policyFor(request.options),
          audience: { teardownId, temporalFlags, behind: request.options.behind },
        };
        // Passing trouble is cheaper to retry. Lanes that are known to fail would only fail again.
        if (activityInfo().attempt < ISOLATE_FROM_ATTEMPT && !request.positions.some(({ failing }) => failing))
          return runRound(context, request, planned);
        return isolateFailures(request.positions, (positions) => runRound(context, { ...request, positions }, planned));
      }, heartbeatDetails);
    },

    waitUntilGone: (request) => waiting((signal) => waitUntilGone(kube, request, signal)),

    findHeld: (request, finalizer, deletedBy) =>
      attempt(async () => {
        const discovery = await readDiscovery(kube);
        const { lanes, read, arrivals } = await readLanes(
          createReader(kube),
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
        return { ...verification, fates: await plans.close(plan, fates) };
      }),

    isPlanOpen: (teardownId, plan) =>
      attempt(async () => {
        const found = await unlessNotFound(temporal.workflow.getHandle(teardownId).describe());
        return found?.status.name === 'RUNNING' && (found.memo?.[MEMO_KEY] as Report | undefined)?.plan === plan;
      }),
  };
}
