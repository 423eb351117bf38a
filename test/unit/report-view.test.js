import { newReport } from '../../dist/model/report/report.js';
import { describeBriefly, describeReport } from '../../dist/starters/cli/views/report.js';

const held = (name, finalizer) => ({
  cause: 'finalizer-pending',
  object: { kind: 'Widget', namespace: 'shop', name },
  finalizer,
  message: `${name} waits.`,
  evidence: [],
  next: [],
});

test('live progress explains one object for each finalizer, and only names the others', () => {
  const lines = describeBriefly([held('a', 'x/one'), held('b', 'x/one'), held('c', 'x/two')], 7);
  expect(lines.filter((line) => line.endsWith('waits.'))).toEqual([
    'finalizer-pending: a waits.',
    'finalizer-pending: c waits.',
  ]);
  expect(lines.slice(-2)).toEqual(['  finalizer-pending: Widget shop/b (x/one)', '  and 7 more blockers']);
});

test('a receipt writes all its counts alike', () => {
  const report = { ...newReport('id', { target: 'namespace/big' }, '', 50_000), outcome: 'clean' };
  report.receipt.counts.deleted = 50_000;
  expect(describeReport(report)).toEqual(['clean: namespace/big. 50,000 of 50,000 objects deleted.']);
});
