import { activityInfo, ApplicationFailure } from '@temporalio/activity';
import { ApplicationFailureCategory } from '@temporalio/common';
import type { Gateway } from '../../clients/aws/gateway.js';
import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import { postEvent } from '../../clients/kubernetes/writing.js';
import { sealPlan } from '../../clients/temporal/starting.js';
import type { Blocker } from '../../model/blockers.js';
import { findTypes, UnknownKindError, type Catalog } from '../../model/catalog.js';
import { SECOND } from '../../model/duration.js';
import { messageOf } from '../../model/errors.js';
import { classify } from '../../model/failures.js';
import { refOf } from '../../model/objects.js';
import type { SealedPlan } from '../../model/plan.js';
import type { Plan } from '../../model/planner.js';
import { toBlocker } from '../../model/remedies.js';
import type { CleanupOf } from '../../model/rules/cleanups.js';
import { abortMark, addedMark } from '../../model/rules/marks.js';
import { noteCutShort, type CleanupJob, type CleanupResult, type Tally } from '../../model/rules/protocol.js';
import { isByNameAlone, jobName, type Lapse, type Trigger } from '../../model/rules/triggers.js';
import { clip } from '../../model/text.js';
import { findPayerHolds } from '../aws/accounts.js';
import { cleanAccount } from '../aws/cleanup.js';
import { attempt, callingWorkflowId, confirmWanted } from '../attempt.js';
import type { Dependencies } from '../dependencies.js';
import { isWorkerStopping, withLastWords } from '../draining.js';
import { findNamesake } from '../kubernetes/behind.js';
import { readCatalog } from '../kubernetes/catalog.js';
import { createInspector } from '../kubernetes/diagnosis/inspector.js';
import { diagnoseRefusedRelease } from '../kubernetes/diagnosis/release.js';
import { annotate } from '../kubernetes/editing.js';
import { removeFinalizer } from '../kubernetes/releasing.js';
import { atServedVersion, readPinned, UnservedKindError } from '../kubernetes/served.js';
import { createThrottleLog } from '../throttle-log.js';
import { setCondition } from './conditions.js';
import { createContext, holdIfUnserved, Lapsed, triggerIn, type CleanupContext } from './context.js';
import { planDependants } from './dependants.js';
import { unbindNamespaces } from './namespace-binding.js';
import { detachPolicies } from './policy-attachment.js';

export type RuleRelease = { released: true } | { found: Trigger | Lapse } | { blocker: Blocker };

export interface CleanupActivities {
  /** With `beforeDependants`, it also says when a namesake has made their label ambiguous. */
  readTrigger(job: CleanupJob, beforeDependants?: boolean): Promise<Trigger | Lapse | 'namesake'>;
  /** One attempt. It fails, with its tally as the details, if anything is still to do. `plan` is for the workflow to run. */
  runCleanup(job: CleanupJob, tally: Tally): Promise<CleanupResult & { plan?: SealedPlan; handedOver?: true }>;
  releaseForRule(job: CleanupJob, forced: boolean): Promise<RuleRelease>;
  announceBlocked(job: CleanupJob, message: string, condition?: string): Promise<void>;
  markAborted(job: CleanupJob): Promise<void>;
}

const CATALOG_FRESH_MS = 10 * SECOND;

/** Planning would fail too, and a rule may release over that. */
async function checkKindsToPrune(context: CleanupContext, { provider }: CleanupOf<'prune'>): Promise<void> {
  const catalog = await context.catalog();
  const kinds = provider.type === 'kubernetes' ? provider.kinds.flatMap((words) => words.split(',')) : [provider.kind];
  for (const kind of kinds) {
    try {
      findTypes(catalog, kind);
    } catch (error) {
      throw error instanceof UnknownKindError ? new UnservedKindError(error.message) : error;
    }
  }
}

