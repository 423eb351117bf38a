import { UsageError } from '../../model/errors.js';
import type { Named, SourceReader } from '../../model/prune/objects.js';
import { isMapping, valueAt, type Outline } from '../../model/yaml/outline.js';
import { parseDocuments } from './documents.js';
import { findDotFiles, findFiles } from './find-files.js';
import { renderKustomization } from './kustomize.js';
import { isList, manifestsIn } from './manifests.js';
import { displayName, readText } from './read-text.js';

/** The parser drops a null document as it does an empty one. Nothing else can stand alone at the start of a line. */
const NULL_DOCUMENT = /^(?:--- +)?(?:null|Null|NULL|~)[ \t]*(?:#.*)?$/m;

const API_VERSION_KEY = /^apiVersion\s*:|"apiVersion"\s*:/m;

/** What a delete can pass over, a prune cannot: whatever is missing from a source gets deleted. */
function whyIncomplete(value: unknown): string | undefined {
  if (value === null) return 'it holds a null where an object should be';
  if (Array.isArray(value)) return value.map(whyIncomplete).find(Boolean);
  if (!isMapping(value) || !isList(value)) return undefined;
  if (value.items === null) return "a List's items are null, which is not the same as an empty list";
  if (valueAt(value, ['metadata', 'continue'])) return 'it holds only one page of a longer List';
  return whyIncomplete(value.items);
}

function namesIn(text: string, file: string, documents = parseDocuments(text, file)): Named[] {
  const why = NULL_DOCUMENT.test(text) ? whyIncomplete(null) : whyIncomplete(documents.map(({ value }) => value));
  if (why !== undefined) throw new UsageError(`${file}: ${why}. A prune needs all of what is desired.`);
  return documents
    .flatMap((document) => manifestsIn(document, file, {}))
    .map(({ apiVersion, kind, namespace, name }) => ({ apiVersion, kind, namespace, name }));
}

function isManifest(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(isManifest);
  return isMapping(value) && (isList(value) || ['apiVersion', 'kind', 'metadata'].every((key) => key in value));
}

/** Most dot-files are other tools' settings. One that looks like a manifest is read as strictly as any. */
function namesInDotFile(text: string, file: string): Named[] {
  let documents: Outline[] = [];
  try {
    documents = parseDocuments(text, file).filter(({ value }) => isManifest(value));
  } catch (error) {
    if (API_VERSION_KEY.test(text)) throw error;
  }
  return documents.length > 0 ? namesIn(text, file, documents) : [];
}

async function readFiles(paths: readonly string[], read: (text: string, file: string) => Named[]) {
  const files = [];
  for (const path of paths) {
    const text = await readText(path);
    files.push({ part: displayName(path), isBlank: text.trim() === '', objects: read(text, displayName(path)) });
  }
  return files;
}

export const readSource: SourceReader = async (source) => {
  const paths = findFiles(source, { mayBeEmpty: true });
  const plain = await readFiles(paths, namesIn);
  const files = [...plain, ...(await readFiles(findDotFiles(source, paths), namesInDotFile))];
  const objects = files.flatMap((file) => file.objects);
  // A failed `render > file` leaves a blank file, and `rm -r *` leaves the dot-files. What remains must not hide that.
  const empty = files.filter(({ isBlank }) => isBlank).map(({ part }) => part);
  if (objects.length > 0 && plain.every((file) => file.objects.length === 0))
    empty.push(`${source} outside its dot-files`);
  return [{ part: displayName(source), objects }, ...empty.map((part) => ({ part, objects: [] }))];
};

export const readKustomization: SourceReader = (directory) => {
  const { source, text } = renderKustomization(directory);
  return Promise.resolve([{ part: source, objects: namesIn(text, source) }]);
};
