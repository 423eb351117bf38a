import { setTimeout as sleep } from 'node:timers/promises';
import type { RawObject, RawPod } from '../../clients/kubernetes/raw.js';
import { getRaw, listPage } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { isWorkload, TYPES } from '../../model/kubernetes/kinds.js';
import { resourceName, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import type { Rollout } from '../../model/replace/protocol.js';
import { awaitedBy, troublesOf, type RollingOut } from '../../model/replace/rollout.js';
import { clip } from '../../model/text/text.js';

export interface RolloutRequest {
  /** With what each was last seen to wait for. */
  objects: { object: ObjectIdentity; progress?: string }[];
  timeoutMs: number;
}

const FIRST_POLL_MS = 200;
const LONGEST_POLL_MS = 2_000;
const MOST_EVIDENCE = 3;

/** Only evidence, so pods that cannot be read are left out. */
async function describePods(kube: Kube, object: ObjectIdentity, { spec }: RollingOut): Promise<string[]> {
  const labels = Object.entries((isWorkload(object) && spec?.selector?.matchLabels) || {});
  if (labels.length === 0) return [];
  const labelSelector = labels.map((pair) => pair.join('=')).join();
  const collection = { type: TYPES.pod, namespace: object.namespace, labelSelector };
  const page = await listPage<RawPod & RollingOut>(kube, collection, { full: true }).catch(() => undefined);
  return (page?.items ?? [])
    .filter((pod) => awaitedBy({ type: TYPES.pod }, pod) !== undefined)
    .map((pod) => {
      const reasons = (pod.status?.containerStatuses ?? []).flatMap(({ state }) => state?.waiting?.reason ?? []);
      const [why] = [...reasons, ...troublesOf(pod)];
      return `Pod ${pod.metadata.name} is ${pod.status?.phase ?? 'not ready'}${why ? `: ${why}` : ''}`;
    });
}

async function readRollout(kube: Kube, object: ObjectIdentity, withEvidence: boolean): Promise<Rollout> {
  const raw = await getRaw<RawObject & RollingOut>(kube, object);
  if (raw && raw.metadata.uid !== object.uid) return { state: 'gone', takenBy: raw.metadata.uid };
  // A Job may have finished, and removed itself.
  if (!raw || raw.metadata.deletionTimestamp)
    return { state: resourceName(object.type) === 'jobs.batch' ? 'ready' : 'gone' };
  const progress = awaitedBy(object, raw);
  if (progress === undefined) return { state: 'ready' };
  const parts = withEvidence ? [troublesOf(raw), await describePods(kube, object, raw)] : [];
  const evidence = parts.flatMap((lines) => lines.slice(0, MOST_EVIDENCE)).map((line) => clip(line, 400));
  return { state: 'waiting', progress, evidence };
}

/** Returns as soon as any rollout has moved, and otherwise at the timeout, with evidence. */
export async function watchRollouts(
  kube: Kube,
  { objects, timeoutMs }: RolloutRequest,
  signal: AbortSignal,
): Promise<Rollout[]> {
  const deadline = Date.now() + timeoutMs;
  for (let pause = FIRST_POLL_MS; ; pause = Math.min(pause * 1.5, LONGEST_POLL_MS)) {
    const isLast = Date.now() >= deadline;
    const rollouts = await Promise.all(objects.map(({ object }) => readRollout(kube, object, isLast)));
    const moved = rollouts.some((one, index) => one.state !== 'waiting' || one.progress !== objects[index]?.progress);
    if (moved || isLast) return rollouts;
    await sleep(Math.max(0, Math.min(pause, deadline - Date.now())), undefined, { signal });
  }
}
