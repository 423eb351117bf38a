import type { RawObject } from '../../clients/kubernetes/raw.js';
import { toSpec } from '../../clients/kubernetes/specs.js';
import { addressesOf } from '../../clients/kubernetes/traits.js';
import { isToken, wouldExpire } from '../../model/backup/manifest.js';
import { knownFinalizer } from '../../model/diagnosis/well-known.js';
import { isProtective } from '../../model/kubernetes/finalizers.js';
import { isCustom, isSnapshot } from '../../model/kubernetes/kinds.js';
import { describe } from '../../model/kubernetes/objects.js';
import type { Entry } from './plan.js';

/** What was lost with an object, and does not return with it. */
export function lossesOf({ saved, state, loss }: Entry): string[] {
  if (state === 'present') return [];
  const raw = saved.body as unknown as RawObject;
  const name = describe(saved);
  if (isSnapshot(saved)) return [`${name}, whose data is gone unless its content was retained`];
  const addresses = addressesOf(raw);
  const finalizer = saved.finalizers.find((one) => !isProtective(one));
  const external = isCustom(saved) ? toSpec(saved.type, raw, () => false) : undefined;
  const what = finalizer && knownFinalizer(finalizer, saved.type.group)?.guards;
  const id = external?.cloudId ? ` (${external.cloudId})` : '';
  return [
    loss !== undefined && loss,
    addresses.length > 0 && `the address of ${name} (${addresses.join(', ')}): it may get another`,
    isToken(saved) && `the token in ${name}: a new one is issued`,
    state !== 'left-out' &&
      wouldExpire(saved, Date.now()) &&
      `the expiry of ${name}: it would be deleted again at once`,
    finalizer !== undefined &&
      !saved.traits?.storage &&
      external?.external !== 'orphaned' &&
      `${what ?? 'whatever'}${what ? ' that' : ''} the finalizer ${finalizer} destroyed for ${name}${id}`,
  ].filter((sentence) => sentence !== false);
}
