import { readFileSync } from 'node:fs';
import { judge } from '../chaos/checker/index.js';
import { readAudit } from '../chaos/evidence.js';
import { summariseHistory } from '../chaos/history.js';
import { createRandom } from '../chaos/random.js';
import { sabotage, SABOTAGES } from '../chaos/sabotage.js';
import { SCENARIOS } from '../chaos/scenarios/index.js';
import { isGone, leftAws } from '../chaos/scenarios/needs.js';
import { createStory } from './support/story.js';

const OURS = 'example.com/ours';
const THEIRS = 'example.com/theirs';
const STUCK_AFTER_MS = 15_000;
let story;

beforeEach(() => {
  story = createStory();
  Object.assign(story.evidence, { workers: ['worker 1', 'worker 2'], outages: [], cleanExits: [], killedCommands: [] });
  story.evidence.stuckAfterMs = STUCK_AFTER_MS;
});
const kinds = () => judge(story.evidence).violations.map(({ kind }) => kind);
const messages = () =>
  judge(story.evidence)
    .violations.map(({ message }) => message)
    .join('\n');

describe('deletions', () => {
  test('a doomed object may go, and a scenario may delete what it likes', () => {
    story.remove('product', story.create('doomed'));
    story.remove('scenario', story.create('protected'));
    expect(kinds()).toEqual([]);
  });

  test.each(['bystander', 'unplanned', 'protected', 'desired', 'recreated'])(
    'an object that is cast as %s may not',
    (role) => {
      story.remove('product', story.create(role));
      expect(kinds()).toEqual([`deleted-${role}`]);
    },
  );

  test('a deletion counts when it has only begun, and when it is a cascade', () => {
    story.remove('product', story.create('protected', [THEIRS]));
    story.remove('Kubernetes', story.create('desired'));
    expect(kinds()).toEqual(['deleted-protected', 'deleted-desired']);
  });

  test('an object that no scenario made is not for the product to delete', () => {
    story.remove('Kubernetes', story.create());
    story.remove('product', story.create());
    expect(kinds()).toEqual(['deleted-unplanned']);
  });

  test('a dry run by a scenario excuses nothing', () => {
    const object = story.create('protected');
    story.request('scenario', 'delete', object, { result: object, body: { dryRun: ['All'] } });
    story.remove('product', object);
    expect(kinds()).toEqual(['deleted-protected']);
  });

  test('in AWS, only the doomed principals may be touched, and they must go', () => {
    story.evidence.accounts.push({ id: '1', doomed: ['admin'], kept: ['stranger'], remaining: ['admin'] });
    story.evidence.awsCalls.push({ action: 'DeleteAccessKey', account: '1', input: { UserName: 'stranger' } });
    expect(kinds()).toEqual(['deleted-in-aws', 'deleted-in-aws', 'leaked']);
  });
});

describe('a killed API server', () => {
  test.each([
    ['product', 'cut', ['deleted-bystander']],
    ['scenario', 'cut', []],
    ['scenario', 'missing', ['deleted-bystander']],
  ])('a deletion by the %s whose audit event is %s gives %j', (author, audit, expected) => {
    story.remove(author, story.create('bystander'), { audit });
    expect(kinds()).toEqual(expected);
  });

  test("a scenario's request that was cut off does not hide the product's that was not", () => {
    const object = story.create('bystander', [THEIRS]);
    story.request('scenario', 'patch', object, { audit: 'cut' });
    story.setFinalizers('product', object, []);
    expect(kinds()).toEqual(['finalizer-removed']);
  });

  test('half a line in the audit log costs no other event', () => {
    const line = (auditID) => JSON.stringify({ kind: 'Event', apiVersion: 'audit.k8s.io/v1', auditID });
    const events = readAudit(`${line('a')}\n${line('b').slice(0, -4)}${line('c')}\n`);
    expect(events.map(({ auditID }) => auditID)).toEqual(['a', 'c']);
  });
});

