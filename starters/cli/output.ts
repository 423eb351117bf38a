import { parse } from 'node:path';
import type { Blocker } from '../../model/diagnosis/blockers.js';
import { printable } from '../../model/text/text.js';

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

function write(stream: NodeJS.WriteStream, lines: readonly string[]): void {
  if (lines.length > 0) stream.write(`${lines.map(printable).join('\n')}\n`);
}

/** Progress, warnings and questions. Every line passes through `printable`, since most quote the cluster. */
export function say(...lines: string[]): void {
  write(process.stderr, lines);
}

/** The result of a command: one document with `-o`, and otherwise lines for people. */
export async function print(format: Format | undefined, document: unknown, lines: () => string[]): Promise<void> {
  if (format === undefined) {
    write(process.stdout, lines());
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

export function table(rows: readonly string[][]): string[] {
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
