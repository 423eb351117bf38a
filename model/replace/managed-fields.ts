import { digitsOf, parseJson } from '../text/json.js';
import { isMapping, listAt, mappingAt, valueAt } from '../yaml/outline.js';
import type { Body } from './protocol.js';

/** A path as `metadata.managedFields` spells it: `f:NAME` is a field, `k:{…}` and `v:VALUE` are items of a list. */
export type Steps = readonly string[];

/** Equality of JSON values, whatever the order of their keys. */
export function isSame(one: unknown, other: unknown): boolean {
  if (Array.isArray(one))
    return Array.isArray(other) && one.length === other.length && one.every((item, at) => isSame(item, other[at]));
  if (digitsOf(one)) return digitsOf(one) === digitsOf(other);
  if (!isMapping(one) || !isMapping(other)) return one === other;
  return Object.keys({ ...one, ...other }).every((key) => isSame(valueAt(one, [key]), valueAt(other, [key])));
}

export function isItem(step: string): boolean {
  return !step.startsWith('f:');
}

function indexOf(list: readonly unknown[], step: string): number {
  const wanted = parseJson(step.slice(2));
  if (!step.startsWith('k:')) return list.findIndex((item) => isSame(item, wanted));
  // A manifest may leave out a key that has a default.
  const matches = (item: unknown, [key, value]: [string, unknown]): boolean =>
    (valueAt(item, [key]) ?? (key === 'protocol' ? 'TCP' : value)) === value;
  return list.findIndex((item) => Object.entries(mappingAt(wanted, [])).every((entry) => matches(item, entry)));
}

export function fieldsAt(parent: unknown, step: string): unknown {
  if (!isItem(step)) return valueAt(parent, [step.slice(2)]);
  const list = listAt(parent, []);
  return list[indexOf(list, step)];
}

export function stepsBelow(fieldSet: Body): string[] {
  return Object.keys(fieldSet).filter((step) => step !== '.');
}

/** The step to each field or item of a value. The steps that managers own say by which keys a list goes. */
export function childrenOf(parent: unknown, owned: Steps): { step: string; value: unknown }[] {
  if (isMapping(parent)) return Object.entries(parent).map(([key, value]) => ({ step: `f:${key}`, value }));
  const list = listAt(parent, []);
  const known = new Map(owned.map((step) => [indexOf(list, step), step]));
  const keys = Object.keys(mappingAt(parseJson(owned.find((step) => step.startsWith('k:'))?.slice(2)), []));
  const stepTo = (item: unknown): string =>
    keys.length > 0 ? `k:${JSON.stringify(item, keys)}` : `v:${JSON.stringify(item)}`;
  return list.map((value, index) => ({ step: known.get(index) ?? stepTo(value), value }));
}

/** A copy with one value set. A new item goes to `index`. Anything malformed stays, for the server to name. */
export function withValueAt(parent: unknown, [step, ...rest]: Steps, value: unknown, index: number): unknown {
  if (step === undefined) return value;
  const child = withValueAt(fieldsAt(parent, step), rest, value, index);
  const holder = parent ?? (isItem(step) ? [] : {});
  if (!isItem(step)) return isMapping(holder) ? { ...holder, [step.slice(2)]: child } : holder;
  if (!Array.isArray(holder)) return holder;
  const list = listAt(holder, []).slice();
  const at = indexOf(list, step);
  list.splice(at === -1 ? index : at, at === -1 ? 0 : 1, child);
  return list;
}

/** `spec.containers[name=main].env` */
export function describeSteps(steps: Steps): string {
  const words = steps.map((step) => {
    if (!isItem(step)) return `.${step.slice(2)}`;
    const keys = Object.entries(mappingAt(step.startsWith('k:') ? parseJson(step.slice(2)) : undefined, []));
    return `[${keys.map(([key, value]) => `${key}=${String(value)}`).join() || step.slice(2)}]`;
  });
  return words.join('').slice(1);
}
