import { completeEntries, findMissing, resourceEntries } from '../../dist/model/report/record-entries.js';
import { followTrail } from '../../dist/model/report/record-trail.js';
import { newReport } from '../../dist/model/report/report.js';

const flavor = (name) => ({ apiVersion: 'neutron/v2.0', kind: 'Flavor', name, uid: name });
const planOf = (...names) => ({ work: { resources: names.map(flavor) } });

function reportWith(outcome, planned, receipt) {
  const report = newReport('id', {}, '', planned);
  return { ...report, outcome, receipt: { ...report.receipt, ...receipt } };
}

function fatesOf(report, runs) {
  const { batches } = followTrail(runs);
  const entries = batches.flatMap(({ resources, progress }) => resourceEntries(report, resources, progress));
  return completeEntries(report, entries).map(({ name, fate }) => `${name} ${fate}`);
}

test("a cloud's resources have the fates that their last round of deletes gave them", () => {
  const resources = ['a', 'b', 'c', 'd'].map(flavor);
  const round = (fates) => ({ name: 'deleteResources', args: [{}, resources], result: { progress: { fates } } });
  const last = { a: { is: 'deleted' }, b: { is: 'kept', why: 'in use' }, c: { is: 'lost', why: 'unlisted' } };
  const runs = [
    { args: [{ confirmed: { work: { resources } } }], activities: [round({ a: { is: 'sent', why: 'no answer' } })] },
    { args: [{}, {}], activities: [round(last)] },
  ];
  expect(fatesOf(reportWith('incomplete', 4), runs)).toEqual(['a deleted', 'b left', 'c unverified', 'd left']);
});

test('only the latest plan that waits for approval is listed, even from an earlier run', () => {
  const planned = (...names) => ({ name: 'planPrune', args: [{}], result: planOf(...names) });
  const first = { args: [{}], activities: [planned('old'), planned('new')] };
  const continued = { args: [{}, { pruning: { plan: planOf('new') } }], activities: [] };
  for (const runs of [[first], [first, continued], [continued]])
    expect(fatesOf(reportWith('blocked', 1), runs)).toEqual(['new pending']);
});

test.each([
  ['expired runs', reportWith('clean', 1), ['its earlier runs'], /expired: Temporal no longer has its earlier runs/],
  ['changes that were only counted', reportWith('clean', 3), [], /^2 of 3 objects are not listed/],
  [
    'releases that the receipt only counted',
    reportWith('forced', 1, { decisions: [{ action: 'release', uids: ['a'], count: 3 }] }),
    [],
    /which objects got 2 releases/,
  ],
])('the record owns up to %s', (_, report, expired, sentence) => {
  expect(findMissing(report, [{ ...flavor('a'), fate: 'deleted' }], expired)).toEqual([
    expect.stringMatching(sentence),
  ]);
});
