import assert from 'node:assert/strict';
import { deleteAll } from '../floor.js';
import { compared, count } from '../rows.js';
import { createNamespace, isEmpty, seed, seedNamespaces, SELECTOR } from '../seeding.js';
import { poll } from '../stage.js';

const NAMESPACES = '/api/v1/namespaces';

export async function seedConfigMaps(lab, size) {
  const { name } = await createNamespace(lab);
  const objects = await seed(lab, 'configmaps', name, size);
  return { objects, targets: ['configmaps', '-n', name, '-l', SELECTOR] };
}

export async function checkNothingLeft(lab) {
  for (const plural of ['configmaps', 'secrets', 'namespaces'])
    assert(await isEmpty(lab, `/api/v1/${plural}`), `Some ${plural} are left`);
}

const untilNamespacesGo = (lab) => poll('the namespaces to go', 50, () => isEmpty(lab, NAMESPACES));

export async function selector(stage) {
  const { lab } = stage;
  const size = stage.scaled(5_000);
  await stage.startWarmWorker();
  const { teardown, kubectl, floor } = await stage.race({
    prepare: () => seedConfigMaps(lab, size),
    contenders: {
      teardown: ({ targets }) => stage.deleteCleanly(targets, size),
      kubectl: ({ targets }) => stage.kubectl(['delete', ...targets, '--wait=false']),
      floor: ({ objects }) => deleteAll(lab, objects),
    },
    check: () => checkNothingLeft(lab),
  });
  return [compared(`${count(size)} ConfigMaps by selector`, teardown, ['kubectl', kubectl], { floor, atMost: 0.5 })];
}

async function raceNamespaces(stage, namespaceCount, size) {
  const { lab } = stage;
  const targets = ['namespaces', '-l', SELECTOR];
  await stage.startWarmWorker();
  return stage.race({
    prepare: () => seedNamespaces(lab, namespaceCount, size),
    contenders: {
      teardown: () => stage.deleteCleanly(targets, namespaceCount * (size + 1)),
      // kubectl's own wait is throttled to 5 objects a second, so the benchmark waits for it.
      async kubectl() {
        await stage.kubectl(['delete', ...targets, '--wait=false']);
        await untilNamespacesGo(lab);
      },
      // The namespace controller begins 5 s after the request, and bare deletes can use that time.
      async floor({ namespaces, objects }) {
        await deleteAll(lab, [...namespaces, ...objects]);
        await untilNamespacesGo(lab);
      },
    },
    check: () => checkNothingLeft(lab),
  });
}

export async function oneNamespace(stage) {
  const size = stage.scaled(10_000);
  const { teardown, kubectl, floor } = await raceNamespaces(stage, 1, size);
  return [compared(`A namespace with ${count(size)} objects`, teardown, ['kubectl', kubectl], { floor, atMost: 0.75 })];
}

export async function manyNamespaces(stage) {
  const number = stage.scaled(100);
  const { teardown, kubectl, floor } = await raceNamespaces(stage, number, 20);
  return [compared(`${number} namespaces of 20 objects`, teardown, ['kubectl', kubectl], { floor, atMost: 1 })];
}
