import { loadAll, YAMLException, type LoadOptions, type Schema, type State } from 'js-yaml';
import { UsageError } from '../errors.js';
import { lineAt } from '../text/decode.js';
import { isMapping, type Outline } from './outline.js';
import { KUBERNETES_VALUES } from './schemas.js';

/** Limits for one file. A few lines of nested aliases can otherwise stand for gigabytes. */
export const MAX_ALIASES = 10_000;
const MAX_ALIAS_EXPANSION = 8 * 1024 * 1024;
const MAX_MERGED_KEYS = 1_000_000;
/** In the units of `weightOf`. 32 MiB of compact JSON from a cluster, with managedFields, weighs under 8 million. */
const MAX_VALUES = 8_000_000;
const MAX_ENTRIES = 1_000_000;
/** The API server takes no request of more than 3 MiB. */
const MAX_SCALAR_LENGTH = 4 * 1024 * 1024;
/** For files that a schema checks, which keeps an issue for every value that is wrong. */
export const MAX_SETTINGS = 500_000;

const NO_CHILDREN: readonly Outline[] = [];

export const TEMPLATE_HINT = 'Render it first (helm template, envsubst) and pass the result.';

export interface Source {
  file: string;
  schema?: Schema;
  maxValues?: number;
}

/** A part of a file that is parsed by itself. */
export interface Piece {
  text: string;
  firstLine: number;
}

/** The documents that are not empty. As in kubectl, the last of a repeated key wins; the outline shows the repeat. */
export function parseYaml(
  text: string,
  { file, schema = KUBERNETES_VALUES, maxValues = MAX_VALUES }: Source,
  pieces: Iterable<Piece> = [{ text, firstLine: 1 }],
): Outline[] {
  const documents: Outline[] = [];
  const listenerFrom = outlineInto(documents, file, maxValues);
  for (const piece of pieces) {
    const options: LoadOptions & { maxTotalMergeKeys: number } = {
      schema,
      json: true,
      maxTotalMergeKeys: MAX_MERGED_KEYS,
      listener: listenerFrom(piece.firstLine),
    };
    try {
      loadAll(piece.text, null, options);
    } catch (error) {
      if (error instanceof UsageError) throw error;
      throw syntaxError(error, piece.text, file, piece.firstLine);
    }
  }
  return documents.filter((document) => document.value !== null);
}

/** The parser builds a scalar a line or an escape at a time, at 32 bytes each, and tells its listener only afterwards. */
function limitScalars(state: State, refuse: () => never): void {
  let result: unknown = state.result;
  Object.defineProperty(state, 'result', {
    get: () => result,
    set(value: unknown) {
      if (typeof value === 'string' && value.length > MAX_SCALAR_LENGTH) refuse();
      result = value;
    },
  });
}

