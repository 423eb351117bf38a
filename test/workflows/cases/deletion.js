// What has to hold wherever a plan of Kubernetes objects is deleted, whichever workflow it belongs to.
import { until } from '../../lab/until.js';
import { summary, testAcrossRuns, testBothWays, TOO_LATE } from '../support/reports.js';
import {
  cleanupOf,
  DEPENDANTS,
  FINALIZER,
  PRUNE,
  pruneOf,
  replaceOf,
  sweepOf,
  teardownOf,
  uidOf,
} from '../support/requests.js';
import { start } from '../support/temporal.js';

const WAVES = [['a'], ['b'], ['c']];
const ALL = { planned: 3, deleted: 3 };

/** How each scenario ends, unless a form says otherwise. `b` is what blocks. */
const USUAL = {
  aborted: { outcome: 'incomplete', planned: 3, deleted: 1, left: 2, leftovers: ['b', 'c'], decisions: ['abort'] },
  deletedBeforeAbort: ['a', 'b'],
  skipped: { outcome: 'incomplete', planned: 3, deleted: 2, left: 1, leftovers: ['b'], decisions: ['skip'] },
  isConfirmedByPerson: true,
  checksGuardsFirst: true,
};
const CLEANUP = {
  aborted: { ...USUAL.aborted, planned: 4, left: 3, leftovers: ['owner', 'b', 'c'] },
  skipped: { ...USUAL.skipped, outcome: 'forced', released: 1, decisions: ['skip', 'release'] },
  isConfirmedByPerson: false,
  checksGuardsFirst: false,
};

const FORMS = {
  teardown: { type: 'teardown', input: teardownOf(WAVES) },
  prune: { type: 'prune', input: pruneOf(), facts: { prune: { waves: WAVES } } },
  replace: {
    type: 'replace',
    input: replaceOf({ a: 'recreate' }),
    facts: { removals: { a: WAVES } },
    aborted: { ...USUAL.aborted, leftovers: ['a', 'b', 'c'] },
  },
  'cleanup of dependants': {
    ...CLEANUP,
    type: 'cleanup',
    input: cleanupOf({ cleanup: DEPENDANTS }),
    facts: { dependants: [WAVES] },
  },
  'cleanup by prune': {
    ...CLEANUP,
    type: 'cleanup',
    input: cleanupOf({ cleanup: PRUNE }),
    facts: { prune: { waves: WAVES } },
  },
  zombieSweep: {
    type: 'zombieSweep',
    input: sweepOf(),
    facts: { zombies: WAVES.flat() },
    aborted: { ...USUAL.aborted, deleted: 2, left: 1, leftovers: ['b'] },
    deletedBeforeAbort: ['a', 'b', 'c'],
    checksGuardsFirst: false,
  },
};

