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
  EDQUOT: 'your disk quota is used up',
  ELOOP: 'symbolic links point at each other',
  ENAMETOOLONG: 'the name is too long',
};

export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}

/** Node 20 has no name for this error, and gives its number on Linux or macOS. */
function isOverQuota(error: unknown): boolean {
  return /^(EDQUOT|Unknown system error -(122|69))$/.test(codeOf(error) ?? '');
}

export function isOutOfSpace(error: unknown): boolean {
  return codeOf(error) === 'ENOSPC' || isOverQuota(error);
}

/** Why a file operation failed, in words. */
export function fileErrorCause(error: unknown): string {
  const code = (isOverQuota(error) ? 'EDQUOT' : codeOf(error)) ?? 'unknown error';
  return CAUSES[code] ?? code;
}

export function unreadable(what: string, error: unknown): UsageError {
  return new UsageError(`Cannot read ${what}: ${fileErrorCause(error)}.`);
}
