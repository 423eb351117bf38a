import { annotate, editPinned } from '../../activities/kubernetes/edit.js';
import { toLive } from '../../clients/kubernetes/raw.js';
import { startWithReport } from '../../clients/temporal/start.js';
import { createScopeTest } from '../../model/config/watcher.js';
import { cleanupId } from '../../model/execution/ids.js';
import { CLEANUP_WORKFLOW, DEFAULT_TIMING } from '../../model/execution/protocol.js';
import { describe, isTerminating, pin, type LiveObject } from '../../model/kubernetes/objects.js';
import { newReport } from '../../model/report/report.js';
import { abortMark, addedMark, RESTART, wasAborted } from '../../model/rules/marks.js';
import type { CleanupRequest } from '../../model/rules/protocol.js';
import type { Rule } from '../../model/rules/rule.js';
import {
  isOptedIn,
  isTrigger,
  jobName,
  optInAnnotations,
  triggerOf,
  type Trigger,
} from '../../model/rules/triggers.js';
import type { WatchContext, WatchJob } from './job.js';
import { launch, onlySay, watchedSubject, withDeadline } from './launch.js';

type Step = Trigger | 'add-finalizer' | 'forget-abort';

export function createRuleJob(context: WatchContext, rule: Rule): WatchJob {
  const { kube, cluster, log } = context;
  const inScope = createScopeTest(rule);
  const annotations = optInAnnotations(rule);
  const optOutJob = jobName(rule, 'opted-out');

  function stepFor(object: LiveObject): Step | undefined {
    // A finalizer that we added is ours to release, even after the object has left the rule's selector.
    if (!inScope(object) && object.annotations[addedMark(rule.name)] === undefined) return undefined;
    const state = triggerOf(rule, object);
    if (isTrigger(state)) return wasAborted(object, jobName(rule, state)) ? undefined : state;
    if (isTerminating(object) || !isOptedIn(rule, object)) return undefined;
    // An abort concerns one opt-out. The next is a new one.
    if (wasAborted(object, optOutJob)) return 'forget-abort';
    return state === 'released' && rule.addFinalizer && inScope(object) ? 'add-finalizer' : undefined;
  }

  async function addFinalizer(object: LiveObject): Promise<void> {
    const about = { job: rule.name, object: describe(object), finalizer: rule.finalizer };
    if (onlySay(context, 'would add a finalizer', about)) return;
    const added = await editPinned(kube, object, (raw) => {
      const fresh = toLive(object.type, raw, annotations);
      if (stepFor(fresh) !== 'add-finalizer') return undefined;
      return {
        metadata: {
          finalizers: [...fresh.finalizers, rule.finalizer],
          annotations: { [addedMark(rule.name)]: rule.finalizer },
        },
      };
    });
    if (added) log.info(about, 'added a finalizer');
  }

  function startCleanup(object: LiveObject, trigger: Trigger): Promise<void> {
    const subject = { ...watchedSubject(context, object, trigger), rule: rule.name };
    return launch(context, {
      id: cleanupId(cluster, object, rule.finalizer),
      job: jobName(rule, trigger),
      objects: [object],
      sameJob: ({ report }) => report.trigger === trigger,
      start(temporal, destination) {
        const request: CleanupRequest = {
          rule,
          object: pin(object),
          trigger,
          subject,
          timing: DEFAULT_TIMING,
          temporalFlags: temporal.flags,
        };
        const summary = `Clean up after ${subject.target} (rule ${rule.name})`;
        const opening = { request, summary, report: newReport(destination.id, subject, '', 0) };
        return withDeadline(temporal, () => startWithReport(temporal.client, CLEANUP_WORKFLOW, destination, opening));
      },
    });
  }

  return {
    name: rule.name,
    scope: rule,
    annotations,
    batched: false,
    needOf(object) {
      const state = stepFor(object);
      return state && { state, at: 0 };
    },
    async act(objects) {
      for (const object of objects) {
        const step = stepFor(object);
        if (step === 'add-finalizer') await addFinalizer(object);
        else if (step === 'deleted' || step === 'opted-out') await startCleanup(object, step);
        else if (step && context.temporal) await annotate(kube, object, { [abortMark(optOutJob)]: RESTART });
      }
    },
  };
}
