import { parse } from 'node:path';
import type { Blocker } from '../../model/diagnosis/blockers.js';
import { printable } from '../../model/text/text.js';
import { colour } from './colour.js';

/** kubectl runs its plugin through the link `kubectl-teardown`, and Node keeps that name in argv. */
export const PROGRAM = parse(process.argv[1] ?? '').name === 'kubectl-teardown' ? 'kubectl teardown' : 'teardown';

/** A command of ours, spelt as this one was run. Any other command stays as it is. */
export function asInvoked(command: string): string {
  return command.replace(/^teardown(?= )/, PROGRAM);
}

export function withCommandsAsInvoked<Holder extends Pick<Blocker, 'next'>>(holder: Holder): Holder {
  return { ...holder, next: holder.next.map(asInvoked) };
}

export type Format = 'json' | 'yaml';

function write(stream: NodeJS.WriteStream, lines: readonly string[], forPeople = false): void {
  const shown = lines.map(printable).map((line) => (forPeople ? colour(line, stream) : line));
  if (shown.length > 0) stream.write(`${shown.join('\n')}\n`);
}

/** Progress, warnings and questions. Every line passes through `printable`, since most quote the cluster. */
export function say(...lines: string[]): void {
  write(process.stderr, lines, true);
}

/** The result of a command: one document with `-o`, and otherwise lines for people. */
export async function print(format: Format | undefined, document: unknown, lines: () => string[]): Promise<void> {
  if (format === undefined) {
    write(process.stdout, lines(), true);
  } else if (format === 'json') {
    // Within a JSON string, the escapes that `printable` writes mean the same characters.
    write(process.stdout, JSON.stringify(document, undefined, 2).split('\n'));
  } else {
    const { dump } = await import('js-yaml');
    const options = { forceQuotes: true, quotingType: '"', lineWidth: -1, noRefs: true } as const;
    write(process.stdout, dump(document, options).trimEnd().split('\n'));
  }
}

export function indent(lines: readonly string[], depth = 2): string[] {
  return lines.map((line) => (line === '' ? line : `${' '.repeat(depth)}${line}`));
}

export function table(cells: readonly string[][]): string[] {
  // An escaped character is wider than the one that it stands for.
  const rows = cells.map((row) => row.map(printable));
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}
