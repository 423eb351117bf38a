import fc from 'fast-check';
import { simulate } from './support/simulation.js';
import { cascade, clusters, planFor, PROTECTED, SEED, sketch } from './support/worlds.js';

const RUNS = Number(process.env.TEARDOWN_TEST_RUNS ?? 100);
const check = (...property) => fc.assert(fc.asyncProperty(...property), { seed: SEED, numRuns: RUNS });
const planOf = ({ targets, objects, includeDependants }) => planFor(targets, objects, { includeDependants });
const isProtected = ({ labels }) => labels === PROTECTED;
const uidsOf = (objects) => objects.map(({ uid }) => uid);

const disturbances = fc.array(
  fc.record({
    round: fc.nat(10),
    action: fc.constantFrom('protect', 'skip', 'arrive', 'arrive', 'adopt', 'hold'),
    victim: fc.nat(50),
    other: fc.nat(50),
    sketch,
  }),
  { minLength: 1, maxLength: 6 },
);

/** For some rounds, every read of one kind is forbidden or fails. */
const outages = fc.array(
  fc.record({
    kind: fc.constantFrom('namespace', 'crd', 'widget', 'tenant', 'configMap', 'secret', 'pod', 'claim', 'volume'),
    status: fc.constantFrom(403, 403, 500),
    from: fc.nat(6),
    rounds: fc.integer({ min: 1, max: 4 }),
  }),
  { maxLength: 3 },
);

test('a plan is refused for protection exactly when Kubernetes would delete something protected', async () => {
  await check(clusters, async (cluster) => {
    const plan = planOf(cluster);
    const doomed = cascade(uidsOf(plan.objects), cluster.objects);
    const lost = cluster.objects.filter((object) => isProtected(object) && doomed.has(object.uid));
    const refused = plan.refusals.some(({ guard }) => guard === 'protect-marker');
    expect(refused).toBe(lost.length > 0);
  });
});

test('left alone, a teardown removes all of its plan and skips nothing, whichever reads fail for a while', async () => {
  let hinderedRuns = 0;
  await check(clusters, outages, async (cluster, outages) => {
    const plan = planOf(cluster);
    fc.pre(plan.refusals.length === 0);
    const { left, skipped, failedReads } = await simulate(plan, cluster.objects, { outages });
    if (failedReads > 0) hinderedRuns++;
    expect(skipped).toEqual([]);
    expect(uidsOf(left).filter((uid) => uidsOf(plan.objects).includes(uid))).toEqual([]);
  });
  expect(hinderedRuns).toBeGreaterThan(RUNS / 10);
});

test('whatever happens meanwhile, lanes finish and nothing protected, skipped or outside the plan is lost', async () => {
  let disturbedRuns = 0;
  await check(clusters, disturbances, outages, async (start, disturbances, outages) => {
    const plan = planOf(start);
    fc.pre(plan.refusals.length === 0);
    const planned = new Set(uidsOf(plan.objects));
    const isConfirmed = ({ uid, namespace }) => planned.has(uid) || planned.has(`Namespace:${namespace}`);

    function onDelete({ object, doomed, cluster, exclusions }) {
      // What belongs to a planned object goes with it, even if it came later. A CRD's instances do not.
      const belongings = cascade(planned, cluster.objects, { instances: false });
      expect({
        deleting: object.uid,
        confirmed: isConfirmed(object),
        protected: uidsOf(doomed.filter(isProtected)),
        skipped: uidsOf(doomed).filter((uid) => exclusions.skipped.includes(uid)),
        outside: uidsOf(doomed).filter((uid) => !belongings.has(uid)),
      }).toEqual({ deleting: object.uid, confirmed: true, protected: [], skipped: [], outside: [] });
    }
    const { skipped } = await simulate(plan, start.objects, { disturbances, outages, onDelete });
    if (skipped.some((uid) => planned.has(uid))) disturbedRuns++;
  });
  expect(disturbedRuns).toBeGreaterThan(RUNS / 10);
});
