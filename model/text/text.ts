import { groupBy } from '../collections.js';

// Control, line-separating and direction-changing characters can move a cursor or disguise a command.
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;

function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** One line that a terminal shows and does not obey. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, escapeCharacter);
}

export function clip(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** Bytes, because what a shell makes of `\u` depends on its locale. */
function escapeBytes(character: string): string {
  return encodeURIComponent(character).replaceAll('%', '\\x');
}

/** One argument of a shell command. */
export function shellWord(text: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(text)) return text;
  if (printable(text) === text) return `'${text.replaceAll("'", `'\\''`)}'`;
  return `$'${text.replace(/[\\']/g, '\\$&').replace(UNPRINTABLE, escapeBytes)}'`;
}

export function shellCommand(words: readonly string[]): string {
  return words.map(shellWord).join(' ');
}

function fenceFor(text: string, shortest: number): string {
  const longestRun = Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length));
  return '`'.repeat(Math.max(shortest, longestRun + 1));
}

/** A code span: the one Markdown form in which no link, image or tag is recognised. */
export function markdownText(text: string): string {
  const fence = fenceFor(text, 1);
  const padding = fence.length > 1 ? ' ' : '';
  return `${fence}${padding}${printable(text)}${padding}${fence}`;
}

export function markdownBlock(lines: readonly string[]): string {
  const body = lines.map(printable).join('\n');
  const fence = fenceFor(body, 3);
  return `${fence}\n${body}\n${fence}`;
}

export function plural(count: number, noun: string): string {
  const amount = String(count).replace(/\B(?=(\d{3})+$)/g, ',');
  if (count === 1 || noun === 'Endpoints') return `${amount} ${noun}`;
  if (/(s|x|ch|sh)$/.test(noun)) return `${amount} ${noun}es`;
  return `${amount} ${/[^aeiou]y$/.test(noun) ? `${noun.slice(0, -1)}ies` : `${noun}s`}`;
}

/** `a, b and 3 more` */
export function listSome(items: readonly string[], most: number): string {
  const shown = items.slice(0, most).join(', ');
  return items.length > most ? `${shown} and ${items.length - most} more` : shown;
}

export type KindCounts = Record<string, number>;

export function countKinds(objects: Iterable<{ type: { kind: string } }>): KindCounts {
  const groups = groupBy(objects, (object) => object.type.kind);
  return Object.fromEntries([...groups].map(([kind, members]) => [kind, members.length]));
}

/** `14 Deployments, 2 Jobs` */
export function describeCounts(counts: KindCounts, most = 3): string {
  const largestFirst = Object.entries(counts).sort(([, a], [, b]) => b - a);
  return listSome(
    largestFirst.map(([kind, count]) => plural(count, kind)),
    most,
  );
}
