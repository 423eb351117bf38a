import type { InjectedSinks } from '@temporalio/worker';
import { waitingPlans } from '../../model/execution/decisions.js';
import type { LifecycleEvent, Occurrence } from '../../model/monitoring/events.js';
import { hashOf } from '../../model/plan/digest.js';
import type { Report } from '../../model/report/report.js';
import type { LifecycleSinks } from '../../workflows/runtime/publishing.js';
import type { Logger } from '../logging.js';

/** Hears what happens to teardowns. The workflow's task completes only when every observer has settled. */
export interface Observer {
  occurred(occurrence: Occurrence): void | Promise<void>;
  dropped?(teardownId: string, why: string): void;
}

const MOST_REMEMBERED = 10_000;

/** What sets an event apart from the others of its teardown. */
function identityOf(event: LifecycleEvent, report: Report): unknown {
  if (event.name === 'blocked')
    return event.causes.includes('approval-needed') ? waitingPlans(report)[0] : event.causes.toSorted();
  return event.name === 'released' ? event.total : report.outcome;
}

export function createSinks(observers: readonly Observer[]): InjectedSinks<LifecycleSinks> {
  // Replay calls no sink, but a task that the server turns down runs again, as when a signal overtakes the end.
  const heard = new Set<string>();
  return {
    lifecycle: {
      announce: {
        async fn({ firstExecutionRunId, workflowType: type }, event, report) {
          const key = hashOf([firstExecutionRunId, event.name, identityOf(event, report)]).slice(0, 16);
          if (heard.has(key)) return;
          const [oldest] = heard.add(key);
          if (oldest && heard.size > MOST_REMEMBERED) heard.delete(oldest);
          const occurrence = { event, report, type, key, at: new Date().toISOString() };
          await Promise.all(observers.map(async (observer) => observer.occurred(occurrence)));
        },
      },
      dropped: {
        fn(_, teardownId, why) {
          for (const observer of observers) observer.dropped?.(teardownId, why);
        },
      },
    },
  };
}

/** The line "teardown finished" is the record that outlasts the history, so no log level drops it. */
export function logEvents(log: Logger): Observer {
  const record = log.level === 'silent' ? log : log.child({}, { level: 'info' });
  return {
    occurred({ event, report, type, key }) {
      const { id: workflowId, cluster, target, trigger, rule, outcome } = report;
      const about = { workflowId, type, cluster, target, trigger, rule, key };
      if (event.name === 'blocked') {
        const detail = report.blockers.find(({ cause }) => event.causes.includes(cause))?.message;
        log.warn({ ...about, causes: event.causes, detail }, 'teardown blocked');
      } else if (event.name === 'released') {
        log.warn({ ...about, count: event.count }, 'forced a release');
      } else {
        const { plan, note, refusals, replacements, receipt } = report;
        const durationSeconds = event.durationMs / 1000;
        record.info(
          { ...about, outcome, durationSeconds, plan, note, refusals, replacements, receipt },
          'teardown finished',
        );
      }
    },
    dropped(workflowId, error) {
      log.error({ workflowId, error }, 'gave up on a notification');
    },
  };
}
