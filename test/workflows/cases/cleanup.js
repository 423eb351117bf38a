import { randomUUID } from 'node:crypto';
import { until } from '../../lab/until.js';
import { QUICK_RECHECKS, summary, testAcrossRuns, testBothWays } from '../support/reports.js';
import {
  accountRule,
  cleanupOf,
  DEPENDANTS,
  FINALIZER,
  PRUNE,
  ref,
  RULE_FINALIZER,
  userWorkflowOn,
} from '../support/requests.js';
import { QUEUE, start, takeUserWorkflow } from '../support/temporal.js';

/** For each release of the rule's finalizer, whether it was forced. */
const releasesOf = (flow) => flow.callsOf('releaseForRule').map(({ args: [, forced] }) => forced);

async function startFailing(facts, rule) {
  const flow = await start('cleanup', cleanupOf(rule), { failing: ['x'], ...facts });
  await flow.blockedBy('cleanup-failing');
  return flow;
}

testBothWays('cleanup: the finalizer stays while it fails, and goes after a retry that succeeds', async (timing) => {
  const flow = await startFailing({ timing });
  expect(flow.callsOf('runCleanup')).toHaveLength(2);
  expect(releasesOf(flow)).toEqual([]);
  flow.world.failing = [];
  await flow.signal('retry');
  expect(summary(await flow.result())).toEqual({ outcome: 'clean', decisions: ['retry'] });
  expect(releasesOf(flow)).toEqual([false]);
  return flow;
});

test.concurrent('cleanup: rechecks tell the object only once that it is blocked, and need no signal', async () => {
  const flow = await startFailing({ timing: QUICK_RECHECKS });
  await flow.called('runCleanup', 4);
  flow.world.failing = [];
  expect(summary(await flow.result())).toEqual({ outcome: 'clean' });
  expect(flow.callsOf('announceBlocked')).toHaveLength(1);
});

for (const action of ['release', 'skip']) {
  testAcrossRuns(`cleanup: a ${action} forces the finalizer off, and lists what may leak`, async (timing) => {
    const flow = await startFailing({ timing });
    await flow.signal(action, action === 'release' ? { finalizer: RULE_FINALIZER } : {});
    const report = await flow.result();
    expect(summary(report)).toEqual({
      outcome: 'forced',
      planned: 1,
      left: 1,
      released: 1,
      leftovers: ['x'],
      decisions: [action],
    });
    expect(report.receipt.decisions[0]).toMatchObject({ by: 'ann', finalizer: RULE_FINALIZER });
    expect(releasesOf(flow)).toEqual([true]);
    return flow;
  });
}

test.concurrent('cleanup: an abort cancels the attempt, keeps the finalizer and marks the object', async () => {
  const flow = await start('cleanup', cleanupOf(), { hanging: ['runCleanup'] });
  await flow.called('runCleanup');
  await flow.signal('abort');
  expect(summary(await flow.result())).toMatchObject({ outcome: 'incomplete', leftovers: ['owner'] });
  expect(releasesOf(flow)).toEqual([]);
  expect(flow.callsOf('markAborted')).toHaveLength(1);
});

test.concurrent('cleanup: a rule that says so releases when its retries have run out', async () => {
  const flow = await start('cleanup', cleanupOf({ onExhausted: 'release' }), { failing: ['x'] });
  expect(await flow.result()).toMatchObject({ outcome: 'forced', receipt: { decisions: [{ by: 'rule widgets' }] } });
});

test.concurrent('cleanup: such a rule does not release over attempts that were throttled', async () => {
  const flow = await startFailing({ down: ['runCleanup'], failureType: 'throttled' }, { onExhausted: 'release' });
  expect(releasesOf(flow)).toEqual([]);
  Object.assign(flow.world, { down: [], failing: [] });
  await flow.signal('retry');
  expect((await flow.result()).outcome).toBe('clean');
});

test.concurrent(
  'cleanup: an account is cleaned on the AWS queue, and nobody can release one that must stay',
  async () => {
    const flow = await startFailing({ verdict: { release: 'never' } }, { ...accountRule(1), onExhausted: 'release' });
    expect(await flow.decide('release', { finalizer: RULE_FINALIZER })).toMatchObject({ accepted: false });
    await flow.signal('skip');
    expect(summary(await flow.result())).toMatchObject({ outcome: 'incomplete', leftovers: ['owner', 'x'] });
    expect(releasesOf(flow)).toEqual([]);
    expect(flow.callsOf('runCleanup')[0].taskQueue).toBe(`${QUEUE}:aws`);
  },
);

