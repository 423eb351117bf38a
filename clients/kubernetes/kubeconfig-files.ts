import { closeSync, existsSync, openSync, readSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { unreadable, UsageError } from '../../model/errors.js';
import { decodeText, MAX_FILE_BYTES, tooLarge } from '../../model/text/decode.js';
import { childAt, lineOf } from '../../model/yaml/outline.js';
import { MAX_SETTINGS, parseYaml } from '../../model/yaml/parse.js';
import { TEXT_VALUES } from '../../model/yaml/schemas.js';

/** Tools write an unset field as null or "", or leave it out. */
function optional<Schema extends z.ZodType>(schema: Schema): z.ZodOptional<z.ZodType<z.output<Schema> | undefined>> {
  return z.preprocess((value) => (value === null || value === '' ? undefined : value), schema.optional()).optional();
}

const text = optional(z.string());
const texts = optional(z.array(z.string()));
const flag = optional(z.stringbool());

const cluster = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
  extensions: optional(z.array(z.object({ name: text, extension: z.unknown().optional() }))),
});

const exec = z.object({
  command: z.string().min(1),
  apiVersion: text,
  args: texts,
  env: optional(z.array(z.object({ name: z.string(), value: text }))),
  installHint: text,
  interactiveMode: text,
  provideClusterInfo: flag,
});

const user = z.object({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  'as-uid': text,
  'as-groups': texts,
  'as-user-extra': optional(z.record(z.string(), z.array(z.string()))),
  exec: optional(exec),
  'auth-provider': optional(z.object({ name: z.string(), config: optional(z.record(z.string(), z.unknown())) })),
});

const context = z.object({ cluster: text, user: text, namespace: text });

const kubeconfig = z.object({
  'current-context': text,
  clusters: optional(z.array(z.object({ name: text, cluster: optional(cluster) }))),
  users: optional(z.array(z.object({ name: text, user: optional(user) }))),
  contexts: optional(z.array(z.object({ name: text, context: optional(context) }))),
});

/** `origin` starts an error message: the entry's file, line and name. Its paths are relative to `directory`. */
export type KubeconfigEntry<Fields> = Fields & { origin: string; directory: string };
export type KubeconfigCluster = KubeconfigEntry<z.infer<typeof cluster>>;
export type KubeconfigUser = KubeconfigEntry<z.infer<typeof user>>;
export type ExecPlugin = z.infer<typeof exec>;

export interface Kubeconfig {
  currentContext?: string;
  clusters: Map<string, KubeconfigCluster>;
  users: Map<string, KubeconfigUser>;
  contexts: Map<string, KubeconfigEntry<z.infer<typeof context>>>;
}

/** The first definition of a name wins whole, as does the first current context. */
export function mergeKubeconfigs(files: string[]): Kubeconfig {
  const merged: Kubeconfig = { clusters: new Map(), users: new Map(), contexts: new Map() };
  for (const file of files) addFile(merged, file);
  return merged;
}

function addFile(merged: Kubeconfig, file: string): void {
  const content = decodeText(readBytes(file, `the kubeconfig ${file}`), file);
  const [document] = parseYaml(content, { file, schema: TEXT_VALUES, maxValues: MAX_SETTINGS });
  if (document === undefined) return;
  const { data, error } = kubeconfig.safeParse(document.value);
  if (error) {
    const path = error.issues[0]?.path ?? [];
    const cause =
      path.length === 0
        ? 'expected clusters, users and contexts'
        : `${path.join('.')} is missing or has the wrong type`;
    throw new UsageError(`${file}:${lineOf(document, path)}: not a valid kubeconfig: ${cause}.`);
  }
  const add = <Kind extends string, Fields>(
    to: Map<string, KubeconfigEntry<Partial<Fields>>>,
    kind: Kind,
    entries: ({ name?: string } & Partial<Record<Kind, Fields>>)[] = [],
  ): void => {
    const list = childAt(document, `${kind}s`) ?? document;
    for (const [index, entry] of entries.entries()) {
      const { name = '' } = entry;
      const fields: Partial<Fields> = entry[kind] ?? {};
      const origin = `${file}:${lineOf(list, [index])}: ${kind} "${name}"`;
      if (!to.has(name)) to.set(name, { ...fields, origin, directory: resolve(dirname(file)) });
    }
  };
  merged.currentContext ??= data['current-context'];
  add(merged.clusters, 'cluster', data.clusters);
  add(merged.users, 'user', data.users);
  add(merged.contexts, 'context', data.contexts);
}

/** A file that an entry names. One that is missing is not quoted if it may be a key pasted into the wrong field. */
export function readNamedFile(entry: KubeconfigEntry<unknown>, field: string, path: string): Buffer {
  const file = resolve(entry.directory, path);
  const shown = existsSync(file) || !/[\w+=-]{64}|\n/.test(path) ? ` ${file}` : '';
  return readBytes(file, `the ${field} file${shown} (${entry.origin})`);
}

/** Counts bytes as they arrive, since a pipe has no size to check first. */
function readBytes(file: string, what: string): Buffer {
  const chunks: Buffer[] = [];
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, 'r');
    const chunk = Buffer.alloc(64 * 1024);
    for (let size = 0; size <= MAX_FILE_BYTES;) {
      const length = readSync(descriptor, chunk);
      if (length === 0) return Buffer.concat(chunks);
      chunks.push(Buffer.from(chunk.subarray(0, length)));
      size += length;
    }
  } catch (error) {
    throw unreadable(what, error);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
  throw tooLarge(`Cannot read ${what}`);
}
