import { createWorld, prunePlanOf } from '../support/fakes.js';
import { QUICK_RECHECKS, summary, testAcrossRuns, TOO_LATE } from '../support/reports.js';
import { pruneOf } from '../support/requests.js';
import { start } from '../support/temporal.js';

const BOTH = { planned: 2, deleted: 2 };
const OBJECTS = { waves: [['a'], ['b']] };
const RESOURCES = { resources: ['a', 'b'] };
const excess = 'it is more than half';
const confirmed = (prune) => pruneOf(prunePlanOf({ ...createWorld(), prune }));

for (const [kind, prune] of Object.entries({ 'Kubernetes objects': OBJECTS, 'cloud resources': RESOURCES })) {
  testAcrossRuns(`prune of ${kind}: a plan over the threshold waits for approval`, async (timing) => {
    const flow = await start('prune', pruneOf(), { prune: { ...prune, excess }, timing });
    const { plan, blockers } = await flow.blockedBy('approval-needed');
    expect(blockers[0].message).toContain(excess);
    expect(flow.world.deleted).toEqual([]);
    await flow.signal('approve', { plan });
    expect(summary(await flow.result())).toEqual({ outcome: 'clean', ...BOTH, decisions: ['approve'] });
    return flow;
  });

  test.concurrent(`prune of ${kind}: an abort in place of the approval leaves everything`, async () => {
    const flow = await start('prune', pruneOf(), { prune: { ...prune, excess } });
    await flow.blockedBy('approval-needed');
    await flow.signal('abort');
    expect(summary(await flow.result())).toMatchObject({ outcome: 'incomplete', planned: 2, left: 2 });
    expect(flow.world.deleted).toEqual([]);
  });

  test.concurrent(`prune of ${kind}: what is desired again stays, which is no failure`, async () => {
    const flow = await start('prune', pruneOf(), { prune, spared: ['b'] });
    expect(summary(await flow.result())).toEqual({
      outcome: 'clean',
      planned: 2,
      deleted: 1,
      left: 1,
      leftovers: ['b'],
    });
    expect(flow.world.deleted).toEqual(['a']);
  });

  test.concurrent(
    `prune of ${kind}: a confirmed plan is the only one, even after a late start and a retry`,
    async () => {
      const flow = await start('prune', confirmed(prune), { timing: TOO_LATE });
      const { plan } = await flow.blockedBy('approval-needed');
      await flow.decide('retry');
      await flow.signal('approve', { plan });
      expect(summary(await flow.result())).toEqual({ outcome: 'clean', ...BOTH, decisions: ['retry', 'approve'] });
      expect(flow.callsOf('planPrune')).toEqual([]);
    },
  );

  test.concurrent(`prune of ${kind}: it is incomplete if not all that is owned could be listed`, async () => {
    const flow = await start('prune', pruneOf(), { prune: { ...prune, partial: true } });
    expect(summary(await flow.result())).toEqual({ outcome: 'incomplete', ...BOTH });
  });
}

test.concurrent('prune: it is refused when no plan can be made', async () => {
  const flow = await start('prune', pruneOf(), { down: ['planPrune'] });
  expect(await flow.result()).toMatchObject({ outcome: 'refused', refusals: [{ guard: 'unreadable-source' }] });
});

test.concurrent('prune: a plan with a refusal deletes nothing', async () => {
  const flow = await start('prune', pruneOf(), { prune: RESOURCES, protected: ['b'] });
  expect(await flow.result()).toMatchObject({ outcome: 'refused', blockers: [{ cause: 'protected' }] });
  expect(flow.world.deleted).toEqual([]);
});

test.concurrent('prune: a retry replaces the waiting plan, whose digest then approves nothing', async () => {
  const flow = await start('prune', pruneOf(), { prune: { ...RESOURCES, excess } });
  const { plan } = await flow.blockedBy('approval-needed');
  flow.world.prune.resources = ['a', 'b', 'c'];
  await flow.decide('retry');
  const second = await flow.blockedBy('approval-needed');
  expect(await flow.decide('approve', { plan })).toMatchObject({ accepted: false });
  await flow.signal('approve', { plan: second.plan });
  expect(summary(await flow.result())).toMatchObject({ outcome: 'clean', planned: 3, deleted: 3 });
});

test.concurrent('prune: it goes on by itself with a new plan once that needs no approval', async () => {
  const flow = await start('prune', pruneOf(), { prune: { ...RESOURCES, excess }, timing: QUICK_RECHECKS });
  await flow.called('planPrune', 2);
  flow.world.prune = { resources: ['b'] };
  expect(summary(await flow.result())).toEqual({ outcome: 'clean', planned: 1, deleted: 1 });
  expect(flow.world.deleted).toEqual(['b']);
});

test.concurrent('prune: the sources are read before each round, and nothing goes while that fails', async () => {
  const flow = await start('prune', pruneOf(), { prune: OBJECTS, held: ['a'] });
  await flow.blockedBy('finalizer-pending');
  Object.assign(flow.world, { down: ['recheckObjects'], held: [] });
  await flow.signal('retry');
  await flow.blockedBy('api-unavailable');
  Object.assign(flow.world, { down: [], spared: ['b'] });
  await flow.signal('retry');
  expect(summary(await flow.result())).toMatchObject({ outcome: 'clean', deleted: 1, leftovers: ['b'] });
  expect(flow.world.deleted).toEqual(['a']);
});

testAcrossRuns('prune: a cloud resource that will not go makes it incomplete', async (timing) => {
  const flow = await start('prune', pruneOf(), { prune: RESOURCES, failing: ['a'], timing });
  const report = await flow.result();
  expect(summary(report)).toEqual({ outcome: 'incomplete', planned: 2, deleted: 1, left: 1, leftovers: ['a'] });
  expect(report.receipt.changes).toMatchObject([{ action: 'deleted', object: { name: 'b' } }]);
  return flow;
});

test.concurrent('prune: deletes in a cloud that end with no answer are unverified', async () => {
  const flow = await start('prune', pruneOf(), { prune: RESOURCES, unanswered: ['deleteResources'] });
  expect(summary(await flow.result())).toEqual({ outcome: 'incomplete', planned: 2, unverified: 2 });
});

test.concurrent('prune: a cancellation stops the deletes in a cloud, and claims none of them', async () => {
  const flow = await start('prune', pruneOf(), { prune: RESOURCES, hanging: ['deleteResources'] });
  await flow.called('deleteResources');
  await flow.handle.cancel();
  expect(summary(await flow.result())).toEqual({
    outcome: 'incomplete',
    planned: 2,
    unverified: 2,
    decisions: ['abort'],
  });
});
