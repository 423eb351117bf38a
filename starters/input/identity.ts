import { UsageError } from '../../model/errors.js';
import type { Named } from '../../model/prune/objects.js';
import { nearest } from '../../model/text/suggest.js';
import { childAt, isMapping, lineOf, repeatedKey, valueAt, type Outline } from '../../model/yaml/outline.js';
import { TEMPLATE_HINT } from '../../model/yaml/parse.js';

const TOP_KEYS = ['apiVersion', 'kind', 'metadata', 'items'];
const METADATA_KEYS = ['name', 'namespace', 'uid'];
const PLACEHOLDER = /\{\{|\$[{(A-Z]|^\$|^<.*>$/;

// A name that cannot exist would be looked up, not found, and reported as already gone.
const FORMATS = {
  apiVersion: [/^(?:[a-z\d.-]{1,253}\/)?[a-z\d-]{1,63}$/i, 'a version or group/version, such as v1 or apps/v1'],
  kind: [/^[a-z][a-z\d-]{0,62}$/i, 'one word, such as ConfigMap'],
  'metadata.name': [
    /^(?!\.\.?$|[\s"'‘“])[^/%\p{C}]+(?<!\s)$/u,
    'a name without /, %, invisible characters, or spaces or extra quotes around it',
  ],
  'metadata.namespace': [/^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/, 'up to 63 lower-case letters, digits and hyphens'],
} as const;

type Field = keyof typeof FORMATS;

/** Which object a manifest means. Messages name fields and lines, never values: the file may hold a Secret. */
export function identify(node: Outline, file: string, inherited: Partial<Named>): Named {
  const apiVersion = field(node, file, 'apiVersion') ?? inherited.apiVersion ?? missing(node, file, 'apiVersion');
  const kind = field(node, file, 'kind') ?? inherited.kind ?? missing(node, file, 'kind');
  if (apiVersion.startsWith('kustomize.config.k8s.io/')) {
    fail(file, node.line, 'this is a kustomization. Render it first: kubectl kustomize DIR | teardown … -f -');
  }
  const name = field(node, file, 'metadata.name') ?? missing(node, file, 'metadata.name');
  const namespace = field(node, file, 'metadata.namespace');
  if (namespace !== undefined) return { apiVersion, kind, name, namespace };
  // Without this, the object of the same name in the default namespace would be deleted.
  const slip = misspelling(node, 'metadata.namespace');
  if (slip !== undefined) fail(file, slip.line, `unknown key "${slip.key}". Did you mean "namespace"?`);
  if (valueAt(node.value, ['namespace']) !== undefined) {
    fail(file, lineOf(node, ['namespace']), 'namespace belongs under metadata. Indent it like name.');
  }
  return { apiVersion, kind, name };
}

/** Repeats elsewhere are common in rendered charts, and change nothing about which object is meant. */
export function refuseRepeatedIdentity(node: Outline, file: string): void {
  const top = repeatedKey(node, (key) => TOP_KEYS.includes(key));
  if (top) fail(file, top.line, `${String(top.value)} appears twice. Is a "---" missing between two objects?`);
  const metadata = childAt(node, 'metadata');
  const inner = metadata && repeatedKey(metadata, (key) => METADATA_KEYS.includes(key));
  if (inner) fail(file, inner.line, `metadata.${String(inner.value)} appears twice. Keep only one.`);
}

function field(node: Outline, file: string, name: Field): string | undefined {
  const path = name.split('.');
  const value = valueAt(node.value, path);
  if (value === undefined || value === null || value === '') return undefined;
  const [format, expected] = FORMATS[name];
  let cause = `must be ${expected}.`;
  if (typeof value === 'string') {
    if (PLACEHOLDER.test(value)) cause = `holds a placeholder from a template. ${TEMPLATE_HINT}`;
    else if (format.test(value)) return value;
  } else if (typeof value !== 'object') {
    cause = `is read by YAML as a ${typeof value}, not as text. Put it in quotes.`;
  }
  return fail(file, lineOf(node, path), `${name} ${cause}`);
}

function missing(node: Outline, file: string, name: Field): never {
  if (name === 'metadata.name' && valueAt(node.value, ['metadata', 'generateName']) !== undefined) {
    const line = lineOf(node, ['metadata', 'generateName']);
    fail(file, line, 'generateName does not say which object is meant. Give metadata.name, or select by label.');
  }
  const slip = misspelling(node, name);
  if (slip !== undefined) fail(file, slip.line, `${name} is missing. Is "${slip.key}" a misspelling of it?`);
  return fail(file, lineOf(node, name.split('.')), `${name} is missing.`);
}

function misspelling(node: Outline, name: Field): { key: string; line: number } | undefined {
  const path = name.split('.');
  const wanted = path.pop() ?? name;
  const parent = valueAt(node.value, path);
  const others = isMapping(parent) ? Object.keys(parent).filter((key) => key !== wanted) : [];
  const key = nearest(wanted, others);
  return key === undefined ? undefined : { key, line: lineOf(node, [...path, key]) };
}

function fail(file: string, line: number, cause: string): never {
  throw new UsageError(`${file}:${line}: ${cause}`);
}
