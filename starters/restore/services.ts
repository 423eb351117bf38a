import type { RawObject } from '../../clients/kubernetes/raw.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { createObject } from '../../clients/kubernetes/write.js';
import { obstacleOf } from '../../model/kubernetes/failures.js';
import { describe } from '../../model/kubernetes/objects.js';
import { withoutAllocationsOf, withValue } from '../../model/replace/manifest.js';
import type { Body } from '../../model/replace/protocol.js';
import { listAt, valueAt } from '../../model/yaml/outline.js';
import type { Entry } from './plan.js';

function allocationsOf(service: unknown): string {
  const ports = listAt(service, ['spec', 'ports']).flatMap((port) => valueAt(port, ['nodePort']) ?? []);
  return [valueAt(service, ['spec', 'clusterIP']), ...ports.map((port) => `node port ${JSON.stringify(port)}`)].join(
    ', ',
  );
}

/** A Service gets its old address and node ports, except those that another has by now. */
export async function createService(kube: Kube, entry: Entry, body: Body): Promise<RawObject> {
  const { saved } = entry;
  const [address, ports] = [
    withValue(body, ['spec', 'ports'], undefined),
    withValue(body, ['spec', 'clusterIP'], undefined),
  ];
  let creating = createObject(kube, saved, body);
  for (const taken of [address, ports, body]) {
    creating = creating.catch((error: unknown) => {
      if (obstacleOf(error) !== 'invalid') throw error;
      return createObject(kube, saved, withoutAllocationsOf(saved, body, taken));
    });
  }
  const created = await creating;
  const [old, now] = [body, created].map(allocationsOf);
  if (old !== now) entry.loss = `the address of ${describe(saved)}: it was ${old ?? ''}, and is now ${now ?? ''}`;
  return created;
}
