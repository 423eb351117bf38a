import { loadAll, YAMLException, type LoadOptions, type Schema, type State } from 'js-yaml';
import { UsageError } from '../errors.js';
import { lineAt } from '../decode.js';
import { isMapping, type Outline } from './outline.js';
import { KUBERNETES_VALUES } from './schemas.js';

/** Limits for one file. A few lines of nested aliases can otherwise stand for gigabytes. */
export const MAX_ALIASES = 10_000;
export const MAX_ALIAS_EXPANSION = 8 * 1024 * 1024;
const MAX_MERGED_KEYS = 1_000_000;

export const TEMPLATE_HINT = 'Render it first (helm template, envsubst) and pass the result.';

interface Source {
  file: string;
  /** The line of the file on which the text starts. */
  firstLine?: number;
  schema?: Schema;
}

/**
 * The documents that are not empty. As in kubectl, the last of a repeated key wins; the outline shows the repeat.
 * This uses js-yaml because it reads large files about nine times as fast as the yaml package.
 */
export function parseYaml(text: string, { file, firstLine = 1, schema = KUBERNETES_VALUES }: Source): Outline[] {
  const documents: Outline[] = [];
  const options: LoadOptions & { maxTotalMergeKeys: number } = {
    schema,
    json: true,
    maxTotalMergeKeys: MAX_MERGED_KEYS,
    listener: outlineInto(documents, file, firstLine),
  };
  try {
    loadAll(text, null, options);
  } catch (error) {
    if (error instanceof UsageError) throw error;
    throw syntaxError(error, text, file, firstLine);
  }
  return documents.filter((document) => document.value !== null);
}

function outlineInto(documents: Outline[], file: string, firstLine: number): LoadOptions['listener'] {
  const open = [{ children: documents, size: 0, line: firstLine }];
  const sizes = new Map<unknown, number>();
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

  return (event, state) => {
    if (event === 'open') {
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

    // The parser tries a value as a key first, and reports it a second time when no colon follows.
    if (first !== undefined && frame.children.length === 1 && first.value === value) {
      if (typeof value === 'object' && value !== null) sizes.set(value, frame.size);
      parent.children.push(first);
      parent.size += frame.size;
      return;
    }
    // `{{ name }}` is valid YAML: a mapping whose key is a mapping.
    if (isMapping(value) && Object.hasOwn(value, '[object Object]')) {
      refuse(line, `this is a template that has not been rendered. ${TEMPLATE_HINT}`);
    }
    if (value === null) parent.size += 1;
    else if (!state.kind) parent.size += aliasSize(value, line);
    else if (typeof value !== 'object') parent.size += scalarSize(value);
    else {
      sizes.set(value, frame.size);
      parent.size += frame.size;
    }
    parent.children.push({ value, line, isKey: colonFollows(state), children: frame.children });
  };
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
  const lines = text.slice(0, position).split('\n').slice(-3).join('\n') + text.slice(position).split('\n', 1).join('');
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
