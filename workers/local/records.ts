import { randomUUID } from 'node:crypto';
import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { codeOf } from '../../model/file-errors.js';

/** Readers see the old content or the new, even when the writer is killed. */
export function writeAtomically(file: string, content: string, flush = false): void {
  const draft = `${file}.${randomUUID()}.tmp`;
  try {
    writeFileSync(draft, content, { mode: 0o600, flush });
    renameSync(draft, file);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

export function writeRecord(file: string, record: object): void {
  writeAtomically(file, `${JSON.stringify(record)}\n`);
}

/** Undefined when there is none, or when a power cut left it damaged. */
export function readRecord(file: string): unknown {
  try {
    return JSON.parse(readFileSync(file, 'utf8')) ?? undefined;
  } catch (error) {
    if (error instanceof SyntaxError || codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}
