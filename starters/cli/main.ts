#!/usr/bin/env node
import { parse } from 'node:path';
import { CommanderError } from 'commander';
import { messageOf } from '../../model/errors.js';
import { say } from './output.js';
import { createProgram } from './program.js';

// A reader such as `head` may leave early. The teardown is not its business.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

/** Our shell scripts ask with `__complete`, and kubectl through the link `kubectl_complete-teardown`. */
function wordsToComplete(): string[] | undefined {
  const [, script = '', ...words] = process.argv;
  if (parse(script).name === 'kubectl_complete-teardown') return words;
  return words[0] === '__complete' ? words.slice(1) : undefined;
}

async function run(): Promise<number> {
  let exitCode = 0;
  try {
    const program = createProgram((code) => (exitCode = code));
    const words = wordsToComplete();
    if (!words) await program.parseAsync();
    else {
      const { complete } = await import('./completion/complete.js');
      process.stdout.write(`${(await complete(program, words)).join('\n')}\n`);
    }
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 1;
    say(`error: ${messageOf(error)}`);
    if (process.env.TEARDOWN_DEBUG) console.error(error);
    return 1;
  }
}

const code = await run();
// Idle connections and the SDK's threads would keep the process alive, so it leaves once its output is written.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
);
process.exit(code);
