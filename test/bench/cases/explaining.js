import assert from 'node:assert/strict';
import pLimit from 'p-limit';
import * as make from '../../lab/fixtures.js';
import { until } from '../../lab/index.js';
import { sendAll } from '../floor.js';
import { compared } from '../rows.js';
import { seedNamespaces } from '../seeding.js';
import { succeeding } from '../stage.js';

const FINALIZER = 'example.com/cleanup';
const KINDS_PER_GROUP = 10;

/** A namespace that its controller has emptied of all but one custom resource. */
async function stickNamespace(lab, definition) {
  const [{ name }] = (await seedNamespaces(lab, 1, 20)).namespaces;
  await lab.kube.create(make.custom(definition, name, 'stuck', { finalizers: [FINALIZER] }));
  await lab.kube.delete(make.namespace(name));
  await until('the namespace to be stuck', async () => {
    const { conditions = [] } = (await lab.kube.get(make.namespace(name))).status;
    return conditions.some(({ type, status }) => type === 'NamespaceFinalizersRemaining' && status === 'True');
  });
  return name;
}

function listPath(resource, namespace, versions) {
  const [plural, ...rest] = resource.split('.');
  const root = rest.length === 0 ? '/api/v1' : `/apis/${versions.get(rest.join('.'))}`;
  return { path: `${root}/namespaces/${namespace}/${plural}` };
}

export async function explain(stage) {
  const { lab } = stage;
  const definitions = Array.from({ length: stage.scaled(100) }, (_, index) =>
    make.crd({ group: `group${Math.floor(index / KINDS_PER_GROUP)}.example.com`, kind: `Thing${index}` }),
  );
  await pLimit(8).map(definitions, lab.kube.installCrd);
  const namespace = await stickNamespace(lab, definitions[0]);
  // kubectl is handed the kinds, and finds its discovery cache warm.
  const { stdout } = await stage.kubectl(['api-resources', '--namespaced', '--verbs=list', '-o', 'name']);
  const resources = stdout.trim().split('\n');
  const { groups } = (await lab.kube.request('GET', '/apis')).body;
  const versions = new Map(groups.map(({ name, preferredVersion }) => [name, preferredVersion.groupVersion]));
  const lists = resources.map((resource) => listPath(resource, namespace, versions));

  const { teardown, kubectl, floor } = await stage.race({
    contenders: {
      async teardown() {
        const { json } = await succeeding(stage.teardown(['explain', `namespace/${namespace}`, '-o', 'json']), 2);
        const blockers = json.blockers.map(({ object, finalizer }) => [object.name, finalizer]);
        assert.deepEqual(blockers, [['stuck', FINALIZER]]);
      },
      async kubectl() {
        assert.match((await stage.kubectl(['get', resources.join(), '-n', namespace])).stdout, /stuck/);
      },
      floor: () => sendAll(lab, 'GET', lists, () => undefined),
    },
  });
  const work = `\`explain\` on a stuck namespace, ${definitions.length} CRDs`;
  return [compared(work, teardown, ['kubectl get', kubectl], { floor, under: 1 })];
}
