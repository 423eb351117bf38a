import { claimsOf, toLive, type RawPod } from '../../../clients/kubernetes/raw.js';
import type { Finding } from '../../../model/diagnosis/blockers.js';
import { drastic, inspect, teardownOf } from '../../../model/diagnosis/remedies.js';
import { is, TYPES } from '../../../model/kubernetes/kinds.js';
import { describe, isTerminating, refOf, type LiveObject } from '../../../model/kubernetes/objects.js';
import { listSome } from '../../../model/text/text.js';
import type { Reading } from '../reader.js';
import type { Descend, Lead } from './chain.js';
import type { RawVolume } from './disks.js';
import type { Inspector } from './inspector.js';

/** A pod that mounts a claim, or a claim that is bound to a volume. */
export interface VolumeUser {
  object: LiveObject;
  state: string;
}

/** Any pod that was given a node keeps its claims protected, even one that has finished. */
export async function podsMounting(inspector: Inspector, claim: LiveObject): Promise<Reading<VolumeUser>> {
  const { items, readFailures } = await inspector.list<RawPod>({ type: TYPES.pod }, claim.namespace);
  const users = items
    .filter((raw) => raw.spec.nodeName && claimsOf(raw).includes(claim.name))
    .map((raw) => ({ object: toLive(TYPES.pod, raw), state: raw.status?.phase ?? 'Pending' }));
  return { items: users, readFailures };
}

export async function claimOf(inspector: Inspector, volume: LiveObject): Promise<Reading<VolumeUser>> {
  const bound = (await inspector.bodyOf<RawVolume>(volume))?.spec.claimRef;
  if (!bound) return { items: [], readFailures: [] };
  const { items, readFailures } = await inspector.get({
    type: TYPES.claim,
    namespace: bound.namespace,
    name: bound.name,
  });
  const users = items
    .filter(({ metadata }) => metadata.uid === (bound.uid ?? metadata.uid))
    .map((raw) => ({ object: toLive(TYPES.claim, raw), state: 'Bound' }));
  return { items: users, readFailures };
}

function inUse(subject: LiveObject, users: readonly VolumeUser[]): Finding {
  const objects = users.map(({ object }) => object);
  const isClaim = is(subject, TYPES.claim);
  const finished = users.every(({ state }) => state === 'Succeeded' || state === 'Failed');
  const podRisk = finished
    ? 'Deletes finished pods, and their logs.'
    : 'Stops running pods. Delete or scale down their owner first, if they have one.';
  const risk = `${isClaim ? podRisk : 'Deletes the claim.'} The ${isClaim ? 'claim' : 'volume'} then goes, and its data may go with it.`;
  return {
    cause: 'volume-in-use',
    subject,
    message: `${describe(subject)} is ${isClaim ? 'mounted by' : 'bound to'} ${listSome(objects.map(describe), 3)}, and stays protected until that is gone.`,
    evidence: users.map(({ object, state }) => {
      const owner = object.owners.find(({ controller }) => controller);
      return `${describe(object)} is ${state}${owner ? ` and belongs to ${owner.kind} ${owner.name}` : ''}`;
    }),
    related: objects.map(refOf),
    root: `volume/${objects.map(({ uid }) => uid).join()}`,
    remedies: [...objects.slice(0, 1).map(inspect), drastic(teardownOf(objects, risk))],
    holdsUp: [subject],
  };
}

export async function followUsers(
  subject: LiveObject,
  { items: users, readFailures }: Reading<VolumeUser>,
  descend: Descend,
): Promise<Lead> {
  const staying = users.filter(({ object }) => !isTerminating(object));
  const awaited = users.map(({ object }) => object);
  const deeper = await descend(awaited.filter(isTerminating));
  return { findings: [...(staying.length > 0 ? [inUse(subject, staying)] : []), ...deeper], awaited, readFailures };
}
