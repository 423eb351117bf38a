import { reachable, unique } from '../collections.js';
import { selects } from '../kubernetes/admission.js';
import type { Discovery } from '../kubernetes/discovery.js';
import { homeOf } from '../kubernetes/kinds.js';
import {
  describe,
  groupOf,
  isTerminating,
  type LiveObject,
  type ObjectIdentity,
  type ObjectRef,
} from '../kubernetes/objects.js';
import { parseSelector } from '../kubernetes/selector.js';
import { cascadeParents, cascadeOf, type ClusterSnapshot } from '../kubernetes/snapshot.js';
import type { Refusal } from '../plan/guards.js';
import type { PlannedObject, PlanOptions } from '../plan/plan.js';
import { listSome } from '../text/text.js';
import type { Wanted } from './desired.js';

/** All that a prune keeps of a manifest. The rest may be a Secret's values. */
export type Named = Omit<ObjectRef, 'uid'>;

/** Reads one file or directory, whole or not at all. A part with no objects is an empty source. */
export type SourceReader = (source: string) => Promise<{ part: string; objects: Named[] }[]>;

const ANY = '*';

/** No key holds an API version. The looser ones are for manifests that say less exactly what they mean. */
export function keysOfObject({ type, namespace, name }: Omit<ObjectIdentity, 'uid'>): string[] {
  const kind = `${type.group}/${type.kind}`;
  return [...(namespace ? [`${kind}/${namespace}/${name}`] : []), `${kind}/${ANY}/${name}`, `${ANY}/${name}`];
}

/**
 * `namespace` is where manifests without one were applied. Where that is unknown, they protect their name in every
 * namespace. A kind that is not served may be misspelt or have moved to another group, so it protects every kind.
 */
export function keyOfManifest(manifest: Named, discovery: Discovery, namespace: string = ANY): string {
  const { kind, name } = manifest;
  const group = groupOf(manifest.apiVersion);
  const type = discovery.types.find((served) => served.type.group === group && served.type.kind === kind)?.type;
  if (!type) return `${ANY}/${name}`;
  return `${group}/${kind}/${type.namespaced ? (manifest.namespace ?? namespace) : ANY}/${name}`;
}

export function namesOfUnknownKinds(keys: readonly string[]): string[] {
  return keys.flatMap((key) => (key.startsWith(`${ANY}/`) ? [key.slice(2)] : []));
}

/** Another environment's manifests are as good as empty for `namespace`: they keep nothing in it. */
export function checkSourcesReach({ byKey }: Wanted, namespace: string): Refusal[] {
  const homes = unique([...byKey.keys()].map((key) => key.split('/')[2] ?? ANY)).filter((home) => home !== ANY);
  if (homes.length === 0 || homes.includes(namespace)) return [];
  const message = `Nothing is desired in namespace ${namespace}: the manifests are for ${listSome(homes.sort(), 3)} ("teardown prune --allow-empty" accepts it, for one run)`;
  return [{ guard: 'empty-source', message }];
}

/** The labels that an object must have to match. */
export function requiredLabels(selector: string): string[] {
  const requirements = parseSelector(selector)?.matchExpressions ?? [];
  return requirements.filter(({ operator }) => operator === 'In' || operator === 'Exists').map(({ key }) => key);
}

export function whyNotNominating(selector: string): string | undefined {
  if (!parseSelector(selector)) return 'must be a label selector, such as app=shop';
  return requiredLabels(selector).length > 0
    ? undefined
    : 'must require a label, or it matches objects that others own';
}

export function isPruneCandidate({ labels, owners }: LiveObject, selector: string, mayHaveOwners = false): boolean {
  const parsed = parseSelector(selector);
  return parsed !== undefined && selects(parsed, labels) && (mayHaveOwners || owners.length === 0);
}

/** The targets of a prune that have moved to another owner since it was planned. */
export function findDisowned(
  planned: readonly PlannedObject[],
  snapshot: ClusterSnapshot,
  { pruning }: PlanOptions,
): string[] {
  if (!pruning) return [];
  return planned.flatMap(({ uid, via }) => {
    const object = via === 'target' ? snapshot.find(uid) : undefined;
    return object && !isTerminating(object) && !isPruneCandidate(object, pruning.selector, pruning.mayHaveOwners)
      ? [uid]
      : [];
  });
}

/**
 * By UID, why each target has to stay: a namespace, CRD, owner or claim takes other objects along. Those must not be
 * desired, nor lie outside `namespace` where the prune is limited to one.
 */
export function findParentsInUse(
  targets: readonly ObjectIdentity[],
  snapshot: ClusterSnapshot,
  { byKey }: Wanted,
  namespace: string | undefined,
): Map<string, string> {
  const uids = new Set(targets.map(({ uid }) => uid));
  const going = cascadeOf(uids, snapshot, 'possible');
  const whyStaying = (object: LiveObject): string | undefined => {
    if (keysOfObject(object).some((key) => byKey.has(key))) return 'is desired';
    const isOutside = namespace !== undefined && (homeOf(object) ?? namespace) !== namespace;
    return isOutside ? `is outside namespace ${namespace}` : undefined;
  };
  const uses = new Map<string, string>();
  for (const staying of snapshot.objects) {
    const why = whyStaying(staying);
    if (why === undefined) continue;
    for (const { uid } of reachable([staying], (object) => cascadeParents(object, snapshot, going)))
      if (uids.has(uid)) uses.set(uid, `deleting it would take along ${describe(staying)}, which ${why}`);
  }
  return uses;
}
