import { activityInfo, ApplicationFailure } from '@temporalio/activity';
import { ApplicationFailureCategory } from '@temporalio/common';
import type { Gateway } from '../../clients/aws/gateway.js';
import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import { postEvent } from '../../clients/kubernetes/write.js';
import { sealPlan } from '../../clients/temporal/start.js';
import type { Blocker } from '../../model/diagnosis/blockers.js';
import { toBlocker } from '../../model/diagnosis/remedies.js';
import { messageOf } from '../../model/errors.js';
import { findTypes, UnknownKindError, type Discovery } from '../../model/kubernetes/discovery.js';
import { classify } from '../../model/kubernetes/failures.js';
import { refOf } from '../../model/kubernetes/objects.js';
import type { SealedPlan } from '../../model/plan/plan.js';
import type { Plan } from '../../model/plan/planner.js';
import type { Cleanup, CleanupOf } from '../../model/rules/cleanups.js';
import { abortMark, addedMark } from '../../model/rules/marks.js';
import { noteCutShort, type CleanupJob, type CleanupResult, type Tally } from '../../model/rules/protocol.js';
import { isByNameAlone, jobName, type Trigger, type TriggerEnd } from '../../model/rules/triggers.js';
import { SECOND } from '../../model/text/duration.js';
import { clip } from '../../model/text/text.js';
import { attempt, callingWorkflow, callingWorkflowId, confirmWanted } from '../attempt.js';
import { findPayerHolds } from '../aws/accounts.js';
import { cleanAccount } from '../aws/cleanup.js';
import type { Dependencies } from '../dependencies.js';
import { isWorkerStopping, withLastWords } from '../drain.js';
import { diagnoseRefusal } from '../kubernetes/diagnosis/admission.js';
import { createInspector } from '../kubernetes/diagnosis/inspector.js';
import { atServedVersion, readDiscovery, readPinned, UnservedKindError } from '../kubernetes/discovery.js';
import { annotate, removeFinalizer, setCondition } from '../kubernetes/edit.js';
import { findNamesake } from '../kubernetes/owning-finalizer.js';
import { createThrottleLog } from '../throttle-log.js';
import { createContext, holdIfUnserved, TriggerChanged, triggerIn, type CleanupContext } from './context.js';
import { planDependants } from './dependants.js';
import { unbindNamespaces } from './namespace-binding.js';
import { detachPolicies } from './policy-attachment.js';

export type RuleRelease = { released: true } | { found: Trigger | TriggerEnd } | { blocker: Blocker };

export interface CleanupActivities {
  /** With `beforeDependants`, it also says when a namesake has made their label ambiguous. */
  readTrigger(job: CleanupJob, beforeDependants?: boolean): Promise<Trigger | TriggerEnd | 'namesake'>;
  /** One attempt. It fails, with its tally as the details, if anything is still to do. `plan` is for the workflow to run. */
  runCleanup(job: CleanupJob, tally: Tally): Promise<CleanupResult & { plan?: SealedPlan; handedOver?: true }>;
  releaseForRule(job: CleanupJob, forced: boolean): Promise<RuleRelease>;
  announceBlocked(job: CleanupJob, message: string, condition?: string): Promise<void>;
  markAborted(job: CleanupJob): Promise<void>;
}

const DISCOVERY_FRESH_MS = 10 * SECOND;

/** Planning would fail too, and a rule may release over that. */
async function checkKindsToPrune(context: CleanupContext, { provider }: CleanupOf<'prune'>): Promise<void> {
  const discovery = await context.discovery();
  const kinds = provider.type === 'kubernetes' ? provider.kinds.flatMap((words) => words.split(',')) : [provider.kind];
  for (const kind of kinds) {
    try {
      findTypes(discovery, kind);
    } catch (error) {
      throw error instanceof UnknownKindError ? new UnservedKindError(error.message) : error;
    }
  }
}

interface Cleaner<Settings extends Cleanup> {
  /** One attempt. A plan that it returns is for the workflow to run. */
  clean(context: CleanupContext, cleanup: Settings, aws: Gateway): Promise<Plan | undefined> | Promise<void>;
  /** What goes with the finalizer when an object opts out. */
  optOutAnnotations?(cleanup: Settings): string[] | undefined;
  /** Its tally learns things before its first write, which a heartbeat has to carry. */
  learnsBeforeWriting?: true;
}

const CLEANERS: { [Type in Cleanup['type']]: Cleaner<CleanupOf<Type>> } = {
  'policy-attachment': { clean: detachPolicies, optOutAnnotations: (cleanup) => cleanup.operatorAnnotations },
  'namespace-binding': { clean: unbindNamespaces },
  dependants: { clean: planDependants },
  prune: { clean: checkKindsToPrune },
  workflow: { clean: () => Promise.resolve() },
  'aws-account': { clean: (context, cleanup, aws) => cleanAccount(context, aws, cleanup), learnsBeforeWriting: true },
};

const cleanerOf = ({ rule }: CleanupJob): Cleaner<Cleanup> => CLEANERS[rule.cleanup.type];

export function createCleanupActivities({
  kube,
  temporal,
  aws,
  guards,
  mappings,
  temporalFlags,
}: Dependencies): CleanupActivities {
  // A burst of cleanups shares one discovery.
  let known: { discovery: Discovery; at: number } | undefined;
  async function discovery(fresh = false): Promise<Discovery> {
    if (fresh || !known || Date.now() - known.at > DISCOVERY_FRESH_MS)
      known = { discovery: await readDiscovery(kube), at: Date.now() };
    return known.discovery;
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
        { kube, job: served, tally, signal, discovery, throttling, guards: { ...guards, overrideKeep: false } },
        confirm,
      );
      tally.sawFinalizer = true;
      if (isFirst) await tell(job, 'Normal', 'CleanupStarted', `cleaning up in teardown ${callingWorkflowId()}`);
      const plan = await cleanerOf(job).clean(context, job.rule.cleanup, aws);
      if (plan) return { found, tally, plan: await sealPlan(temporal, callingWorkflow(), plan) };
    } catch (error) {
      if (error instanceof TriggerChanged) return { found: error.found, tally };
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
    const operators = trigger === 'opted-out' ? (cleanerOf(job).optOutAnnotations?.(cleanup) ?? []) : [];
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
      const inspector = createInspector(kube, await discovery(), mappings);
      const refusal = { obstacle: failure.obstacle, message: messageOf(error) };
      const finding = await diagnoseRefusal(inspector, 'patch', toLive(object.type, last.raw), refusal);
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
      // Until the first write, `confirm` stands in for a cancellation.
      let beatsQuickly = cleanerOf(job).learnsBeforeWriting ?? false;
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
