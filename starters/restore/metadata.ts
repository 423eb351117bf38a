import { editPinned } from '../../activities/kubernetes/edit.js';
import { getLive } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { EVENT_SOURCE as OWN_MANAGER } from '../../clients/kubernetes/write.js';
import type { Saved } from '../../model/backup/selection.js';
import { uniqueBy } from '../../model/collections.js';
import { declaredType } from '../../model/kubernetes/discovery.js';
import { isTerminating, type Owner } from '../../model/kubernetes/objects.js';
import { listAt, valueAt } from '../../model/yaml/outline.js';
import type { Cluster } from '../requests/cluster.js';
import type { Entry } from './plan.js';

/** The UID that an owner has now. A stranger under its name must not gain the power to take the object along. */
async function findOwner(
  { kube, discovery }: Cluster,
  { namespace }: Saved,
  owner: Owner,
  entry: Entry | undefined,
): Promise<string | undefined> {
  if (entry && entry.state !== 'left-out') return ['restored', 'present'].includes(entry.state) ? entry.uid : undefined;
  const type = entry?.saved.type ?? declaredType(discovery, owner.apiVersion, owner.kind);
  const live = type && (await getLive(kube, { type, namespace, name: owner.name }));
  return live && !isTerminating(live) && (entry ?? live.uid === owner.uid) ? live.uid : undefined;
}

/** Gives a restored object those of its owners that exist. `byUid` has the entries by their old UIDs. */
export async function linkOwners(
  cluster: Cluster,
  { saved, uid = '' }: Entry,
  byUid: ReadonlyMap<string, Entry>,
): Promise<void> {
  const owners: Owner[] = [];
  for (const owner of saved.owners) {
    const now = await findOwner(cluster, saved, owner, byUid.get(owner.uid));
    if (now !== undefined) owners.push({ ...owner, uid: now });
  }
  if (owners.length === 0) return;
  await editPinned(cluster.kube, { ...saved, uid }, ({ metadata: { ownerReferences: has = [] } }) => {
    // A controller may have adopted it meanwhile, and an object has only one.
    const lacking = owners.filter(
      (one) => !has.some((had) => had.uid === one.uid || (had.controller && one.controller)),
    );
    return lacking.length > 0 ? { metadata: { ownerReferences: [...has, ...lacking] } } : undefined;
  });
}

/** A create makes us the manager of every field, with which the next server-side apply by Helm or Flux would conflict. */
export async function handBackFields(kube: Kube, { saved, uid = '' }: Entry): Promise<void> {
  const former = listAt(saved.body, ['metadata', 'managedFields']).filter((one) => !valueAt(one, ['subresource']));
  if (former.length === 0) return;
  const keyOf = (one: unknown): string =>
    ['manager', 'operation', 'subresource'].map((key) => valueAt(one, [key])).join();
  await editPinned(kube, { ...saved, uid }, ({ metadata: { managedFields = [] } }) => {
    const others = managedFields.filter(({ manager }) => manager !== OWN_MANAGER);
    const all = uniqueBy([...others, ...former], keyOf);
    return others.length < managedFields.length ? { metadata: { managedFields: all } } : undefined;
  });
}
