import type { RawObject } from '../../../clients/kubernetes/raw.js';
import { traitsOf } from '../../../clients/kubernetes/traits.js';
import { groupBy } from '../../../model/collections.js';
import type { Finding } from '../../../model/diagnosis/blockers.js';
import { quoteStatus } from '../../../model/diagnosis/conditions.js';
import { attributeDriver, type DriverRole } from '../../../model/diagnosis/drivers.js';
import { lookAt } from '../../../model/diagnosis/remedies.js';
import { TYPES } from '../../../model/kubernetes/kinds.js';
import type { LiveObject } from '../../../model/kubernetes/objects.js';
import { clip } from '../../../model/text/text.js';
import { describeEvent, warningsAbout } from './events.js';
import { controllersFor, describeGuess, podTrouble, remediesFor } from './finalizers.js';
import type { Inspector } from './inspector.js';

export interface RawVolume extends RawObject {
  spec: {
    claimRef?: { namespace: string; name: string; uid?: string };
    persistentVolumeReclaimPolicy?: string;
    csi?: { driver: string };
  };
  status?: { phase?: string };
}

export interface RawAttachment extends RawObject {
  spec: { attacher: string; nodeName: string; source: { persistentVolumeName?: string } };
}

export const ATTACHMENTS = {
  ...TYPES.volume,
  group: 'storage.k8s.io',
  kind: 'VolumeAttachment',
  plural: 'volumeattachments',
};

export function isReleased({ status }: RawVolume): boolean {
  return status?.phase === 'Released' || status?.phase === 'Failed';
}

export function driverOf({ spec, metadata: { annotations = {} } }: RawVolume): string | undefined {
  return (
    spec.csi?.driver ?? annotations['pv.kubernetes.io/migrated-to'] ?? annotations['pv.kubernetes.io/provisioned-by']
  );
}

/** `the disk vol-0a1 of ebs.csi.aws.com` */
export function describeDisk(raw: RawVolume | undefined): string {
  const [handle, driver] = raw ? [traitsOf(TYPES.volume, raw as RawObject)?.storage?.handle, driverOf(raw)] : [];
  return `${handle ? `the disk ${clip(handle, 300)}` : 'a disk with an unknown handle'}${driver ? ` of ${driver}` : ''}`;
}

export async function attachmentsOf(inspector: Inspector, volume: string): Promise<RawAttachment[]> {
  const byVolume = await inspector.once('attachments', async () => {
    const { items } = await inspector.list<RawAttachment>({ type: ATTACHMENTS });
    return groupBy(items, ({ spec }) => spec.source.persistentVolumeName);
  });
  return byVolume.get(volume) ?? [];
}

function describeAttachment(raw: RawAttachment): string {
  const state = raw.metadata.deletionTimestamp ? 'is being detached from' : 'is still attached to';
  return [`It ${state} node ${raw.spec.nodeName} (VolumeAttachment ${raw.metadata.name})`, ...quoteStatus(raw)].join(
    '. ',
  );
}

/** How the driver is doing that has to delete or detach the disk of a volume or an attachment. */
export async function inspectDriver(
  inspector: Inspector,
  object: LiveObject,
  driver: string | undefined,
  role: DriverRole,
): Promise<Pick<Finding, 'message' | 'evidence' | 'particulars' | 'controller' | 'remedies' | 'root'>> {
  const [{ guess, workload, evidence }, warnings, attachments] = await Promise.all([
    inspector.once(`driver/${role}/${driver ?? ''}`, async () => {
      const { controllers, complete, readFailures } = await controllersFor(inspector, undefined);
      return attributeDriver(driver, role, controllers, complete && readFailures.length === 0);
    }),
    warningsAbout(inspector, object),
    attachmentsOf(inspector, object.name),
  ]);
  const complains = guess.state === 'running' && warnings.some(({ reason }) => /delet|detach/i.test(reason));
  const controller = complains ? { ...guess, state: 'failing' as const } : guess;
  const isMissing = guess.state === 'gone' && !workload;
  return {
    message: isMissing ? `Its ${role} seems to be gone.` : describeGuess(controller, role),
    evidence: [...evidence, ...(workload && guess.state === 'failing' ? await podTrouble(inspector, workload) : [])],
    particulars: [...warnings.map(describeEvent), ...attachments.slice(0, 2).map(describeAttachment)],
    controller,
    root: `${role}/${driver ?? ''}/${controller.state}`,
    remedies: [
      ...remediesFor(object, workload),
      ...(workload ? [] : [lookAt('get', 'csidrivers,deployments,statefulsets', '-A')]),
      ...attachments.slice(0, 1).map(({ metadata }) => lookAt('get', 'volumeattachments', metadata.name, '-o', 'yaml')),
    ],
  };
}
