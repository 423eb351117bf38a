import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

/** A directory that goes when the test file has run. */
export const scratch = mkdtempSync(join(tmpdir(), 'teardown-unit-'));
afterAll(() => rmSync(scratch, { recursive: true }));

/** A new directory that holds `files`, by their relative paths. */
export function directoryOf(files) {
  const directory = mkdtempSync(join(scratch, 'case-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content);
  }
  return directory;
}
