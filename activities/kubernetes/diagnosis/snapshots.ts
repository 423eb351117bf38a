import type { RawObject } from '../../../clients/kubernetes/raw.js';
import { quoteStatus } from '../../../model/diagnosis/conditions.js';
import { ownFinalizerPending } from '../../../model/diagnosis/own-finalizers.js';
import { SNAPSHOT_SOURCE } from '../../../model/kubernetes/finalizers.js';
import { describe, isTerminating, refOf, type LiveObject } from '../../../model/kubernetes/objects.js';
import type { Descend, Lead } from './chain.js';
import type { Inspector } from './inspector.js';
import { findHolders } from './references.js';

interface RawSnapshot extends RawObject {
  status?: { readyToUse?: boolean };
}

/** A claim is held by those of its snapshots that are not ready yet. */
export async function followSnapshots(inspector: Inspector, claim: LiveObject, descend: Descend): Promise<Lead> {
  const snapshots = (await findHolders(inspector, claim))
    .filter(({ object }) => object.type.kind === 'VolumeSnapshot')
    .map(async ({ object }) => ({ object, raw: await inspector.bodyOf<RawSnapshot>(object) }));
  const unfinished = (await Promise.all(snapshots)).filter(({ raw }) => raw?.status?.readyToUse !== true);
  const awaited = unfinished.map(({ object }) => object);
  const staying = awaited.filter((one) => !isTerminating(one));
  const deeper = await descend(awaited.filter(isTerminating));
  if (staying.length === 0) return { findings: deeper, awaited, readFailures: [] };
  const evidence = unfinished.map(({ object, raw }) =>
    [`${describe(object)} is not ready to use`, ...quoteStatus(raw)].join('. '),
  );
  const pending = ownFinalizerPending(claim, SNAPSHOT_SOURCE, staying, evidence);
  const held = { ...pending, related: staying.map(refOf), root: `snapshot/${claim.uid}` };
  return { findings: [held, ...deeper], awaited, readFailures: [] };
}
