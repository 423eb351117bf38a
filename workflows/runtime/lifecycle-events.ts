import { proxySinks, type Sinks } from '@temporalio/workflow';
import { takeNews, type Told, type LifecycleEvent } from '../../model/monitoring/events.js';
import type { Report } from '../../model/report/report.js';

/** A sink adds nothing to the history, and is not called on replay. */
export interface LifecycleSinks extends Sinks {
  lifecycle: {
    announce(event: LifecycleEvent, report: Report): void;
    /** A notice about that teardown has been given up on. */
    dropped(teardownId: string, why: string): void;
  };
}

export const { lifecycle } = proxySinks<LifecycleSinks>();

/** Tells the worker what is new in the report. */
export function announce(state: { report: Report; requestedAt: number; told?: Told }): void {
  state.told ??= { causes: [], released: 0 };
  for (const event of takeNews(state.told, state.report, Date.now() - state.requestedAt))
    // A sink is called after the workflow has run on, by when the report may have changed.
    lifecycle.announce(event, JSON.parse(JSON.stringify(state.report)) as Report);
}
