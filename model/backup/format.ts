import { dump } from 'js-yaml';
import { z } from 'zod';
import { UsageError } from '../errors.js';
import { withValue } from '../replace/manifest.js';
import type { Body } from '../replace/protocol.js';
import { valueAt } from '../yaml/outline.js';
import { parseYaml } from '../yaml/parse.js';
import { QUOTING } from '../yaml/schemas.js';

const BACKUP_VERSION = 'durable-teardown.dev/v1';
export const MAX_BACKUP_BYTES = 256 * 1024 * 1024;

const summary = z.object({
  cluster: z.string(),
  teardown: z.string(),
  target: z.string(),
  writtenAt: z.string(),
  keepsData: z.boolean(),
  /** What could not be listed, and so is not in the file. */
  unread: z.array(z.string()),
});

export type BackupSummary = z.infer<typeof summary>;

const savedObject = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({
    name: z.string().regex(/^(?!\.\.?$)[^/%]+$/),
    namespace: z.string().optional(),
    uid: z.string(),
    labels: z.record(z.string(), z.string()).optional(),
    annotations: z.record(z.string(), z.string()).optional(),
    finalizers: z.array(z.string()).optional(),
    ownerReferences: z
      .array(z.object({ apiVersion: z.string(), kind: z.string(), name: z.string(), uid: z.string() }))
      .optional(),
    managedFields: z.array(z.object({})).optional(),
  }),
});

export type SavedBody = Body & z.infer<typeof savedObject>;

// With every string quoted and on one line, no editor's line endings and no YAML version can change a value.
const STYLE = { schema: QUOTING, forceQuotes: true, quotingType: '"', lineWidth: -1, noRefs: true } as const;
const MANAGED_FIELDS = ['metadata', 'managedFields'];

export const BACKUP_HEADING = '# A backup for "teardown restore". It holds the values of Secrets: keep it private.\n';

/** Its field managers go on one line, where they are out of a reader's way. */
export function objectDocument(body: Body): string {
  const managers = valueAt(body, MANAGED_FIELDS);
  const line = managers ? `  managedFields: ${dump(managers, { ...STYLE, flowLevel: 0 })}` : '';
  const text = dump(withValue(body, MANAGED_FIELDS, undefined), STYLE);
  return `---\n${text.replace(/^metadata:\n/m, (key) => `${key}${line}`)}`;
}

/** It comes last, so a file that has it is whole. To kubectl it is an empty list. */
export function summaryDocument(backup: BackupSummary): string {
  const list = { apiVersion: 'v1', kind: 'List', items: [], backup: { version: BACKUP_VERSION, ...backup } };
  return `---\n${dump(list, STYLE)}`;
}

/** The objects are in the order in which to create them. */
export function parseBackup(text: string, file: string): { summary: BackupSummary; bodies: SavedBody[] } {
  const documents: { value: unknown; line: number }[] = [];
  let firstLine = 1;
  // One at a time, since the outline of a whole file would take many times its size.
  for (const piece of text.split(/^(?=---\s*$)/m)) {
    for (const { value, line } of parseYaml('', { file }, [{ text: piece, firstLine }]))
      documents.push({ value, line });
    firstLine += piece.split('\n').length - 1;
  }
  const last = documents.pop();
  const found = valueAt(last?.value, ['backup']);
  const version = valueAt(found, ['version']);
  if (typeof version === 'string' && version !== BACKUP_VERSION)
    throw new UsageError(`${file} is a backup of version ${version}, and this release reads ${BACKUP_VERSION}.`);
  const { data } = summary.safeParse(found);
  if (!data)
    throw new UsageError(
      `${file} does not end with the summary of a backup. It is another kind of file, or was cut off.`,
    );
  for (const { value, line } of documents) {
    const [issue] = savedObject.safeParse(value).error?.issues ?? [];
    if (issue) throw new UsageError(`${file}:${line}: this object has no valid ${issue.path.join('.') || 'form'}.`);
  }
  return { summary: data, bodies: documents.map(({ value }) => value as SavedBody) };
}
