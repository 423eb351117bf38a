import { stageManifest, stagingAddress, unstageManifest } from '../../../activities/replace/manifests.js';
import type { Address } from '../../../clients/kubernetes/read.js';
import type { Kube } from '../../../clients/kubernetes/transport.js';
import { classify } from '../../../model/kubernetes/failures.js';
import type { Body, StoredManifest } from '../../../model/replace/protocol.js';
import { shellCommand } from '../../../model/text/text.js';
import { say } from '../output.js';

/** The copies of Secrets that one command makes. Each is taken on by a workflow, removed, or named to the user. */
export interface Copies {
  stage(secret: Address, manifest: Body): Promise<StoredManifest>;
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
    async stage(secret, manifest) {
      const address = stagingAddress(secret);
      addresses.add(address);
      return stageManifest(kube, address, manifest).catch((error: unknown) => {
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
