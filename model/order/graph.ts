import { groupBy, reachable, unique } from '../collections.js';
import { isWorkload } from '../kubernetes/kinds.js';
import { describe, type LiveObject } from '../kubernetes/objects.js';
import { breakCycles, type Step } from './cycles.js';
import { classify, type Classes } from './defaults.js';
import { holds, isCertain, rankOf, type Edge } from './edge.js';
import type { Cluster } from './facts.js';
import { backends } from './relations/backends.js';
import { controllerNeeds, controllers } from './relations/controllers.js';
import { definitions, namespaces } from './relations/definitions.js';
import { installations, inventories } from './relations/inventories.js';
import { knownProjects } from './relations/known-projects.js';
import { owners } from './relations/owners.js';
import { pods } from './relations/pods.js';
import { siblings } from './relations/projects.js';
import { references } from './relations/references.js';
import { selectors } from './relations/selectors.js';
import { kindRules, statedNeeds, syncWaves } from './relations/statements.js';
import { reclaims, storage } from './relations/storage.js';

type Relation = (cluster: Cluster) => Edge[];

/** These need only metadata. */
const PLAIN_RELATIONS: readonly Relation[] = [
  owners,
  namespaces,
  inventories,
  reclaims,
  statedNeeds,
  syncWaves,
  kindRules,
];
const RELATIONS: readonly Relation[] = [
  ...PLAIN_RELATIONS,
  ...[definitions, backends, controllers, references, selectors, pods, storage, installations],
  knownProjects,
];

/** What needs what among the objects of a plan, without cycles. */
export interface Graph {
  /** All edges into an object come before any out of it. One may lead through an object that stays. */
  edges: readonly Edge[];
  classes: Classes;
  isAwaited: Cluster['isAwaited'];
  /** The cycles that are worth a warning, each with its lost pair last. */
  cycles: Step[][];
}

const MOST_CYCLES = 10;

/** For each object that others take along, the first of those to go. */
function findRoots({ snapshot }: Cluster, edges: readonly Edge[]): (object: LiveObject) => readonly LiveObject[] {
  const roots = new Map<LiveObject, readonly LiveObject[]>();
  const cascades = edges.filter(({ made }) => made === 'cascades');
  for (const { from, to } of breakCycles(cascades, () => undefined)) {
    const above = from.flatMap((one) => roots.get(one) ?? [one]);
    for (const one of to) roots.set(one, unique([...(roots.get(one) ?? []), ...above]));
  }
  return (object) => {
    const home = snapshot.namespace(object.namespace);
    return roots.get(object) ?? (home && roots.get(home)) ?? [];
  };
}

/** Whatever needs an object also needs what would take it along. */
function lift(cluster: Cluster, edges: readonly Edge[]): Edge[] {
  const rootsOf = findRoots(cluster, edges);
  return edges
    .filter((edge) => holds(edge) && !edge.made && !edge.isLocal)
    .flatMap((edge) => {
      const to = unique(edge.to.flatMap(rootsOf));
      if (to.length === 0) return [];
      const isBinding = rankOf(edge.evidence) > rankOf('owner') && rankOf(edge.evidence) < rankOf('kubernetes');
      // What goes along with the same root goes with it, unless that would strand it.
      const roots = new Set(to);
      const from = isBinding ? edge.from : edge.from.filter((one) => !rootsOf(one).some((root) => roots.has(root)));
      const evidence = isBinding || edge.evidence === 'guess' ? edge.evidence : 'reference';
      const [only] = edge.to;
      const what = only && edge.to.length === 1 ? describe(only) : 'something';
      return [{ ...edge, from, to, evidence, reason: `${edge.reason} ${what}, which goes with`, serves: false }];
    });
}

/** Objects on both sides of an edge are peers, and none of them needs another. */
function withoutPeers(edge: Edge): Edge[] {
  const targets = new Set(edge.to);
  const peers = new Set(edge.from.filter((one) => targets.has(one)));
  if (peers.size === 0) return [edge];
  return [
    { ...edge, from: edge.from.filter((one) => !peers.has(one)) },
    { ...edge, from: [...peers], to: edge.to.filter((one) => !peers.has(one)) },
  ];
}

/** Keeps an object that stays only where it leads from one planned object to another. */
function withinPlan({ isPlanned }: Cluster, edges: readonly Edge[]): Edge[] {
  const linked = (near: 'from' | 'to', far: 'from' | 'to'): Set<LiveObject> => {
    const outside = edges.flatMap((edge) => edge[near].filter((one) => !isPlanned(one)).map((one) => ({ one, edge })));
    const next = groupBy(outside, ({ one }) => one);
    const beyond = (edge: Edge): LiveObject[] => edge[far].filter((one) => !isPlanned(one));
    const start = edges.filter((edge) => edge[near].some(isPlanned)).flatMap(beyond);
    return reachable(start, (object) => (next.get(object) ?? []).flatMap(({ edge }) => beyond(edge)));
  };
  const [needed, needing] = [linked('from', 'to'), linked('to', 'from')];
  const counts = (one: LiveObject): boolean => isPlanned(one) || (needed.has(one) && needing.has(one));
  return edges.map((edge) => ({ ...edge, from: edge.from.filter(counts), to: edge.to.filter(counts) }));
}

/** A dependant that names its owner, or is served by it, is no contradiction. */
function isNews(cycle: readonly Step[]): boolean {
  const lost = cycle.at(-1)?.edge;
  if (!lost || !isCertain(lost) || lost.isBroad) return false;
  return rankOf(lost.evidence) > rankOf('owner') || cycle.filter(({ edge }) => !edge.made).length !== 1;
}

/** `plain`: no facts were read, so their absence must not lead to guesses. */
export function buildGraph(cluster: Cluster, plain = false): Graph {
  const found = (plain ? PLAIN_RELATIONS : RELATIONS).flatMap((relation) => relation(cluster));
  const serving = found.filter(({ serves }) => serves);
  const workloadsOf = (edges: Edge[]): LiveObject[] => unique(edges.flatMap(({ to }) => to.filter(isWorkload)));
  const classes = classify(cluster, workloadsOf(serving.filter(({ anyOf }) => !anyOf)), found);
  const all = plain
    ? found
    : [...found, ...controllerNeeds(cluster, workloadsOf(serving)), ...siblings(cluster, classes)];
  // A copy comes back for as long as its namespace lives, so nothing can wait for it.
  const isCopy = (one: LiveObject): boolean => classes.get(one) === 'copies';
  const candidates = withinPlan(cluster, [...all, ...lift(cluster, all)])
    .map((edge) => (edge.made || !holds(edge) ? edge : { ...edge, from: edge.from.filter((one) => !isCopy(one)) }))
    .flatMap(withoutPeers)
    .filter(({ from, to }) => from.length > 0 && to.length > 0);
  const cycles: Step[][] = [];
  const edges = breakCycles(candidates, (cycle) => {
    if (cycles.length < MOST_CYCLES && isNews(cycle)) cycles.push(cycle);
  });
  return { edges, classes, cycles, isAwaited: cluster.isAwaited };
}
