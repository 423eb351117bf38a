import { summary, testAcrossRuns, testBothWays } from '../support/reports.js';
import { FINALIZER, replaceOf } from '../support/requests.js';
import { start } from '../support/temporal.js';

const TWO = replaceOf({ a: 'recreate', b: 'recreate' });
const removals = { a: [['a'], ['a-pod']], b: [['b'], ['b-pod']] };
const statesOf = ({ replacements }) => replacements.map(({ state }) => state);

test.concurrent('replace: objects take their turns in order, and only a recreation deletes', async () => {
  const flow = await start('replace', replaceOf({ a: 'update', b: 'recreate', c: 'create' }));
  const report = await flow.result();
  expect(summary(report)).toEqual({ outcome: 'clean', planned: 1, deleted: 1 });
  expect(statesOf(report)).toEqual(['updated', 'recreated', 'created']);
  expect(flow.world).toMatchObject({ deleted: ['b'], written: ['a', 'b', 'c'] });
});

testBothWays('replace: counts, leftovers and decisions add up over two deletions', async (timing) => {
  const flow = await start('replace', TWO, { removals, held: ['a-pod', 'b'], recreated: ['b-pod'], timing });
  await flow.blockedBy('finalizer-pending', 'a-pod');
  await flow.signal('skip');
  await flow.blockedBy('finalizer-pending', 'b');
  await flow.signal('release', { finalizer: FINALIZER });
  const report = await flow.result();
  expect(summary(report)).toEqual({
    outcome: 'incomplete',
    ...{ planned: 4, deleted: 2, replaced: 1, left: 1, released: 1 },
    leftovers: ['a-pod'],
    decisions: ['skip', 'release'],
  });
  expect(statesOf(report)).toEqual(['recreated', 'recreated']);
  return flow;
});

testAcrossRuns('replace: an abort in the second deletion keeps the first, and says what is missing', async (timing) => {
  const input = replaceOf({ a: 'recreate', b: 'recreate', c: 'update' });
  const flow = await start('replace', input, { removals, held: ['b-pod'], timing });
  await flow.blockedBy('finalizer-pending');
  await flow.signal('abort');
  const report = await flow.result();
  const counts = { planned: 4, deleted: 3, left: 1 };
  expect(summary(report)).toEqual({
    outcome: 'incomplete',
    ...counts,
    leftovers: ['b', 'c', 'b-pod'],
    decisions: ['abort'],
  });
  expect(statesOf(report)).toEqual(['recreated', 'missing', 'left']);
  expect(flow.world.written).toEqual(['a']);
  return flow;
});

test.concurrent('replace: the counts still add up when the second deletion cannot be verified', async () => {
  const flow = await start('replace', TWO, { removals, held: ['b'] });
  await flow.blockedBy('finalizer-pending');
  flow.world.down = ['verifyPlan', 'readHolder'];
  await flow.signal('abort');
  const report = await flow.result();
  const { planned, deleted, replaced, left, unverified } = report.receipt.counts;
  expect([planned, deleted + replaced + left + unverified]).toEqual([4, 4]);
  expect(unverified).toBeGreaterThanOrEqual(2);
  expect(statesOf(report)).toEqual(['recreated', 'unknown']);
});

test.concurrent('replace: an old object that is skipped gets no successor, and the next has its turn', async () => {
  const flow = await start('replace', TWO, { held: ['a'] });
  await flow.blockedBy('finalizer-pending');
  await flow.signal('skip');
  const report = await flow.result();
  expect(summary(report)).toEqual({
    outcome: 'incomplete',
    planned: 2,
    deleted: 1,
    left: 1,
    leftovers: ['a'],
    decisions: ['skip'],
  });
  expect(flow.world.written).toEqual(['b']);
});

test.concurrent('replace: a guard on a later object stops the first from being touched', async () => {
  const flow = await start('replace', TWO, { protected: ['b'] });
  expect((await flow.result()).outcome).toBe('refused');
  expect(flow.world).toMatchObject({ deleted: [], written: [] });
});

test.concurrent('replace: a rejected manifest deletes nothing, and can be skipped', async () => {
  const flow = await start('replace', TWO, { rejected: ['a'] });
  await flow.blockedBy('manifest-rejected');
  await flow.signal('skip');
  const report = await flow.result();
  expect([report.outcome, ...statesOf(report)]).toEqual(['incomplete', 'left', 'recreated']);
  expect(flow.world.deleted).toEqual(['b']);
});

test.concurrent('replace: an outage between the delete and the create is sat out', async () => {
  const flow = await start('replace', replaceOf({ a: 'recreate' }), { hanging: ['verifyPlan'] });
  await flow.called('verifyPlan');
  Object.assign(flow.world, { hanging: [], down: ['writeReplacement'] });
  expect(statesOf(await flow.blockedBy('api-unavailable'))).toEqual(['creating']);
  flow.world.down = [];
  await flow.signal('retry');
  expect(summary(await flow.result())).toEqual({ outcome: 'clean', planned: 1, deleted: 1, decisions: ['retry'] });
  expect(flow.world.written).toEqual(['a']);
});

test.concurrent('replace: an update that got no answer before an abort is unknown', async () => {
  const flow = await start('replace', replaceOf({ a: 'update' }), { down: ['writeReplacement'] });
  await flow.blockedBy('api-unavailable');
  await flow.signal('abort');
  expect(statesOf(await flow.result())).toEqual(['unknown']);
});

test.concurrent('replace: an object that a later turn took along is reported as missing', async () => {
  const flow = await start('replace', TWO, { held: ['b'] });
  await flow.blockedBy('finalizer-pending');
  Object.assign(flow.world, { written: [], held: [] });
  await flow.signal('retry');
  const report = await flow.result();
  expect([report.outcome, ...statesOf(report)]).toEqual(['incomplete', 'missing', 'recreated']);
});

test.concurrent('replace: rollouts are awaited once all is written, and one that is skipped is not ready', async () => {
  const input = replaceOf({ a: 'update', b: 'update' }, { waitReady: true });
  const flow = await start('replace', input, { unready: ['a'] });
  await flow.blockedBy('not-ready', 'a');
  expect(flow.world.written).toEqual(['a', 'b']);
  await flow.signal('skip');
  expect(await flow.result()).toMatchObject({
    outcome: 'incomplete',
    replacements: [{ ready: false }, { ready: true }],
  });
});

test.concurrent('replace: a stored manifest that cannot be removed is a leftover', async () => {
  const flow = await start('replace', replaceOf({ a: 'update' }, { staged: true }), { down: ['discardManifests'] });
  expect(summary(await flow.result())).toEqual({ outcome: 'incomplete', leftovers: ['copy-of-a'] });
});
