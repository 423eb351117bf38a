import { summary, testAcrossRuns } from '../support/reports.js';
import { sweepOf } from '../support/requests.js';
import { start } from '../support/temporal.js';

const zombies = ['a', 'b', 'c'];
const markedBy = (flow) => flow.callsOf('spareZombies').flatMap(({ args }) => args[1].map(({ name }) => name));

test.concurrent('zombieSweep: it ends clean when there are none', async () => {
  const flow = await start('zombieSweep', sweepOf());
  expect(summary(await flow.result())).toEqual({ outcome: 'clean' });
  expect(flow.callsOf('deleteZombies')).toEqual([]);
});

test.concurrent('zombieSweep: it deletes only what was confirmed, and its rounds only watch', async () => {
  const flow = await start('zombieSweep', sweepOf({ cap: 1, confirmed: ['b'] }), { zombies });
  expect(summary(await flow.result())).toEqual({ outcome: 'clean', planned: 1, deleted: 1 });
  expect(flow.world.deleted).toEqual(['b']);
  expect(flow.callsOf('deleteWave').map(({ args }) => args[0].options.observeOnly)).toEqual([true]);
});

test.concurrent('zombieSweep: more than the cap wait, and the approval covers only those that were found', async () => {
  const flow = await start('zombieSweep', sweepOf({ cap: 2 }), { zombies });
  const { plan, blockers } = await flow.blockedBy('approval-needed');
  expect(blockers[0].related.map(({ name }) => name)).toEqual(zombies);
  expect(flow.world.deleted).toEqual([]);
  flow.world.zombies.push('d');
  await flow.signal('approve', { plan });
  expect(summary(await flow.result())).toEqual({ outcome: 'clean', planned: 3, deleted: 3, decisions: ['approve'] });
});

test.concurrent('zombieSweep: an abort marks the zombies for later sweeps to leave out', async () => {
  const flow = await start('zombieSweep', sweepOf({ cap: 2 }), { zombies });
  await flow.blockedBy('approval-needed');
  await flow.signal('abort');
  expect(summary(await flow.result())).toMatchObject({
    outcome: 'incomplete',
    planned: 3,
    left: 3,
    leftovers: zombies,
  });
  expect(markedBy(flow)).toEqual(zombies);
});

test.concurrent('zombieSweep: an abort during the deletes leaves their fate open', async () => {
  const flow = await start('zombieSweep', sweepOf(), { zombies, hanging: ['deleteZombies'], down: ['spareZombies'] });
  await flow.called('deleteZombies');
  await flow.signal('abort');
  const report = await flow.result();
  expect(summary(report)).toMatchObject({ outcome: 'incomplete', planned: 3, unverified: 3 });
  expect(report.receipt.unverified).toMatchObject([{ why: 'spareZombies is down' }]);
});

testAcrossRuns(
  'zombieSweep: a refused delete counts as left, and a zombie that was spared does not',
  async (timing) => {
    const flow = await start('zombieSweep', sweepOf(), { zombies, failing: ['a'], spared: ['b'], timing });
    const counts = { planned: 2, deleted: 1, left: 1 };
    expect(summary(await flow.result())).toEqual({ outcome: 'incomplete', ...counts, leftovers: ['a', 'b'] });
    return flow;
  },
);

for (const activity of ['findZombies', 'deleteZombies']) {
  test.concurrent(`zombieSweep: an outage of ${activity} blocks it until a retry`, async () => {
    const flow = await start('zombieSweep', sweepOf(), { zombies, down: [activity] });
    await flow.blockedBy('api-unavailable');
    flow.world.down = [];
    await flow.signal('retry');
    expect(summary(await flow.result())).toEqual({ outcome: 'clean', planned: 3, deleted: 3, decisions: ['retry'] });
  });
}
