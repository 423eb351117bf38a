import { once } from 'node:events';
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

/**
 * No refusals means yes. `stdinIsUsed`: the manifests came through standard input, so the answer cannot.
 * With a `word`, only typing that is a yes.
 */
export async function confirm(question: string, stdinIsUsed: boolean, word?: string): Promise<Refusal[]> {
  const input = keyboard(stdinIsUsed);
  if (!input) return [{ guard: 'unconfirmed', message: 'There is no terminal to ask on. Pass --yes to confirm' }];
  const reader = createInterface({ input, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    reader.question(printable(`${question} ${word === undefined ? '[y/N]' : `Type "${word}" to confirm:`} `), resolve);
    for (const event of ['SIGINT', 'close']) {
      reader.once(event, () => {
        resolve('');
      });
    }
  });
  reader.close();
  const isYes = word === undefined ? /^y(es)?$/i.test(answer.trim()) : answer.trim() === word;
  return isYes ? [] : [{ guard: 'unconfirmed', message: 'It was not confirmed' }];
}

/** The one key that is pressed next. Undefined where there is no terminal. */
export async function askForKey(question: string, stdinIsUsed: boolean): Promise<string | undefined> {
  const input = keyboard(stdinIsUsed);
  if (!input) return undefined;
  input.setRawMode(true);
  process.stderr.write(`\n${printable(question)} `);
  const [key] = (await Promise.race([once(input.resume(), 'data'), once(input, 'end')])) as [Buffer?];
  input.setRawMode(false).pause();
  process.stderr.write('\n');
  return key?.toString().toLowerCase();
}