function clean(context: CleanupContext, aws: Gateway): Promise<Plan | undefined> | Promise<void> {
  const { cleanup } = context.job.rule;
  switch (cleanup.type) {
    case 'policy-attachment':
      return detachPolicies(context, cleanup);
    case 'namespace-binding':
      return unbindNamespaces(context, cleanup);
    case 'dependants':
      return planDependants(context, cleanup);
    case 'aws-account':
      return cleanAccount(context, aws, cleanup);
    case 'prune':
      return checkKindsToPrune(context, cleanup);
    case 'workflow':
      return Promise.resolve();
  }
}

export function createCleanupActivities({
  kube,
  temporal,
  aws,
  guards,
  mappings,
  temporalFlags,
}: Dependencies): CleanupActivities {
  // A burst of cleanups shares one discovery.
  let known: { catalog: Catalog; at: number } | undefined;
  async function catalog(fresh = false): Promise<Catalog> {
    if (fresh || !known || Date.now() - known.at > CATALOG_FRESH_MS)
      known = { catalog: await readCatalog(kube), at: Date.now() };
    return known.catalog;
  }
  const tell = (
    { object, rule }: CleanupJob,
    type: 'Normal' | 'Warning',
    reason: string,
    message: string,
  ): Promise<void> => postEvent(kube, object, { type, reason, message: clip(`Rule ${rule.name}: ${message}`, 1000) });

  async function runCleanup(
    job: CleanupJob,
    tally: Tally,
    isFirst: boolean,
    signal: AbortSignal,
    confirm: () => Promise<void>,
  ): ReturnType<CleanupActivities['runCleanup']> {
    const throttling = createThrottleLog(tally);
    try {
      const read = await readPinned(kube, job.object);
      const found = triggerIn(job, read?.raw);
      if (!read || found !== job.trigger) return { found, tally };
      const served = { ...job, object: read.object };
      const context = createContext(
        { kube, job: served, tally, signal, catalog, throttling, guards: { ...guards, overrideKeep: false } },
        confirm,
      );
      tally.sawFinalizer = true;
      if (isFirst) await tell(job, 'Normal', 'CleanupStarted', `cleaning up in teardown ${callingWorkflowId()}`);
      const plan = await clean(context, aws);
      if (plan)
        return {
          found,
          tally,
          plan: await sealPlan(temporal, { id: callingWorkflowId(), taskQueue: activityInfo().taskQueue }, plan),
        };
    } catch (error) {
      if (error instanceof Lapsed) return { found: error.found, tally };
      if (!isWorkerStopping() && (signal.aborted || error instanceof ApplicationFailure)) throw error;
      known = undefined;
      throttling.note(error);
      holdIfUnserved(tally, error);
      tally.failures++;
      tally.failed.push({ object: refOf(job.object), why: `its cleanup could not go on: ${messageOf(error)}` });
    }
    if (tally.failures === 0) return { found: job.trigger, tally };
    // A failure would use up one of the rule's attempts, and after the last some rules release.
    if (isWorkerStopping()) return { found: job.trigger, tally, handedOver: true };
    // Whatever the error, it is the rule's retry policy that says how often to try.
    const message = tally.failed[0]?.why;
    tally.failedAttempt = activityInfo().attempt;
    throw ApplicationFailure.create({
      message,
      type: 'cleanup-failing',
      details: [tally],
      nonRetryable: tally.verdict?.final,
      nextRetryDelay: throttling.longest?.pauseMs,
      category: ApplicationFailureCategory.BENIGN,
    });
  }

  async function releaseForRule(job: CleanupJob, forced: boolean): Promise<RuleRelease> {
    const { rule, object, trigger } = job;
    const { cleanup, finalizer } = rule;
    const operators =
      cleanup.type === 'policy-attachment' && trigger === 'opted-out' ? (cleanup.operatorAnnotations ?? []) : [];
    // A person's decision was made on an earlier report, and the list of payers may have changed since.
    if (forced && (await findPayerHolds(kube, [rule], finalizer, [object])).size > 0) return { found: trigger };
    const last: { raw?: RawObject } = {};
    try {
      const released = await removeFinalizer(kube, object, finalizer, {
        annotations: [addedMark(rule.name), ...operators],
        onlyIf(raw) {
          last.raw = raw;
          return triggerIn(job, raw) === trigger;
        },
      });
      const seen = triggerIn(job, last.raw);
      const found = seen === trigger ? 'released' : seen;
      // On a retry, the release may have been our own, with its reply lost.
      if (!released && (found !== 'released' || activityInfo().attempt === 1)) return { found };
    } catch (error) {
      const failure = classify(error);
      if (failure.class !== 'permanent' || !last.raw) throw error;
      const finding = await diagnoseRefusedRelease(
        createInspector(kube, await catalog(), mappings),
        toLive(object.type, last.raw),
        failure.obstacle,
        messageOf(error),
      );
      return { blocker: toBlocker(finding, { teardownId: callingWorkflowId(), temporalFlags }) };
    }
    if (forced)
      await tell(job, 'Warning', 'CleanupForced', `released ${finalizer} although its cleanup did not finish`);
    else await tell(job, 'Normal', 'CleanupFinished', `cleaned up, and released ${finalizer}`);
    return { released: true };
  }

  return {
    readTrigger: (job, beforeDependants) =>
      attempt(async () => {
        const read = await readPinned(kube, job.object);
        const found = triggerIn(job, read?.raw);
        const mayBeAmbiguous = beforeDependants && found === job.trigger && isByNameAlone(job.rule, job.object);
        return read && mayBeAmbiguous && (await findNamesake(kube, read.object)) ? 'namesake' : found;
      }),
    runCleanup(job, carried) {
      const earlier = (activityInfo().heartbeatDetails as Tally | undefined) ?? {
        ...carried,
        probed: undefined,
        sawFinalizer: undefined,
        throttled: undefined,
        failedAttempt: undefined,
      };
      const isFirst = activityInfo().attempt === 1 && earlier.failures + earlier.deleted + earlier.changed === 0;
      const verdict = earlier.known === 'payer' ? ({ release: 'never' } as const) : undefined;
      const tally = { ...earlier, failed: [], failures: 0, verdict, failedAttempt: undefined };
      if (activityInfo().attempt > 1 && earlier.failedAttempt !== activityInfo().attempt - 1) noteCutShort(tally);
      // Until the first write, `confirm` stands in for a cancellation. An account's tally learns things before that.
      let beatsQuickly = job.rule.cleanup.type === 'aws-account';
      const confirm = async (): Promise<void> => {
        await confirmWanted(temporal);
        beatsQuickly = true;
      };
      const soFar = { found: job.trigger, tally, handedOver: true } as const;
      return attempt(
        (signal) => withLastWords(runCleanup(job, tally, isFirst, signal, confirm), soFar),
        tally,
        () => beatsQuickly,
      );
    },
    // A release is never cancelled.
    releaseForRule: (job, forced) =>
      attempt(
        () => releaseForRule(job, forced),
        undefined,
        () => false,
      ),
    announceBlocked: (job, message, type) =>
      attempt(async () => {
        if (activityInfo().attempt === 1)
          await tell(job, 'Warning', 'CleanupBlocked', `${message} See teardown status ${callingWorkflowId()}`);
        if (type === undefined) return;
        const condition = { type, status: 'True', reason: type, message };
        await atServedVersion(kube, job.object, (object) => setCondition(kube, object, condition));
      }),
    markAborted: (job) =>
      attempt(async () => {
        const mark = { [abortMark(jobName(job.rule, job.trigger))]: new Date().toISOString() };
        await atServedVersion(kube, job.object, (object) => annotate(kube, object, mark));
        await tell(job, 'Warning', 'CleanupAborted', `the cleanup was given up, and ${job.rule.finalizer} stays`);
      }),
  };
}
