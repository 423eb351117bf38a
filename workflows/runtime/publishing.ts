import {
  proxySinks,
  setCurrentDetails,
  upsertMemo,
  upsertSearchAttributes,
  workflowInfo,
  type Sinks,
} from '@temporalio/workflow';
import { withoutPlainSignals, type LocalMode } from '../../model/execution/local-mode.js';
import { searchPairsOf } from '../../model/execution/protocol.js';
import { takeNews, type Told, type LifecycleEvent } from '../../model/monitoring/events.js';
import { renderDetails } from '../../model/report/dashboard.js';
import { MEMO_KEY, type Report } from '../../model/report/report.js';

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

/** Shows a report in the Web UI, in the search attributes and in the memo, which can be read without a worker. */
export function createPublisher(report: Report, onChange: () => void): () => void {
  // Writing an unregistered attribute would wedge the workflow. One that the server accepted at the start is registered.
  const searchable = workflowInfo()
    .typedSearchAttributes.getAll()
    .some(({ key }) => key.name === 'TeardownCluster');
  const { localMode } = workflowInfo() as { localMode?: LocalMode };
  const shown = (): Report => (localMode ? withoutPlainSignals(report) : report);
  let lastReport = '';
  let lastPairs = '';
  // A new run starts with no details, and may wait a long time before its report changes.
  setCurrentDetails(renderDetails(shown(), localMode));
  return () => {
    const serialised = JSON.stringify(report);
    if (serialised === lastReport) return;
    lastReport = serialised;
    upsertMemo({ [MEMO_KEY]: shown() });
    setCurrentDetails(renderDetails(shown(), localMode));
    const pairs = searchPairsOf(report);
    if (searchable && JSON.stringify(pairs) !== lastPairs) upsertSearchAttributes(pairs);
    lastPairs = JSON.stringify(pairs);
    onChange();
  };
}
