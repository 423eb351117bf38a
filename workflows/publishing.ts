import { setCurrentDetails, upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import { renderDetails } from '../model/dashboard.js';
import { searchPairsOf } from '../model/protocol.js';
import { MEMO_KEY, type Report } from '../model/report.js';

/** Shows a report in the Web UI, in the search attributes and in the memo, which can be read without a worker. */
export function createPublisher(report: Report, onChange: () => void): () => void {
  // Writing an unregistered attribute would wedge the workflow. One that the server accepted at the start is registered.
  const searchable = workflowInfo()
    .typedSearchAttributes.getAll()
    .some(({ key }) => key.name === 'TeardownCluster');
  let lastReport = '';
  let lastPairs = '';
  // A new run starts with no details, and may wait a long time before its report changes.
  setCurrentDetails(renderDetails(report));
  return () => {
    const serialised = JSON.stringify(report);
    if (serialised === lastReport) return;
    lastReport = serialised;
    upsertMemo({ [MEMO_KEY]: report });
    setCurrentDetails(renderDetails(report));
    const pairs = searchPairsOf(report);
    if (searchable && JSON.stringify(pairs) !== lastPairs) upsertSearchAttributes(pairs);
    lastPairs = JSON.stringify(pairs);
    onChange();
  };
}
