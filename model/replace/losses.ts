import { unique } from '../collections.js';
import { isMapping, listAt, valueAt } from '../yaml/outline.js';
import { childrenOf, isSame, stepsBelow } from './managed-fields.js';
import { BOOKKEEPING, isAboutOneObject } from './manifest.js';
import { claimsAt, claimsOn, type ManagerFields } from './ownership.js';
import type { Body } from './protocol.js';

/** Their keys are named one by one, even when all of them go. */
const KEYED = /(^|\.)(data|binaryData|metadata|labels|annotations)$/;

/** A value that an object has and its next version lacks. It is named by its path, since it may be a secret. */
export interface Loss {
  path: string;
  managers: string[];
  /** The field stays, with an empty value. */
  isBlanked: boolean;
}

interface Place {
  path: string;
  claims: ManagerFields[];
}

function lossAt({ path, claims }: Place, isBlanked = false): Loss {
  return { path, managers: unique(claims.map(({ manager }) => manager)), isBlanked };
}

/** A part that nobody owns by itself belongs to whoever owns the whole. */
function placeBelow({ claims }: Place, step: string, path: string): Place {
  const own = claimsAt(claims, step);
  return { path, claims: own.length > 0 ? own : claims.filter(({ fields }) => isSame(fields, {})) };
}

function removedItems(before: readonly unknown[], after: readonly unknown[], list: Place): Loss[] {
  const nameOf = (item: unknown): unknown => valueAt(item, ['name']);
  const areNamed = before.every((item) => typeof nameOf(item) === 'string');
  const owned = list.claims.flatMap(({ fields }) => stepsBelow(fields));
  return childrenOf(before, owned).flatMap(({ step, value: item }, index) => {
    const name = String(nameOf(item));
    const place = placeBelow(list, step, `${list.path}[${areNamed ? `name=${name}` : index}]`);
    if (!areNamed && before.length <= after.length) return removedBelow(item, after[index], place);
    if (!areNamed) return after.some((other) => isSame(item, other)) ? [] : [lossAt(place)];
    // Each Pod gets its token under a new name.
    if (name.startsWith('kube-api-access-') || after.some((other) => isSame(item, other))) return [];
    const successor = after.find((other) => nameOf(other) === name);
    return removedBelow(item, successor, place);
  });
}

function removedBelow(before: unknown, after: unknown, place: Place): Loss[] {
  const { path } = place;
  if (before === undefined || before === null || isSame(before, {})) return [];
  if (after === '') return before === '' ? [] : [lossAt(place, true)];
  if ((after ?? undefined) === undefined && !(KEYED.test(path) && isMapping(before))) return [lossAt(place)];
  if (Array.isArray(before)) return removedItems(before, listAt(after, []), place);
  return Object.entries(isMapping(before) ? before : {})
    .filter(([key]) => !BOOKKEEPING.includes(key) && !isAboutOneObject(key))
    .flatMap(([key, value]) =>
      removedBelow(value, valueAt(after, [key]), placeBelow(place, `f:${key}`, path === '' ? key : `${path}.${key}`)),
    );
}

export function removedFields(live: Body, next: Body): Loss[] {
  const { labels, annotations, ownerReferences } = isMapping(live.metadata) ? live.metadata : {};
  const content = { ...live, status: undefined, metadata: { labels, annotations, ownerReferences } };
  return removedBelow(content, next, { path: '', claims: claimsOn(live) });
}

/** `removes data.old (kubectl-create)` */
export function describeLoss({ path, managers, isBlanked }: Loss): string {
  return `${isBlanked ? 'blanks' : 'removes'} ${path}${managers.length > 0 ? ` (${managers.join(', ')})` : ''}`;
}

/** Where clients reach a Service, Ingress, Gateway or Pod, or a custom kind that reports its address like one. */
export function addressesOf(object: Body): string[] {
  const each = (path: string[], ...keys: string[]): unknown[] =>
    listAt(object, path).flatMap((item) => keys.map((key) => valueAt(item, [key])));
  const named = (noun: string, values: unknown[]): string[] =>
    values.flatMap((value) =>
      (typeof value === 'string' || typeof value === 'number') && value !== 'None' ? [`${noun} ${value}`] : [],
    );
  return unique([
    ...named('load balancer address', each(['status', 'loadBalancer', 'ingress'], 'ip', 'hostname')),
    ...named('address', each(['status', 'addresses'], 'value')),
    ...named('cluster IP', [valueAt(object, ['spec', 'clusterIP']), ...listAt(object, ['spec', 'clusterIPs'])]),
    ...named('node port', each(['spec', 'ports'], 'nodePort')),
    ...named('pod IP', each(['status', 'podIPs'], 'ip')),
  ]);
}
