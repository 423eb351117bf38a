import fc from 'fast-check';
import { simulate } from './support/simulation.js';
import { cascade, clusters, planFor, PROTECTED, SEED, sketch } from './support/worlds.js';

const RUNS = Number(process.env.TEARDOWN_TEST_RUNS ?? 600);
const check = (...property) => fc.assert(fc.property(...property), { seed: SEED, numRuns: RUNS });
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

test('a plan is refused for protection exactly when Kubernetes would delete something protected', () => {
  check(clusters, (cluster) => {
    const plan = planOf(cluster);
    const doomed = cascade(uidsOf(plan.objects), cluster.objects);
    const lost = cluster.objects.filter((object) => isProtected(object) && doomed.has(object.uid));
    const refused = plan.refusals.some(({ guard }) => guard === 'protect-marker');
    expect(refused).toBe(lost.length > 0);
  });
});

test('left alone, a teardown removes all of its plan and skips nothing', () => {
  check(clusters, (cluster) => {
    const plan = planOf(cluster);
    fc.pre(plan.refusals.length === 0);
    const { left, skipped } = simulate(plan, cluster.objects, [], () => {});
    expect(skipped).toEqual([]);
    expect(uidsOf(left).filter((uid) => uidsOf(plan.objects).includes(uid))).toEqual([]);
  });
});

test('whatever happens meanwhile, lanes finish and nothing protected, skipped or outside the plan is lost', () => {
  let disturbedRuns = 0;
  check(clusters, disturbances, (start, events) => {
    const plan = planOf(start);
    fc.pre(plan.refusals.length === 0);
    const planned = new Set(uidsOf(plan.objects));
    const isConfirmed = ({ uid, namespace }) => planned.has(uid) || planned.has(`Namespace:${namespace}`);

    const { skipped } = simulate(plan, start.objects, events, ({ object, doomed, cluster, exclusions }) => {
      // What belongs to a planned object goes with it, even if it came later. A CRD's instances do not.
      const belongings = cascade(planned, cluster.objects, { instances: false });
      expect({
        deleting: object.uid,
        confirmed: isConfirmed(object),
        protected: uidsOf(doomed.filter(isProtected)),
        skipped: uidsOf(doomed).filter((uid) => exclusions.skipped.includes(uid)),
        outside: uidsOf(doomed).filter((uid) => !belongings.has(uid)),
      }).toEqual({ deleting: object.uid, confirmed: true, protected: [], skipped: [], outside: [] });
    });
    if (skipped.some((uid) => planned.has(uid))) disturbedRuns++;
  });
  expect(disturbedRuns).toBeGreaterThan(RUNS / 10);
});
