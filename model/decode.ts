import { UsageError } from './errors.js';

export const MAX_FILE_BYTES = 32 * 1024 * 1024;
const MAX_LINES = 5_000_000;

export function tooLarge(file: string): UsageError {
  return new UsageError(`${file}: larger than the limit of ${MAX_FILE_BYTES / 1024 / 1024} MiB for one file.`);
}

type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

/** Text as editors and shells save it, without byte order marks and with "\n" ending every line. */
export function decodeText(bytes: Uint8Array, file: string): string {
  const encoding = encodingOf(bytes);
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const lenient = new TextDecoder(encoding).decode(bytes);
    const line = lineAt(lenient, lenient.indexOf('\uFFFD'));
    throw new UsageError(`${file}:${line}: not valid ${encoding.toUpperCase()} text. Save the file as UTF-8.`);
  }
  if (text.includes('\0')) {
    throw new UsageError(`${file}:${lineAt(text, text.indexOf('\0'))}: not UTF-8 or UTF-16 text. Save it as UTF-8.`);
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

/** YAML and JSON start with an ASCII character, so a zero byte beside it gives away UTF-16 that has no mark. */
function encodingOf([first, second]: Uint8Array): Encoding {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || first === 0) return 'utf-16be';
  return 'utf-8';
}
