import fc from 'fast-check';
import { simulate } from './support/simulation.js';
import { KINDS, live, ownerRef, pick, planFor, rarely, SEED } from './support/worlds.js';

const RUNS = Number(process.env.TEARDOWN_TEST_RUNS ?? 100);
/** No arrival needs approval. */
const timing = { stuckAfterMs: 0, standstillMs: Infinity };
const HOMES = ['a', 'b', 'c'];
const NEEDS = 'durable-teardown.dev/needs';
const DEPENDS_ON = 'config.kubernetes.io/depends-on';

const node = fc.record({
  kind: fc.constantFrom(
    ...['widget', 'widget', 'tenant', 'providerConfig', 'configMap', 'secret', 'serviceAccount'],
    ...['deployment', 'pod', 'claim', 'clusterRole'],
  ),
  home: fc.constantFrom(...HOMES),
  owner: rarely(fc.nat(50), 4),
  lingersFor: rarely(fc.integer({ min: 1, max: 6 }), 2),
  needs: fc.array(fc.record({ target: fc.nat(50), way: fc.nat(2) }), { maxLength: 2 }),
});

/** Says in one of the ways that a cluster does that `source` needs `target`. */
function state(source, target, way) {
  const { type, namespace, name } = target;
  const annotate = (key, entry) => (source.annotations[key] = [source.annotations[key], entry].filter(Boolean).join());
  const place = namespace ? `${namespace}/` : '';
  if (way === 0 && source.type.group === 'example.com' && type !== KINDS.namespace) {
    source.body.spec[`${name}Ref`] = { kind: type.kind, namespace, name };
  } else if (way === 0 && source.type === KINDS.pod && type === KINDS.claim && namespace === source.namespace) {
    source.body.spec.volumes.push({ name, persistentVolumeClaim: { claimName: name } });
  } else if (way === 1) annotate(DEPENDS_ON, `${type.group}/${place && `namespaces/${place}`}${type.kind}/${name}`);
  else annotate(NEEDS, `${type.plural}/${place}${name}`);
}

const worlds = fc
  .record({
    nodes: fc.array(node, { minLength: 3, maxLength: 12, size: 'max' }),
    late: fc.array(fc.record({ node, round: fc.nat(5) }), { maxLength: 2 }),
    whole: fc.subarray(HOMES),
  })
  .map(({ nodes, late, whole }) => {
    const namespaces = HOMES.map((name) => live('namespace', name));
    const create = ({ kind, home, lingersFor }, name) =>
      live(kind, KINDS[kind].namespaced ? `${home}/${name}` : name, {
        lingersFor,
        finalizers: lingersFor ? ['example.com/cleanup'] : [],
        body: { spec: { volumes: [] } },
      });
    const objects = nodes.map((one, index) => create(one, `o${index}`));
    const arrivals = late
      .filter(({ node }) => whole.includes(node.home) && ['widget', 'pod', 'configMap'].includes(node.kind))
      .map(({ node, round }, index) => ({ round, node, arrival: create(node, `late${index}`) }));
    const pairs = [];
    function link(source, { needs }, candidates) {
      for (const { target, way } of needs.filter(({ target }) => pick(candidates, target) !== source)) {
        state(source, pick(candidates, target), way);
        pairs.push([source.uid, pick(candidates, target).uid]);
      }
    }
    for (const [index, one] of nodes.entries()) {
      const object = objects[index];
      link(object, one, [...objects, ...objects, ...namespaces.filter(({ name }) => whole.includes(name))]);
      const owner = one.owner !== undefined && pick(objects, one.owner);
      if (owner && owner !== object && (!owner.namespace || owner.namespace === object.namespace))
        object.owners = [ownerRef(owner)];
    }
    for (const { node, arrival } of arrivals) link(arrival, node, objects);
    const targets = [...objects, ...namespaces.filter(({ name }) => whole.includes(name))];
    const lines = [...objects, ...arrivals.map(({ arrival }) => arrival)].map(
      ({ uid, owners, lingersFor, annotations, body }) =>
        `${uid} ${JSON.stringify({ owner: owners[0]?.uid, lingersFor, ...annotations, ...body.spec })}`,
    );
    const summary = [`whole: ${whole}; rounds: ${arrivals.map(({ round }) => round)}`, ...lines].join('\n');
    return { objects: [...namespaces, ...objects], targets, arrivals, pairs, [fc.toStringMethod]: () => summary };
  });

/** Whether keeping the pair would take a cycle. It shares no code with the model. */
function isInCycle([source, target], pairs, objects) {
  const byUid = new Map(objects.map((object) => [object.uid, object]));
  const closure = (start, next) => {
    const seen = new Set(start);
    for (const uid of seen) for (const other of next(uid)) seen.add(other);
    return seen;
  };
  const withOwners = (uid) => closure([uid], (one) => byUid.get(one).owners.map((owner) => owner.uid));
  const isWorkload = (uid) => /^(Pod|Deployment):/.test(uid);
  const later = (uid) => [
    ...pairs.filter(([from]) => from === uid).flatMap(([, to]) => [...withOwners(to)]),
    ...objects.filter(({ owners }) => owners[0]?.uid === uid).map((one) => one.uid),
    // A workload may be the controller of what it owns.
    ...[...withOwners(uid)]
      .filter((owner) => isWorkload(owner) && byUid.get(uid).lingersFor)
      .flatMap((one) => [...withOwners(one)]),
    ...(byUid.get(uid).namespace ? [`Namespace:${byUid.get(uid).namespace}`] : []),
  ];
  const first = withOwners(target);
  const isOwnedInCircle = [...first].every((uid) => byUid.get(uid).owners.length > 0);
  return isOwnedInCircle || closure(first, later).has(source);
}

test("on any graph, no object's deletion begins while something that needs it exists, cycles aside", async () => {
  const seen = { pairs: 0, cycles: 0, arrivals: 0 };
  const property = fc.asyncProperty(worlds, async ({ objects, targets, arrivals, pairs }) => {
    const plan = planFor(targets, objects);
    const everything = [...objects, ...arrivals.map(({ arrival }) => arrival)];
    const binding = pairs.filter((pair) => !isInCycle(pair, pairs, everything));
    if (plan.warnings.some((text) => text.startsWith('A cycle'))) seen.cycles++;
    function onDelete({ doomed, cluster }) {
      const due = binding.filter(([, target]) => doomed.some(({ uid }) => uid === target));
      expect(due.filter(([source]) => cluster.find(source))).toEqual([]);
      seen.pairs += due.length;
      seen.arrivals += due.filter(([source]) => source.includes('late')).length;
    }
    const { left, skipped } = await simulate(plan, objects, { disturbances: arrivals, timing, onDelete });
    expect(skipped).toEqual([]);
    expect(left.filter(({ uid }) => targets.some((target) => target.uid === uid))).toEqual([]);
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS });
  expect(Math.min(seen.pairs / 20, seen.cycles, seen.arrivals)).toBeGreaterThan(RUNS / 50);
});