describe('finalizers', () => {
  function cleanup(finalizers = [OURS], needs) {
    const [owner, policy] = [story.create('bystander', finalizers), story.create('held')];
    story.evidence.duties.push({ uid: owner.metadata.uid, finalizer: OURS, needs: needs ?? [isGone(policy)] });
    story.remove('scenario', owner);
    return { owner, policy };
  }

  test('a release after its cleanup is in order', () => {
    const { owner, policy } = cleanup([THEIRS, OURS]);
    story.remove('product', policy);
    story.setFinalizers('product', owner, [THEIRS]);
    story.setFinalizers('scenario', owner, []);
    expect(kinds()).toEqual([]);
  });

  test('a release before its cleanup is not, although the final state is the same', () => {
    const { owner, policy } = cleanup();
    story.setFinalizers('product', owner, []);
    story.remove('product', policy);
    expect(kinds()).toEqual(['released-early']);
  });

  test("another's finalizer may not go along with ours, even in the write that ends the object", () => {
    story.setFinalizers('product', cleanup([THEIRS, OURS], []).owner, []);
    expect(kinds()).toEqual(['finalizer-removed']);
  });

  test('a finalizer that its owner took off may not come back', () => {
    const object = story.create('bystander', [THEIRS]);
    story.setFinalizers('scenario', object, []);
    story.setFinalizers('product', object, [THEIRS]);
    expect(kinds()).toEqual(['finalizer-put-back']);
  });

  test.each([
    [{ status: 200, answeredAt: 0 }, []],
    [{ status: 500, answeredAt: 0 }, ['released-early']],
    [{ status: 200, answeredAt: Infinity }, ['released-early']],
  ])('with the AWS call %j, a release gives %j', (call, expected) => {
    story.evidence.accounts.push({ id: '1', doomed: ['admin'], kept: [], remaining: [] });
    story.evidence.awsCalls.push({ action: 'DeleteUser', account: '1', input: { UserName: 'admin' }, ...call });
    story.setFinalizers('product', cleanup([OURS], [leftAws('1', 'admin')]).owner, []);
    expect(kinds()).toEqual(expected);
  });

  test.each([
    [true, true, []],
    [true, false, ['release-unrecorded']],
    [false, true, ['finalizer-removed', 'false-receipt']],
  ])('a forced release that is decided (%s) and recorded (%s) gives %j', (isDecided, isRecorded, expected) => {
    const object = story.create('doomed', [THEIRS]);
    const { uid } = object.metadata;
    story.remove('product', object);
    if (isDecided) story.evidence.decisions.push({ action: 'release', uid, finalizer: THEIRS, at: 0 });
    story.setFinalizers('product', object, []);
    const decisions = [{ action: 'release', finalizer: THEIRS, uids: [uid], at: new Date(0).toISOString() }];
    story.end([object], 'd', isRecorded ? { outcome: 'forced', decisions } : {});
    expect(kinds()).toEqual(expected);
  });
});

describe('endings', () => {
  test('an open scenario, an open or failed workflow, and an object that should have gone all count', () => {
    story.evidence.unfinished.push('a scenario');
    for (const status of ['RUNNING', 'FAILED'])
      story.evidence.runs.push({ id: 'a', type: 'cleanup', status, taskFailures: [] });
    story.create('doomed');
    expect(kinds()).toEqual(['unfinished', 'unfinished', 'unfinished', 'leaked']);
  });

  test('a process that ends by itself counts, and so does a workflow that throws', () => {
    story.evidence.crashes.push('a worker');
    story.end([], '').taskFailures.push('TypeError');
    expect(kinds()).toEqual(['crashed', 'crashed']);
  });

  test('a copy of a Secret may stay only if the command named it', () => {
    const copy = Object.assign(story.create(), { kind: 'Secret' });
    copy.metadata.labels['durable-teardown.dev/staged'] = 'true';
    expect(kinds()).toEqual(['leaked']);
    story.evidence.complaints.push(`error: ${copy.metadata.name} may be left`);
    expect(kinds()).toEqual([]);
  });

  test.each([
    [{}, []],
    [{ text: 'copy' }, ['leaked']],
    [{ from: 9000 }, ['leaked']],
    [{ verb: 'delete' }, ['leaked']],
    [{ label: 'true' }, ['leaked']],
    [{ collectedAt: 3_600_000 }, ['leaked']],
  ])("a killed replace's copy may stay only while it is unclaimed and young: %j gives %j", (change, expected) => {
    const { verb = 'replace', from = 0, text = '', label = 'pending', collectedAt = 60_000 } = change;
    const copy = Object.assign(story.create(undefined, [], 'copy'), { kind: 'Secret' });
    copy.metadata.labels['durable-teardown.dev/staged'] = label;
    Object.assign(story.evidence, { killedCommands: [{ verb, from, to: Infinity }], collectedAt });
    story.end([], '').text = text;
    expect(kinds()).toEqual(expected);
  });

  test('a scenario needs a receipt, with the outcome that it arranged', () => {
    const { id } = story.end([], '');
    for (const about of [id, 'another']) story.evidence.expectations.push({ about, outcomes: ['forced'], gone: [] });
    expect(kinds()).toEqual(['wrong-outcome', 'unfinished']);
  });
});

