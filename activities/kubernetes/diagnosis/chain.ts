import type { Finding } from '../../../model/diagnosis/blockers.js';
import { ownFinalizerPending } from '../../../model/diagnosis/own-finalizers.js';
import type { ReadFailure } from '../../../model/kubernetes/failures.js';
import {
  CLAIM_PROTECTION,
  CRD_CLEANUP,
  FOREGROUND,
  guardedOutside,
  isProtective,
  NAMESPACE_CONTENTS,
  SNAPSHOT_SOURCE,
  VOLUME_PROTECTION,
} from '../../../model/kubernetes/finalizers.js';
import { is, isNamespace, TYPES } from '../../../model/kubernetes/kinds.js';
import { describe, isTerminating, type LiveObject } from '../../../model/kubernetes/objects.js';
import { SECOND } from '../../../model/text/duration.js';
import { diagnoseAdmission, stopsEveryUpdate } from './admission.js';
import { followContents, followInstances } from './containers.js';
import { followDependants } from './dependants.js';
import { diagnoseFinalizer } from './finalizers.js';
import type { Inspector } from './inspector.js';
import { diagnoseOutside } from './outside.js';
import { withParticulars } from './particulars.js';
import { diagnoseNode, isWithinGrace } from './pods.js';
import { diagnoseReadFailures } from './read-failures.js';
import { diagnoseContent, diagnoseReclaim } from './reclaim.js';
import { followSnapshots } from './snapshots.js';
import { claimOf, followUsers, podsMounting } from './volumes.js';
import { findDeadWebhook } from './webhooks.js';

/** The objects through which the search came here, outermost first. */
export type WaitChain = readonly LiveObject[];

/** Carries the search on into the objects that one is waiting for. */
export type Descend = (objects: readonly LiveObject[]) => Promise<Finding[]>;

/** Where one of Kubernetes' own finalizers leads. */
export interface Lead {
  findings: Finding[];
  awaited: readonly LiveObject[];
  /** What could not be read, and may hold more to wait for. */
  readFailures: readonly ReadFailure[];
  evidence?: string[];
}

/** Kubernetes' own controllers get this long before their silence counts as a finding. */
export const PATIENCE_MS = 30 * SECOND;
const SELF_CLEARING = [NAMESPACE_CONTENTS, FOREGROUND, CRD_CLEANUP, CLAIM_PROTECTION, VOLUME_PROTECTION, 'orphan'];

export async function followAll(
  inspector: Inspector,
  objects: readonly LiveObject[],
  path: WaitChain = [],
): Promise<Finding[]> {
  return (await Promise.all(objects.map((object) => follow(inspector, object, path)))).flat();
}

/** Goes from an object that should be gone down to what really blocks it. */
async function follow(inspector: Inspector, object: LiveObject, path: WaitChain): Promise<Finding[]> {
  const found = await (isTerminating(object) ? followTerminating : followUndeleted)(inspector, object, [
    ...path,
    object,
  ]);
  const isWaiting = ({ cause, subject }: Finding): boolean =>
    subject === object && (cause === 'finalizer-pending' || cause === 'volume-unreclaimed');
  const findings = await Promise.all(
    found.map(async (finding) => (isWaiting(finding) ? withParticulars(inspector, object, finding) : finding)),
  );
  if (path.length === 0) return findings.map((finding) => ({ ...finding, holdsUp: [object] }));
  if (path.length === 1) return findings;
  const chain = `Each waits for the next: ${[...path, object].map(describe).join(' -> ')}`;
  return findings.map((finding) =>
    finding.subject === object && finding.cause !== 'ownership-cycle'
      ? { ...finding, evidence: [chain, ...finding.evidence] }
      : finding,
  );
}

async function followUndeleted(inspector: Inspector, object: LiveObject, path: WaitChain): Promise<Finding[]> {
  const reclaim = is(object, TYPES.volume)
    ? await diagnoseReclaim(inspector, object, descendFrom(inspector, path))
    : await diagnoseContent(inspector, object);
  return reclaim ?? diagnoseAdmission(inspector, object);
}

async function followTerminating(inspector: Inspector, object: LiveObject, path: WaitChain): Promise<Finding[]> {
  const isPod = is(object, TYPES.pod);
  if (isPod && isWithinGrace(inspector, object)) return [];
  const finalizers = isNamespace(object) ? [NAMESPACE_CONTENTS, ...object.finalizers] : object.finalizers;
  const parts = await Promise.all([
    ...(isPod ? [diagnoseNode(inspector, object)] : []),
    ...finalizers.map((one) => {
      if (guardedOutside(one)) return diagnoseOutside(inspector, object, one);
      return isProtective(one) ? followOwn(inspector, object, one, path) : diagnoseFinalizer(inspector, object, one);
    }),
  ]);
  return parts.flat();
}

/** One of Kubernetes' own finalizers is never the root cause, unless nothing is left for it to wait for. */
async function followOwn(
  inspector: Inspector,
  object: LiveObject,
  finalizer: string,
  path: WaitChain,
): Promise<Finding[]> {
  const { findings, awaited, readFailures, evidence = [] } = await leadOf(inspector, object, finalizer, path);
  if (findings.length > 0) return findings;
  const overdue = inspector.now - Date.parse(object.deletedAt ?? '') >= PATIENCE_MS;
  const moving = awaited.some(isTerminating);
  // A teardown has been told what it may leave unread, and speaks up only once there is a sign of trouble.
  const troubled = !moving && (overdue || evidence.length > 0);
  const unreadable = readFailures.filter(({ why }) => why !== 'unavailable');
  if (unreadable.length > 0 && (troubled || !inspector.inWorker)) {
    const unknowns = await diagnoseReadFailures(inspector, unreadable, [object]);
    return unknowns.map((finding) => ({ ...finding, evidence: [...evidence, ...finding.evidence] }));
  }
  if (moving) return [];
  // Kubernetes' controllers go through admission too when they take a finalizer off.
  const isUpdate = finalizer !== NAMESPACE_CONTENTS;
  if (SELF_CLEARING.includes(finalizer) && !overdue)
    return isUpdate ? findDeadWebhook(inspector, 'UPDATE', object) : [];
  const admission = isUpdate ? await diagnoseAdmission(inspector, object, finalizer) : [];
  if (admission.some(stopsEveryUpdate)) return admission;
  return [...admission, ownFinalizerPending(object, finalizer, awaited, evidence)];
}

function descendFrom(inspector: Inspector, path: WaitChain): Descend {
  return (objects) =>
    followAll(
      inspector,
      objects.filter(({ uid }) => !path.some((step) => step.uid === uid)),
      path,
    );
}

async function leadOf(inspector: Inspector, object: LiveObject, finalizer: string, path: WaitChain): Promise<Lead> {
  const descend = descendFrom(inspector, path);
  switch (finalizer) {
    case NAMESPACE_CONTENTS:
      return followContents(inspector, object, descend);
    case FOREGROUND:
      return followDependants(inspector, object, path, descend);
    case CRD_CLEANUP:
      return followInstances(inspector, object, descend);
    case CLAIM_PROTECTION:
      return followUsers(object, await podsMounting(inspector, object), descend);
    case VOLUME_PROTECTION:
      return followUsers(object, await claimOf(inspector, object), descend);
    case SNAPSHOT_SOURCE:
      return followSnapshots(inspector, object, descend);
    default:
      return { findings: [], awaited: [], readFailures: [] };
  }
}
