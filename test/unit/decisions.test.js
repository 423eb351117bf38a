import fc from 'fast-check';
import { judgeDecision, UNDECODABLE } from '../../dist/model/execution/decisions.js';
import { approvalBlocker, laneOutageBlocker, outageBlocker } from '../../dist/model/diagnosis/workflow-blockers.js';
import { DECISIONS, recordDecision } from '../../dist/model/report/decision-record.js';
import { newReport, outcomeOf } from '../../dist/model/report/report.js';

const seeded = { seed: 20260101, numRuns: 500 };
const finalizer = 'example.com/cleanup';
const reason = 'why';
const [EARLY, LATE] = ['2026-01-01T00:00:00.000Z', '2026-01-01T00:01:00.000Z'];

const blocker = (uid, fields) => ({
  cause: 'finalizer-pending',
  object: { apiVersion: 'v1', kind: 'Pod', namespace: 'shop', name: uid, uid },
  finalizer,
  mayLeak: 'A bucket.',
  since: EARLY,
  ...fields,
});
const BLOCKERS = [
  blocker('a'),
  blocker('b', { since: LATE }),
  blocker('c', { finalizer: 'other.io/keep' }),
  blocker('d', { cause: 'volume-in-use', finalizer: 'kubernetes.io/pvc-protection', mayLeak: undefined }),
  blocker('e', { cause: 'node-unreachable', finalizer: undefined }),
];
const judge = (name, args, situation) =>
  judgeDecision(name, args, { blockers: BLOCKERS, plan: 'abc123', ending: false, now: LATE, ...situation });
const uidsOf = ({ blockers }) => blockers.map(({ object }) => object.uid).join('');

describe('judging a decision', () => {
  test.each([
    ['release', { finalizer }, 'ab', false],
    ['release', { finalizer, seen: LATE }, 'ab', false],
    ['release', { finalizer, seen: EARLY }, 'a', true],
    ['release', { finalizer, uid: 'b' }, 'b', true],
    ['release', { podUid: 'e' }, 'e', true],
    ['skip', {}, 'abcde', false],
    ['skip', { seen: EARLY }, 'acde', true],
    ['skip', { uid: 'd' }, 'd', true],
  ])('%s with %j reaches exactly %s', (name, input, uids, narrowed) => {
    const decision = judge(name, [{ ...input, reason, by: ' ada ' }]);
    expect(decision).toMatchObject({ action: name, by: 'ada', at: LATE, reason, narrowed });
    expect(uidsOf(decision)).toBe(uids);
  });

  test.each([
    ['release', { finalizer, reason: ' ' }, /needs a "reason"/],
    ['release', { reason }, /needs "finalizer" or "podUid"/],
    ['release', { reason, finalizer: 'example.com/*' }, /no wildcards/],
    ['release', { reason, finalizer: `${finalizer},other.io/keep` }, /no wildcards/],
    ['release', { reason, finalizer: 'kubernetes' }, /never removed.*Blocked now: Pod shop\/a/],
    ['release', { reason, finalizer: 'kubernetes.io/pvc-protection' }, /never removed/],
    ['release', { reason, finalizer, uid: 'c' }, /No reported blocker with that UID/],
    ['release', { reason, finalizer, uid: '' }, /"uid" is empty/],
    ['release', { reason, finalizer, UID: 'a' }, /no field "UID"/],
    ['release', { reason, finalizer, podUid: 'e' }, /not both/],
    ['release', { reason, finalizer, uid: 'b', seen: EARLY }, /blockers have changed/],
    ['release', { reason, podUid: 'a' }, /No pod with that UID/],
    ['skip', { reason, seen: 'never' }, /must be a time/],
    ['skip', JSON.parse('{"reason":"x","__proto__":"y"}'), /no field "__proto__"/],
    ['skip', UNDECODABLE, /could not be decoded/],
    ['retry', { uid: 'stale' }, /no such blocker/],
    ['approve', { plan: 'abc123' }, /No plan is waiting/],
  ])('%s with %j is rejected', (name, input, why) => {
    expect(judge(name, [input])).toMatch(why);
  });

  test('approval takes exactly the waiting digest, and what holds up everything cannot be skipped', () => {
    const teardown = { id: 'id', target: 'namespace/shop', plan: 'abc123' };
    const waiting = { blockers: [approvalBlocker(teardown, 'it is late', [])] };
    expect(judge('approve', [{ plan: 'abc123' }], waiting)).toMatchObject({ action: 'approve', plan: 'abc123' });
    for (const input of [undefined, { plan: 'abc' }]) expect(judge('approve', [input], waiting)).toMatch(/abc123/);
    for (const blockers of [waiting.blockers, [outageBlocker(teardown, { message: 'down' }, [])]])
      expect(judge('skip', [{ reason }], { blockers })).toMatch(/cannot be skipped/);
  });

  test.each([['sick'], [undefined]])('a lane that fails (%s) cannot be skipped, and the others still can', (ns) => {
    const outage = laneOutageBlocker({ id: 'id', target: 'namespaces', plan: 'abc123' }, ns, 'down');
    const blockers = [{ ...outage, since: EARLY }, ...BLOCKERS];
    expect(judge('skip', [{ reason, uid: 'a' }], { blockers }).blockers).toEqual([BLOCKERS[0]]);
    expect(judge('skip', [{ reason }], { blockers }).blockers).toEqual(BLOCKERS);
    expect(judge('skip', [{ reason }], { blockers: [outage] })).toMatch(/cannot be skipped/);
  });

  test.each(DECISIONS)('%s is rejected once the teardown is ending', (name) => {
    expect(judge(name, [{ reason }], { ending: true })).toMatch(/already ending/);
  });

  const field = fc.oneof(fc.constantFrom('a', 'd', 'e', '*', '', finalizer, EARLY, 'x'.repeat(5000)), fc.jsonValue());
  const keys = ['reason', 'by', 'finalizer', 'uid', 'podUid', 'plan', 'seen'];
  const plausible = fc
    .dictionary(fc.constantFrom(...keys), field, { maxKeys: 3 })
    .map((input) => ({ reason, ...input }));
  const anyArgs = fc.array(
    fc.oneof(plausible, fc.jsonValue(), fc.uint8Array(), fc.constantFrom(undefined, UNDECODABLE)),
    { maxLength: 2 },
  );

  test('any input is judged without throwing, briefly, and never reaches beyond what it names', () => {
    const property = fc.property(fc.constantFrom(...DECISIONS), anyArgs, (name, args) => {
      const verdict = judge(name, args);
      expect(JSON.stringify(verdict).length).toBeLessThan(3000);
      for (const reached of verdict.blockers ?? []) {
        const [{ uid, podUid, finalizer: named }] = args;
        expect(reached.object.uid).toBe(uid ?? podUid ?? reached.object.uid);
        if (name === 'release') expect(reached).toMatchObject({ finalizer: named, mayLeak: 'A bucket.' });
      }
    });
    fc.assert(property, { ...seeded, numRuns: 3000 });
  });

  test('an abort is accepted whatever its input', () => {
    fc.assert(
      fc.property(anyArgs, (args) => judge('abort', args).action === 'abort'),
      seeded,
    );
    expect(judge('abort', ['wrong namespace'])).toMatchObject({ by: 'unknown', reason: 'wrong namespace' });
  });
});

