import { setCurrentDetails, upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import { renderDetails } from '../model/dashboard.js';
import { withoutPlainSignals, type LocalMode } from '../model/local-mode.js';
import { searchPairsOf } from '../model/protocol.js';
import { MEMO_KEY, type Report } from '../model/report.js';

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
