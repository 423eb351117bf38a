import fc from 'fast-check';
import { createClouds, resource } from '../lab/clouds.js';

const SETTINGS = { seed: Number(process.env.PRUNE_SEED ?? 20_240_611), numRuns: 2000 };
const NAMES = ['a', 'b', 'c', 'd', 'e', 'f'];
const REALMS = ['east', 'west'];
const names = fc.subarray(NAMES);
const name = fc.constantFrom(...NAMES);
const rarely = (arbitrary) => fc.oneof({ weight: 5, arbitrary: fc.constant(undefined) }, arbitrary);

const group = fc.record({
  realm: fc.constantFrom(...REALMS),
  hidden: rarely(names),
  broken: rarely(fc.constant(true)),
  objects: fc.array(fc.record({ keys: fc.subarray(NAMES, { maxLength: 2 }), leaving: rarely(fc.constant(true)) }), {
    minLength: 1,
    maxLength: 3,
  }),
});

/** One entry for each call to the provider, in order. */
const happening = rarely(
  fc.oneof(
    fc.constantFrom({ fails: 'before' }, { fails: 'after' }, { answersNull: true }),
    fc.record({ desire: name }),
    fc.record({ disown: name }),
  ),
);

const scenario = fc.record({
  groups: fc.array(group, { minLength: 1, maxLength: 4 }),
  existing: fc.tuple(names, names),
  used: rarely(names),
  script: fc.array(happening, { maxLength: 80, size: 'max' }),
  allowEmpty: fc.boolean(),
  triggered: fc.boolean(),
  attempts: fc.integer({ min: 1, max: 3 }),
});

const isDesired = (desires, { keys }) =>
  desires.some((one) => !one.leaving && one.keys.some((key) => keys.includes(key)));

async function play({ groups, existing, used = [], script, allowEmpty, triggered, attempts }) {
  const desires = groups.flatMap(({ objects }, index) =>
    objects.map((object, number) => ({ ...object, group: `g${index}`, uid: `${index}.${number}` })),
  );
  const leaver = triggered ? desires.find(({ leaving }) => leaving) : undefined;
  const wrongs = [];
  let [step, now] = [0, undefined];
  const snapshot = createClouds({
    groups: Object.fromEntries(
      groups.map(({ realm, hidden }, index) => [
        `g${index}`,
        { realm, sees: (one) => !hidden?.includes(one.name), doubt: hidden && 'a narrow token' },
      ]),
    ),
    desires,
    resources: REALMS.flatMap((realm, index) =>
      existing[index].map((one) => resource(realm, one, { usedBy: used.includes(one) ? 'a router' : undefined })),
    ),
    before(call, asked, target) {
      now = script[step++];
      snapshot.desires = now?.answersNull ? null : desires;
      if (now?.fails === 'before' || groups[asked?.slice(1)]?.broken) throw new Error('refused');
      if (call === 'delete') {
        const live = snapshot.resources.find(({ uid }) => uid === target.uid);
        if (!live || live.disowned || live.usedBy || isDesired(desires, live)) wrongs.push(target.uid);
      }
      // No check can see a change that comes after it, so each lands before the last check that looks for it.
      if (now?.desire && call !== 'delete') desires.push({ group: 'g0', keys: [now.desire] });
      if (now?.disown && (call === 'inUse' || call === 'listOwned'))
        for (const one of snapshot.resources) one.disowned ||= one.name === now.disown;
    },
    after() {
      if (now?.fails === 'after') throw new Error('the reply was lost');
    },
  });
  const result = await snapshot
    .prune({ allowEmpty, attempts, trigger: leaver && { uid: leaver.uid } })
    .catch(() => ({}));
  return { ...result, snapshot, wrongs, desires, leaver };
}

test('whatever the groups, visibility and faults, nothing desired, used or foreign is deleted, and nothing twice', async () => {
  let deletions = 0;
  const property = fc.asyncProperty(scenario, async (given) => {
    const { snapshot, wrongs, doomed = [] } = await play(given);
    expect(wrongs).toEqual([]);
    expect(doomed.map(({ uid }) => uid)).toEqual(expect.arrayContaining(snapshot.deletedUids()));
    deletions += snapshot.deleted.length;
  });
  await fc.assert(property, SETTINGS);
  // A prune that never deleted would pass too.
  expect(deletions).toBeGreaterThan(SETTINGS.numRuns / 4);
});

test("a finalizer is let go only when each of its object's resources is gone, foreign or desired by another", async () => {
  let releases = 0;
  const property = fc.asyncProperty(scenario, async (given) => {
    const { snapshot, progress, desires, leaver } = await play({ ...given, triggered: true });
    if (progress?.holds?.length !== 0) return;
    const { realm } = snapshot.groups[leaver.group];
    const own = snapshot.resources.filter((one) => one.realm === realm && leaver.keys.includes(one.name));
    expect(own.filter((one) => !one.disowned && !isDesired(desires, one))).toEqual([]);
    releases++;
  });
  await fc.assert(property, SETTINGS);
  expect(releases).toBeGreaterThan(SETTINGS.numRuns / 20);
});
