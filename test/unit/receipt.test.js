import { newReport, outcomeOf, recordUnverified } from '../../dist/model/report.js';

const WHY = 'no permission to read';
const gap = (...resources) => ({ what: resources.join(), why: WHY, namespace: 'shop', resources });
const doubt = (what) => ({ what, why: WHY });

function receiptWith(...entries) {
  const { receipt } = newReport('id', {}, 'plan', 1);
  for (const entry of entries) recordUnverified(receipt, [entry]);
  return receipt;
}

test.each([
  ['two things with one reason', [doubt('a'), doubt('b'), doubt('a')], [doubt('a'), doubt('b')]],
  ['two lists that differ', [gap('pods', 'secrets'), gap('widgets')], [gap('pods', 'secrets'), gap('widgets')]],
  ['the fullest of the same gap', [gap('pods'), gap('pods', 'secrets'), gap('secrets')], [gap('pods', 'secrets')]],
])('a receipt keeps as unverified %s', (_, entries, kept) => {
  expect(receiptWith(...entries).unverified).toEqual(kept);
});

test('skipping what cannot be read is not clean', () => {
  const receipt = receiptWith();
  receipt.counts.unverified = 1;
  receipt.decisions.push({ action: 'skip' });
  expect(outcomeOf(receipt, false)).toBe('incomplete');
});
