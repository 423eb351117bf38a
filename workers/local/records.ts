import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf } from '../../model/errors.js';
import { isAlive, type ProcessRecord } from './processes.js';

/** Readers see the old content or the new, even when the writer is killed. */
export function writeAtomically(file: string, content: string, flush = false, place = renameSync): void {
  const draft = `${file}.${randomUUID()}.tmp`;
  try {
    writeFileSync(draft, content, { mode: 0o600, flush });
    place(draft, file);
  } finally {
    rmSync(draft, { force: true });
  }
}

export function writeRecord(file: string, record: object): void {
  writeAtomically(file, `${JSON.stringify(record)}\n`);
}

/** Undefined when there is none, or when a power cut left it damaged. */
export function readStateFile(file: string): unknown {
  try {
    return JSON.parse(readFileSync(file, 'utf8')) ?? undefined;
  } catch (error) {
    if (error instanceof SyntaxError || codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** The records in a directory whose process lives, each with its file. It clears the others away. */
export function readLive<Entry>(directory: string, processOf: (entry: Entry) => ProcessRecord): [string, Entry][] {
  return (existsSync(directory) ? readdirSync(directory) : [])
    .filter((name) => name.endsWith('.json'))
    .flatMap((name): [string, Entry][] => {
      const file = join(directory, name);
      const entry = readStateFile(file) as Entry | undefined;
      if (entry && isAlive(processOf(entry))) return [[file, entry]];
      rmSync(file, { force: true });
      return [];
    });
}
