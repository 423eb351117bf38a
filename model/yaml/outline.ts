import { digitsOf } from '../text/json.js';

export type Path = readonly PropertyKey[];

/** Where a value was written. The children of a mapping are its keys and values in turn. */
export interface Outline {
  value: unknown;
  line: number;
  isKey: boolean;
  children: readonly Outline[];
}

export type Mapping = Record<string, unknown>;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !digitsOf(value);
}

export function valueAt(root: unknown, path: Path): unknown {
  let value = root;
  for (const step of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, step)) return undefined;
    value = (value as Record<PropertyKey, unknown>)[step];
  }
  return value;
}

export function mappingAt(root: unknown, path: Path): Mapping {
  const value = valueAt(root, path);
  return isMapping(value) ? value : {};
}

export function listAt(root: unknown, path: Path): unknown[] {
  const value = valueAt(root, path);
  return Array.isArray(value) ? value : [];
}

/** A copy whose JSON is the same whatever the order of its keys was. */
export function inKeyOrder(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(inKeyOrder);
  if (!isMapping(value)) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, inKeyOrder(value[key])]));
}

/** The line of the key or item at `path`, or of the nearest thing around it that was written out. */
export function lineOf(root: Outline, path: Path): number {
  let [node, line] = [root, root.line];
  for (const step of path) {
    const key = node.children.findLast((child) => child.isKey && child.value === step);
    const child = childAt(node, step);
    line = (key ?? child)?.line ?? line;
    if (child === undefined) break;
    node = child;
  }
  return line;
}

export function childAt(node: Outline, step: PropertyKey): Outline | undefined {
  if (typeof step === 'number') return Array.isArray(node.value) ? node.children[step] : undefined;
  const index = node.children.findLastIndex((child) => child.isKey && child.value === step);
  return index === -1 ? undefined : node.children[index + 1];
}

/** The second mention of a key in this mapping, among the keys that `matters` accepts. */
export function repeatedKey(node: Outline, matters: (key: string) => boolean): Outline | undefined {
  const seen = new Set<unknown>();
  for (const child of node.children) {
    if (!child.isKey || typeof child.value !== 'string' || !matters(child.value)) continue;
    if (seen.has(child.value)) return child;
    seen.add(child.value);
  }
  return undefined;
}
