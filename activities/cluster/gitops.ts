import { setTimeout as sleep } from 'node:timers/promises';
import type { RawObject } from '../../clients/kubernetes/raw.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import type { MergePatch } from '../../clients/kubernetes/write.js';
import { ARGO_CASCADE } from '../../model/kubernetes/finalizers.js';
import type { ObjectIdentity } from '../../model/kubernetes/objects.js';
import { SECOND } from '../../model/text/duration.js';
import { forEachSettled } from '../kubernetes/batch.js';
import { editPinned } from '../kubernetes/edit.js';

interface Application {
  metadata?: { finalizers?: string[] };
  spec?: { syncPolicy?: { automated?: object } };
}

interface RawApplier extends RawObject {
  spec?: {
    suspend?: boolean;
    syncPolicy?: { automated?: object; preserveResourcesOnDeletion?: boolean };
    template?: Application;
  };
}

const MOST_PASSES = 10;

/** As `argocd app delete --cascade=false` does, and with no more automatic syncs. */
function stopApplication({ metadata: { finalizers = [] } = {}, spec }: Application): MergePatch | undefined {
  const others = finalizers.filter((one) => !one.startsWith(ARGO_CASCADE));
  if (others.length === finalizers.length && !spec?.syncPolicy?.automated) return undefined;
  return { metadata: { finalizers: others }, spec: { syncPolicy: { automated: null } } };
}

function stop(kind: string, raw: RawApplier): MergePatch | undefined {
  if (kind === 'Application') return stopApplication(raw);
  if (kind !== 'ApplicationSet') return raw.spec?.suspend ? undefined : { spec: { suspend: true } };
  // Its controller would put back whatever its Applications lose.
  const template = stopApplication(raw.spec?.template ?? {});
  const isStopped = !template && raw.spec?.syncPolicy?.preserveResourcesOnDeletion;
  return isStopped ? undefined : { spec: { template, syncPolicy: { preserveResourcesOnDeletion: true } } };
}

/** Keeps Flux and Argo CD objects from applying anything, and from taking anything along when they go. */
export async function stopAppliers(
  kube: Kube,
  appliers: readonly ObjectIdentity[],
  signal: AbortSignal,
): Promise<void> {
  // A sync that was under way may undo it for the objects that it applies, so it is done until it has held.
  for (let pass = 0; pass < MOST_PASSES; pass++) {
    const edits: boolean[] = [];
    await forEachSettled(appliers, signal, async (object) => {
      edits.push(await editPinned<RawApplier>(kube, object, (raw) => stop(object.type.kind, raw), { full: true }));
    });
    if (!edits.includes(true)) return;
    await sleep(2 * SECOND, undefined, { signal });
  }
  throw new Error('Something outside the plan keeps resuming its Flux or Argo CD objects');
}