function outlineInto(
  documents: Outline[],
  file: string,
  maxValues: number,
): (firstLine: number) => LoadOptions['listener'] {
  const open = [{ children: documents, size: 0, line: 1 }];
  const sizes = new Map<unknown, number>();
  let limited: State | undefined;
  let values = 0;
  let aliases = 0;
  let expansion = 0;

  function refuse(line: number, cause: string): never {
    throw new UsageError(`${file}:${line}: ${cause}`);
  }

  function aliasSize(value: unknown, line: number): number {
    const size = typeof value === 'object' ? sizes.get(value) : scalarSize(value);
    if (size === undefined) refuse(line, 'a YAML alias refers to the value that contains it.');
    aliases += 1;
    expansion += size;
    if (aliases > MAX_ALIASES) refuse(line, `more than the limit of ${MAX_ALIASES} YAML aliases in one file.`);
    if (expansion > MAX_ALIAS_EXPANSION) {
      refuse(line, `YAML aliases expand to more than the limit of ${MAX_ALIAS_EXPANSION / 1024 / 1024} MiB.`);
    }
    return size;
  }

  return (firstLine) => (event, state) => {
    if (event === 'open') {
      if (state !== limited && state.input.length > MAX_SCALAR_LENGTH) {
        limited = state;
        limitScalars(state, () => refuse(state.line + firstLine, 'one value is longer than the limit of 4 MiB.'));
      }
      open.push({ children: [], size: 1, line: state.line + firstLine });
      return;
    }
    const frame = open.pop();
    const parent = open.at(-1);
    if (frame === undefined || parent === undefined) return;
    const value: unknown = state.result;
    const [first] = frame.children;
    // The parser has already moved on to the next line when it reports an alias.
    const line = first?.line ?? (state.kind ? state.line + firstLine : frame.line);
    const isAnchored = typeof value === 'object' && (state as State & { anchor: string | null }).anchor !== null;
    if (parent.children.length >= MAX_ENTRIES)
      refuse(line, `more than the limit of ${MAX_ENTRIES} entries in one list, mapping or stream of documents.`);

    // The parser tries a value as a key first, and reports it a second time when no colon follows.
    if (first !== undefined && frame.children.length === 1 && first.value === value) {
      if (isAnchored) sizes.set(value, frame.size);
      parent.children.push(first);
      parent.size += frame.size;
      return;
    }
    values += weightOf(value, frame.children);
    if (values > maxValues) refuse(line, 'too many keys and values for one file.');
    // `{{ name }}` is valid YAML: a mapping whose key is a mapping.
    if (isMapping(value) && Object.hasOwn(value, '[object Object]')) {
      refuse(line, `this is a template that has not been rendered. ${TEMPLATE_HINT}`);
    }
    if (value === null) parent.size += 1;
    else if (!state.kind) parent.size += aliasSize(value, line);
    else if (typeof value !== 'object') parent.size += scalarSize(value);
    else {
      if (isAnchored) sizes.set(value, frame.size);
      parent.size += frame.size;
    }
    // Reading a character joins the parts of a string, and a copy of an array has no spare room.
    if (typeof value === 'string') value.charCodeAt(0);
    const children = first === undefined ? NO_CHILDREN : frame.children.slice();
    parent.children.push({ value, line, isKey: colonFollows(state), children });
  };
}

/** Roughly the memory that a parsed value takes, in units of 64 bytes. Bytes of text say little about that. */
function weightOf(value: unknown, children: readonly Outline[]): number {
  if (typeof value !== 'object' || value === null) return 1;
  if (children.length === 0) return 2;
  if (Array.isArray(value)) return 5;
  return 3 + children.reduce((most, { isKey, value: key }) => (isKey ? Math.max(most, indexOf(key)) : most), 0) / 5;
}

/** V8 stores `{1000: x}` with room for every lower index, up to about 5000. As a key, `[1000]` means the same. */
function indexOf(key: unknown): number {
  const scalar: unknown = Array.isArray(key) ? key[0] : key;
  const index = typeof scalar === 'object' ? 0 : Number(scalar);
  return index <= 5000 ? index : 0;
}

function scalarSize(value: unknown): number {
  return typeof value === 'string' ? value.length + 1 : 1;
}

function colonFollows({ input, position }: State): boolean {
  let at = position;
  while (input[at] === ' ' || input[at] === '\t') at += 1;
  return input[at] === ':';
}

function syntaxError(error: unknown, text: string, file: string, firstLine: number): UsageError {
  if (!(error instanceof YAMLException)) return new UsageError(`${file}: not valid YAML or JSON.`);
  const { position } = error.mark;
  const where = `${file}:${lineAt(text.trimEnd(), position) + firstLine - 1}`;
  const before = text.slice(Math.max(0, position - 10_000), position);
  const lines = before.split('\n').slice(-3).join('\n') + text.slice(position).split('\n', 1).join('');
  if (/\{\{|^\s*\{%/m.test(lines)) {
    return new UsageError(`${where}: this is a template that has not been rendered. ${TEMPLATE_HINT}`);
  }
  if (lines.includes('```')) return new UsageError(`${where}: remove the Markdown code fence around the content.`);
  if (lines.includes('\u00A0')) {
    return new UsageError(`${where}: not valid YAML or JSON. Replace the non-breaking spaces on or above this line.`);
  }
  // The parser's message has a snippet of the file, and its reason ends with the alias or tag that it met.
  // Either could be a password, so only the fixed words before them are kept.
  const reason = /^[^"!:(]*/.exec(error.reason)?.[0].trim() ?? '';
  const hint = /alias|tag/.test(reason) ? ' Put quotes around a value that starts with * or !.' : '';
  return new UsageError(`${where}: not valid YAML or JSON: ${reason}.${hint}`);
}
