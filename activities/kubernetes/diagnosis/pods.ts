import type { RawPod, RawWithConditions } from '../../../clients/kubernetes/raw.js';
import type { Finding } from '../../../model/diagnosis/blockers.js';
import { drastic, inspect, kubectl } from '../../../model/diagnosis/remedies.js';
import { TYPES } from '../../../model/kubernetes/kinds.js';
import { describe, refOf, type Condition, type LiveObject } from '../../../model/kubernetes/objects.js';
import { SECOND } from '../../../model/text/duration.js';
import type { Inspector } from './inspector.js';
import { findDeadWebhook } from './webhooks.js';

// A working kubelet kills the containers when the grace period ends, and needs a moment to report it.
const KUBELET_SLACK_MS = 30 * SECOND;

/** For a pod, the deletion timestamp is the end of its grace period. */
export function isWithinGrace(inspector: Inspector, pod: LiveObject): boolean {
  return Date.parse(pod.deletedAt ?? '') > inspector.now;
}

function describeReadiness(node: string, { status, lastTransitionTime, message, reason }: Condition): string {
  const since = lastTransitionTime ? ` since ${lastTransitionTime}` : '';
  return [`Node ${node} has Ready=${status}${since}`, message ?? reason].filter(Boolean).join(': ');
}

/** A pod past its grace period that still waits for its kubelet. */
export async function diagnoseNode(inspector: Inspector, pod: LiveObject): Promise<Finding[]> {
  const pods = await inspector.list<RawPod>({ type: TYPES.pod }, pod.namespace);
  const readable = pods.readFailures.length > 0 ? await inspector.get<RawPod>(pod) : pods;
  const raw = readable.items.find(({ metadata }) => metadata.uid === pod.uid);
  const name = raw?.spec.nodeName;
  if (!name || raw.metadata.deletionGracePeriodSeconds === 0) return [];
  const { items, readFailures } = await inspector.get<RawWithConditions>({ type: TYPES.node, name });
  const [rawNode] = items;
  const ready = rawNode?.status?.conditions?.find(({ type }) => type === 'Ready');
  const mayBeWorking = ready?.status === 'True' || readFailures.length > 0;
  // The kubelet's last step is a DELETE of its own.
  const dead = await findDeadWebhook(inspector, 'DELETE', pod);
  if (mayBeWorking && dead.length > 0) return dead;
  if (mayBeWorking && inspector.now - Date.parse(pod.deletedAt ?? '') < KUBELET_SLACK_MS) return [];

  const node = { type: TYPES.node, name, uid: rawNode?.metadata.uid ?? '' };
  const absence = readFailures.length > 0 ? 'could not be read' : 'no longer exists';
  const state = rawNode
    ? ready?.status === 'True'
      ? 'reports Ready, but has not confirmed that the pod stopped'
      : 'is not ready'
    : absence;
  const twoWriters = pod.owners.some(({ kind }) => kind === 'StatefulSet')
    ? ' It belongs to a StatefulSet: a replacement with the same identity and volumes can start while it still runs, which makes two writers.'
    : '';
  const fence =
    'Only once the machine is powered off. Kubernetes then force-deletes all of its pods and detaches their volumes.';
  return [
    ...dead,
    {
      cause: 'node-unreachable',
      subject: pod,
      message: `${describe(pod)} waits for node ${name}, which ${state}.${twoWriters}`,
      evidence: [
        `Its grace period ended at ${pod.deletedAt ?? ''}`,
        ...(ready ? [describeReadiness(name, ready)] : []),
      ],
      related: [refOf(node)],
      mayLeak: `Force-deletes the pod. Its containers may go on running on ${name} and writing to its volumes.${twoWriters}`,
      root: `node/${name}`,
      remedies: rawNode
        ? [
            inspect(node),
            ...(mayBeWorking
              ? []
              : [drastic(kubectl('taint', node, fence, 'node.kubernetes.io/out-of-service=nodeshutdown:NoExecute'))]),
          ]
        : [inspect(pod)],
      holdsUp: [pod],
    },
  ];
}
