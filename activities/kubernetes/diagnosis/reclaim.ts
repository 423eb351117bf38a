import type { Finding, Remedy } from '../../../model/diagnosis/blockers.js';
import { drastic, lookAt, mergePatch } from '../../../model/diagnosis/remedies.js';
import { isSnapshot } from '../../../model/kubernetes/kinds.js';
import { describe, type LiveObject } from '../../../model/kubernetes/objects.js';
import { isReclaimed } from '../../../model/kubernetes/snapshot.js';
import type { Descend } from './chain.js';
import { describeDisk, driverOf, inspectDriver, isReleased, type RawVolume } from './disks.js';
import type { Inspector } from './inspector.js';
import { diagnoseReadFailures } from './read-failures.js';
import { claimOf, followUsers } from './volumes.js';
import { findDeadWebhook } from './webhooks.js';

export function keepDisk(volume: LiveObject, raw: RawVolume | undefined): Remedy {
  const risk = `Keeps ${describeDisk(raw)}, with its data and its cost. Nothing will delete it.`;
  return drastic(mergePatch(volume, risk, { spec: { persistentVolumeReclaimPolicy: 'Retain' } }));
}

/** Deleting the volume would only drop the record of its disk, so that is never suggested. */
async function unreclaimed(inspector: Inspector, volume: LiveObject, raw: RawVolume): Promise<Finding[]> {
  const [driver, dead] = await Promise.all([
    inspectDriver(inspector, volume, driverOf(raw), 'provisioner'),
    // The provisioner's last step is a DELETE of its own.
    findDeadWebhook(inspector, 'DELETE', volume),
  ]);
  const { claimRef: claim } = raw.spec;
  const finding: Finding = {
    ...driver,
    cause: 'volume-unreclaimed',
    subject: volume,
    message: `${describe(volume)} is ${raw.status?.phase ?? ''}, and waits for ${describeDisk(raw)} to be deleted. ${driver.message}`,
    evidence: [
      `Its reclaim policy is Delete${claim ? `, and its claim ${claim.namespace}/${claim.name} is gone` : ''}`,
      ...driver.evidence,
    ],
    particulars: [`It stands for ${describeDisk(raw)}`, ...(driver.particulars ?? [])],
    remedies: [...driver.remedies, keepDisk(volume, raw)],
    holdsUp: [volume],
  };
  return [...dead, finding];
}

/** Why a volume that its provisioner is to delete is still there. Undefined for any other volume. */
export async function diagnoseReclaim(
  inspector: Inspector,
  volume: LiveObject,
  descend: Descend,
): Promise<Finding[] | undefined> {
  const raw = await inspector.bodyOf<RawVolume>(volume);
  if (raw?.spec.persistentVolumeReclaimPolicy !== 'Delete') return undefined;
  if (isReleased(raw)) return unreclaimed(inspector, volume, raw);
  if (raw.status?.phase !== 'Bound') return undefined;
  const claims = await claimOf(inspector, volume);
  // To someone who only asks about it, a volume in use is healthy.
  if (!inspector.inWorker && !claims.items.some(({ object }) => object.deletedAt)) return undefined;
  const { findings, readFailures } = await followUsers(volume, claims, descend);
  return [...findings, ...(await diagnoseReadFailures(inspector, readFailures, [volume]))];
}

/** Why a snapshot's content is still there, if that snapshot is gone and its policy is Delete. */
export async function diagnoseContent(inspector: Inspector, content: LiveObject): Promise<Finding[] | undefined> {
  const { handle = 'with an unknown handle', driver = 'its driver', boundTo } = content.traits?.storage ?? {};
  const snapshots = inspector.discovery.types.find(
    (served) => isSnapshot(served) && `${served.type.kind}Content` === content.type.kind,
  );
  if (!isReclaimed(content) || !boundTo || !snapshots) return undefined;
  const { items, readFailures } = await inspector.get({ ...boundTo, type: snapshots.type });
  if (items.length + readFailures.length > 0) return undefined;
  const keep = `Keeps the snapshot ${handle}, with its data and its cost. Nothing will delete it.`;
  const finding: Finding = {
    cause: 'volume-unreclaimed',
    subject: content,
    message: `${describe(content)} waits for the snapshot ${handle} of ${driver} to be deleted. The snapshot controller has not begun that.`,
    evidence: [`Its deletion policy is Delete, and its snapshot ${boundTo.namespace}/${boundTo.name} is gone`],
    root: `snapshotter/${driver}`,
    remedies: [
      lookAt('get', 'deployments,statefulsets', '-A'),
      drastic(mergePatch(content, keep, { spec: { deletionPolicy: 'Retain' } })),
    ],
    holdsUp: [content],
  };
  return [finding];
}

/** Why a volume that has lost its claim is there, if it has. */
export async function noteOnReleased(inspector: Inspector, volume: LiveObject): Promise<string | undefined> {
  const raw = await inspector.bodyOf<RawVolume>(volume);
  if (!raw || !isReleased(raw)) return undefined;
  const { persistentVolumeReclaimPolicy: policy = 'Retain' } = raw.spec;
  const state = `${describe(volume)} is ${raw.status?.phase ?? ''}, and its reclaim policy is ${policy}`;
  if (policy === 'Delete') return `${state}. It goes by itself once its provisioner has deleted the disk.`;
  return `${state}, so it stays, and so does ${describeDisk(raw)}. Deleting the volume leaves the disk, and drops the cluster's last record of it.`;
}
