import { execFile } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { formatDuration } from '../../model/text/duration.js';

/** Relative entries of PATH are passed over: they would run whatever lies in the working directory. */
export function findOnPath(name: string): string | undefined {
  const directories = (process.env.PATH ?? '').split(delimiter).filter((directory) => isAbsolute(directory));
  return findIn(directories, name);
}

export function findIn(directories: string[], name: string): string | undefined {
  const file = process.platform === 'win32' ? `${name}.exe` : name;
  return directories.map((directory) => join(directory, file)).find(isExecutable);
}

export function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** Runs a program quietly. A failure's message is the last line that it printed. */
export function runProgram(file: string, args: string[], timeout: number): Promise<void> {
  return new Promise((resolve, reject) => {
    const options = { env: process.env, timeout, maxBuffer: 64 * 1024 * 1024, windowsHide: true };
    execFile(file, args, options, (error, stdout, stderr) => {
      if (error === null) {
        resolve();
        return;
      }
      const lastLine = (stderr.trim() || stdout.trim()).split('\n').at(-1)?.trim().slice(0, 200);
      const cause = error.killed ? `not finished after ${formatDuration(timeout)}` : lastLine;
      reject(new Error(cause || `failed (${String(error.code ?? error.signal)})`));
    }).stdin?.end();
  });
}
