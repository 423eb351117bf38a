import { ARRIVALS_DIGEST } from '../support/fakes.js';
import { QUICK_RECHECKS, summary, testAcrossRuns, testBothWays } from '../support/reports.js';
import { FINALIZER, teardownOf, uidOf } from '../support/requests.js';
import { start } from '../support/temporal.js';

const TWO_WAVES = teardownOf([['a'], ['b']]);
const BOTH = { planned: 2, deleted: 2 };

test.concurrent('teardown: the receipt holds what verification found, and what planning could not read', async () => {
  const unverified = [{ what: 'gadgets', why: 'forbidden' }];
  const input = {
    ...teardownOf([
      ['a', 'b'],
      ['c', 'd'],
    ]),
    unverified,
  };
  const flow = await start('teardown', input, { recreated: ['b'], surviving: ['c'], unreadable: ['d'] });
  const report = await flow.result();
  const counts = { planned: 4, deleted: 1, replaced: 1, left: 1, unverified: 1 };
  expect(summary(report)).toEqual({ outcome: 'incomplete', ...counts, leftovers: ['c'] });
  expect(report).toMatchObject({ fates: 'drlu', progress: [], waves: [{ number: 1 }, { number: 2 }] });
  expect(report.receipt).toMatchObject({
    replaced: [{ name: 'b' }],
    unverified: [{ what: 'gadgets' }, { what: 'that d is gone' }],
  });
});

test.concurrent('teardown: a skipped object that cannot be read makes it incomplete', async () => {
  const flow = await start('teardown', TWO_WAVES, { held: ['a'], unreadable: ['a'] });
  await flow.blockedBy('finalizer-pending');
  await flow.signal('skip');
  expect(summary(await flow.result())).toMatchObject({ outcome: 'incomplete', deleted: 1, unverified: 1 });
});

test.concurrent('teardown: a blocked lane holds up no other, and a recheck finds it free with no signal', async () => {
  const input = teardownOf([['a'], ['b']], [['x'], ['y']]);
  const flow = await start('teardown', input, { held: ['a', 'y'], timing: QUICK_RECHECKS });
  await flow.blockedBy('finalizer-pending', 'y');
  expect(flow.world.deleted).toEqual(['a', 'x', 'y']);
  flow.world.held = [];
  expect(summary(await flow.result())).toEqual({ outcome: 'clean', planned: 4, deleted: 4 });
});

test.concurrent('teardown: a decision that names an object reaches no other', async () => {
  const flow = await start('teardown', teardownOf([['a', 'b']]), { held: ['a', 'b'] });
  await flow.blockedBy('finalizer-pending');
  await flow.decide('release', { finalizer: FINALIZER, uid: uidOf('a') });
  await flow.decide('skip', { uid: uidOf('b') });
  expect(summary(await flow.result())).toMatchObject({ outcome: 'incomplete', deleted: 1, left: 1, released: 1 });
  expect(flow.world.held).toEqual(['b']);
});

test.concurrent('teardown: messages that make no sense change nothing, and signals show as rejections', async () => {
  const flow = await start('teardown', TWO_WAVES, { held: ['a'] });
  const { plan } = await flow.blockedBy('finalizer-pending');
  await flow.signal('release', { finalizer: 'example.com/other' });
  await flow.signal('skip', { reason: '' });
  await flow.signal('approve', { plan });
  await flow.signal('force');
  await expect(flow.amend({ stuckAfterMs: 0 })).rejects.toMatchObject({ cause: { message: 'Not an amendment.' } });
  await expect(flow.amend({ releaseFinalizers: ['kubernetes.io/pvc-protection'] })).rejects.toThrow();
  await flow.signal('abort');
  const report = await flow.result();
  expect(report.rejections.map(({ signal }) => signal)).toEqual(['release', 'skip', 'approve', 'force']);
  expect(summary(report)).toMatchObject({ left: 2, decisions: ['abort'] });
});

test.concurrent('teardown: a release that gets no answer is never reported as clean', async () => {
  const flow = await start('teardown', TWO_WAVES, { held: ['a'], unanswered: ['releaseFinalizer'] });
  await flow.blockedBy('finalizer-pending');
  await flow.signal('release', { finalizer: FINALIZER });
  const report = await flow.result();
  expect(summary(report)).toEqual({ outcome: 'forced', ...BOTH, released: 1, decisions: ['release'] });
  expect(report.rejections).toMatchObject([{ why: expect.stringContaining('may have taken effect') }]);
});

