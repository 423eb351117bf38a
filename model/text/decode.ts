import { isUtf8 } from 'node:buffer';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { UsageError } from '../errors.js';

export const MAX_FILE_BYTES = 32 * 1024 * 1024;
export const MAX_LINES = 5_000_000;

export function tooLarge(file: string, limit = MAX_FILE_BYTES): UsageError {
  return new UsageError(`${file}: larger than the limit of ${limit / 1024 / 1024} MiB for one file.`);
}

/** Text as editors and shells save it, without byte order marks and with "\n" ending every line. */
export function decodeText(bytes: Uint8Array, file: string): string {
  // The Encoding Standard's "decode": UTF-8, or the UTF-16 that a byte order mark names.
  const text = legacyHookDecode(bytes);
  // It puts U+FFFD for what it cannot read, and a replacement would write that to the cluster.
  const damage = text.search(isUtf8(bytes) ? /\0/ : /[\0\uFFFD]/);
  if (damage !== -1) {
    throw new UsageError(`${file}:${lineAt(text, damage)}: not valid UTF-8 text. Save the file as UTF-8.`);
  }
  refuseTooManyLines(text, file);
  // Files joined with `cat` keep a byte order mark at the start of each part.
  return text.replace(/\r\n?/g, '\n').replace(/^\uFEFF+/gm, '');
}

function refuseTooManyLines(text: string, file: string): void {
  const lineEnd = /\r\n?|\n/g;
  for (let lines = 1; lineEnd.test(text); lines += 1) {
    if (lines > MAX_LINES) throw new UsageError(`${file}: more than the limit of ${MAX_LINES} lines in one file.`);
  }
}

/** The line, counted from 1, that holds the character at `offset`. */
export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at !== -1 && at < offset; at = text.indexOf('\n', at + 1)) line += 1;
  return line;
}
