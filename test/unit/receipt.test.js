import { newReport, outcomeOf, recordUnverified } from '../../dist/model/report/report.js';

const WHY = 'no permission to read';
const readFailure = (...resources) => ({ what: resources.join(), why: WHY, namespace: 'shop', resources });
const doubt = (what) => ({ what, why: WHY });

function receiptWith(...entries) {
  const { receipt } = newReport('id', {}, 'plan', 1);
  for (const entry of entries) recordUnverified(receipt, [entry]);
  return receipt;
}

test.each([
  ['two things with one reason', [doubt('a'), doubt('b'), doubt('a')], [doubt('a'), doubt('b')]],
  [
    'two lists that differ',
    [readFailure('pods', 'secrets'), readFailure('widgets')],
    [readFailure('pods', 'secrets'), readFailure('widgets')],
  ],
  [
    'the fullest of the same read failure',
    [readFailure('pods'), readFailure('pods', 'secrets'), readFailure('secrets')],
    [readFailure('pods', 'secrets')],
  ],
])('a receipt keeps as unverified %s', (_, entries, kept) => {
  expect(receiptWith(...entries).unverified).toEqual(kept);
});

test('skipping what cannot be read is not clean', () => {
  const receipt = receiptWith();
  receipt.counts.unverified = 1;
  receipt.decisions.push({ action: 'skip' });
  expect(outcomeOf(receipt, {})).toBe('incomplete');
});