test.concurrent('cleanup: a forced release that got no answer is still recorded as forced', async () => {
  const flow = await startFailing({ unanswered: ['releaseForRule'] });
  await flow.signal('skip');
  await flow.blockedBy('api-unavailable');
  flow.world.unanswered = [];
  await flow.signal('retry');
  expect(summary(await flow.result())).toMatchObject({ outcome: 'forced', released: 1, decisions: ['retry', 'skip'] });
});

test.concurrent('cleanup: an object that opts back in keeps its finalizer', async () => {
  const flow = await start('cleanup', { ...cleanupOf(), trigger: 'opted-out' }, { trigger: 'opted-in' });
  expect(await flow.result()).toMatchObject({ outcome: 'clean', note: expect.stringContaining('opted back in') });
  expect(releasesOf(flow)).toEqual([]);
});

test.concurrent('cleanup: an opt-out that becomes a deletion is cleaned up as one', async () => {
  const flow = await start('cleanup', { ...cleanupOf(), trigger: 'opted-out' });
  expect(await flow.result()).toMatchObject({ outcome: 'clean', trigger: 'deleted' });
  expect(flow.callsOf('runCleanup').map(({ args }) => args[0].trigger)).toEqual(['opted-out', 'deleted']);
});

test.concurrent('cleanup: it does nothing if the operator finishes within its head start', async () => {
  const flow = await start('cleanup', cleanupOf({ headStart: 600_000 }), { trigger: 'released' });
  expect(await flow.result()).toMatchObject({ outcome: 'clean', receipt: { unverified: [{ what: 'the cleanup' }] } });
  expect(flow.callsOf('runCleanup')).toEqual([]);
});

const WITH_DEPENDANTS = cleanupOf({ cleanup: DEPENDANTS });

testBothWays('cleanup of dependants: counts, leftovers and decisions add up over two passes', async (timing) => {
  const dependants = [[['a', 'b']], [['c'], ['d']]];
  const flow = await start('cleanup', WITH_DEPENDANTS, { dependants, held: ['a', 'd'], recreated: ['b'], timing });
  await flow.blockedBy('finalizer-pending', 'a');
  await flow.signal('release', { finalizer: FINALIZER });
  await flow.blockedBy('finalizer-pending', 'd');
  expect(releasesOf(flow)).toEqual([]);
  await flow.signal('skip');
  expect(summary(await flow.result())).toEqual({
    outcome: 'forced',
    ...{ planned: 4, deleted: 3, left: 1, released: 2 },
    leftovers: ['d'],
    decisions: ['release', 'skip', 'release'],
  });
  return flow;
});

test.concurrent(
  'cleanup of dependants: a pass that cannot be verified does not count the one before again',
  async () => {
    const flow = await start('cleanup', WITH_DEPENDANTS, { dependants: [[['a', 'b']], [['c']]], held: ['c'] });
    await flow.blockedBy('finalizer-pending');
    flow.world.down = ['verifyPlan'];
    await flow.signal('abort');
    expect(summary(await flow.result())).toMatchObject({ outcome: 'incomplete', deleted: 2 });
  },
);

test.concurrent('cleanup of dependants: it blocks when new ones keep coming, and a retry goes on', async () => {
  const flow = await start('cleanup', WITH_DEPENDANTS, { dependants: [[['a']], [['b']], [['c']], [['d']]] });
  await flow.blockedBy('cleanup-failing');
  expect(flow.world).toMatchObject({ deleted: ['a', 'b', 'c'], trigger: 'deleted' });
  await flow.signal('retry');
  expect(summary(await flow.result())).toEqual({ outcome: 'clean', planned: 4, deleted: 4, decisions: ['retry'] });
});

const WITH_PRUNE = cleanupOf({ cleanup: PRUNE });

