import assert from 'node:assert/strict';
import pLimit from 'p-limit';
import { countRecheck, createSixWaves, crowd, roundsOf, shareTightLevel } from '../../lab/crowded.js';
import * as make from '../../lab/fixtures.js';
import { newNamespace } from '../../lab/namespaces.js';
import { startTeardown, untilBlocked, untilEnded } from '../../lab/teardowns.js';
import { writeConfig } from '../../lab/watching.js';
import { count, limited } from '../rows.js';
import { poll, succeeding } from '../stage.js';
import { checkNothingLeft, seedConfigMaps } from './deleting.js';

const FINALIZER = 'project0.test/cleanup';
const OWNER = 'project0.test/owner';
const RECHECKS = 3;

const newNamespaces = (lab, size) => pLimit(8).map(Array.from({ length: size }), () => newNamespace(lab, 'counted'));

async function countDeletions({ lab, cli }, { definitions, env, counting }) {
  const remove = async (...targets) =>
    (await succeeding(lab.spawn(process.execPath, [cli, 'delete', ...targets, '--yes', '-o', 'json'], { env }).exited))
      .json;
  const ns = await newNamespace(lab, 'one');
  await lab.kube.create(make.configMap(ns, 'settings'));
  const one = await counting(() => remove('configmap/settings', '-n', ns));
  const waves = await createSixWaves(lab, definitions);
  const six = await counting(() => remove(`namespace/${waves}`));
  assert.equal(six.result.waves[0].of, 6);
  return [
    limited('Delete one ConfigMap', one.requests, 'requests', { atMost: 720 }),
    limited('Delete a namespace in 6 waves', six.fullReads, 'full reads', { atMost: 3 }),
    limited('The same, in all', six.requests, 'requests', {}),
  ];
}

async function countRechecks({ lab }, crowded) {
  const ns = await createSixWaves(lab, crowded.definitions);
  const stuck = await lab.kube.create(make.custom(crowded.definitions[0], ns, 'stuck', { finalizers: [FINALIZER] }));
  const id = await startTeardown(lab, [`namespace/${ns}`, '--stuck-after', '1s']);
  await untilBlocked(lab, id, 'finalizer-pending');
  // What the stuck object does not need goes ahead first.
  await poll('the teardown to park', 100, async () => (await roundsOf(lab, id)).at(-1).probes);
  const counts = [];
  while (counts.length < RECHECKS) counts.push(await countRecheck(lab, crowded, id));
  await lab.kube.patch(stuck, { metadata: { finalizers: null } });
  await lab.temporalClient().workflow.getHandle(id).signal('retry');
  assert.equal((await untilEnded(lab, id)).outcome, 'clean');
  return limited('One recheck of a parked teardown', Math.max(...counts), 'requests', { atMost: 10 });
}

/** One ConfigMap in each of many namespaces, so that no two teardowns ask for the same list. */
async function countBursts(stage, { definitions: [owners], proxy, counting }) {
  const { lab, cli } = stage;
  const size = stage.scaled(100);
  const namespaces = await newNamespaces(lab, size + 1);
  const cleanup = { type: 'dependants', kinds: ['configmaps'], label: OWNER, value: 'uid' };
  const config = writeConfig(lab, {
    expire: [{ kinds: ['configmaps'], maxAtOnce: size + 1 }],
    rules: [{ name: 'owned', kinds: [owners.metadata.name], finalizer: FINALIZER, cleanup }],
  });
  await stage.startService(
    'watcher',
    [cli, 'watch', '--config', config, '--kubeconfig', proxy.kubeconfig],
    /watcher ready/,
  );

  const ended = async () => (await lab.temporalClient().workflow.count("ExecutionStatus = 'Completed'")).count;
  const triggers = {
    expiries(places) {
      const annotations = { 'durable-teardown.dev/ttl': '1s' };
      return () =>
        lab.kube.createAll(places.map((ns) => make.configMap(ns, 'old', { labels: { bench: 'yes' }, annotations })));
    },
    async cleanups(places) {
      const made = await lab.kube.createAll(
        places.map((ns) => make.custom(owners, ns, 'owner', { finalizers: [FINALIZER] })),
      );
      const dependantOf = ({ metadata: { namespace, uid } }) =>
        make.configMap(namespace, 'owned', { labels: { bench: 'yes', [OWNER]: uid } });
      await lab.kube.createAll(made.map(dependantOf));
      return () => pLimit(16).map(made, (owner) => lab.kube.delete(owner));
    },
  };
  const rows = [];
  for (const [name, prepare] of Object.entries(triggers)) {
    const requests = [];
    for (const places of [namespaces.slice(0, 1), namespaces.slice(1)]) {
      const [trigger, expected] = [await prepare(places), (await ended()) + places.length];
      const run = () => trigger().then(() => poll(`the ${name} to end`, 200, async () => (await ended()) >= expected));
      requests.push((await counting(run)).requests);
      await checkNothingLeft(lab);
    }
    const [alone, together] = requests;
    const separately = { name: `${size} separate ones`, value: size * alone };
    rows.push({
      ...limited(`${size} ${name} at once`, together, 'requests', { atMost: Math.floor(separately.value / 5) }),
      against: separately,
    });
  }
  return rows;
}

async function countPlans({ lab, cli, scaled }, { env, counting }) {
  const namespaces = await newNamespaces(lab, scaled(50));
  const plan = async (some) => {
    const command = () => lab.spawn(process.execPath, [cli, 'plan', 'namespaces', ...some], { env }).exited;
    return (await counting(() => succeeding(command()))).requests;
  };
  const [few, many] = [await plan(namespaces.slice(0, 5)), await plan(namespaces)];
  const against = { name: `${namespaces.length} namespaces`, value: many };
  return { ...limited('Plan 5 namespaces', few, 'requests', { atMost: many }), against };
}

/** Every request of the command, the worker and the watcher counts. */
export async function requests(stage) {
  const { lab, cli } = stage;
  const crowded = await crowd(lab, stage.scaled(300));
  await stage.startService('worker', [cli, 'worker', '--kubeconfig', crowded.proxy.kubeconfig], /worker ready/);
  const rows = [
    ...(await countDeletions(stage, crowded)),
    await countRechecks(stage, crowded),
    await countPlans(stage, crowded),
    ...(await countBursts(stage, crowded)),
  ];
  return rows.map((row) => ({ ...row, work: `${crowded.definitions.length} CRDs: ${row.work}` }));
}

/** Against a client that keeps 16 deletes in flight, and sends a rejected one again at once. */
export async function neighbour(stage) {
  const { lab, cli } = stage;
  const size = stage.scaled(2_000);
  const { busy, kubeconfig, answeredDuring } = await shareTightLevel(lab);
  await stage.startService('worker', [cli, 'worker', '--kubeconfig', kubeconfig], /worker ready/);
  async function insist({ path }) {
    while ((await busy.request('DELETE', path)).status === 429);
  }
  const shares = {};
  await stage.race({
    prepare: () => seedConfigMaps(lab, size),
    contenders: {
      teardown: async ({ targets }) => (shares.ours = await answeredDuring(() => stage.deleteCleanly(targets, size))),
      floor: async ({ objects }) => (shares.floor = await answeredDuring(() => pLimit(16).map(objects, insist))),
    },
    check: () => checkNothingLeft(lab),
  });
  const work = `A neighbour's requests rejected, during ${count(size)} deletes on 3 seats`;
  const against = { name: 'bare deletes', value: 100 * (1 - shares.floor) };
  return [{ ...limited(work, 100 * (1 - shares.ours), '%', { under: 20 }), against }];
}
