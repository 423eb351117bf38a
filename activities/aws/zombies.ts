import type { RawObject } from '../../clients/kubernetes/raw.js';
import { listAll } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { deletePinned, postEvent } from '../../clients/kubernetes/write.js';
import { isZombie, maskAws } from '../../model/aws/account.js';
import {
  MOST_ZOMBIES,
  needsMark,
  sweepJob,
  type AccountRule,
  type GivenUp,
  type Zombie,
} from '../../model/aws/sweep.js';
import { compareText, groupBy } from '../../model/collections.js';
import { createScopeTest, plainNamespaces } from '../../model/config/watcher.js';
import { messageOf } from '../../model/errors.js';
import type { Discovery } from '../../model/kubernetes/discovery.js';
import { classify, describeReadFailures, isWaiting, type Unverified } from '../../model/kubernetes/failures.js';
import { describe, pin, refOf, slotOf, type LiveObject, type ResourceType } from '../../model/kubernetes/objects.js';
import { cascadeOf } from '../../model/kubernetes/snapshot.js';
import { hashOf } from '../../model/plan/digest.js';
import { findViolations, type GuardPolicy } from '../../model/plan/guards.js';
import { shortDigest } from '../../model/plan/plan.js';
import type { Leftover } from '../../model/report/report.js';
import { installedType } from '../../model/rules/installed.js';
import { abortMark, RESTART, TERMINATED_SWEEP_MARK, wasAborted } from '../../model/rules/marks.js';
import { forEachSettled } from '../kubernetes/batch.js';
import { atServedVersion, excuseKind, readPinned } from '../kubernetes/discovery.js';
import { editPinned } from '../kubernetes/edit.js';
import { createRememberingReader } from '../kubernetes/memory.js';
import { readSnapshot } from '../kubernetes/snapshot.js';
import { toAccount } from './accounts.js';

export interface Sorted {
  /** How many of the spared could not be deleted. */
  failures?: number;
  zombies: Zombie[];
  spared: Leftover[];
  unverified: Unverified[];
}

interface Surroundings {
  kube: Kube;
  discovery: Discovery;
  guards: GuardPolicy;
  rule: AccountRule;
}

/** A zombie that a guard protects, or that would take along something protected, is spared. The others still go. */
async function applyGuards({ kube, discovery, guards, rule }: Surroundings, candidates: Zombie[]): Promise<Sorted> {
  if (candidates.length === 0) return { zombies: [], spared: [], unverified: [] };
  const { snapshot, unknown } = await readSnapshot(createRememberingReader(kube), discovery, {
    around: candidates,
    expected: candidates,
    beyondNamespaces: false,
  });
  if (unknown[0]) throw new Error(`${describe(unknown[0].wanted)} cannot be read, so its guards cannot be checked`);
  const [unreadable] = describeReadFailures(snapshot.readFailures.filter(({ why }) => why === 'forbidden'));
  if (unreadable && !rule.cleanup.zombies.allowUnverified) {
    throw new Error(
      `No permission to read ${unreadable.what}, so the guards cannot be checked (zombies.allowUnverified accepts this)`,
    );
  }
  const violations = findViolations(
    cascadeOf(
      candidates.map(({ uid }) => uid),
      snapshot,
      'certain',
    ),
    snapshot,
    guards,
  );
  const reasons = new Map(violations.flatMap(({ stops, message }) => stops.map(({ uid }) => [uid, message] as const)));
  return {
    zombies: candidates.filter(({ uid }) => !reasons.has(uid)),
    spared: candidates.flatMap((zombie) =>
      reasons.has(zombie.uid) ? [{ object: refOf(zombie), why: reasons.get(zombie.uid) ?? '' }] : [],
    ),
    unverified: describeReadFailures(snapshot.readFailures),
  };
}

/** A rule's kinds. One that is not served has no zombies only if it is optional and not installed. */
async function typesOf({ kube, discovery, rule }: Surroundings): Promise<ResourceType[]> {
  for (const kind of rule.kinds.filter((one) => !installedType(discovery, one)))
    await excuseKind(kube, discovery, kind, rule.optionalKinds?.includes(kind) ?? false);
  return rule.kinds.flatMap((kind) => installedType(discovery, kind) ?? []);
}

