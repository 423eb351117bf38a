#!/usr/bin/env node
import { runProgram } from './program.js';

// A reader such as `head` may leave early. The teardown is not its business.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

const code = await runProgram(process.argv.slice(2));
// Idle connections and the SDK's threads would keep the process alive, so it leaves once its output is written.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
);
process.exit(code);
