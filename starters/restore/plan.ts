import { createReader, lookUp } from '../../activities/kubernetes/reader.js';
import { toLive, type RawCrd, type RawObject } from '../../clients/kubernetes/raw.js';
import type { BackupSummary, SavedBody } from '../../model/backup/format.js';
import { RESTORED_FROM } from '../../model/backup/manifest.js';
import { whyLeftOut, type Saved } from '../../model/backup/selection.js';
import { uniqueBy } from '../../model/collections.js';
import { UsageError } from '../../model/errors.js';
import { declaredType, type Discovery } from '../../model/kubernetes/discovery.js';
import { is, TYPES } from '../../model/kubernetes/kinds.js';
import {
  describe,
  groupOf,
  isTerminating,
  refOf,
  slotOf,
  type Address,
  type LiveObject,
  type ResourceType,
} from '../../model/kubernetes/objects.js';
import type { Refusal } from '../../model/plan/guards.js';
import { valueAt } from '../../model/yaml/outline.js';
import type { Cluster } from '../requests/cluster.js';

/** One object of a backup, and where it stands. */
export interface Entry {
  saved: Saved;
  /** `present`: it was never deleted. `taken`: another object has its name. */
  state: 'missing' | 'restored' | 'present' | 'taken' | 'left-out' | 'failed';
  why?: string;
  /** The UID of what has its name now. */
  uid?: string;
  /** For a claim: the volume that still has its data. */
  volume?: Address;
  /** What of it could not be brought back, as far as only the cluster can tell. */
  loss?: string;
}

export function stateOf(saved: Saved, live: LiveObject): Pick<Entry, 'state' | 'uid'> {
  const isRestored = live.annotations[RESTORED_FROM] === saved.uid;
  return { state: live.uid === saved.uid ? 'present' : isRestored ? 'restored' : 'taken', uid: live.uid };
}

/** At the version in which each was saved. A kind may come back only with its CRD. */
function withTypes(bodies: readonly SavedBody[], discovery: Discovery): Saved[] {
  const crds = bodies.filter(({ kind }) => kind === TYPES.crd.kind) as unknown as Partial<RawCrd>[];
  function typeOf({ apiVersion, kind, metadata }: SavedBody): ResourceType {
    const group = groupOf(apiVersion);
    const plural =
      declaredType(discovery, apiVersion, kind)?.plural ??
      crds.find(({ spec }) => spec?.group === group && spec.names.kind === kind)?.spec?.names.plural;
    if (plural === undefined)
      throw new UsageError(
        `The cluster serves no kind ${kind} in ${apiVersion}, and the backup has no CRD for it. Install that first, or remove those objects from the file.`,
      );
    return { group, version: apiVersion.split('/').at(-1) ?? '', kind, plural, namespaced: !!metadata.namespace };
  }
  return bodies.map((body) => ({ ...toLive(typeOf(body), body as unknown as RawObject), body }));
}

function volumeOf(saved: Saved): Address | undefined {
  const name = is(saved, TYPES.claim) && valueAt(saved.body, ['spec', 'volumeName']);
  return typeof name === 'string' ? { type: TYPES.volume, name } : undefined;
}

/** A Released volume with any other policy is being destroyed. */
function waitsFor(claim: Saved, volume: LiveObject): boolean {
  const { policy, boundTo } = volume.traits?.storage ?? {};
  const isTheirs = !boundTo || (boundTo.namespace === claim.namespace && boundTo.name === claim.name);
  return isTheirs && !isTerminating(volume) && (policy === 'Retain' || !boundTo?.uid);
}

/** Why a claim does not get its data back. `recorded`: the plan had the volume, so the backup has it too. */
function whyEmpty(claim: Saved, volume: Address, live: LiveObject | undefined, recorded: boolean): string {
  if (recorded) return 'its volume was destroyed';
  if (!live) return `${describe(volume)} has gone. Its disk was retained, and exists unless someone has destroyed it`;
  return waitsFor(claim, live)
    ? `it stays on ${describe(volume)}, and the new pod gets a new claim`
    : `${describe(volume)} is another claim's now, or is being destroyed`;
}

/** Compares a backup with the cluster. Changes nothing. */
export async function planRestore(
  { kube, discovery }: Cluster,
  bodies: readonly SavedBody[],
  { keepsData }: BackupSummary,
): Promise<{ entries: Entry[]; refusals: Refusal[] }> {
  const objects = uniqueBy(withTypes(bodies, discovery), slotOf);
  const bySlot = new Map(objects.map((saved) => [slotOf(saved), saved]));
  const volumes = objects.flatMap((saved) => volumeOf(saved) ?? []);
  // One that cannot be read is tried all the same, since a create overwrites nothing.
  const { found, unknown } = await lookUp(createReader(kube), discovery, [...objects, ...volumes]);
  const live = new Map(found.map((object) => [slotOf(object), object]));
  const unread = new Set(unknown.map(({ wanted }) => slotOf(wanted)));
  const refusals: Refusal[] = [];

  function standingOf(saved: Saved): Entry {
    const [now, why] = [live.get(slotOf(saved)), whyLeftOut(saved, bySlot, keepsData)];
    if (why !== undefined && now?.uid !== saved.uid) return { saved, state: 'left-out', why, uid: now?.uid };
    if (now && isTerminating(now) && why === undefined) {
      const message = `${describe(now)} is still being deleted, and cannot be created before it has gone`;
      refusals.push({ guard: 'still-deleting', message, object: refOf(now) });
    }
    return now ? { saved, ...stateOf(saved, now) } : { saved, state: 'missing' };
  }

  function withVolume(entry: Entry): Entry {
    const { saved, state, uid } = entry;
    const volume = volumeOf(saved);
    if (!volume) return entry;
    if (unread.has(slotOf(volume))) {
      const message = `You may not read ${describe(volume)}, so it is unknown whether ${describe(saved)} can get its data back. For an empty claim, remove its volumeName from the file`;
      if (state === 'missing') refusals.push({ guard: 'unreadable', message, object: refOf(saved) });
      return entry;
    }
    const [disk, recorded] = [live.get(slotOf(volume)), bySlot.get(slotOf(volume))];
    const isBound = uid !== undefined && disk?.traits?.storage?.boundTo?.uid === uid;
    const hasData = disk ? isBound || waitsFor(saved, disk) : recorded && !whyLeftOut(recorded, bySlot, keepsData);
    if (hasData && state !== 'left-out') return { ...entry, volume };
    return {
      ...entry,
      loss: `the data of ${describe(saved)}: ${whyEmpty(saved, volume, disk, !!recorded && !hasData)}`,
    };
  }

  const entries = objects.map(standingOf).map(withVolume);
  return { entries, refusals };
}
