import { createReadStream } from 'node:fs';
import type { Readable } from 'node:stream';
import { unreadable } from '../../model/errors.js';
import { decodeText, MAX_FILE_BYTES, tooLarge } from '../../model/text/decode.js';

export const STANDARD_INPUT = '-';

export function displayName(path: string): string {
  return path === STANDARD_INPUT ? '<stdin>' : path;
}

/** Counts bytes as they arrive, since a pipe has no size to check first and may never end. */
export async function readText(path: string, limit = MAX_FILE_BYTES): Promise<string> {
  const name = displayName(path);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    const stream: Readable =
      path === STANDARD_INPUT ? process.stdin : createReadStream(path, { highWaterMark: 1024 * 1024 });
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > limit) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw unreadable(name, error);
  }
  if (size > limit) throw tooLarge(name, limit);
  return decodeText(Buffer.concat(chunks), name);
}
