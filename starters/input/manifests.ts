import { UsageError } from '../../model/errors.js';
import type { Named } from '../../model/prune/objects.js';
import { nearest } from '../../model/text/suggest.js';
import { childAt, isMapping, lineOf, repeatedKey, valueAt, type Outline } from '../../model/yaml/outline.js';
import { TEMPLATE_HINT } from '../../model/yaml/parse.js';
import { parseDocuments } from './documents.js';
import { findFiles, type Search } from './find-files.js';
import { renderKustomization } from './kustomize.js';
import { displayName, readText } from './read-text.js';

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
function identify(node: Outline, file: string, inherited: Partial<Named>): Named {
  const apiVersion = field(node, file, 'apiVersion') ?? inherited.apiVersion ?? missing(node, file, 'apiVersion');
  const kind = field(node, file, 'kind') ?? inherited.kind ?? missing(node, file, 'kind');
  if (apiVersion.startsWith('kustomize.config.k8s.io/')) {
    fail(file, node.line, 'this is a kustomization. Pass its directory with -k.');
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
function refuseRepeatedIdentity(node: Outline, file: string): void {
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

export interface Manifest extends Named {
  /** "file:line" */
  where: string;
  body: Record<string, unknown>;
}

/** The objects in files, directories and standard input ("-"), in the order in which they were written. */
export async function readManifests(sources: string[], search?: Search, kustomization?: string): Promise<Manifest[]> {
  const perSource: Manifest[][] = [];
  for (const source of new Set(sources)) {
    const perFile: Manifest[][] = [];
    for (const path of findFiles(source, search)) perFile.push(parseManifests(await readText(path), displayName(path)));
    perSource.push(requireSome(perFile.flat(), displayName(source)));
  }
  if (kustomization !== undefined) {
    const { source, text } = renderKustomization(kustomization);
    perSource.push(requireSome(parseManifests(text, source), source));
  }
  return perSource.flat();
}

function parseManifests(text: string, file: string): Manifest[] {
  return parseDocuments(text, file).flatMap((document) => manifestsIn(document, file, {}));
}

/** Usually the command that should have produced them failed, which must not pass for "nothing is wanted". */
function requireSome(manifests: Manifest[], source: string): Manifest[] {
  if (manifests.length === 0) throw new UsageError(`${source}: no Kubernetes objects found.`);
  return manifests;
}

export function manifestsIn(node: Outline, file: string, inherited: Partial<Named>): Manifest[] {
  const { value } = node;
  const where = `${file}:${node.line}`;
  if (Array.isArray(value)) return itemsOf(node).flatMap((item) => manifestsIn(item, file, inherited));
  if (!isMapping(value)) {
    throw new UsageError(`${where}: expected a Kubernetes object, with apiVersion, kind and metadata.`);
  }
  refuseRepeatedIdentity(node, file);
  if (isList(value)) return manifestsInList(node, value, file);
  const identity = identify(node, file, inherited);
  return [{ ...identity, where, body: { ...value, apiVersion: identity.apiVersion, kind: identity.kind } }];
}

/** A custom kind may end in "List" too, but such an object has a name. */
export function isList(value: Record<string, unknown>): boolean {
  if (value.kind === 'List') return true;
  const named = Boolean(valueAt(value, ['metadata', 'name']));
  return typeof value.kind === 'string' && value.kind.endsWith('List') && 'items' in value && !named;
}

function manifestsInList(node: Outline, list: Record<string, unknown>, file: string): Manifest[] {
  if (list.items === null) return [];
  if (!Array.isArray(list.items)) {
    throw new UsageError(`${file}:${lineOf(node, ['items'])}: a List needs items, as a list of objects.`);
  }
  // The API server leaves kind and apiVersion out of the items of a typed list.
  const kind = String(list.kind).slice(0, -'List'.length);
  const inherited = kind !== '' && typeof list.apiVersion === 'string' ? { kind, apiVersion: list.apiVersion } : {};
  return manifestsIn(childAt(node, 'items') ?? unwritten(list.items, node), file, inherited);
}

function itemsOf(sequence: Outline): Outline[] {
  const items = (sequence.value as unknown[]).filter((item) => item !== null);
  const written = sequence.children.filter((child) => child.value !== null);
  return items.map((item, index) => {
    const child = written[index];
    return child !== undefined && child.value === item ? child : unwritten(item, sequence);
  });
}

/** What came in through an alias or a merge key has no place of its own, so it takes its container's line. */
function unwritten(value: unknown, container: Outline): Outline {
  return { value, line: container.line, isKey: false, children: [] };
}
