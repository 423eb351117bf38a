import { UsageError } from '../../model/errors.js';
import type { Named, SourceReader } from '../../model/prune/objects.js';
import { isMapping, valueAt } from '../../model/yaml/outline.js';
import { parseDocuments } from './documents.js';
import { findFiles } from './find-files.js';
import { isList, manifestsIn } from './manifests.js';
import { displayName, readText } from './read-text.js';

/** The parser drops a null document as it does an empty one. Nothing else can stand alone at the start of a line. */
const NULL_DOCUMENT = /^(?:--- +)?(?:null|Null|NULL|~)[ \t]*(?:#.*)?$/m;

/** What a delete can pass over, a prune cannot: whatever is missing from a source gets deleted. */
function whyIncomplete(value: unknown): string | undefined {
  if (value === null) return 'it holds a null where an object should be';
  if (Array.isArray(value)) return value.map(whyIncomplete).find(Boolean);
  if (!isMapping(value) || !isList(value)) return undefined;
  if (value.items === null) return "a List's items are null, which is not the same as an empty list";
  if (valueAt(value, ['metadata', 'continue'])) return 'it holds only one page of a longer List';
  return whyIncomplete(value.items);
}

function namesIn(text: string, file: string): Named[] {
  const documents = parseDocuments(text, file);
  const why = NULL_DOCUMENT.test(text) ? whyIncomplete(null) : whyIncomplete(documents.map(({ value }) => value));
  if (why !== undefined) throw new UsageError(`${file}: ${why}. A prune needs all of what is desired.`);
  return documents
    .flatMap((document) => manifestsIn(document, file, {}))
    .map(({ apiVersion, kind, namespace, name }) => ({ apiVersion, kind, namespace, name }));
}

export const readSource: SourceReader = async (source) => {
  const files = [];
  for (const path of findFiles(source, { mayBeEmpty: true })) {
    const text = await readText(path);
    files.push({ part: displayName(path), isBlank: text.trim() === '', objects: namesIn(text, displayName(path)) });
  }
  // A failed `render > file` leaves a blank file. Its neighbours must not hide that.
  const blank = files.filter(({ isBlank }) => isBlank).map(({ part }) => ({ part, objects: [] }));
  return [{ part: displayName(source), objects: files.flatMap(({ objects }) => objects) }, ...blank];
};
