import { groupBy, unique, uniqueBy } from '../collections.js';
import { hasThirdPartyFinalizer } from '../kubernetes/finalizers.js';
import { is, isConfiguration, isCustom, isWorkload, TYPES } from '../kubernetes/kinds.js';
import { describe, isTerminating, type LiveObject } from '../kubernetes/objects.js';
import { ancestorsOf, type ClusterSnapshot } from '../kubernetes/snapshot.js';
import { mentionsAny } from '../kubernetes/workloads.js';
import { isProviderConfig } from '../order/defaults.js';
import { isCertain, rankOf, type Edge } from '../order/edge.js';
import type { Cluster } from '../order/facts.js';
import { pods } from '../order/relations/pods.js';
import { references } from '../order/relations/references.js';
import { selectors } from '../order/relations/selectors.js';
import { kindRules, statedNeeds } from '../order/relations/statements.js';
import { storage } from '../order/relations/storage.js';
import type { Inclusion, PlanOptions } from '../plan/plan.js';
import type { DecisionRecord } from '../report/decision-record.js';
import { MOST_LISTED } from '../report/report.js';
import { clip, listSome, plural } from '../text/text.js';

/** An object that stays, and needs one that a plan deletes. */
export interface Use {
  user: LiveObject;
  needed: LiveObject;
  /** Completes "USER … NEEDED". */
  reason: string;
  /** `uses`: it is certain, and the user can do without. Only what `breaks` refuses a plan. */
  harm: 'breaks' | 'uses' | 'guess';
}

function harmOf(
  { facts }: Cluster,
  edge: Edge,
  user: LiveObject,
  needed: LiveObject,
  survivors: ReadonlySet<LiveObject>,
): Use['harm'] | undefined {
  const isPod = is(user, TYPES.pod);
  const isVolume = is(user, TYPES.volume);
  if (isPod && isTerminating(user) && !edge.serves) return undefined;
  if (edge.serves || needed.type.kind === 'CSIDriver') {
    if (!isPod && !isVolume) return undefined;
    const isDriver = mentionsAny(facts.specs.get(needed)?.pod?.aliases ?? [], ['csi', 'provisioner']);
    // A driver has no twin: a workload just like it may serve another driver, or other nodes.
    return isCertain(edge) || (isDriver && !edge.to.some((other) => survivors.has(other))) ? 'breaks' : 'guess';
  }
  if (!isCertain(edge)) return 'guess';
  if (rankOf(edge.evidence) >= rankOf('statement')) return isPod || !isWorkload(user) ? 'breaks' : 'uses';
  if (isWorkload(user)) {
    const isRunning = isPod && !facts.specs.get(user)?.hasFinished;
    if (isPod && !isRunning) return undefined;
    return isRunning && (isConfiguration(needed) || is(needed, TYPES.serviceAccount)) ? 'breaks' : 'uses';
  }
  if (is(needed, TYPES.volume)) return is(user, TYPES.claim) ? 'breaks' : 'uses';
  // A policy is attached to its target, and does not depend on it.
  if ((!isCustom(needed) && !isConfiguration(needed)) || /\btargetRefs?\b/.test(edge.reason)) return 'uses';
  return isVolume || hasThirdPartyFinalizer(user) || isProviderConfig(needed) || isProviderConfig(user)
    ? 'breaks'
    : 'uses';
}

/** The edges from `survivors` to `subjects`. `cluster` counts both as planned, so that the relations see them. */
export function findUses(
  cluster: Cluster,
  survivors: ReadonlySet<LiveObject>,
  subjects: ReadonlySet<LiveObject>,
): Use[] {
  const { snapshot } = cluster;
  const edges = [references, selectors, pods, storage, statedNeeds, kindRules].flatMap((relation) => relation(cluster));
  return edges.flatMap((edge) =>
    edge.to
      .filter((needed) => subjects.has(needed))
      .flatMap((needed) => {
        // An owner makes again what it needs.
        const owners = ancestorsOf(needed, snapshot);
        return edge.from.flatMap((user) => {
          const harm =
            survivors.has(user) && !owners.has(user) ? harmOf(cluster, edge, user, needed, survivors) : undefined;
          return harm ? [{ user, needed, reason: edge.reason, harm }] : [];
        });
      }),
  );
}

/** Deleting a pod alone would only bring another. */
export function topOf(user: LiveObject, snapshot: ClusterSnapshot): LiveObject {
  return isWorkload(user) ? ([...ancestorsOf(user, snapshot)].findLast(({ namespace }) => namespace) ?? user) : user;
}

/** One sentence for each object that is needed, which names its users. */
export function describeUses(uses: readonly Use[]): { needed: LiveObject; user: LiveObject; message: string }[] {
  return [...groupBy(uses, ({ needed }) => needed)].map(([needed, all]) => {
    const [{ user, reason }] = all;
    const others = uniqueBy(all, (use) => use.user.uid)
      .slice(1)
      .map((use) => describe(use.user));
    const rest = others.length > 0 ? `, as ${others.length > 1 ? 'do' : 'does'} ${listSome(others, 4)}` : '';
    const count = others.length > 4 ? ` (${plural(others.length + 1, 'user')} in all)` : '';
    return { needed, user, message: `${describe(user)} stays, and ${reason} ${describe(needed)}${rest}${count}` };
  });
}

/** Whether the need of an object could refuse its deletion. Naming a ConfigMap or a Secret says that it is meant. */
export function mayRefuse(needed: LiveObject, via: Inclusion | undefined, { cascade }: PlanOptions): boolean {
  // What is recreated comes back, unless a pod keeps it from going at all.
  if (cascade) return is(needed, TYPES.claim) || is(needed, TYPES.volume);
  return via !== 'target' || !isConfiguration(needed);
}

export function judgeUses(
  uses: readonly Use[],
  viaOf: (object: LiveObject) => Inclusion | undefined,
  options: PlanOptions,
): { breaking: Use[]; warnings: string[]; accepted?: DecisionRecord } {
  const isBreaking = ({ harm, needed }: Use): boolean => harm === 'breaks' && mayRefuse(needed, viaOf(needed), options);
  const breaking = uses.filter(isBreaking);
  const refused = new Set(breaking.map(({ needed }) => needed));
  const lesser = options.cascade ? [] : uses.filter(({ needed }) => !refused.has(needed));
  const sentences = (some: readonly Use[]): string[] => describeUses(some).map(({ message }) => `${message}.`);
  const claim = breaking.length > 0 ? options.allowOutsideUsers : undefined;
  if (!claim) return { breaking, warnings: sentences(lesser) };
  const uids = unique(breaking.map(({ user }) => user.uid));
  const record = {
    uids: uids.slice(0, MOST_LISTED),
    count: uids.length,
    mayLeak: clip(sentences(breaking).join(' '), 900),
  };
  return {
    breaking: [],
    warnings: sentences([...breaking, ...lesser]),
    accepted: { ...claim, action: 'allow-outside-users', ...record },
  };
}
