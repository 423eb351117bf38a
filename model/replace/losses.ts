import { unique } from '../collections.js';
import { isMapping, valueAt } from '../yaml/outline.js';
import { listAt } from './fields.js';
import { isSame } from './managed-fields.js';
import { BOOKKEEPING, isAboutOneObject } from './manifest.js';
import type { Body } from './protocol.js';

/** Their keys are named one by one, even when all of them go. */
const KEYED = /(^|\.)(data|binaryData|metadata|labels|annotations)$/;

function removedItems(before: readonly unknown[], after: readonly unknown[], path: string): string[] {
  const nameOf = (item: unknown): unknown => valueAt(item, ['name']);
  const areNamed = before.every((item) => typeof nameOf(item) === 'string');
  return before.flatMap((item, index) => {
    if (!areNamed && before.length <= after.length) return removedBelow(item, after[index], `${path}[${index}]`);
    if (!areNamed) return after.some((other) => isSame(item, other)) ? [] : [`${path}[${index}]`];
    const name = String(nameOf(item));
    // Each Pod gets its token under a new name.
    if (name.startsWith('kube-api-access-') || after.some((other) => isSame(item, other))) return [];
    const successor = after.find((other) => nameOf(other) === name);
    return removedBelow(item, successor, `${path}[name=${name}]`);
  });
}

function removedBelow(before: unknown, after: unknown, path: string): string[] {
  if (before === undefined || before === null || isSame(before, {})) return [];
  if ((after ?? undefined) === undefined && !(KEYED.test(path) && isMapping(before))) return [path];
  if (Array.isArray(before)) return removedItems(before, listAt(after, []), path);
  return Object.entries(isMapping(before) ? before : {})
    .filter(([key]) => !BOOKKEEPING.includes(key) && !isAboutOneObject(key))
    .flatMap(([key, value]) => removedBelow(value, valueAt(after, [key]), path === '' ? key : `${path}.${key}`));
}

/** The paths, and never the values, of what an object has and its next version lacks. */
export function removedFields(live: Body, next: Body): string[] {
  const { labels, annotations, ownerReferences } = isMapping(live.metadata) ? live.metadata : {};
  return removedBelow({ ...live, status: undefined, metadata: { labels, annotations, ownerReferences } }, next, '');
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
