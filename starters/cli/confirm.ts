import { openSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { ReadStream } from 'node:tty';
import type { Refusal } from '../../model/plan/guards.js';
import { printable } from '../../model/text/text.js';

function keyboard(stdinIsUsed: boolean): NodeJS.ReadStream | undefined {
  if (!process.stderr.isTTY) return undefined;
  if (!stdinIsUsed) return process.stdin.isTTY ? process.stdin : undefined;
  try {
    return new ReadStream(openSync('/dev/tty', 'r'));
  } catch {
    return undefined;
  }
}

/** No refusals means yes. `stdinIsUsed`: the manifests came through standard input, so the answer cannot. */
export async function confirm(question: string, stdinIsUsed: boolean): Promise<Refusal[]> {
  const input = keyboard(stdinIsUsed);
  if (!input) return [{ guard: 'unconfirmed', message: 'There is no terminal to ask on. Pass --yes to confirm' }];
  const reader = createInterface({ input, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    reader.question(`${printable(question)} [y/N] `, resolve);
    for (const event of ['SIGINT', 'close']) {
      reader.once(event, () => {
        resolve('');
      });
    }
  });
  reader.close();
  return /^y(es)?$/i.test(answer.trim()) ? [] : [{ guard: 'unconfirmed', message: 'It was not confirmed' }];
}
