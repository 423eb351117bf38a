import { is, TYPES } from '../kubernetes/kinds.js';
import { PREFIX } from '../kubernetes/markers.js';
import type { LiveObject } from '../kubernetes/objects.js';

/** On a volume that --keep-data has switched to Retain: the policy that it had, and the teardown that did it. */
export const FORMER_POLICY = `${PREFIX}former-reclaim-policy`;
export const KEPT_BY = `${PREFIX}kept-by`;

/** Whether the deletion of its claim would delete or wipe it. */
export function isDestroyedWithClaim(object: LiveObject): boolean {
  return is(object, TYPES.volume) && object.traits?.reclaimedWith !== undefined;
}

/** A volume as it will be once it is kept. */
export function asKept(object: LiveObject): LiveObject {
  const storage = isDestroyedWithClaim(object) && object.traits?.storage;
  if (!storage) return object;
  const annotations = { ...object.annotations, [FORMER_POLICY]: storage.policy };
  return { ...object, annotations, traits: { storage: { ...storage, policy: 'Retain' } } };
}

/** One that an earlier teardown has kept is a retained volume like any other. */
export function isToBeKept(object: LiveObject): boolean {
  return isKept(object) && !(KEPT_BY in object.annotations);
}

export function isKept({ annotations, traits }: LiveObject): boolean {
  return FORMER_POLICY in annotations && traits?.storage?.policy === 'Retain';
}

/** Gives a kept volume its old policy. A Released one is destroyed by that. */
export function unkeepPatch({ uid, annotations }: LiveObject): { metadata: object; spec: object } {
  return {
    metadata: { uid, annotations: { [FORMER_POLICY]: null, [KEPT_BY]: null } },
    spec: { persistentVolumeReclaimPolicy: annotations[FORMER_POLICY] },
  };
}

/** Only the provisioner can delete the disk. A DELETE of the volume would drop the record and leave the disk. */
export function destroyCommand(volume: LiveObject): string[] {
  return ['kubectl', 'patch', 'pv', volume.name, '--type=merge', '-p', JSON.stringify(unkeepPatch(volume))];
}
