import { ApplicationFailure } from '@temporalio/activity';
import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import { getLive, getRaw, listAll, listLive } from '../../clients/kubernetes/read.js';
import type { MergePatch } from '../../clients/kubernetes/write.js';
import { messageOf } from '../../model/errors.js';
import { RequestError } from '../../model/kubernetes/failures.js';
import { TYPES } from '../../model/kubernetes/kinds.js';
import { describe, pin, type LiveObject, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import { isLabelValue } from '../../model/kubernetes/selector.js';
import type { CleanupOf } from '../../model/rules/cleanups.js';
import { valueAt } from '../../model/yaml/outline.js';
import { forEachSettled } from '../kubernetes/batch.js';
import { editPinned, setCondition } from '../kubernetes/edit.js';
import { TriggerChanged, type CleanupContext } from './context.js';

type Binding = CleanupOf<'namespace-binding'>;

/** Only a notice to people, so a failure is recorded and stops nothing. */
async function announce(context: CleanupContext, { type, reason }: NonNullable<Binding['condition']>): Promise<void> {
  const wanted = { type, reason, status: 'False', message: 'It is being deleted' };
  const { kube, job, tally, signal } = context;
  const what = `the condition ${type}`;
  const others = tally.unverified.filter((entry) => entry.what !== what);
  try {
    await setCondition(kube, job.object, wanted, () => context.beforeWrite());
    tally.unverified = others;
  } catch (error) {
    // These end the attempt, and say nothing about the condition.
    if (error instanceof TriggerChanged || error instanceof ApplicationFailure || signal.aborted) throw error;
    tally.unverified = [...others, { what, why: `it could not be set: ${messageOf(error)}` }];
  }
}

async function clearStatuses(
  context: CleanupContext,
  namespace: LiveObject,
  { clearStatus, label }: Binding,
): Promise<void> {
  const { kube, job } = context;
  const type = clearStatus && (await context.typeOf(clearStatus.kind));
  if (!clearStatus || !type) return;
  const path = ['status', ...clearStatus.field.split('.')];
  const keep = (raw: RawObject): ObjectIdentity[] => (valueAt(raw, path) === undefined ? [] : [pin(toLive(type, raw))]);
  const edit = async (raw: RawObject): Promise<MergePatch | undefined> => {
    // A namespace that has moved to another policy gets its status from that one.
    const stillBound = (await getLive(kube, namespace))?.labels[label] === job.object.name;
    if (!stillBound || valueAt(raw, path) === undefined) return undefined;
    await context.beforeWrite();
    return path.reduceRight<MergePatch | null>((inner, key) => ({ [key]: inner }), null) ?? undefined;
  };
  // A kind without the subresource answers as if the object were gone, and keeps its status in the object itself.
  const clear = async (object: ObjectIdentity): Promise<boolean> =>
    (await editPinned(kube, object, edit, { full: true, subresource: 'status' })) ||
    editPinned(kube, object, edit, { full: true });
  for (const object of (await listAll(kube, { type, namespace: namespace.name }, keep, { full: true })).flat()) {
    const cleared = await clear(object).catch((error: unknown) => {
      // The reply stays with it, since that says what kind of failure this is.
      throw error instanceof RequestError
        ? new RequestError(`${describe(object)}: ${error.message}`, error.reply)
        : error;
    });
    if (cleared) context.did('cleared', object);
  }
}

/** The binding label is the only index of unfinished work, so it goes in the last write. */
async function unbind(
  context: CleanupContext,
  namespace: LiveObject,
  { label, derivedLabels }: Binding,
  level: unknown,
): Promise<void> {
  const edit = async ({ metadata: { labels = {} } }: RawObject): Promise<MergePatch | undefined> => {
    if (labels[label] !== context.job.object.name) return undefined;
    const derived = level === undefined ? [] : (derivedLabels?.labels ?? []);
    const [leading = ''] = derived;
    const setByOthers = labels[leading] !== level && derived.some((key) => key in labels);
    if (setByOthers)
      context.keep(namespace, `${leading} does not have the value that was set from here, so those labels stay`);
    await context.beforeWrite();
    return {
      metadata: { labels: Object.fromEntries([label, ...(setByOthers ? [] : derived)].map((key) => [key, null])) },
    };
  };
  if (await editPinned(context.kube, namespace, edit)) context.did('unbound', namespace);
}

/** A namespace that succeeds loses its label, so a retry finds only those that failed. */
export async function unbindNamespaces(context: CleanupContext, cleanup: Binding): Promise<void> {
  const { kube, job, signal } = context;
  if (cleanup.condition) await announce(context, cleanup.condition);
  if (!isLabelValue(job.object.name)) return;
  const owner = await getRaw(kube, job.object);
  const level = (cleanup.derivedLabels && valueAt(owner, cleanup.derivedLabels.from.split('.'))) || undefined;
  const namespaces = await listLive(kube, {
    type: TYPES.namespace,
    labelSelector: `${cleanup.label}=${job.object.name}`,
  });
  await forEachSettled(namespaces, signal, (namespace) =>
    context.step(namespace, async () => {
      await clearStatuses(context, namespace, cleanup);
      await unbind(context, namespace, cleanup, level);
    }),
  );
}
