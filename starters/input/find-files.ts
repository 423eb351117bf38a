import { existsSync, lstatSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { unreadable, UsageError } from '../../model/errors.js';
import { STANDARD_INPUT } from './read-text.js';

const MANIFEST_FILE = /\.(?:ya?ml|json)$/i;
const KUSTOMIZATION_FILE = /^kustomization(?:\.ya?ml)?$/i;

/** Git's own files, macOS's resource forks, and the copies that the kubelet swaps behind a mounted volume's links. */
const NEVER_MANIFESTS = /^(?:\.git$|\._|\.\.data(?:_tmp)?$|\.\.\d{4}_)/;

export interface Search {
  mayBeEmpty?: boolean;
  /** If given, subdirectories are not read, and it is told of each. */
  passOver?: (directory: string) => void;
}

/** The files that one `-f` stands for. A file that is named outright is read whatever its extension. */
export function findFiles(source: string, { mayBeEmpty, passOver }: Search = {}): string[] {
  if (source === STANDARD_INPUT) return [source];
  if (source === '') throw new UsageError('-f needs a file, a directory, or - for standard input.');
  if (/^[a-z][a-z\d+.-]+:\/\//i.test(source)) {
    // Not echoed: URLs often carry a token.
    throw new UsageError(
      '-f does not fetch URLs. Download the file first, or pipe it in: curl -fsSL URL | teardown … -f -',
    );
  }
  if (!reading(source, () => statSync(source)).isDirectory()) return [source];
  const files = walk(source, new Set(), passOver);
  if (files.length === 0 && !mayBeEmpty)
    throw new UsageError(`${source}: no .yaml, .yml or .json files in this directory.`);
  return files;
}

function walk(directory: string, visited: Set<string>, passOver?: Search['passOver']): string[] {
  if (!firstVisit(directory, visited)) return [];
  const names = reading(directory, () => readdirSync(directory)).sort();
  refuseUnrendered(directory, names);
  return names
    .filter((name) => !name.startsWith('.'))
    .flatMap((name) => {
      const path = join(directory, name);
      const wanted = MANIFEST_FILE.test(name);
      // A broken link matters only if it is named like a manifest.
      const entry = wanted || !isBrokenLink(path) ? reading(path, () => statSync(path)) : undefined;
      if (entry?.isDirectory() && !passOver) return walk(path, visited);
      if (entry?.isDirectory()) passOver?.(path);
      return wanted && entry?.isFile() && firstVisit(path, visited) ? [path] : [];
    });
}

/**
 * What `findFiles` leaves out of a directory and `kubectl apply -R` reads: files with a dot-named part in their path.
 * `found` is what `findFiles` gave.
 */
export function findDotFiles(source: string, found: readonly string[]): string[] {
  if (found.includes(source)) return [];
  const visited = new Set<string>();
  for (const path of found) firstVisit(path, visited);
  const visit = (path: string): string[] => {
    if (isBrokenLink(path) || !firstVisit(path, visited)) return [];
    const entry = reading(path, () => statSync(path));
    if (!entry.isDirectory()) return entry.isFile() ? [path] : [];
    return reading(path, () => readdirSync(path))
      .sort()
      .filter((name) => !NEVER_MANIFESTS.test(name))
      .map((name) => join(path, name))
      .filter((inner) => MANIFEST_FILE.test(inner) || isDirectory(inner))
      .flatMap(visit);
  };
  return visit(source);
}

function isDirectory(path: string): boolean {
  return !isBrokenLink(path) && reading(path, () => statSync(path)).isDirectory();
}

function isBrokenLink(path: string): boolean {
  return !existsSync(path) && reading(path, () => lstatSync(path)).isSymbolicLink();
}

/** Symbolic links can lead to one place twice, or round in a circle. */
function firstVisit(path: string, visited: Set<string>): boolean {
  const real = reading(path, () => realpathSync.native(path));
  if (visited.has(real)) return false;
  visited.add(real);
  return true;
}

/** Kustomize and Helm change names and namespaces, so their inputs do not name the objects that were applied. */
function refuseUnrendered(directory: string, names: string[]): void {
  const kustomization = names.find((name) => KUSTOMIZATION_FILE.test(name));
  if (kustomization !== undefined) {
    throw new UsageError(
      `${join(directory, kustomization)}: this directory is a kustomization. ` +
        'Pass it with -k, or render it first with kubectl kustomize.',
    );
  }
  if (names.includes('Chart.yaml')) {
    throw new UsageError(
      `${join(directory, 'Chart.yaml')}: this directory is a Helm chart. ` +
        'Pass what was installed: helm get manifest RELEASE | teardown … -f -',
    );
  }
}

function reading<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw unreadable(path, error);
  }
}
