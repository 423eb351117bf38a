import { gunzipSync } from 'node:zlib';
import { z } from 'zod';
import { UsageError } from '../errors.js';
import { hashOf } from '../plan/digest.js';
import { parseJson } from '../text/json.js';
import { parseYaml } from '../yaml/parse.js';

const MOST_BYTES = 64 * 1024 * 1024;

const list = <Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const manifestSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({
    name: z.string().regex(/^(?!\.\.?$)[^/%]+$/),
    namespace: z.coerce.string().nullish(),
    annotations: z.record(z.string(), z.unknown()).nullish(),
  }),
});

const recordSchema = z.object({
  version: z.number(),
  info: z.object({ status: z.string() }),
  manifest: z.string().default(''),
  hooks: list(
    z.object({
      manifest: z.string(),
      events: list(z.string()),
      weight: z.number().default(0),
      delete_policies: list(z.string()),
    }),
  ),
  chart: z.object({ files: list(z.object({ name: z.string(), data: z.string().nullish() })) }).nullish(),
});

/** These may hold secrets. They never leave the process that read them. */
export type HelmManifest = z.infer<typeof manifestSchema>;
export type HelmRecord = z.infer<typeof recordSchema> & { digest: string };

/** `stored` is the record's `release` key as the API gives it, and `where` names the record in an error. */
export function decodeRecord(stored: string | undefined, isSecret: boolean, where: string): HelmRecord {
  try {
    const bytes = Buffer.from(isSecret ? atob(stored ?? '') : (stored ?? ''), 'base64');
    const json = bytes[0] === 0x1f ? gunzipSync(bytes, { maxOutputLength: MOST_BYTES }) : bytes;
    return { ...recordSchema.parse(parseJson(json.toString())), digest: hashOf(stored) };
  } catch {
    throw new UsageError(`${where} is not a record of Helm 3 or 4, or holds more than 64 MiB.`);
  }
}

/** The objects in rendered YAML. Whatever is no object, Helm cannot have created. */
export function manifestsIn(text: string, where: string): HelmManifest[] {
  const itemsOf = (value: unknown): unknown[] => {
    const { kind, items } = (value ?? {}) as { kind?: unknown; items?: unknown };
    return String(kind).endsWith('List') && Array.isArray(items) ? items.flatMap(itemsOf) : [value];
  };
  return parseYaml(text, { file: where })
    .flatMap(({ value }) => itemsOf(value))
    .flatMap((value) => manifestSchema.safeParse(value).data ?? []);
}

/** A hook with `generateName` gets a name that the command and the worker agree on. */
export function hookManifestOf({ hooks, digest }: HelmRecord, index: number, where: string): HelmManifest | undefined {
  const [{ value } = { value: undefined }] = parseYaml(hooks[index]?.manifest ?? '', { file: where });
  const { metadata = {} } = (value ?? {}) as { metadata?: { name?: string; generateName?: string } };
  if (metadata.generateName)
    metadata.name ??= `${metadata.generateName.slice(0, 57)}${hashOf([digest, index]).slice(0, 5)}`;
  return manifestSchema.safeParse(value).data;
}

/** Those of the chart's `crds/`. A record has no subcharts. */
export function crdsOf({ chart }: HelmRecord, where: string): HelmManifest[] {
  return (chart?.files ?? [])
    .filter(({ name }) => /^crds\/.*\.(ya?ml|json)$/i.test(name))
    .flatMap(({ data }) => manifestsIn(Buffer.from(data ?? '', 'base64').toString(), where))
    .filter(({ kind }) => kind === 'CustomResourceDefinition');
}
