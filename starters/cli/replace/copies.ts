import { discardAbandonedCopies, discardCopiesOfRun, type LeftCopy } from '../../../activities/replace/leftovers.js';
import {
  deleteCopy,
  readStaged,
  stageManifest,
  stagingAddress,
  unstageManifest,
  type Purpose,
} from '../../../activities/replace/manifests.js';
import type { Kube } from '../../../clients/kubernetes/transport.js';
import { readTeardown, type Teardown } from '../../../clients/temporal/teardowns.js';
import { unique } from '../../../model/collections.js';
import { messageOf } from '../../../model/errors.js';
import { classify } from '../../../model/kubernetes/failures.js';
import { is, TYPES } from '../../../model/kubernetes/kinds.js';
import { describe, slotOf, type Address } from '../../../model/kubernetes/objects.js';
import { stillLeftOut, unbundle } from '../../../model/replace/keeping.js';
import { describeOnlyCopy, type Body, type StoredManifest } from '../../../model/replace/protocol.js';
import { shellCommand } from '../../../model/text/text.js';
import { findOpen, type Operation } from '../operation.js';
import { say } from '../output.js';
import { mayHaveTeardowns } from '../session.js';
import type { DesiredObject } from './desired-objects.js';
import type { Intent } from './plan.js';

/** The copies of Secrets that one command makes. Each is taken on by a workflow, removed, or named to the user. */
export interface Copies {
  stage(secret: Address, manifest: Body, purpose: Purpose): Promise<StoredManifest>;
  takeBack(): Promise<void>;
  /** For when it is unknown whether the workflow has started. */
  leaveFor(id: string): void;
}

function warnOf({ namespace = '', name }: Address, advice: string): void {
  const remove = shellCommand(['kubectl', 'delete', 'secret', name, '-n', namespace, '--ignore-not-found']);
  say(`warning: A copy of a Secret may be left. ${advice}: ${remove}`);
}

export function createCopies(kube: Kube): Copies {
  const addresses = new Set<Address>();
  return {
    async stage(secret, manifest, purpose) {
      const address = stagingAddress(secret);
      addresses.add(address);
      return stageManifest(kube, address, manifest, { purpose }).catch((error: unknown) => {
        // Only a clear refusal shows that nothing was created.
        if (classify(error).class !== 'transient') addresses.delete(address);
        throw error;
      });
    },
    async takeBack() {
      for (const address of addresses) {
        await unstageManifest(kube, address).catch(() => {
          warnOf(address, 'Remove it with');
        });
      }
    },
    leaveFor(id) {
      for (const address of addresses) warnOf(address, `Unless ${id} is open, remove it with`);
    },
  };
}

/** Removes what killed commands have left beside these Secrets. A caller who may not list Secrets goes without. */
export async function removeAbandonedCopies(op: Operation, desired: readonly DesiredObject[]): Promise<void> {
  const secrets = desired.filter(({ address }) => is(address, TYPES.secret));
  const isOpen = (id: string): Promise<unknown> => findOpen({ ...op, id });
  for (const namespace of unique(secrets.map(({ address }) => address.namespace))) {
    for (const { copy, why } of await discardAbandonedCopies(op.cluster.kube, isOpen, namespace).catch(() => []))
      say(`warning: ${describe(copy)} stays: ${why}.`);
  }
}

/** Removes the spent copies of the last replacement of these objects, if it is over, and returns the others. */
export async function findLeftCopies(
  op: Operation,
  desired: readonly DesiredObject[],
  matters = (last: Teardown): boolean => last.report.outcome !== 'clean',
): Promise<LeftCopy[]> {
  if (!mayHaveTeardowns(op.remote) || !desired.some(({ address }) => is(address, TYPES.secret))) return [];
  const { client } = (await op.session()).temporal;
  const last = await readTeardown(client, op.id);
  if (!last?.closedAt || !matters(last)) return [];
  return discardCopiesOfRun(op.cluster.kube, client, { id: op.id, closedAt: last.closedAt });
}

/** In local mode no worker outlives the command, so the command clears up after a workflow that was terminated. */
export async function warnOfLeftCopies(op: Operation, desired: readonly DesiredObject[]): Promise<void> {
  try {
    for (const { copy, secret } of await findLeftCopies(op, desired, ({ cutOff }) => cutOff))
      say(`warning: ${describe(copy)} stays: ${describeOnlyCopy(secret)}.`);
  } catch (error) {
    say(`warning: A copy of a Secret may be left: ${messageOf(error)}`);
  }
}

export function withRescued(
  kube: Kube,
  desired: readonly DesiredObject[],
  left: readonly LeftCopy[],
): Promise<DesiredObject[]> {
  return Promise.all(
    desired.map(async (wanted) => {
      const found = left.find(({ secret }) => slotOf(secret) === slotOf(wanted.address));
      const stored = found && (await readStaged(kube, found.copy));
      return stored
        ? { ...wanted, rescued: stillLeftOut(wanted.address, wanted.manifest, unbundle(stored).carried) }
        : wanted;
    }),
  );
}

/** A replacement that has started holds all that the left copies did, unless someone else's Secret has the name. */
export async function handOn(kube: Kube, left: readonly LeftCopy[], intents: readonly Intent[]): Promise<void> {
  for (const { copy, secret, oldUid } of left) {
    const holder = intents.find(({ address }) => slotOf(address) === slotOf(secret))?.old?.uid ?? oldUid;
    try {
      if (holder === oldUid) await deleteCopy(kube, copy);
      else say(`warning: ${describe(copy)} stays: it has keys that ${describe(secret)} has lost.`);
    } catch (error) {
      say(`warning: ${describe(copy)} could not be removed: ${messageOf(error)}`);
    }
  }
}