testBothWays('cleanup by prune: cloud resources add up over two prunes, and hold the finalizer', async (timing) => {
  const flow = await start('cleanup', WITH_PRUNE, { prune: { resources: ['a', 'b'] }, failing: ['b'], timing });
  expect(summary(await flow.blockedBy('cleanup-failing'))).toMatchObject({ deleted: 1, leftovers: ['b'] });
  expect(releasesOf(flow)).toEqual([]);
  flow.world.failing = [];
  await flow.signal('retry');
  const report = await flow.result();
  expect(summary(report)).toEqual({ outcome: 'clean', planned: 2, deleted: 2, decisions: ['retry'] });
  expect(report.receipt.changes.map(({ object }) => object.name)).toEqual(['a', 'b']);
  return flow;
});

test.concurrent('cleanup by prune: a plan over the threshold waits for approval', async () => {
  const flow = await start('cleanup', WITH_PRUNE, { prune: { resources: ['a'], excess: 'it is all' } });
  const { plan } = await flow.blockedBy('approval-needed');
  expect(flow.world).toMatchObject({ deleted: [], trigger: 'deleted' });
  await flow.signal('approve', { plan });
  expect(summary(await flow.result())).toEqual({ outcome: 'clean', planned: 1, deleted: 1, decisions: ['approve'] });
});

for (const [what, facts] of Object.entries({
  'no plan can be made': { down: ['planPrune'] },
  'an empty plan has no proof of absence': { prune: { resources: [] }, down: ['deleteResources'] },
  'an object cannot be seen to be gone': { prune: { waves: [['a']] }, unreadable: ['a'] },
})) {
  test.concurrent(`cleanup by prune: the finalizer stays when ${what}`, async () => {
    const flow = await start('cleanup', WITH_PRUNE, facts);
    await flow.blockedBy('cleanup-failing');
    await flow.signal('abort');
    expect((await flow.result()).outcome).toBe('incomplete');
    expect(releasesOf(flow)).toEqual([]);
  });
}

async function startWithUserWorkflow(timing) {
  const queue = randomUUID();
  const input = cleanupOf({ cleanup: userWorkflowOn(queue) });
  const flow = await start('cleanup', input, { timing: { stuckAfterMs: 600_000, ...timing } });
  return { flow, nextRun: () => takeUserWorkflow(queue) };
}

testAcrossRuns("cleanup by a user's workflow: it gets the rule's retries, and its success releases", async (timing) => {
  const { flow, nextRun } = await startWithUserWorkflow(timing);
  const first = await nextRun();
  expect(first).toMatchObject({
    type: 'closeTickets',
    id: flow.handle.workflowId.replace('cleanup', 'custom'),
    input: { object: ref('owner'), cluster: 'cluster', rule: 'widgets', parameters: { project: 'shop' } },
  });
  await first.fail('no tickets');
  await (await nextRun()).fail('still no tickets');
  const { blockers } = await flow.blockedBy('cleanup-failing');
  expect(blockers[0].evidence).toEqual([expect.stringContaining('still no tickets')]);
  expect(releasesOf(flow)).toEqual([]);
  await flow.signal('retry');
  await (await nextRun()).succeed();
  expect(summary(await flow.result())).toEqual({ outcome: 'clean', decisions: ['retry'] });
  expect(releasesOf(flow)).toEqual([false]);
  return flow;
});

test.concurrent(
  "cleanup by a user's workflow: it does not run again for an object that has been released",
  async () => {
    const { flow, nextRun } = await startWithUserWorkflow();
    const first = await nextRun();
    flow.world.trigger = 'released';
    await first.fail('no tickets');
    expect(await flow.result()).toMatchObject({ outcome: 'forced', note: expect.stringContaining('Something else') });
  },
);

for (const [what, interrupt, outcome, timing] of [
  ['an abort', (flow) => flow.signal('abort'), 'incomplete'],
  ['a release', (flow) => flow.signal('release', { finalizer: RULE_FINALIZER }), 'forced'],
  ["someone else's release", (flow) => (flow.world.trigger = 'released'), 'forced', QUICK_RECHECKS],
]) {
  test.concurrent(`cleanup by a user's workflow: one that is slow is reported, and ${what} cancels it`, async () => {
    const { flow, nextRun } = await startWithUserWorkflow({ stuckAfterMs: 1, ...timing });
    const child = await nextRun();
    await child.keepRunning();
    await flow.blockedBy('cleanup-failing');
    await interrupt(flow);
    expect((await flow.result()).outcome).toBe(outcome);
    await until('the cancellation of the child', child.isCancelled);
  });
}
