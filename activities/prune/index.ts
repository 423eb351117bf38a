import { activityInfo, ApplicationFailure, heartbeat } from '@temporalio/activity';
import { ApplicationFailureCategory } from '@temporalio/common';
import type { ObjectRef } from '../../model/kubernetes/objects.js';
import { checkObjectCount } from '../../model/plan/guards.js';
import type { SealedPlan } from '../../model/plan/plan.js';
import type { Findings, Progress, PruneJob, PrunePlan } from '../../model/prune/protocol.js';
import { attempt, callingWorkflow, confirmWanted } from '../attempt.js';
import type { Dependencies } from '../dependencies.js';
import { isWorkerStopping, withLastWords } from '../drain.js';
import { readDiscovery } from '../kubernetes/discovery.js';
import { confirmFinalizerRemains } from '../kubernetes/owning-finalizer.js';
import { createPlanStore } from '../temporal/pages.js';
import { createThrottleLog, type ThrottleLog } from '../throttle-log.js';
import { deletePlanned, troubleIn } from './delete.js';
import { draftTargets, findSpared, previewPrune, prunesObjects, sealPreview, sightOf } from './draft.js';
import { openProvider, type ProviderContext } from './providers.js';

export interface PruneActivities {
  /** With `unlessExcessive`, a plan that would need approval is dropped. So is one that a stopping worker has not finished. */
  planPrune(job: PruneJob, unlessExcessive: boolean, waiting?: Counts): Promise<PrunePlan | undefined>;
  /** The UIDs of planned Kubernetes objects that have to stay after all. With `quick`, the round looks for users itself. */
  recheckObjects(job: PruneJob, plan: SealedPlan, quick?: boolean): Promise<string[]>;
  /** An attempt that leaves work undone fails, except the last, which says how far all of them have come. */
  deleteResources(job: PruneJob, resources: ObjectRef[], progress: Progress, attempts: number): Promise<Deleted>;
}

/** Those of a plan that waits for approval. While they hold, it is not made again. */
type Counts = Pick<Findings, 'owned' | 'doomed' | 'keptCount'>;

interface Deleted {
  progress: Progress;
  interrupted: boolean;
}

export function createPruneActivities({ kube, temporal, guards, readSource }: Dependencies): PruneActivities {
  const plans = createPlanStore(temporal);
  const contextFor = async (signal: AbortSignal, throttling?: ThrottleLog): Promise<ProviderContext> => {
    const watched = throttling?.watch(kube) ?? kube;
    return { kube: watched, signal, readSource, discovery: await readDiscovery(watched) };
  };

  return {
    planPrune: (job, unlessExcessive, waiting) =>
      attempt(async (signal) => {
        const throttling = createThrottleLog();
        const previewing = contextFor(signal, throttling).then(async (context) => {
          const now = waiting && prunesObjects(job) && (await draftTargets(context, job)).findings;
          const isSame =
            now && now.owned === waiting.owned && now.doomed + now.keptCount === waiting.doomed + waiting.keptCount;
          return isSame ? undefined : previewPrune(context, job, { policy: guards });
        });
        const preview = await withLastWords(previewing, undefined).catch((error: unknown) => {
          if (!isWorkerStopping()) throw throttling.longest?.error ?? error;
        });
        // Listings that were cut short would look like groups that fail.
        if (!preview || (signal.aborted && isWorkerStopping())) return undefined;
        const { excess, partial, refusals } = preview.findings;
        // A rule may release its object over a plan that is refused or partial, so a 429 must not be the cause.
        if (job.trigger && throttling.longest && (partial || refusals.length > 0)) throw throttling.longest.error;
        // A plan can look small only because a group could not be listed, or sees too little.
        if (unlessExcessive && (excess !== undefined || partial)) return undefined;
        return sealPreview(temporal, callingWorkflow(), preview);
      }),

    recheckObjects: (job, plan, quick) =>
      attempt(async (signal) => {
        if (!prunesObjects(job)) throw ApplicationFailure.nonRetryable('The plan is not one of Kubernetes objects');
        const context = await contextFor(signal);
        return findSpared(context, job, await plans.objectsOf(plan), quick ? undefined : sightOf(context));
      }),

    deleteResources(job, resources, carried, attempts) {
      const progress = (activityInfo().heartbeatDetails as Progress | undefined) ?? carried;
      return attempt(async (signal) => {
        const [tooMany] = checkObjectCount(resources.length, guards.maxObjects);
        if (tooMany) return { progress: { ...progress, stopped: tooMany.message }, interrupted: false };
        const turn = { interrupted: false };
        const beforeDelete = async (): Promise<void> => {
          heartbeat(progress);
          signal.throwIfAborted();
          try {
            await confirmWanted(temporal);
            await confirmFinalizerRemains(kube, job.behind);
          } catch (error) {
            turn.interrupted = error instanceof ApplicationFailure;
            throw error;
          }
        };
        const throttling = createThrottleLog(progress);
        const deleting = contextFor(signal, throttling).then((context) => {
          // Planning leaves a cloud's 429s out, so that one throttled group stops no other group's deletes.
          const provider = openProvider(job.provider, { ...context, onFailure: throttling.note });
          return deletePlanned({ provider, mandate: job, progress, beforeDelete }, resources);
        });
        await withLastWords(deleting, undefined);
        // A cancelled attempt returns too, since the receipt has to learn what it did.
        const interrupted = turn.interrupted || signal.aborted;
        const message = troubleIn(progress);
        if (message === undefined || interrupted || activityInfo().attempt >= attempts)
          return { progress, interrupted };
        throw ApplicationFailure.create({
          message,
          type: 'prune-failing',
          nextRetryDelay: throttling.longest?.pauseMs,
          category: ApplicationFailureCategory.BENIGN,
        });
      }, progress);
    },
  };
}