describe('the receipt', () => {
  const newReceipt = () => newReport('id', {}, 'abc123', 1).receipt;
  const record = (fields) => ({
    action: 'release',
    by: 'ada',
    at: EARLY,
    reason,
    finalizer,
    uids: ['a'],
    count: 1,
    ...fields,
  });

  test('joins the batches of one release, and keeps different decisions apart', () => {
    const receipt = newReceipt();
    for (const fields of [{}, { uids: ['b'] }, { at: LATE }, { by: 'bob' }]) recordDecision(receipt, record(fields));
    expect(receipt.decisions.map(({ uids }) => uids)).toEqual([['a', 'b'], ['a'], ['a']]);
  });

  test('stays small however many decisions come, counts them all, and puts none under the wrong name', () => {
    const receipt = newReceipt();
    const uids = Array.from({ length: 10 }, (_, i) => `${i}`.repeat(36));
    for (let i = 0; i < 3000; i++) {
      const action = ['release', 'skip', 'retry'][i % 3];
      recordDecision(receipt, record({ action, by: `sender ${i}`, reason: 'x'.repeat(500), uids, count: 10 }));
    }
    recordDecision(receipt, record({ action: 'abort' }));
    expect(JSON.stringify(receipt).length).toBeLessThan(250_000);
    const of = (wanted) => receipt.decisions.filter(({ action }) => action === wanted);
    for (const action of ['release', 'skip']) {
      expect(of(action).reduce((sum, { count }) => sum + count, 0)).toBe(10_000);
      expect(of(action).filter(({ count }) => count > 10)).toMatchObject([{ by: 'several' }]);
    }
    expect(of('abort')).toMatchObject([{ by: 'ada' }]);
  });

  test.each([
    [{}, {}, 'clean'],
    [{ released: 1 }, {}, 'forced'],
    [{}, { forced: true }, 'forced'],
    [{ released: 1 }, { unfinished: true }, 'incomplete'],
    [{}, { unfinished: true, refusals: [{}] }, 'refused'],
  ])('with counts %j and the ending %j is %s', (counts, ending, outcome) => {
    const receipt = newReceipt();
    Object.assign(receipt.counts, counts);
    expect(outcomeOf(receipt, ending)).toBe(outcome);
  });
});
