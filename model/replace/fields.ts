import { isMapping, mappingAt, valueAt } from '../yaml/outline.js';
import type { Body } from './protocol.js';

/** A copy with one value set, or with undefined removed. Anything malformed on the way stays, for the server to name. */
export function withValue(root: Body, [step, ...rest]: readonly string[], value: unknown): Body {
  if (step === undefined) return root;
  const { [step]: inner, ...others } = root;
  if (rest.length === 0) return value === undefined ? others : { ...root, [step]: value };
  if (isMapping(inner)) return { ...root, [step]: withValue(inner, rest, value) };
  return value === undefined || (inner ?? undefined) !== undefined
    ? root
    : { ...root, [step]: withValue({}, rest, value) };
}

export function without(body: Body, path: string[], unwanted: (key: string) => boolean): Body {
  const keys = Object.keys(mappingAt(body, path)).filter(unwanted);
  return keys.reduce((result, key) => withValue(result, [...path, key], undefined), body);
}

export function fillIn(body: Body, live: unknown, path: string[]): Body {
  return (valueAt(body, path) ?? undefined) === undefined ? withValue(body, path, valueAt(live, path)) : body;
}

export function fillInKeys(body: Body, live: unknown, path: string[], wanted: (key: string) => boolean): Body {
  const keys = Object.keys(mappingAt(live, path)).filter(wanted);
  return keys.reduce((result, key) => fillIn(result, live, [...path, key]), body);
}
