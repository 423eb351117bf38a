import { UsageError } from './errors.js';

const CAUSES: Record<string, string> = {
  ENOENT: 'no such file or directory',
  ENOTDIR: 'part of the path is not a directory',
  EISDIR: 'it is a directory',
  EEXIST: 'a file is in the way',
  EACCES: 'permission denied',
  EPERM: 'permission denied',
  EROFS: 'the file system is read-only',
  ENOSPC: 'the disk is full',
  ELOOP: 'symbolic links point at each other',
  ENAMETOOLONG: 'the name is too long',
};

export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}

/** Why a file operation failed, in words. */
export function fileErrorCause(error: unknown): string {
  const code = codeOf(error) ?? 'unknown error';
  return CAUSES[code] ?? code;
}

export function unreadable(what: string, error: unknown): UsageError {
  return new UsageError(`Cannot read ${what}: ${fileErrorCause(error)}.`);
}
