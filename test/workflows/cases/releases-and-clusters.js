import { QUICK_RECHECKS, summary, testBothWays } from '../support/reports.js';
import { hookOf, teardownOf, uidOf } from '../support/requests.js';
import { start } from '../support/temporal.js';

const HOOKS = [hookOf('before', 'pre-delete', 'hook-succeeded'), hookOf('after', 'post-delete', 'hook-failed')];
const RELEASE = { ...teardownOf([['a'], ['record']]), last: [uidOf('record')], hooks: HOOKS };
const CLUSTER = {
  ...teardownOf([['a'], ['pool']]),
  last: [uidOf('pool')],
  drain: { spared: [], dnsCycleMs: 50, cloud: [] },
};

testBothWays('release: a failed hook runs again only on retry, and the record goes after it', async (timing) => {
  const flow = await start('teardown', RELEASE, { failing: ['after'], timing: { ...timing, ...QUICK_RECHECKS } });
  await flow.blockedBy('hook-failed', 'after');
  await flow.called('deleteHooks', 2);
  flow.world.failing = [];
  await flow.amend({});
  expect(flow.world).toMatchObject({ hooksRun: ['before', 'after'], deleted: ['before', 'a', 'after'] });
  await flow.signal('retry');
  expect(summary(await flow.result())).toMatchObject({ outcome: 'clean', deleted: 2, leftovers: ['after'] });
  expect(flow.world).toMatchObject({
    hooksRun: ['before', 'after', 'after'],
    deleted: ['before', 'a', 'after', 'record'],
  });
  return flow;
});

test.concurrent('release: a slow hook is reported, and an abort then deletes nothing and lists it', async () => {
  const flow = await start('teardown', RELEASE, { held: ['before'] });
  await flow.blockedBy('stalled', 'before');
  await flow.signal('abort');
  expect(summary(await flow.result())).toMatchObject({ outcome: 'incomplete', leftovers: ['a', 'record', 'before'] });
});

test.concurrent('release: after a skipped object, neither the last hooks run nor the record goes', async () => {
  const flow = await start('teardown', RELEASE, { held: ['a'] });
  await flow.blockedBy('finalizer-pending');
  await flow.signal('skip');
  expect(summary(await flow.result())).toMatchObject({ outcome: 'incomplete', leftovers: ['a', 'record'] });
  expect(flow.world.hooksRun).toEqual(['before']);
});

testBothWays('cluster: what came after planning makes it incomplete', async (timing) => {
  const flow = await start('teardown', CLUSTER, { leaks: ['late'], timing });
  const report = await flow.result();
  expect(summary(report)).toEqual({ outcome: 'incomplete', planned: 2, deleted: 2, leftovers: ['late'] });
  expect(report.receipt.changes).toMatchObject([{ action: 'suspended' }]);
  return flow;
});

test.concurrent('cluster: nothing is deleted while GitOps cannot be stopped', async () => {
  const flow = await start('teardown', CLUSTER, { down: ['stopGitOps'], failureType: 'forbidden' });
  await flow.blockedBy('forbidden');
  await flow.signal('abort');
  const { receipt } = await flow.result();
  expect([flow.world.deleted, receipt.unverified]).toMatchObject([
    [],
    [{ what: expect.stringContaining('suspended') }],
  ]);
});

for (const activity of /** @type {const} */ (['backUp', 'keepVolumes'])) {
  test.concurrent(`release: no hook runs and nothing is deleted while ${activity} fails`, async () => {
    const request = { ...RELEASE, options: { ...RELEASE.options, keepData: /** @type {const} */ (true) } };
    const flow = await start('teardown', request, { backsUp: true, down: [activity], failureType: 'forbidden' });
    await flow.blockedBy('forbidden');
    expect(flow.world).toMatchObject({ deleted: [], hooksRun: [] });
    flow.world.down = [];
    await flow.signal('retry');
    expect(await flow.result()).toMatchObject({ outcome: 'clean', receipt: { backups: ['/backups/widgets.yaml'] } });
  });
}
