import { isDeepStrictEqual } from 'node:util';
import type { RawObject } from '../../clients/kubernetes/raw.js';
import { getRaw } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { createObject, putAsRead } from '../../clients/kubernetes/write.js';
import { classify, isWaiting, obstacleOf } from '../../model/kubernetes/failures.js';
import type { Address } from '../../model/kubernetes/objects.js';
import { asAdmitted, withFingerprint } from '../../model/replace/creation.js';
import { asStored, carriedOf, withCarried, withFields, withRecordRenewed } from '../../model/replace/keeping.js';
import { CREATED_BY, withoutAllocationsOf } from '../../model/replace/manifest.js';
import { readOwnership, type Field, type Ownership } from '../../model/replace/ownership.js';
import type { Body, Holder } from '../../model/replace/protocol.js';
import { immutableFields, lacksOnlyOldSlot } from '../../model/replace/rejections.js';
import { asUpdate, substanceOf, withLastApplied } from '../../model/replace/update.js';
import { wasApplied } from '../prune/applied.js';

/** What it takes to get from a live object to a manifest. */
export type Assessment =
  | { need: 'nothing' }
  /** The body, and the result that the server foresees, may hold secrets. */
  | { need: 'update'; body: Body; result: Body }
  | { need: 'recreate'; fields: string[] };

export type Whole = RawObject & Body;

const RACES = 10;

export function readWhole(kube: Kube, address: Address): Promise<Whole | undefined> {
  return getRaw<Whole>(kube, address);
}

export function holderOf({ metadata }: RawObject, token: string): Holder {
  const { uid, annotations, deletionTimestamp } = metadata;
  return { uid, ours: annotations?.[CREATED_BY] === token, terminating: deletionTimestamp !== undefined };
}

/** Runs a read and what follows from it again whenever the object changes, comes or goes in between. */
export async function untilUnraced<Result>(work: () => Promise<Result>): Promise<Result> {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (tries === RACES || !(isWaiting(error, 'conflict') || classify(error).class === 'done')) throw error;
    }
  }
}

/** Throws unless the server would create the manifest. It validates and admits before it looks at the name. */
export async function rehearseCreation(kube: Kube, address: Address, manifest: Body, old?: Whole): Promise<void> {
  try {
    await createObject(kube, address, old ? withoutAllocationsOf(address, manifest, old) : manifest, { dryRun: true });
  } catch (error) {
    if (!old || !(isWaiting(error, 'conflict') || lacksOnlyOldSlot(error))) throw error;
  }
}

async function tryUpdate(kube: Kube, address: Address, manifest: Body, live: Whole, update: Body): Promise<Assessment> {
  try {
    const result = await putAsRead(kube, address, update, { dryRun: true });
    if (isDeepStrictEqual(substanceOf(result), substanceOf(live))) return { need: 'nothing' };
    const body = withFingerprint(address, update, manifest);
    // To rewrite a record that was copied from another object would hand this one to a prune.
    return { need: 'update', result, body: wasApplied(address.type, live) ? withLastApplied(body, manifest) : body };
  } catch (error) {
    const fields = immutableFields(error);
    if (fields.length === 0) throw error;
    return { need: 'recreate', fields };
  }
}

export function ownershipOf(address: Address, manifest: Body, live: Whole): Ownership & { carried: Field[] } {
  const ownership = readOwnership(asStored(address, manifest), live);
  return { ...ownership, carried: carriedOf(address, manifest, live, ownership.kept) };
}

/** Asks the server, in dry runs. Throws what it says if the manifest is no good either way. */
export async function assess(kube: Kube, address: Address, manifest: Body, live: Whole): Promise<Assessment> {
  const { kept, carried } = ownershipOf(address, manifest, live);
  const tryKeeping = (fields: readonly Field[]): Promise<Assessment> => {
    const update = asUpdate(address, withFields(address, manifest, fields), live);
    return tryUpdate(kube, address, manifest, live, withRecordRenewed(update, fields));
  };
  const managed = kept.filter(({ manager }) => manager !== undefined);
  if (managed.length < kept.length) {
    // An old default may not fit the new manifest, as `rollingUpdate` does not fit the strategy Recreate.
    const whole = await tryKeeping(kept).catch((error: unknown) => {
      if (obstacleOf(error) !== 'invalid') throw error;
    });
    if (whole && whole.need !== 'recreate') return whole;
  }
  let assessment = await tryKeeping(managed);
  const admitted = assessment.need === 'recreate' && asAdmitted(address, manifest, live);
  if (admitted) assessment = await tryUpdate(kube, address, manifest, live, admitted);
  if (assessment.need === 'recreate')
    await rehearseCreation(kube, address, withCarried(address, manifest, carried), live);
  return assessment;
}