for (const [name, particular] of Object.entries(FORMS)) {
  const form = { ...USUAL, ...particular };
  const begin = (facts) => start(form.type, form.input, { ...form.facts, ...facts });
  async function beginBlocked(facts) {
    const flow = await begin({ held: ['b'], ...facts });
    await flow.blockedBy('finalizer-pending', 'b');
    return flow;
  }

  testBothWays(
    `${name}: a release ends it forced, with all deleted in order and each event told once`,
    async (timing) => {
      const flow = await beginBlocked({ timing });
      await until('the first event', () => flow.events.length > 0);
      await flow.signal('release', { finalizer: FINALIZER });
      const report = await flow.result();
      expect(summary(report)).toEqual({ outcome: 'forced', ...ALL, released: 1, decisions: ['release'] });
      expect(report.receipt.decisions).toMatchObject([
        { by: 'ann', finalizer: FINALIZER, uids: [uidOf('b')], count: 1 },
      ]);
      expect(flow.world.deleted).toEqual(['a', 'b', 'c']);
      expect(flow.events.map((event) => event.name)).toEqual(['blocked', 'released', 'finished']);
      expect((await flow.handle.describe()).memo.report).toEqual({ ...report, fates: undefined });
      return flow;
    },
  );

  testAcrossRuns(`${name}: a skip leaves the blocked object and deletes the rest`, async (timing) => {
    const flow = await beginBlocked({ timing });
    await flow.signal('skip');
    expect(summary(await flow.result())).toEqual(form.skipped);
    expect(flow.world.held).toEqual(['b']);
    return flow;
  });

  test.concurrent(`${name}: an abort deletes nothing more, and the receipt says how far it came`, async () => {
    const flow = await beginBlocked();
    expect(await flow.decide('abort')).toMatchObject({ accepted: true });
    expect(summary(await flow.result())).toEqual(form.aborted);
    expect(flow.world).toMatchObject({ deleted: form.deletedBeforeAbort, written: [], trigger: 'deleted' });
  });

  test.concurrent(`${name}: a cancellation is an abort, and still returns a receipt`, async () => {
    const flow = await beginBlocked();
    await flow.handle.cancel();
    const report = await flow.result();
    expect(summary(report)).toEqual(form.aborted);
    expect(report.receipt.decisions[0].by).toBe('Temporal');
  });

  test.concurrent(
    `${name}: an outage blocks it, while deleting and while verifying, and it then ends clean`,
    async () => {
      const flow = await begin({ down: ['deleteWave', 'verifyPlan'] });
      await flow.blockedBy('api-unavailable');
      expect(await flow.decide('skip')).toMatchObject({ accepted: false });
      Object.assign(flow.world, { down: ['verifyPlan'], failureType: 'unauthorized' });
      await flow.signal('retry');
      await flow.blockedBy('forbidden');
      expect(flow.world).toMatchObject({ written: [], trigger: 'deleted' });
      flow.world.down = [];
      await flow.signal('retry');
      expect(summary(await flow.result())).toEqual({ outcome: 'clean', ...ALL, decisions: ['retry', 'retry'] });
    },
  );

  test.concurrent(`${name}: an abort ends it during an outage, and nothing unseen counts as deleted`, async () => {
    const flow = await beginBlocked({ down: ['verifyPlan', 'readHolder', 'markAborted'] });
    await flow.signal('abort');
    const { outcome, receipt } = await flow.result();
    expect({ outcome, deleted: receipt.counts.deleted }).toEqual({ outcome: 'incomplete', deleted: 0 });
    expect(receipt.unverified).toContainEqual(expect.objectContaining({ why: 'verifyPlan is down' }));
  });

  if (form.isConfirmedByPerson) {
    testAcrossRuns(`${name}: an amendment lets it release a finalizer wherever that blocks`, async (timing) => {
      const flow = await beginBlocked({ held: ['b', 'c'], timing });
      expect(await flow.amend({ releaseFinalizers: [FINALIZER] })).toMatchObject({ accepted: true });
      const { decisions, ...rest } = summary(await flow.result());
      expect(rest).toEqual({ outcome: 'forced', ...ALL, released: 2 });
      expect([...new Set(decisions)]).toEqual(['allow-release', 'release']);
      return flow;
    });

    testAcrossRuns(`${name}: a late start deletes nothing until its own plan is approved`, async (timing) => {
      const flow = await begin({ timing: { ...timing, ...TOO_LATE } });
      const { plan } = await flow.blockedBy('approval-needed');
      expect(await flow.decide('approve', { plan: 'another' })).toMatchObject({ accepted: false });
      expect(flow.world.deleted).toEqual([]);
      await flow.signal('approve', { plan });
      expect(summary(await flow.result())).toEqual({ outcome: 'clean', ...ALL, decisions: ['approve'] });
      return flow;
    });

    test.concurrent(`${name}: an abort in place of the approval deletes nothing`, async () => {
      const flow = await begin({ timing: TOO_LATE });
      await flow.blockedBy('approval-needed');
      await flow.signal('abort');
      expect(summary(await flow.result())).toMatchObject({ outcome: 'incomplete', decisions: ['abort'] });
      expect(flow.world).toMatchObject({ deleted: [], written: [] });
    });
  }

  if (form.checksGuardsFirst) {
    test.concurrent(`${name}: what became protected while it waited for approval is refused`, async () => {
      const flow = await begin({ timing: TOO_LATE });
      const { plan } = await flow.blockedBy('approval-needed');
      flow.world.protected = ['a'];
      await flow.signal('approve', { plan });
      expect(await flow.result()).toMatchObject({
        outcome: 'refused',
        refusals: [{ guard: 'protect-marker' }],
        blockers: [{ cause: 'protected', object: { name: 'a' } }],
      });
      expect(flow.world).toMatchObject({ deleted: [], written: [] });
    });
  }

  if (form.type === 'cleanup') {
    test.concurrent(`${name}: a refusal deletes nothing and keeps the finalizer`, async () => {
      const flow = await begin({ protected: ['c'] });
      const { blockers } = await flow.blockedBy('cleanup-failing');
      expect(blockers[0].evidence).toEqual([expect.stringContaining('c is protected')]);
      expect(flow.world).toMatchObject({ deleted: [], trigger: 'deleted' });
      flow.world.protected = [];
      await flow.signal('retry');
      expect(summary(await flow.result())).toEqual({ outcome: 'clean', ...ALL, decisions: ['retry'] });
    });

    test.concurrent(`${name}: nothing more is deleted once someone else has released the object`, async () => {
      const flow = await beginBlocked();
      Object.assign(flow.world, { trigger: 'released', held: [] });
      await flow.signal('retry');
      const report = await flow.result();
      expect(summary(report)).toMatchObject({ outcome: 'forced', deleted: 2, left: 1, leftovers: ['c'] });
      expect(report.note).toMatch(/Something else released/);
      expect(flow.world.deleted).toEqual(['a', 'b']);
    });
  }
}
