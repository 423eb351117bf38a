import type { Outline } from '../../model/yaml/outline.js';
import { parseYaml, type Piece } from '../../model/yaml/parse.js';

/** JSON goes through the YAML parser too, which gives it line numbers and shows its repeated keys. */
export function parseDocuments(text: string, file: string, maxValues?: number): Outline[] {
  return parseYaml(text, { file, maxValues }, isJsonStream(text) ? splitJson(text) : undefined);
}

/** Keeps no piece, since there may be millions. */
function isJsonStream(text: string): boolean {
  const pieces = splitJson(text);
  for (;;) {
    const { done, value } = pieces.next();
    if (done) return value;
  }
}

/** JSON values that follow one another, as jq prints them. Returns false as soon as the text is anything else. */
function* splitJson(text: string): Generator<Piece, boolean> {
  let [depth, line, start, firstLine] = [0, 1, 0, 1];
  for (let at = 0; at < text.length; at += 1) {
    const character = text[at];
    if (character === '\n') line += 1;
    else if (character === '{' || character === '[') {
      if (depth === 0) [start, firstLine] = [at, line];
      depth += 1;
    } else if (depth === 0) {
      if (character !== ' ' && character !== '\t') return false;
    } else if (character === '"') at = endOfString(text, at);
    else if (character === '}' || character === ']') {
      depth -= 1;
      if (depth === 0) yield { text: text.slice(start, at + 1), firstLine };
    } else if (character === "'" || character === '#' || character === '&') {
      // YAML in flow style: its quotes and comments can hide brackets.
      return false;
    }
  }
  // A value that was cut off is kept, so that the parser reports it at its own line.
  if (depth > 0) yield { text: text.slice(start), firstLine };
  return true;
}

function endOfString(text: string, opening: number): number {
  let at = opening + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at;
}