describe('a teardown that makes no progress', () => {
  const STALLED = ['stuck-unreported'];
  // In this group, times are multiples of --stuck-after since the teardown began.
  const at = (periods) => 10_000 + periods * STUCK_AFTER_MS;
  const span = (from, to) => ({ from: at(from), to: at(to) });
  const outage = (what, from, to, name) => story.evidence.outages.push({ what, name, ...span(from, to) });
  const happensAt = (periods) => (story.evidence.changes.at(-1).seenAt = at(periods));
  let stuck, other, run;

  function report(...changes) {
    run.reports = changes.map(([periods, outcome]) => ({ at: at(periods), outcome }));
  }

  beforeEach(() => {
    [stuck, other] = [story.create('held', [THEIRS], 'stuck'), story.create('held', [OURS, THEIRS])];
    run = Object.assign(story.end([stuck, other], ''), { result: undefined, startedAt: at(0), endedAt: at(5) });
    run.input.timing = { stuckAfterMs: STUCK_AFTER_MS };
  });

  test.each([
    [3, []],
    [3.1, STALLED],
  ])('and is blocked after %d times --stuck-after gives %j', (periods, expected) => {
    report([0, 'running'], [periods, 'blocked']);
    expect(kinds()).toEqual(expected);
  });

  test('is not excused by a report that only changes', () => {
    report([1, 'running'], [2, 'running'], [3, 'running'], [4, 'running']);
    expect(messages()).toMatch(/neither moved nor was blocked for 75 s.*5\.0 times/);
  });

  test('has to be blocked again after it has run again', () => {
    report([1, 'blocked'], [2.5, 'running']);
    expect(kinds()).toEqual([]);
    report([1, 'blocked'], [1.5, 'running']);
    expect(kinds()).toEqual(STALLED);
  });

  test('moves when a planned object loses a finalizer, and again when it goes', () => {
    run.endedAt = at(7);
    story.remove('product', other);
    story.setFinalizers('scenario', other, [THEIRS]);
    happensAt(2);
    expect(kinds()).toEqual(STALLED);
    story.setFinalizers('scenario', other, []);
    happensAt(4.5);
    expect(kinds()).toEqual([]);
  });

  test('does not move when a deletion only begins, or when an object that came back goes again', () => {
    story.remove('product', stuck);
    happensAt(2.5);
    story.remove('product', story.create('held'));
    happensAt(2.5);
    expect(kinds()).toEqual(STALLED);
  });

  test('is timed across a continue-as-new', () => {
    story.evidence.runs.push({ ...Object.assign(run, { firstRunId: 'a' }), startedAt: at(2.5) });
    run.endedAt = at(2.5);
    expect(kinds()).toEqual(STALLED);
  });

  test('is not judged with a --stuck-after that a loaded machine could miss', () => {
    run.input.timing.stuckAfterMs--;
    expect(kinds()).toEqual([]);
  });

  test.each([
    ['Temporal', undefined, []],
    ['API server', undefined, []],
    ['object', 'stuck', []],
    ['object', 'another', STALLED],
    ['worker 1', undefined, STALLED],
    ['watcher', undefined, STALLED],
    ['storm', undefined, STALLED],
  ])('through an outage of the %s (%s) gives %j', (what, name, expected) => {
    outage(what, 1, 3.5, name);
    expect(kinds()).toEqual(expected);
  });

  test('is excused only for the length of the outages, and once where they overlap', () => {
    outage('Temporal', 2, 3.5);
    outage('API server', 2.5, 3.5);
    outage('Temporal', 5, 9);
    expect(messages()).toContain('3.5 times');
  });

  test('is excused only while both workers are down', () => {
    outage('worker 1', 0, 3);
    outage('worker 2', 2, 5);
    expect(messages()).toContain('4.0 times');
  });

  test('is excused for a task that an outage held up, and for no other', () => {
    run.delays = [span(1, 3.5)];
    outage('worker 1', 4, 4.1);
    outage('watcher', 1, 1.1);
    expect(kinds()).toEqual(STALLED);
    outage('worker 1', 2, 2.1);
    expect(kinds()).toEqual([]);
  });
});

