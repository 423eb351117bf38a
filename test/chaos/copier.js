import { setTimeout as sleep } from 'node:timers/promises';
import * as make from '../lab/fixtures.js';
import { cast, DELETABLE, roleOf } from './roles.js';

const RETRY_MS = 250;

export const mirrorCrd = make.crd({ group: 'example.com', kind: 'Mirror' });
export const copyIn = (namespace) => make.custom(mirrorCrd, namespace, 'cluster-settings');

/** Like OLM, it copies an object into every namespace, and again at once until the namespace is Terminating. */
export function startCopier({ lab, ledger, signal }) {
  const namespaces = new Map();

  async function copyInto(name) {
    while (!signal.aborted) {
      const namespace = ledger.current(namespaces.get(name));
      if (!namespace || namespace.metadata.deletionTimestamp) return;
      const role = DELETABLE.includes(roleOf(namespace)) ? 'held' : 'bystander';
      if (await lab.kube.ensure(cast(role, copyIn(name))).catch(() => false)) return;
      await sleep(RETRY_MS);
    }
  }

  ledger.follow(({ before, after }) => {
    if (!before && after.kind === 'Namespace') {
      namespaces.set(after.metadata.name, after);
      void copyInto(after.metadata.name);
    }
    if (!after && before.kind === mirrorCrd.spec.names.kind) void copyInto(before.metadata.namespace);
  });
}
