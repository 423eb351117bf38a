import type { Finding } from '../../../model/diagnosis/blockers.js';
import { quoteStatus } from '../../../model/diagnosis/conditions.js';
import { drastic, teardownOf } from '../../../model/diagnosis/remedies.js';
import { SNAPSHOT_SOURCE } from '../../../model/kubernetes/finalizers.js';
import { isConfiguration, isNamespace } from '../../../model/kubernetes/kinds.js';
import { describe, isTerminating, refOf, type LiveObject } from '../../../model/kubernetes/objects.js';
import { listSome } from '../../../model/text/text.js';
import type { Inspector } from './inspector.js';
import { findHolders, followReferences } from './references.js';

const MOST_NAMED = 3;

/** A Secret and a ConfigMap hold only data, and a namespace's conditions are quoted with its contents. */
function hasOwnWords(object: LiveObject): boolean {
  return !isConfiguration(object) && !isNamespace(object);
}

/** Adds what the waiting object says itself, what it has lost, and what holds it. */
export async function withParticulars(inspector: Inspector, object: LiveObject, finding: Finding): Promise<Finding> {
  const body = hasOwnWords(object) ? await inspector.bodyOf(object) : undefined;
  const raw = body?.metadata.uid === refOf(object).uid ? body : undefined;
  const [{ lost, users }, naming] = await Promise.all([
    raw ? followReferences(inspector, object, raw) : { lost: [], users: [] },
    // Only the unfinished among a claim's snapshots hold it, and its finding names those.
    finding.finalizer === SNAPSHOT_SOURCE ? [] : findHolders(inspector, object),
  ]);
  const holders = [...naming, ...users];
  const named = holders.map(({ object: one, field }) => `${describe(one)} (${field})`);
  const staying = holders.map((holder) => holder.object).filter((one) => !isTerminating(one));
  const risk = 'Only if its controller waits for them. Deletes the objects that still use it, with all that they hold.';
  return {
    ...finding,
    particulars: [
      ...quoteStatus(raw),
      ...(lost.length > 0 ? [`It names what does not exist, and may need it back: ${listSome(lost, MOST_NAMED)}`] : []),
      ...(named.length > 0 ? [`It is still used by ${listSome(named, MOST_NAMED)}`] : []),
      ...(finding.particulars ?? []),
    ],
    ...(holders.length > 0 && { related: [...(finding.related ?? []), ...holders.map((one) => refOf(one.object))] }),
    remedies: [
      ...finding.remedies,
      ...(staying.length > 0 && staying.length <= MOST_NAMED ? [drastic(teardownOf(staying, risk))] : []),
    ],
  };
}
