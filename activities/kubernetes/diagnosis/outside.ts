import { addressesOf } from '../../../clients/kubernetes/traits.js';
import type { Finding } from '../../../model/diagnosis/blockers.js';
import { ownFinalizerPending } from '../../../model/diagnosis/own-finalizers.js';
import { leakOf } from '../../../model/diagnosis/well-known.js';
import { guardedOutside, VOLUME_PROTECTION, waitsFor } from '../../../model/kubernetes/finalizers.js';
import { is, TYPES } from '../../../model/kubernetes/kinds.js';
import { describe, type LiveObject } from '../../../model/kubernetes/objects.js';
import { clip, listSome } from '../../../model/text/text.js';
import { diagnoseAdmission, stopsEveryUpdate } from './admission.js';
import {
  ATTACHMENTS,
  attachmentsOf,
  describeDisk,
  driverOf,
  inspectDriver,
  type RawAttachment,
  type RawVolume,
} from './disks.js';
import { describeEvent, warningsAbout } from './events.js';
import type { Inspector } from './inspector.js';
import { keepDisk } from './reclaim.js';
import { claimOf } from './volumes.js';

async function loadBalancerPending(inspector: Inspector, service: LiveObject, finalizer: string): Promise<Finding> {
  const [raw, warnings] = await Promise.all([inspector.bodyOf(service), warningsAbout(inspector, service)]);
  const addresses = raw ? addressesOf(raw) : [];
  const unknown = raw ? ', which has no address on record' : ', whose address could not be read';
  const where = addresses.length > 0 ? ` at ${clip(listSome(addresses, 4), 300)}` : unknown;
  return {
    ...ownFinalizerPending(service, finalizer, [], []),
    particulars: warnings.map(describeEvent),
    mayLeak: leakOf(finalizer, `the load balancer of ${describe(service)}${where}`),
  };
}

/** For a volume, or for one of its attachments. */
async function diskPending(inspector: Inspector, object: LiveObject, finalizer: string): Promise<Finding> {
  const attachment = is(object, ATTACHMENTS) ? await inspector.bodyOf<RawAttachment>(object) : undefined;
  const name = is(object, TYPES.volume) ? object.name : attachment?.spec.source.persistentVolumeName;
  const raw = name === undefined ? undefined : await inspector.bodyOf<RawVolume>({ type: TYPES.volume, name });
  const role = guardedOutside(finalizer) === 'attachment' ? 'attacher' : 'provisioner';
  const driver = await inspectDriver(inspector, object, attachment?.spec.attacher ?? (raw && driverOf(raw)), role);
  const nodes = (attachment ? [attachment] : await attachmentsOf(inspector, object.name)).map(
    (one) => one.spec.nodeName,
  );
  const disk = `${describeDisk(raw)} (${describe(object)})`;
  const attached = `the attachment of ${disk} to ${nodes.length > 0 ? `node ${listSome(nodes, 3)}` : 'a node'}`;
  return {
    ...driver,
    cause: 'finalizer-pending',
    subject: object,
    finalizer,
    message: `${describe(object)} has the finalizer ${finalizer}, which waits for ${waitsFor(finalizer)}. ${driver.message}`,
    evidence: [`Its deletion was requested at ${object.deletedAt ?? ''}`, ...driver.evidence],
    mayLeak: leakOf(finalizer, role === 'attacher' ? attached : disk),
    root: `${finalizer}/${driver.root}`,
    remedies: [...driver.remedies, ...(role === 'provisioner' ? [keepDisk(object, raw)] : [])],
    holdsUp: [object],
  };
}

/** Why a finalizer of Kubernetes or CSI that guards something outside the cluster is still there, and what that is. */
export async function diagnoseOutside(inspector: Inspector, object: LiveObject, finalizer: string): Promise<Finding[]> {
  if (is(object, TYPES.volume) && object.finalizers.includes(VOLUME_PROTECTION)) {
    // The driver's turn comes after the claim has gone. A release before that would leak a disk for nothing.
    const { items, readFailures } = await claimOf(inspector, object);
    if (items.length + readFailures.length > 0) return [];
  }
  const admission = await diagnoseAdmission(inspector, object, finalizer);
  if (admission.some(stopsEveryUpdate)) return admission;
  const pending = guardedOutside(finalizer) === 'load balancer' ? loadBalancerPending : diskPending;
  return [...admission, await pending(inspector, object, finalizer)];
}
