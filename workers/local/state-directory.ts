import { randomBytes, randomUUID } from 'node:crypto';
import { chmodSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { UsageError } from '../../model/errors.js';
import { codeOf, fileErrorCause, isOutOfSpace } from '../../model/file-errors.js';
import { writeAtomically } from './records.js';

const NAME = 'durable-teardown';

/** The layout of the state directory. Raise it when an older release could no longer share the directory safely. */
const STATE_FORMAT = 2;

// More than the server needs for one write, or than a command frees when it leaves.
const PROBE_BYTES = 256 * 1024;
const STICKY = 0o1000;

/** Where the state directory is, whether or not it exists. */
export function stateDirectoryPath(): string {
  const { TEARDOWN_STATE_DIR, XDG_STATE_HOME } = process.env;
  if (TEARDOWN_STATE_DIR) return resolve(TEARDOWN_STATE_DIR);
  return usualPlace(XDG_STATE_HOME, { unix: '.local/state', mac: 'Library/Application Support', windows: 'state' });
}

/** The state directory, created if need be, and in a format that this release understands. */
export function stateDirectory(): string {
  const directory = stateDirectoryPath();
  let format: string;
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    closeToOthers(directory);
    format = readOrMarkFormat(join(directory, 'format'));
  } catch (error) {
    throw error instanceof UsageError ? error : unusable('state', directory, error);
  }
  if (['1', String(STATE_FORMAT)].includes(format)) return directory;
  const cause =
    Number(format) > STATE_FORMAT
      ? `was written by a newer release (format ${Number(format)}; this one reads ${STATE_FORMAT}). Upgrade ${NAME}, or set`
      : 'has a "format" file that is damaged or is not ours. Set';
  throw new UsageError(`The state directory ${directory} ${cause} TEARDOWN_STATE_DIR to another directory.`);
}

/** Keeps out the releases whose workers act for anyone. */
export function markFormat(directory: string): void {
  const file = join(directory, 'format');
  if (readOrMarkFormat(file) !== String(STATE_FORMAT)) writeAtomically(file, `${STATE_FORMAT}\n`);
}

/** Whoever may write to the directory can swap the key, or the database. */
function closeToOthers(directory: string): void {
  if (!process.getuid) return;
  const { uid, mode } = statSync(directory);
  if (uid !== process.getuid())
    throw new UsageError(
      `The state directory ${directory} belongs to another user. Set TEARDOWN_STATE_DIR to a directory of your own.`,
    );
  if (mode & 0o022 && !(mode & STICKY)) chmodSync(directory, mode & 0o7755);
}

/** The server's errors do not say that its disk is full, and its log has no room for them. A write of our own does. */
export function checkStateSpace(): UsageError | undefined {
  const directory = stateDirectoryPath();
  const probe = join(directory, `${randomUUID()}.tmp`);
  try {
    writeFileSync(probe, randomBytes(PROBE_BYTES), { mode: 0o600, flag: 'wx' });
    rmSync(probe);
    return undefined;
  } catch (error) {
    if (!isOutOfSpace(error)) return undefined;
    rmSync(probe, { force: true });
    return unusable('state', directory, error);
  }
}

/** Where the cache is, whether or not it exists. All of it can be downloaded again. */
export function cacheDirectoryPath(): string {
  const { TEARDOWN_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  if (TEARDOWN_CACHE_DIR) return resolve(TEARDOWN_CACHE_DIR);
  return usualPlace(XDG_CACHE_HOME, { unix: '.cache', mac: 'Library/Caches', windows: 'cache' });
}

export function cacheDirectory(): string {
  const directory = cacheDirectoryPath();
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw unusable('cache', directory, error);
  }
  return directory;
}

function usualPlace(xdg: string | undefined, under: { unix: string; mac: string; windows: string }): string {
  if (xdg && isAbsolute(xdg)) return join(xdg, NAME);
  if (process.platform === 'win32') {
    return join(process.env.LOCALAPPDATA || join(homedir(), 'AppData', 'Local'), NAME, under.windows);
  }
  return join(process.env.HOME || homedir(), process.platform === 'darwin' ? under.mac : under.unix, NAME);
}

function readOrMarkFormat(file: string): string {
  try {
    return readFileSync(file, 'utf8').trim();
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
    writeAtomically(file, `${STATE_FORMAT}\n`);
    return String(STATE_FORMAT);
  }
}

function unusable(purpose: 'state' | 'cache', directory: string, error: unknown): UsageError {
  const variable = `TEARDOWN_${purpose.toUpperCase()}_DIR`;
  const advice = isOutOfSpace(error)
    ? `Free some space there, or move it and set ${variable}`
    : `Set ${variable} to a directory that you can write to`;
  return new UsageError(`Cannot use the ${purpose} directory ${directory}: ${fileErrorCause(error)}. ${advice}.`);
}
