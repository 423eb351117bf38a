import { execFile, type ExecException } from 'node:child_process';
import { accessSync, constants, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { delimiter, isAbsolute, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { messageOf, UsageError } from '../../model/errors.js';
import { formatDuration, MINUTE } from '../../model/text/duration.js';
import { withLock } from './lock.js';
import { readStateFile, writeRecord } from './records.js';
import { cacheDirectory, cacheDirectoryPath } from './state-directory.js';

const TEMPORAL_CLI_VERSION = '1.7.0';

const HOME = `temporal-${TEMPORAL_CLI_VERSION}`;
const INSTALL_TIMEOUT = 10 * MINUTE;

export interface Installer {
  name: string;
  /** Installs into an empty directory, and gives the program's path. */
  install(directory: string): Promise<string | undefined>;
}

/** `temporal` from PATH, else from the cache, where the first installer that works puts it. */
export async function findTemporalBinary(log: (line: string) => void, installers?: Installer[]): Promise<string> {
  const found = findOnPath('temporal') ?? installedIn(join(cacheDirectoryPath(), HOME));
  if (found !== undefined) return found;
  const home = join(cacheDirectory(), HOME);
  log(`Installing the Temporal CLI ${TEMPORAL_CLI_VERSION} into ${home}. This happens once.`);
  return withLock(
    home,
    4 * INSTALL_TIMEOUT,
    () => installedIn(home) ?? install(home, installers ?? [...condaInstallers(), sdkDownload]),
  );
}

function condaInstallers(): Installer[] {
  // An activated shell has these programs as functions, with the real one in a variable.
  const { MAMBA_EXE, CONDA_EXE } = process.env;
  const programs = [findOnPath('micromamba'), findOnPath('mamba'), MAMBA_EXE, findOnPath('conda'), CONDA_EXE];
  return [...new Set(programs)]
    .filter((program): program is string => program !== undefined && isExecutable(program))
    .map((program) => ({
      name: program,
      async install(directory) {
        const prefix = join(directory, 'env');
        const source = ['--override-channels', '-c', 'conda-forge', `temporalio-cli=${TEMPORAL_CLI_VERSION}`];
        await runProgram(program, ['create', '--yes', '--quiet', '--prefix', prefix, ...source], INSTALL_TIMEOUT);
        return findIn([join(prefix, 'bin'), join(prefix, 'Library', 'bin')], 'temporal');
      },
    }));
}

const sdkDownload: Installer = {
  name: "the Temporal SDK's download",
  async install(directory) {
    const script = fileURLToPath(new URL('sdk-download.js', import.meta.url));
    const version = `v${TEMPORAL_CLI_VERSION}`;
    // The script goes on to start a server, which may fail although the download is whole.
    const failure = await runProgram(process.execPath, [script, directory, version], INSTALL_TIMEOUT).catch(messageOf);
    const binary = findIn([directory], `temporal-${version}`);
    if (binary === undefined && typeof failure === 'string') throw new Error(failure);
    return binary;
  },
};

/** The record is written last, so an interrupted install is never used. */
function installedIn(home: string): string | undefined {
  const record = readStateFile(join(home, 'installed.json')) as { binary?: string } | undefined;
  const binary = join(home, record?.binary ?? '');
  return isExecutable(binary) ? binary : undefined;
}

async function install(home: string, installers: Installer[]): Promise<string> {
  mkdirSync(home, { recursive: true });
  for (const leftover of readdirSync(home)) discard(join(home, leftover));
  const failures: string[] = [];
  for (const installer of installers) {
    // A new directory each time: the installer of a command that was killed may still be writing to its own.
    const directory = mkdtempSync(join(home, 'install-'));
    try {
      const binary = await installer.install(directory);
      if (binary === undefined) throw new Error('it installed no temporal program');
      await runProgram(binary, ['--version'], MINUTE);
      writeRecord(join(home, 'installed.json'), { binary: relative(home, binary) });
      return binary;
    } catch (error) {
      failures.push(`\n  ${installer.name}: ${messageOf(error)}`);
      discard(directory);
    }
  }
  throw new UsageError(
    'Local mode needs the Temporal CLI, and it could not be installed. Put `temporal` on PATH ' +
      `(brew install temporal, or conda install -c conda-forge temporalio-cli=${TEMPORAL_CLI_VERSION}), ` +
      `or set TEMPORAL_ADDRESS to a running Temporal.${failures.join('')}`,
  );
}

function discard(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    // It only takes up space.
  }
}

/** Relative entries of PATH are passed over: they would run whatever lies in the working directory. */
function findOnPath(name: string): string | undefined {
  const directories = (process.env.PATH ?? '').split(delimiter).filter((directory) => isAbsolute(directory));
  return findIn(directories, name);
}

function findIn(directories: string[], name: string): string | undefined {
  const file = process.platform === 'win32' ? `${name}.exe` : name;
  return directories.map((directory) => join(directory, file)).find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** Runs a program quietly. A failure's message is the last line that it printed. */
async function runProgram(file: string, args: string[], timeout: number): Promise<void> {
  const options = { env: process.env, timeout, maxBuffer: 64 * 1024 * 1024, windowsHide: true };
  const running = promisify(execFile)(file, args, options);
  running.child.stdin?.end();
  await running.catch((error: unknown) => {
    const { stdout = '', stderr = '', killed, code, signal } = error as ExecException;
    const lastLine = (stderr.trim() || stdout.trim()).split('\n').at(-1)?.trim().slice(0, 200);
    const cause = killed ? `not finished after ${formatDuration(timeout)}` : lastLine;
    throw new Error(cause || `failed (${String(code ?? signal)})`);
  });
}
