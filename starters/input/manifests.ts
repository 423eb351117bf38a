import { UsageError } from '../../model/errors.js';
import type { Named } from '../../model/prune/objects.js';
import { childAt, isMapping, lineOf, valueAt, type Outline } from '../../model/yaml/outline.js';
import { parseDocuments } from './documents.js';
import { findFiles, type Search } from './find-files.js';
import { identify, refuseRepeatedIdentity } from './identity.js';
import { displayName, readText } from './read-text.js';

export interface Manifest extends Named {
  /** "file:line" */
  where: string;
  body: Record<string, unknown>;
}

/** The objects in files, directories and standard input ("-"), in the order in which they were written. */
export async function readManifests(sources: string[], search?: Search): Promise<Manifest[]> {
  const perSource: Manifest[][] = [];
  for (const source of new Set(sources)) perSource.push(await readSource(source, search));
  return perSource.flat();
}

async function readSource(source: string, search?: Search): Promise<Manifest[]> {
  const perFile: Manifest[][] = [];
  for (const path of findFiles(source, search)) {
    const file = displayName(path);
    const documents = parseDocuments(await readText(path), file);
    perFile.push(documents.flatMap((document) => manifestsIn(document, file, {})));
  }
  const manifests = perFile.flat();
  // Usually the command that should have produced them failed, which must not pass for "nothing is wanted".
  if (manifests.length === 0) throw new UsageError(`${displayName(source)}: no Kubernetes objects found.`);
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