/** Gives the zombies of terminated sweeps the mark that an abort would have left, before their histories expire. */
export function markGivenUp(kube: Kube, rule: AccountRule, givenUp: GivenUp[], signal: AbortSignal): Promise<void> {
  return forEachSettled(givenUp, signal, async (one) => {
    const annotations = { [abortMark(sweepJob(rule))]: one.at, [TERMINATED_SWEEP_MARK]: one.at };
    await atServedVersion(kube, one.zombie, (zombie) =>
      editPinned(kube, zombie, ({ metadata }) =>
        needsMark(rule, one, metadata.annotations) ? { metadata: { annotations } } : undefined,
      ),
    );
  });
}

/** Changes nothing. `plan` is the short digest that an approval is bound to. */
export async function findZombies(surroundings: Surroundings, givenUp: GivenUp[]): Promise<Sorted & { plan: string }> {
  const { kube, rule } = surroundings;
  const inScope = createScopeTest(rule);
  const now = Date.now();
  const terminations = groupBy(givenUp, ({ zombie }) => zombie.uid);
  const isLeftOut = (object: LiveObject): boolean =>
    wasAborted(object, sweepJob(rule)) ||
    !!terminations.get(object.uid)?.some((one) => needsMark(rule, one, object.annotations));
  const judge = (type: ResourceType, raw: RawObject): Zombie[] => {
    const account = toAccount(rule.cleanup, type, raw);
    const { object } = account;
    if (!inScope(object) || isLeftOut(object) || !isZombie(rule.cleanup, account, now)) return [];
    const restarted = object.annotations[abortMark(sweepJob(rule))] === RESTART;
    return [{ ...pin(object), resourceVersion: object.resourceVersion, ...(restarted && { restarted }) }];
  };
  const lists = (await typesOf(surroundings)).flatMap((type) =>
    (plainNamespaces(rule) ?? [undefined]).map((namespace) =>
      listAll(kube, { type, namespace }, (raw) => judge(type, raw), { full: true }),
    ),
  );
  const candidates = (await Promise.all(lists)).flat(2).sort((a, b) => compareText(slotOf(a), slotOf(b)));
  const sorted = await applyGuards(surroundings, candidates);
  const zombies = sorted.zombies.slice(0, MOST_ZOMBIES);
  return {
    ...sorted,
    zombies,
    plan: shortDigest(hashOf(zombies.map(({ uid, resourceVersion }) => [uid, resourceVersion]))),
  };
}

/** Deletes each only if it is exactly as it was judged, so one that has just got its account ID survives. */
export async function deleteZombies(
  surroundings: Surroundings,
  judged: Zombie[],
  signal: AbortSignal,
): Promise<Sorted> {
  const { kube, rule } = surroundings;
  const { zombies, spared, unverified } = await applyGuards(surroundings, judged);
  const staying = new Map<Zombie, string>();
  let failures = 0;
  await forEachSettled(zombies, signal, async (zombie) => {
    try {
      const { resourceVersion } = zombie;
      await atServedVersion(kube, zombie, (served) => deletePinned(kube, served, { resourceVersion }));
      await postEvent(kube, zombie, {
        type: 'Normal',
        reason: 'ZombieCollected',
        message: `Rule ${rule.name}: it never got an account`,
      });
    } catch (error) {
      const failure = classify(error);
      if (failure.class === 'done') return;
      if (failure.class === 'permanent' && failure.obstacle !== 'unauthorized') {
        failures++;
        staying.set(zombie, maskAws(messageOf(error)));
        return;
      }
      if (!isWaiting(error, 'conflict')) throw error;
      // The change may be its deletion, by an earlier attempt whose reply was lost.
      const fresh = await readPinned(kube, zombie);
      if (fresh && !fresh.raw.metadata.deletionTimestamp) staying.set(zombie, 'it has changed since it was judged');
    }
  });
  return {
    zombies: zombies.filter((zombie) => !staying.has(zombie)),
    spared: [...spared, ...[...staying].map(([zombie, why]) => ({ object: refOf(zombie), why }))],
    unverified,
    failures,
  };
}