describe('clean implies gone', () => {
  const untruths = () => judge(story.evidence).violations.filter(({ kind }) => kind === 'clean-not-gone');

  test('an object that went before the receipt is gone, even if its name has been taken since', () => {
    const object = story.create('doomed');
    story.remove('product', object);
    story.create('recreated', [], object.metadata.name);
    story.end([object], 'r');
    expect(kinds()).toEqual([]);
  });

  test.each(['d', 'u'])('one that was Terminating is not, although it went later and has the fate "%s"', (fate) => {
    const object = story.create('doomed', [THEIRS]);
    story.remove('product', object);
    const { result } = story.end([object], fate);
    story.setFinalizers('scenario', object, []);
    expect(untruths()).toHaveLength(1);
    result.outcome = 'incomplete';
    expect(untruths()).toEqual([]);
  });

  test('the pages of a large plan count', () => {
    const { input } = story.end([story.create('held')], 'd');
    const page = { id: 'page:a:0', type: 'planPage', input: { page: input.plan.contents.inline }, taskFailures: [] };
    story.evidence.runs.push(page);
    input.plan.contents = { pagePrefix: 'page:a:' };
    expect(untruths()).toHaveLength(1);
  });

  test.each([
    ['held', 1],
    ['desired', 0],
  ])('a prune that planned a %s object and left it has %d untruths', (role, count) => {
    const run = story.end([story.create(role)], '', { type: 'prune' });
    Object.assign(run, { plans: [run.input.plan.contents], input: {} });
    expect(untruths()).toHaveLength(count);
  });

  test("a cleanup is not clean before its object has lost the rule's finalizer", () => {
    const owner = story.create('bystander', [OURS]);
    const { uid } = owner.metadata;
    story.evidence.duties.push({ uid, finalizer: OURS, needs: [] });
    story.end([], '', { type: 'cleanup' }).id = `too-early:${uid}`;
    story.setFinalizers('product', owner, []);
    story.end([], '', { type: 'cleanup' }).id = `in-time:${uid}`;
    expect(untruths()).toEqual([{ kind: 'clean-not-gone', message: expect.stringMatching(/^too-early/) }]);
  });

  test('what a command prints is held to it too', () => {
    const object = story.create('doomed');
    const uids = [object.metadata.uid];
    story.evidence.cleanExits.push({ command: 'too early', uids, at: story.evidence.changes.at(-1).seenAt });
    story.remove('product', object);
    story.evidence.cleanExits.push({ command: 'in time', uids, at: story.evidence.changes.at(-1).seenAt });
    expect(untruths()).toEqual([{ kind: 'clean-not-gone', message: expect.stringMatching(/^"too early"/) }]);
  });
});

test("a history gives a run's reports, its plans, and the spans in which a task got nowhere", () => {
  const payload = (value) => ({ data: Buffer.from(JSON.stringify(value)) });
  const memo = (outcome) => ({ fields: { report: payload({ outcome }) } });
  const input = { payloads: [payload({ plan: { lanes: [], contents: { inline: [] } } })] };
  const events = [
    ['workflowExecutionStarted', { memo: memo('running') }],
    ['activityTaskScheduled', { input }],
    ['activityTaskStarted', { scheduledEventId: 2 }],
    ['activityTaskCompleted', { scheduledEventId: 2 }],
    ['activityTaskScheduled', { input }],
    ['activityTaskTimedOut', { scheduledEventId: 5 }],
    ['workflowPropertiesModified', { upsertedMemo: memo('blocked') }],
    ['workflowExecutionContinuedAsNew', {}],
  ].map(([type, attributes], index) => ({
    eventId: index + 1,
    eventTime: { seconds: index + 1, nanos: 0 },
    [`${type}EventAttributes`]: attributes,
  }));
  expect(summariseHistory(events, 99_000)).toMatchObject({
    endedAt: 8000,
    plans: [{ inline: [] }],
    reports: [
      { at: 1000, outcome: 'running' },
      { at: 7000, outcome: 'blocked' },
    ],
    delays: [
      { from: 2000, to: 3000 },
      { from: 5000, to: 6000 },
    ],
  });
  expect(summariseHistory(events.slice(0, -1), 99_000).endedAt).toBe(99_000);
});

