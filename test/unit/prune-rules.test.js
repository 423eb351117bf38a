import { accountFor } from '../../dist/model/prune/protocol.js';
import { whyExcessive } from '../../dist/model/prune/inventory.js';
import { createClouds, resource } from '../lab/clouds.js';

const east = (name, rest) => resource('east', name, rest);
const EAST = { a: { realm: 'east' }, b: { realm: 'east' } };
const BOTH = [
  { group: 'a', keys: ['gold'] },
  { group: 'b', keys: ['silver'] },
];
const clouds = (rest) =>
  createClouds({
    groups: EAST,
    desires: [...BOTH],
    resources: ['gold', 'silver', 'old'].map((name) => east(name)),
    ...rest,
  });
const failing = (call, group) => (name, asked) => {
  if (name === call && (!group || asked === group)) throw new Error('401 Unauthorized');
};
const leaving = (group, keys = ['old']) => ({ group, keys, uid: 'trigger', leaving: true });
const trigger = { uid: 'trigger' };

describe('every prune', () => {
  test('two groups that see each other spare each other, and delete the rest once', async () => {
    const snapshot = clouds();
    expect((await snapshot.prune()).findings).toMatchObject({ owned: 3, doomed: 1, kept: [] });
    expect(snapshot.deletedUids()).toEqual(['east/old']);
  });

  test('a name that is desired only in another cloud is kept as a possible leak', async () => {
    const groups = { a: { realm: 'east' }, b: { realm: 'west' } };
    const snapshot = clouds({ groups, resources: [east('gold'), east('silver'), resource('west', 'silver')] });
    const { findings } = await snapshot.prune();
    expect(findings.kept).toMatchObject([
      { object: { uid: 'east/silver' }, why: expect.stringContaining('possible leak') },
    ]);
    expect(snapshot.deleted).toEqual([]);
  });

  test('a group whose credentials fail still protects, and does not stop the others', async () => {
    const snapshot = clouds({ before: failing('listOwned', 'b') });
    const { findings } = await snapshot.prune();
    expect(findings).toMatchObject({ partial: true, unverified: [{ why: 'b: 401 Unauthorized' }] });
    expect(snapshot.deletedUids()).toEqual(['east/old']);
  });

  test('when one group may not delete, the next that sees the resource does', async () => {
    const snapshot = clouds({ before: failing('delete', 'a') });
    expect((await snapshot.prune()).progress.fates).toEqual({ 'east/old': { is: 'deleted' } });
  });

  test.each([[null], [[null]], [[{ group: 'a', keys: null }]]])(
    'a desired set of %j is never empty',
    async (desires) => {
      await expect(clouds({ desires }).prune({ allowEmpty: true })).rejects.toThrow('other than a list');
    },
  );

  test('one empty source refuses the prune, unless that is allowed', async () => {
    const snapshot = clouds({ desires: [BOTH[0], { group: 'b', keys: [] }] });
    expect((await snapshot.prune()).findings.refusals).toMatchObject([{ guard: 'empty-source' }]);
    expect(snapshot.deleted).toEqual([]);
    await snapshot.prune({ allowEmpty: true });
    expect(snapshot.deletedUids()).toEqual(['east/old', 'east/silver']);
  });

  test('what is in use is kept, and a part goes after what used it', async () => {
    const resources = [
      east('a-part', { stage: 1, usedBy: 'east/old' }),
      east('old'),
      east('busy', { usedBy: 'a router' }),
    ];
    const snapshot = clouds({ resources });
    const { findings } = await snapshot.prune();
    expect(findings.kept).toMatchObject([{ why: 'it is in use: a router uses it' }]);
    expect(snapshot.deletedUids()).toEqual(['east/old', 'east/a-part']);
  });

  test('a resource whose use cannot be told is not deleted', async () => {
    const snapshot = clouds({ before: failing('inUse') });
    expect((await snapshot.prune()).progress.fates['east/old'].is).toBe('failed');
    expect(snapshot.deleted).toEqual([]);
  });

  test.each([
    ['desired', (snapshot) => snapshot.desires.push({ group: 'a', keys: ['second'] }), 'kept'],
    ['owned by someone else', (snapshot) => (snapshot.resources[0].disowned = true), 'lost'],
    ['used', (snapshot) => (snapshot.resources[0].usedBy = 'a router'), 'kept'],
    ['unknown to a broken source', (snapshot) => (snapshot.desires = null), undefined],
  ])('a resource that becomes %s during the delete before it survives', async (_, change, fate) => {
    const snapshot = clouds({
      resources: [east('first'), east('second')],
      after: (name) => name === 'delete' && change(snapshot),
    });
    expect((await snapshot.prune()).progress.fates['east/second']?.is).toBe(fate);
    expect(snapshot.deletedUids()).toEqual(['east/first']);
  });

  test('a delete whose reply was lost counts once the resource is seen to be gone', async () => {
    const snapshot = clouds({ after: failing('delete') });
    expect((await snapshot.prune({ attempts: 2 })).progress).toMatchObject({ deleted: 1 });
    expect(snapshot.deletedUids()).toEqual(['east/old']);
  });

  test('a resource whose cloud loses its last group counts as left, and never as gone', async () => {
    const groups = { a: { realm: 'east' }, b: { realm: 'west' } };
    const resources = [east('old'), resource('west', 'old')];
    const snapshot = clouds({ groups, resources });
    const { doomed, progress } = await snapshot.prune({ between: () => snapshot.desires.pop() });
    expect(snapshot.deletedUids()).toEqual(['east/old']);
    expect(accountFor(doomed, progress)).toMatchObject({
      failed: [{ object: { uid: 'west/old' }, why: expect.stringContaining('No group reaches west') }],
      unverified: [],
    });
  });

  test('a prune is partial when every listing of some cloud is in doubt', async () => {
    const a = { realm: 'east', sees: () => false, doubt: 'a narrow token' };
    const partial = async (b) => (await clouds({ groups: { a, b } }).prune()).findings.partial;
    expect([await partial(a), await partial({ realm: 'west' }), await partial(EAST.b)]).toEqual([true, true, false]);
  });

  test.each([
    ['after planning', (blind) => ({ between: blind })],
    ['just before its delete', (blind) => ({ before: (call, _, only) => call === 'listOwned' && only && blind() })],
  ])('a resource that drops out of sight %s has failed, and is not taken for gone', async (_, when) => {
    const a = { realm: 'east' };
    const { before, between } = when(() => Object.assign(a, { sees: () => false, doubt: 'a narrow token' }));
    const { doomed, progress } = await clouds({ groups: { a, b: a }, before }).prune({ between });
    expect(accountFor(doomed, progress).failed).toMatchObject([
      { object: { name: 'old' }, why: expect.stringContaining('a narrow token') },
    ]);
  });

  test.each([
    [5, 5, false],
    [6, 12, false],
    [6, 11, true],
  ])('removing %i of %i is excessive: %s', (doomed, owned, expected) => {
    expect(whyExcessive(doomed, owned, { percent: 50, count: 5 }) !== undefined).toBe(expected);
  });
});

