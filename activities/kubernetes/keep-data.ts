import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import { listAll } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import type { MergePatch } from '../../clients/kubernetes/write.js';
import {
  destroyCommand,
  FORMER_POLICY,
  isDestroyedWithClaim,
  isKept,
  KEPT_BY,
} from '../../model/impact/kept-volumes.js';
import { isNamespace, TYPES } from '../../model/kubernetes/kinds.js';
import { refOf, type LiveObject, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import type { Leftover } from '../../model/report/report.js';
import { shellCommand } from '../../model/text/text.js';
import { forEachSettled } from './batch.js';
import { editPinned } from './edit.js';

/** The receipt travels in the memo. `teardown leftovers` finds any further ones. */
const MOST_KEPT = 500;

function listVolumes(kube: Kube): Promise<LiveObject[]> {
  return listAll(kube, { type: TYPES.volume }, (raw) => toLive(TYPES.volume, raw), { full: true });
}

/** Switches to Retain each volume that would be destroyed with one of `going`. Says whether there was any. */
export async function keepVolumes(
  kube: Kube,
  going: readonly ObjectIdentity[],
  teardownId: string,
  signal: AbortSignal,
): Promise<boolean> {
  const uids = new Set<string | undefined>(going.map(({ uid }) => uid));
  const namespaces = new Set<string | undefined>(going.filter(isNamespace).map(({ name }) => name));
  const isAtRisk = (volume: LiveObject): boolean => {
    const { uid, namespace } = volume.traits?.storage?.boundTo ?? {};
    return isDestroyedWithClaim(volume) && (uids.has(uid) || uids.has(volume.uid) || namespaces.has(namespace));
  };
  function keep(raw: RawObject): MergePatch | undefined {
    const fresh = toLive(TYPES.volume, raw);
    const annotations = { [FORMER_POLICY]: fresh.traits?.storage?.policy, [KEPT_BY]: teardownId };
    return isAtRisk(fresh)
      ? { metadata: { annotations }, spec: { persistentVolumeReclaimPolicy: 'Retain' } }
      : undefined;
  }
  const volumes = (await listVolumes(kube)).filter(isAtRisk);
  await forEachSettled(volumes, signal, async (volume) => {
    await editPinned(kube, volume, keep, { full: true });
  });
  return volumes.length > 0;
}

export async function findKept(kube: Kube, teardownId: string): Promise<Leftover[]> {
  const kept = (await listVolumes(kube)).filter((one) => isKept(one) && one.annotations[KEPT_BY] === teardownId);
  return kept.slice(0, MOST_KEPT).map((volume) => {
    const { size, handle, boundTo } = volume.traits?.storage ?? {};
    const data = [size, handle].filter(Boolean).join(', ');
    const why = `it has the data of claim ${boundTo?.namespace ?? ''}/${boundTo?.name ?? ''} (${data}), and its policy was ${volume.annotations[FORMER_POLICY] ?? ''}`;
    return { object: refOf(volume), why, remove: shellCommand(destroyCommand(volume)) };
  });
}
