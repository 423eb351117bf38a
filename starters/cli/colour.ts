import { styleText } from 'node:util';

type Style = Parameters<typeof styleText>[0];

/** The first that matches styles what it matched. */
const STYLES: [RegExp, Style][] = [
  [/^(clean|accepted|no longer blocked)\b/, ['bold', 'green']],
  [/^(blocked|forced|warning)\b/, ['bold', 'yellow']],
  [/^(error|refused|rejected|incomplete)\b/, ['bold', 'red']],
  [/^This (destroys|may destroy) the data .*|(?<=^ +)(perhaps )?destroyed(?=: )/, 'red'],
  [/^ +# .*/, 'dim'],
  [/(?<=^ +)(kubectl|teardown|temporal) .*/, 'cyan'],
  [/^[A-Z]{4,} {2}[A-Z ]+$|^[A-Z].*:$|^Plan for .*|^[a-z]+(-[a-z]+)*(?=: )/, 'bold'],
];

export function isTerminal(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY && process.env.TERM !== 'dumb';
}

/** Styles a finished line, so that views hold no escape codes, and columns are measured without them. */
export function colour(line: string, stream: NodeJS.WriteStream): string {
  const rule = isTerminal(stream) && !process.env.NO_COLOR && STYLES.find(([pattern]) => pattern.test(line));
  return rule ? line.replace(rule[0], (match) => styleText(rule[1], match, { validateStream: false })) : line;
}