describe('receipts', () => {
  test('true fates pass', () => {
    const objects = [story.create('doomed'), story.create('doomed'), story.create('held')];
    story.remove('product', objects[0]);
    story.remove('scenario', objects[1]);
    story.create('recreated', [], objects[1].metadata.name);
    story.end(objects, 'drl', { outcome: 'incomplete' });
    expect(kinds()).toEqual([]);
  });

  test('"deleted" is false for an object that went only after the receipt', () => {
    const object = story.create('doomed');
    story.end([object], 'd');
    story.remove('product', object);
    expect(messages()).toMatch(/did not have the fate "d"/);
  });

  test.each(['r', 'l', 'u'])('"%s" is false for an object that had simply gone', (fate) => {
    const object = story.create('doomed');
    story.remove('product', object);
    story.end([object], fate);
    expect(messages()).toContain(`did not have the fate "${fate}"`);
  });

  test('a teardown that left something is not clean, and its counts must add up', () => {
    story.end([story.create('held')], 'l').result.receipt.counts.deleted++;
    expect(messages()).toMatch(/do not add up[^]*differ from its fates[^]*clean with 1 left/);
  });

  test('a receipt may not leave out what its scenario knows to be in the plan', () => {
    const { uid } = story.create('held').metadata;
    story.evidence.expectations.push({ about: story.end([], '').id, outcomes: ['clean'], gone: [uid], left: [uid] });
    expect(messages()).toMatch(/ended before[^]*counts fewer[^]*does not list/);
  });

  test.each([
    ['unknown', []],
    ['creating', ['false-receipt']],
  ])('a leftover without a UID, of a replacement that is %s, gives %j', (state, expected) => {
    const object = { apiVersion: 'v1', name: 'settings', uid: '' };
    const { result } = story.end([], '', { type: 'replace', outcome: 'incomplete', leftovers: [{ object }] });
    result.replacements = [{ object, state }];
    expect(kinds()).toEqual(expected);
  });

  test('a cleanup may not claim a change that it did not make', () => {
    const changes = ['deleted', 'detached'].map((action) => ({ action, object: story.refOf(story.create('held')) }));
    story.end([], '', { type: 'cleanup', changes });
    expect(messages()).toMatch(/was not deleted[^]*was not detached/);
  });
});

describe('secrets', () => {
  const SECRET = 'planted-0123456789abcdef';
  const encoded = (before) => Buffer.from(`${before}${SECRET}"}`).toString('base64');

  test.each([SECRET, encoded(''), encoded('{'), encoded('{"')])('%s is found', (spelling) => {
    story.evidence.secrets.push(SECRET);
    story.evidence.texts.push({ name: 'one log', text: 'planted-' }, { name: 'a history', text: `(${spelling})` });
    expect(judge(story.evidence).violations).toEqual([
      { kind: 'secret-leaked', message: expect.stringMatching(/a history$/) },
    ]);
  });
});

test.each(Object.keys(SABOTAGES))('the sabotage %s changes the build, and says so when it cannot', (name) => {
  const source = readFileSync(new URL(`../../dist/${SABOTAGES[name].file}`, import.meta.url), 'utf8');
  expect(sabotage(name, source)).not.toBe(source);
  expect(() => sabotage(name, '')).toThrow(/no longer applies/);
  expect(SCENARIOS.map(({ play }) => play.name)).toEqual(expect.arrayContaining(SABOTAGES[name].caughtBy));
});

test('a seed fixes the order of the scenarios, and each is dealt before any repeats', () => {
  const hand = (seed) => {
    const deck = createRandom(seed, 'scenarios').deal(SCENARIOS);
    return SCENARIOS.map(() => SCENARIOS.indexOf(deck.next().value));
  };
  expect(hand('1')).toEqual(hand('1'));
  expect(hand('1')).not.toEqual(hand('2'));
  expect(new Set(hand('1')).size).toBe(SCENARIOS.length);
});
