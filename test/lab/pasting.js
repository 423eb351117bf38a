import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { CLI } from './index.js';

/** Runs a line in bash, with `teardown` on the PATH, as a person who pasted it and filled in the reason would. */
export function paste(lab, line) {
  const bin = join(lab.dir, 'installed');
  if (!existsSync(bin)) {
    mkdirSync(bin);
    writeFileSync(join(bin, 'teardown'), `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n`, { mode: 0o755 });
  }
  const options = { cwd: lab.dir, env: { ...lab.env, PATH: [bin, lab.env.PATH].join(delimiter) }, timeout: 90_000 };
  return new Promise((resolve) => {
    const done = (error, stdout, stderr) => resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr });
    execFile('bash', ['-c', line.replaceAll('say why', 'checked by hand')], options, done).stdin.end();
  });
}
