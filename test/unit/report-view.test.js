import { newReport } from '../../dist/model/report/report.js';
import { describeReport } from '../../dist/starters/cli/views/report.js';

test('a receipt writes all its counts alike', () => {
  const report = { ...newReport('id', { target: 'namespace/big' }, '', 50_000), outcome: 'clean' };
  report.receipt.counts.deleted = 50_000;
  expect(describeReport(report)).toEqual(['clean: namespace/big. 50,000 of 50,000 objects deleted.']);
});
