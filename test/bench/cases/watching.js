import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { policy, route, target } from '../../lab/routes.js';
import { installPresetCrds, writeConfig } from '../../lab/watching.js';
import { deleteAll } from '../floor.js';
import { compared, count } from '../rows.js';
import { createNamespace, isEmpty } from '../seeding.js';
import { poll } from '../stage.js';

const EMPTY_WORKER = fileURLToPath(new URL('../empty/worker.js', import.meta.url));
const ROUTES = '/apis/gateway.networking.k8s.io/v1';
const POLICIES = '/apis/gateway.envoyproxy.io/v1alpha1/securitypolicies';
const WARM_UP_RUNS = 10;

/** Routes in one namespace, each with the SecurityPolicy that its cleanup has to delete. */
async function seedRoutes(lab, size) {
  const { name: namespace } = await createNamespace(lab);
  const names = Array.from({ length: size }, (_, index) => `route-${index}`);
  await lab.kube.createAll(names.map((name) => policy(namespace, `httproute-${name}`, [target(name)])));
  const routes = await lab.kube.createAll(names.map((name) => route(namespace, name)));
  const collection = `${ROUTES}/namespaces/${namespace}/httproutes`;
  return {
    collection,
    routes: routes.map(({ metadata }) => ({ ...metadata, path: `${collection}/${metadata.name}` })),
  };
}

async function deleteRoutes(lab, { collection, routes }) {
  await deleteAll(lab, routes);
  await poll('the routes to be released', routes.length === 1 ? 10 : 100, () => isEmpty(lab, collection, ''));
}

const untilCleanupsEnd = (lab, expected) =>
  poll('the cleanups to end', 100, async () => {
    const query = "WorkflowType = 'cleanup' AND ExecutionStatus = 'Completed'";
    return (await lab.temporalClient().workflow.count(query)).count >= expected;
  });

function runEmpty(lab, size) {
  const run = () => lab.temporalClient().workflow.execute('empty', { taskQueue: 'empty', workflowId: randomUUID() });
  return Promise.all(Array.from({ length: size }, run));
}

/** `toTheEnd`: the time includes the end of each workflow, and not only the release. */
async function raceEmptyWorkflows(stage, size, { toTheEnd }) {
  const { lab, cli } = stage;
  await installPresetCrds(lab, /^gateway/);
  const config = writeConfig(lab, { rules: [{ preset: 'vitistack-security-policy' }] });
  await Promise.all([
    stage.startService('worker', [cli, 'worker'], /worker ready/),
    stage.startService('watcher', [cli, 'watch', '--config', config], /watcher ready/),
    stage.startService('empty-worker', [EMPTY_WORKER], /worker ready/),
  ]);
  let cleanups = WARM_UP_RUNS;
  await deleteRoutes(lab, await seedRoutes(lab, WARM_UP_RUNS));
  await runEmpty(lab, WARM_UP_RUNS);

  return stage.race({
    prepare: (contender) => contender === 'teardown' && seedRoutes(lab, size),
    contenders: {
      async teardown(work) {
        await deleteRoutes(lab, work);
        cleanups += size;
        if (toTheEnd) await untilCleanupsEnd(lab, cleanups);
      },
      empty: () => runEmpty(lab, size),
    },
    async check() {
      await untilCleanupsEnd(lab, cleanups);
      assert(await isEmpty(lab, POLICIES, ''), 'Some policies are left');
    },
  });
}

export async function burst(stage) {
  const size = stage.scaled(500);
  const { teardown, empty } = await raceEmptyWorkflows(stage, size, { toTheEnd: true });
  // Half the rate is twice the time.
  return [
    compared(`${count(size)} watched route deletions at once`, teardown, ['empty workflows', empty], { atMost: 2 }),
  ];
}

export async function latency(stage) {
  const { teardown, empty } = await raceEmptyWorkflows(stage, 1, { toTheEnd: false });
  return [compared('One watched deletion, idle system', teardown, ['an empty workflow', empty], { atMost: 10 })];
}
