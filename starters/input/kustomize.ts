import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { messageOf, UsageError } from '../../model/errors.js';
import { decodeText, MAX_FILE_BYTES, tooLarge } from '../../model/text/decode.js';
import { shellCommand } from '../../model/text/text.js';

/** kubectl comes first, since `kubectl apply -k` rendered with its version. */
const RENDERERS = [
  ['kubectl', 'kustomize'],
  ['kustomize', 'build'],
] as const;

function render(directory: string, source: string): string {
  for (const [program, verb] of RENDERERS) {
    // An absolute path can be taken for neither a flag nor a repository to clone.
    const { error, status, stdout, stderr } = spawnSync(program, [verb, resolve(directory)], {
      stdio: ['ignore', 'pipe', 'pipe'],
      maxBuffer: MAX_FILE_BYTES,
    });
    const { code }: Partial<NodeJS.ErrnoException> = error ?? {};
    if (code === 'ENOENT') continue;
    if (code === 'ENOBUFS') throw tooLarge(source);
    if (!error && status === 0) return decodeText(stdout, source);
    // After its opening words, kustomize's error may quote the values of a Secret.
    const cause = error ? messageOf(error) : /^error: ([a-z ]+)/im.exec(stderr.toString())?.[1];
    const command = shellCommand([program, verb, resolve(directory)]);
    throw new UsageError(
      `${source} could not be rendered: ${cause?.trim() ?? 'it failed'}. For the details, run: ${command}`,
    );
  }
  throw new UsageError('-k needs kubectl or kustomize on the PATH, and found neither.');
}

/** `source` stands for the file's name in messages. */
export function renderKustomization(directory: string): { source: string; text: string } {
  // Not echoed: URLs often carry a token.
  if (directory.includes('://'))
    throw new UsageError('-k does not fetch URLs. Use: kubectl kustomize URL | teardown … -f -');
  const source = `-k ${directory}`;
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory())
    throw new UsageError(`${source}: there is no such directory.`);
  return { source, text: render(directory, source) };
}
