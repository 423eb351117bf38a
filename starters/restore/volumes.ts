import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import { getRaw } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { patchAsRead } from '../../clients/kubernetes/write.js';
import type { Saved } from '../../model/backup/selection.js';
import { UsageError } from '../../model/errors.js';
import { isKept, unkeepPatch } from '../../model/impact/kept-volumes.js';
import { TYPES } from '../../model/kubernetes/kinds.js';
import { describe, isTerminating, type Address, type LiveObject } from '../../model/kubernetes/objects.js';

interface RawPhased extends RawObject {
  status?: { phase?: string };
}

async function readVolume(kube: Kube, address: Address): Promise<LiveObject & { phase?: string }> {
  const raw = await getRaw<RawPhased>(kube, address);
  if (!raw) throw new UsageError(`${describe(address)} has gone`);
  return { ...toLive(TYPES.volume, raw), phase: raw.status?.phase };
}

/** Frees a volume from the claim that is gone. It keeps that claim's name, so that no other claim can take it. */
export async function reserveVolume(kube: Kube, address: Address, claim: Saved): Promise<void> {
  const volume = await readVolume(kube, address);
  const { namespace, name, uid } = volume.traits?.storage?.boundTo ?? claim;
  if (namespace !== claim.namespace || name !== claim.name)
    throw new UsageError(`${describe(volume)} is another claim's`);
  // A claim of this name has it already, and the create will find that one.
  if (volume.phase === 'Bound' && (await getRaw(kube, claim, false))) return;
  if (volume.traits?.storage?.boundTo && uid !== undefined)
    await patchAsRead(kube, volume, { spec: { claimRef: { uid: null, resourceVersion: null } } });
  if (volume.phase !== 'Available') throw new Error(`${describe(volume)} is not Available yet`);
}

/** Puts the old policy back once the claim is Bound. Any earlier, it would destroy the data. */
export async function finishVolume(kube: Kube, address: Address, claim: Address): Promise<void> {
  const raw = await getRaw<RawPhased>(kube, claim);
  if (!raw || isTerminating(toLive(claim.type, raw))) throw new UsageError('It is being deleted again');
  const volume = await readVolume(kube, address);
  const isBound = (one: LiveObject): boolean => one.traits?.storage?.boundTo?.uid === raw.metadata.uid;
  if (raw.status?.phase !== 'Bound' || volume.phase !== 'Bound' || !isBound(volume))
    throw new Error(`It is not Bound to ${describe(volume)} yet, which stays retained`);
  if (isKept(volume)) await patchAsRead(kube, volume, unkeepPatch(volume));
}