test.concurrent('teardown: a release of what has gone by itself forces nothing, and says so', async () => {
  const flow = await start('teardown', TWO_WAVES, { held: ['a'] });
  await flow.blockedBy('finalizer-pending');
  flow.world.held = [];
  await flow.signal('release', { finalizer: FINALIZER });
  const report = await flow.result();
  expect(summary(report)).toEqual({ outcome: 'clean', ...BOTH });
  expect(report.rejections).toMatchObject([{ why: expect.stringContaining('Nothing was forced') }]);
});

test.concurrent('teardown: --release-finalizer waits for --stuck-after, which an amendment can shorten', async () => {
  const input = { ...TWO_WAVES, permits: [{ finalizer: FINALIZER, by: 'bob', at: '2026-01-01T00:00:00Z' }] };
  const flow = await start('teardown', input, {
    held: ['a'],
    hanging: ['waitUntilGone'],
    timing: { stuckAfterMs: 600_000 },
  });
  await flow.called('waitUntilGone');
  await flow.amend({});
  await flow.called('waitUntilGone', 2);
  expect(flow.callsOf('releaseFinalizer')).toEqual([]);
  await flow.amend({ stuckAfterMs: 1 });
  const report = await flow.result();
  expect(summary(report)).toEqual({ outcome: 'forced', ...BOTH, released: 1, decisions: ['release'] });
  expect(report.receipt.decisions[0].by).toBe('bob');
});

testAcrossRuns('teardown: amended options reach every later round, and a limit only falls', async (timing) => {
  const flow = await start('teardown', TWO_WAVES, { held: ['a'], timing });
  await flow.blockedBy('finalizer-pending');
  await flow.amend({ allowUnverified: true, maxObjects: 5 });
  await flow.amend({ maxObjects: 9 });
  flow.world.held = [];
  await flow.signal('retry');
  expect(summary(await flow.result()).decisions).toContain('allow-unverified');
  expect(flow.callsOf('deleteWave').at(-1).args[0].options).toMatchObject({ allowUnverified: true, maxObjects: 5 });
  return flow;
});

test.concurrent('teardown: an abort cancels the round in flight', async () => {
  const flow = await start('teardown', TWO_WAVES, { hanging: ['deleteWave'] });
  await flow.called('deleteWave');
  await flow.signal('abort');
  expect(summary(await flow.result())).toMatchObject({ outcome: 'incomplete', planned: 2, left: 2 });
  expect(flow.callsOf('deleteWave')).toHaveLength(1);
});

test.concurrent('teardown: nothing is deleted while the guards cannot be checked', async () => {
  const flow = await start('teardown', TWO_WAVES, { down: ['checkPlan'], timing: QUICK_RECHECKS });
  await flow.called('checkPlan', 2);
  expect(flow.callsOf('deleteWave')).toEqual([]);
  flow.world.down = [];
  expect(summary(await flow.result())).toEqual({ outcome: 'clean', ...BOTH });
});

test.concurrent('teardown: a request that asks for approval waits for it, and says why', async () => {
  const flow = await start('teardown', { ...TWO_WAVES, approval: 'it is above the cap' });
  const { plan, blockers } = await flow.blockedBy('approval-needed');
  expect(blockers[0].message).toContain('it is above the cap');
  expect(flow.world.deleted).toEqual([]);
  await flow.signal('approve', { plan });
  expect(summary(await flow.result())).toEqual({ outcome: 'clean', ...BOTH, decisions: ['approve'] });
});

testBothWays('teardown: an arrival is counted once, and goes only with an approval of its own', async (timing) => {
  const flow = await start('teardown', TWO_WAVES, { arrivals: ['late'], timing });
  const { plan } = await flow.blockedBy('approval-needed', 'late');
  expect(await flow.decide('approve', { plan })).toMatchObject({ accepted: false });
  expect(flow.world.deleted).toEqual([]);
  await flow.signal('approve', { plan: ARRIVALS_DIGEST });
  const report = await flow.result();
  expect(summary(report)).toEqual({ outcome: 'clean', ...BOTH, arrived: 1, decisions: ['approve'] });
  expect(report.receipt.decisions[0]).toMatchObject({ plan: ARRIVALS_DIGEST, count: 1 });
  expect(flow.world.deleted).toEqual(['a', 'late', 'b']);
  return flow;
});

test.concurrent('teardown: an amendment approves only the arrivals that it names', async () => {
  const flow = await start('teardown', TWO_WAVES, { arrivals: ['late', 'later'] });
  await flow.blockedBy('approval-needed', 'late');
  await flow.amend({ arrivals: [uidOf('late')] });
  await flow.blockedBy('approval-needed', 'later');
  await flow.signal('skip');
  expect(summary(await flow.result())).toMatchObject({ arrived: 2, decisions: ['allow-arrivals', 'skip'] });
  expect(flow.world.deleted).toEqual(['a', 'late', 'b']);
});
