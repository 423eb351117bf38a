import { randomBytes } from 'node:crypto';
import { createReader, lookUp } from '../../../activities/kubernetes/reader.js';
import { readWhole, type Whole } from '../../../activities/replace/assess.js';
import type { Kube } from '../../../clients/kubernetes/transport.js';
import { createObject } from '../../../clients/kubernetes/write.js';
import { groupBy } from '../../../model/collections.js';
import { isProtective } from '../../../model/kubernetes/finalizers.js';
import { describe, type Address, type LiveObject, type ObjectIdentity } from '../../../model/kubernetes/objects.js';
import { asStored } from '../../../model/replace/keeping.js';
import { addressesOf } from '../../../model/replace/losses.js';
import { withoutAllocationsOf, withValue } from '../../../model/replace/manifest.js';
import type { Body } from '../../../model/replace/protocol.js';
import { listSome } from '../../../model/text/text.js';
import type { Cluster } from '../../requests/cluster.js';
import pLimit from 'p-limit';

const ADDRESSED_KINDS = ['Service', 'Ingress', 'Gateway'];
const AT_ONCE = 8;

/**
 * The object that a creation would make, with its defaults and what admission adds. The server shows that only under
 * a free name. Where it will not, the manifest stands in, and the plan names too many fields as removed.
 */
export async function previewCreation(kube: Kube, address: Address, manifest: Body, old: Whole): Promise<Body> {
  const name = `${address.name.slice(0, -6) || 'x'}${randomBytes(3).toString('hex')}`;
  const body = withValue(withoutAllocationsOf(address, manifest, old), ['metadata', 'name'], name);
  const created = await createObject(kube, address, body, { dryRun: true }).catch(() => undefined);
  return created ? { ...created } : asStored(address, manifest);
}

/** `next` is the updated object, or the manifest of the new one. */
export function warnOfAddresses(address: Address, live: Body, next: Body): string[] {
  const staying = addressesOf(next);
  const lost = addressesOf(live).filter((one) => !staying.includes(one));
  return lost.length > 0 ? [`${describe(address)} loses its ${lost.join(', ')}.`] : [];
}

/** What a deletion sets off that no new object undoes: other controllers' cleanups, and the addresses of what it owns. */
export async function warnOfDeletion(
  { kube, discovery }: Cluster,
  old: LiveObject,
  planned: readonly ObjectIdentity[],
): Promise<string[]> {
  const along = planned.filter(({ uid }) => uid !== old.uid);
  const uids = new Set(along.map(({ uid }) => uid));
  const found = (await lookUp(createReader(kube), discovery, along)).found.filter(({ uid }) => uids.has(uid));
  const holds = [old, ...found].flatMap((object) =>
    object.finalizers.filter((one) => !isProtective(one)).map((finalizer) => ({ finalizer, object })),
  );
  const cleanups = [...groupBy(holds, ({ finalizer }) => finalizer)].map(([finalizer, held]) => {
    const objects = listSome(
      held.map(({ object }) => describe(object)),
      3,
    );
    return `Deleting ${objects} runs the finalizer ${finalizer}, whose controller may destroy what it manages. Creating an object again does not undo that.`;
  });
  const addressed = found.filter(({ type }) => ADDRESSED_KINDS.includes(type.kind));
  const addresses = await pLimit(AT_ONCE).map(addressed, async (object) =>
    warnOfAddresses(object, (await readWhole(kube, object).catch(() => undefined)) ?? {}, {}),
  );
  return [...cleanups, ...addresses.flat()];
}
