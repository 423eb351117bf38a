import pLimit from 'p-limit';
import { getLive, getRaw } from '../../clients/kubernetes/read.js';
import { isTerminating, type Address, type ObjectIdentity } from '../../model/kubernetes/objects.js';
import type { Refusal } from '../../model/plan/guards.js';
import type {
  Checked,
  Holder,
  ReplaceRequest,
  Rollout,
  StoredManifest,
  Turn,
  TurnResult,
} from '../../model/replace/protocol.js';
import { MOST_LISTED } from '../../model/report/report.js';
import { attempt, waiting } from '../attempt.js';
import type { Dependencies } from '../dependencies.js';
import { readDiscovery } from '../kubernetes/discovery.js';
import { holderOf } from './assess.js';
import { discardCopies, type LeftCopy } from './leftovers.js';
import { claimCopies, discardManifest } from './manifests.js';
import { planRemoval, requireAccess } from './removal.js';
import { watchRollouts, type RolloutRequest } from './rollouts.js';
import { takeTurn } from './turn.js';

export interface ReplaceActivities {
  /** Guards every confirmed deletion and claims the `copies` of Secrets, before the first object is touched. */
  checkReplacements(
    olds: ObjectIdentity[],
    terms: Pick<ReplaceRequest, 'cascade' | 'options'>,
    copies?: ObjectIdentity[],
  ): Promise<Checked>;
  writeReplacement(turn: Turn): Promise<TurnResult>;
  readHolder(address: Address, token: string): Promise<Holder | undefined>;
  /** Null where nothing has the name. */
  readHolders(addresses: Address[], token: string): Promise<(Holder | null)[]>;
  watchRollouts(request: RolloutRequest): Promise<Rollout[]>;
  /** The copies of Secrets in `unfinished` stay where they may be the only ones, and are returned. */
  discardManifests(
    stored: StoredManifest[],
    unfinished?: Pick<ReplaceRequest, 'replacements' | 'token'>,
  ): Promise<LeftCopy[] | undefined>;
}

const READS_AT_ONCE = 8;

export function createReplaceActivities(dependencies: Dependencies): ReplaceActivities {
  const { kube, temporal, guards, temporalFlags } = dependencies;
  async function readHolder(address: Address, token: string): Promise<Holder | undefined> {
    const raw = await getRaw(kube, address, false);
    return raw && holderOf(raw, token);
  }
  return {
    checkReplacements: (olds, terms, copies = []) =>
      attempt(async () => {
        const refusals: Refusal[] = [];
        // Any deletion may take a Secret along. Where there is none, the loss of a copy costs no data.
        if (olds.length > 0 && !(await claimCopies(kube, copies)))
          refusals.push({
            guard: 'unsealed',
            message: "The copy of a Secret's manifest has been removed. Run the command again",
          });
        for (const pinned of olds) {
          const old = await getLive(kube, pinned);
          if (old?.uid !== pinned.uid || isTerminating(old)) continue;
          const plan = await planRemoval(kube, await readDiscovery(kube), { ...terms, old, guards });
          refusals.push(...requireAccess(plan).refusals);
        }
        return { refusals: refusals.slice(0, MOST_LISTED), temporalFlags };
      }),

    writeReplacement: (turn) => attempt(() => takeTurn(dependencies, turn)),

    readHolder: (address, token) => attempt(() => readHolder(address, token)),

    readHolders: (addresses, token) =>
      attempt(() =>
        pLimit(READS_AT_ONCE).map(addresses, async (address) => (await readHolder(address, token)) ?? null),
      ),

    watchRollouts: (request) => waiting((signal) => watchRollouts(kube, request, signal)),

    discardManifests: (stored, unfinished) =>
      attempt(async () => {
        await Promise.all(stored.map((one) => discardManifest(kube, temporal, one)));
        return unfinished && discardCopies(kube, unfinished);
      }),
  };
}
