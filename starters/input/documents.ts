import type { Outline } from '../../model/yaml/outline.js';
import { parseYaml } from '../../model/yaml/parse.js';

interface Piece {
  text: string;
  firstLine: number;
}

/** JSON goes through the YAML parser too, which gives it line numbers and shows its repeated keys. */
export function parseDocuments(text: string, file: string): Outline[] {
  const pieces = splitJson(text) ?? [{ text, firstLine: 1 }];
  return pieces.flatMap((piece) => parseYaml(piece.text, { file, firstLine: piece.firstLine }));
}

/** JSON values that follow one another, as jq prints them, or undefined when the text is anything else. */
function splitJson(text: string): Piece[] | undefined {
  const pieces: Piece[] = [];
  let [depth, line, start, firstLine] = [0, 1, 0, 1];
  for (let at = 0; at < text.length; at += 1) {
    const character = text[at];
    if (character === '\n') line += 1;
    else if (character === '{' || character === '[') {
      if (depth === 0) [start, firstLine] = [at, line];
      depth += 1;
    } else if (depth === 0) {
      if (character !== ' ' && character !== '\t') return undefined;
    } else if (character === '"') at = endOfString(text, at);
    else if (character === '}' || character === ']') {
      depth -= 1;
      if (depth === 0) pieces.push({ text: text.slice(start, at + 1), firstLine });
    } else if (character === "'" || character === '#' || character === '&') {
      // YAML in flow style: its quotes and comments can hide brackets.
      return undefined;
    }
  }
  // A value that was cut off is kept, so that the parser reports it at its own line.
  return depth === 0 ? pieces : [...pieces, { text: text.slice(start), firstLine }];
}

function endOfString(text: string, opening: number): number {
  let at = opening + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at;
}