describe("a rule's prune", () => {
  test("a group's last object takes only its own resources, and not their namesakes in another cloud", async () => {
    const snapshot = clouds({
      groups: { a: { realm: 'east' }, b: { realm: 'west' } },
      desires: [leaving('a'), BOTH[1]],
      resources: [east('old'), east('orphan'), resource('west', 'old')],
    });
    expect((await snapshot.prune({ trigger })).progress.holds).toEqual([]);
    expect(snapshot.deletedUids()).toEqual(['east/old']);
  });

  test("what a group's last object may not take along is listed as a possible leak", async () => {
    const snapshot = clouds({ desires: [leaving('a')], resources: [east('old'), east('orphan')] });
    expect((await snapshot.prune({ trigger })).findings).toMatchObject({
      keptCount: 1,
      kept: [{ object: { name: 'orphan' }, why: expect.stringMatching(/^possible leak: .*last object/) }],
    });
  });

  test('what another group once saw is not proven gone by a listing in doubt', async () => {
    const snapshot = clouds({
      groups: { ...EAST, a: { realm: 'east', sees: () => false, doubt: 'a narrow token' } },
      desires: [leaving('a'), BOTH[1]],
      resources: [east('old', { usedBy: 'a router' })],
      before: (call, group) => snapshot.loginFails && failing('listOwned', 'b')(call, group),
    });
    const { own, holds } = (await snapshot.prune({ trigger })).progress;
    expect(holds).toMatchObject([{ why: expect.stringContaining('in use') }]);
    snapshot.loginFails = true;
    const { progress } = await snapshot.prune({ trigger: { ...trigger, own } });
    expect(progress.holds).toMatchObject([{ why: expect.stringContaining('cannot prove that old is gone') }]);
  });

  test('a deleted part does not vouch for a hidden whole, and a delete still counts in a later pass', async () => {
    const a = { realm: 'east', doubt: 'a narrow token' };
    const resources = [east('old', { usedBy: 'a router' }), east('part', { keys: ['old'] })];
    const snapshot = clouds({ groups: { a }, desires: [leaving('a')], resources });
    const pass = async (own) => (await snapshot.prune({ trigger: { ...trigger, own } })).progress;
    const first = await pass();
    expect(snapshot.deletedUids()).toEqual(['east/part']);
    a.sees = () => false;
    const second = await pass(first.own);
    expect(second.holds).toMatchObject([{ why: expect.stringContaining('cannot prove') }]);
    a.sees = resources[0].usedBy = undefined;
    expect((await pass(second.own)).holds).toEqual([]);
  });

  test('a resource that another object still desires holds nothing, even without credentials', async () => {
    const snapshot = clouds({ desires: [leaving('a', ['silver']), BOTH[1]], before: failing('listOwned') });
    expect((await snapshot.prune({ trigger })).progress.holds).toEqual([]);
  });

  test.each([
    ['is in use', { resources: [east('old', { usedBy: 'a router' })] }, 'in use'],
    ['cannot be deleted', { before: failing('delete') }, 'could not delete'],
    ['cannot be listed', { before: failing('listOwned') }, 'cannot list'],
    ['may be hidden', { groups: { a: { realm: 'east', sees: () => false, doubt: 'a narrow token' } } }, 'cannot prove'],
  ])('the finalizer is held while the resource %s', async (_, trouble, why) => {
    const { progress } = await clouds({ desires: [leaving('a')], ...trouble }).prune({ trigger });
    expect(progress.holds).toMatchObject([{ why: expect.stringContaining(why) }]);
  });

  test('a listing in doubt is enough for what was deleted, and another group can prove the rest', async () => {
    const a = { realm: 'east', doubt: 'a narrow token' };
    expect((await clouds({ groups: { a }, desires: [leaving('a')] }).prune({ trigger })).progress.holds).toEqual([]);
    const snapshot = clouds({ groups: { ...EAST, a }, desires: [leaving('a'), BOTH[1]], resources: [] });
    expect((await snapshot.prune({ trigger })).progress.holds).toEqual([]);
  });

  test('a resource that turns up after planning holds the finalizer for a new plan', async () => {
    const snapshot = clouds({ desires: [leaving('a')], resources: [] });
    const { progress } = await snapshot.prune({ trigger, between: () => snapshot.resources.push(east('old')) });
    expect(progress.holds).toMatchObject([{ unplanned: true }]);
    expect(snapshot.deleted).toEqual([]);
  });

  test('an object that the provider does not know is refused', async () => {
    expect((await clouds().prune({ trigger })).findings.refusals).toMatchObject([{ guard: 'unreadable-source' }]);
  });
});
