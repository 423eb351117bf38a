import { z } from 'zod';
import { awsSettings } from '../aws/parameters.js';
import { notificationsSchema } from '../monitoring/settings.js';
import type { GuardPolicy } from '../plan/guards.js';
import { findOverlappingPrunes } from '../prune/overlapping-prunes.js';
import { prunesSchema } from '../prune/settings.js';
import { rulesSchema } from '../rules/rule.js';
import { duration, glob, text, withListedGlobs } from './fields.js';
import { adoptSchema, expireSchema, watcherSchema } from './watcher.js';

const protectedObject = z
  .strictObject({
    kind: glob.optional().describe('Glob for the kind, such as Secret.'),
    namespace: glob.optional().describe('Glob for the namespace.'),
    name: glob.optional().describe('Glob for the name.'),
  })
  .refine((pattern) => Object.keys(pattern).length > 0, 'needs at least one of kind, namespace and name');

const guards = z.strictObject({
  protectedNamespaces: z
    .array(glob)
    .overwrite((entries) => entries.flatMap(withListedGlobs))
    .default([])
    .describe('Globs for namespaces that must never be deleted, nor anything in them.'),
  protectedObjects: z
    .array(protectedObject)
    .default([])
    .describe('Objects that must never be deleted. An entry protects the objects that match all of its fields.'),
  maxObjects: z.int().positive().optional().describe('Refuse any plan with more objects than this.'),
});

const controller = z.strictObject({
  finalizer: text.describe('The finalizer, such as example.com/cleanup.'),
  namespace: text.describe('The namespace of the workload that removes it.'),
  name: text.describe('The name of that workload.'),
});

const orderRule = z.strictObject({
  kind: glob.describe('Glob for the kind that goes first, such as Backup or *.example.com.'),
  needs: glob.describe('Glob for the kind that has to outlive it.'),
  sameNamespace: z.boolean().default(false).describe('Order only objects that share a namespace.'),
});

const kubernetes = z.strictObject({
  requestsPerSecond: z
    .number()
    .positive()
    .optional()
    .describe('The most API requests that one process sends. Below that, the rate follows the server.'),
});

const worker = z.strictObject({
  drainTimeout: duration
    .prefault('20s')
    .describe('How long work in flight may take to finish after SIGTERM, before it is handed to another worker.'),
});

const backup = z.strictObject({
  directory: text
    .optional()
    .describe('Where a backup is written before each deletion: by "teardown delete", and otherwise by the worker.'),
});

const temporal = z.strictObject({
  uiUrl: z
    .url({ protocol: /^https?$/, error: 'must be a URL that starts with http:// or https://' })
    .optional()
    .describe('Where the Temporal Web UI is served, for the links that commands print.'),
});

export const CONFIG_HEADER = { apiVersion: 'durable-teardown.dev/v1', kind: 'Config' } as const;

const sections = z.strictObject({
  apiVersion: z.literal(CONFIG_HEADER.apiVersion).describe('The version of this format.'),
  kind: z.literal(CONFIG_HEADER.kind).describe('Always Config.'),
  rules: rulesSchema.default([]).describe('Cleanups that the watcher runs before it releases a finalizer.'),
  adopt: z.array(adoptSchema).default([]).describe('What the watcher diagnoses and parks when it stays Terminating.'),
  expire: z.array(expireSchema).default([]).describe('What the watcher tears down when its time is up.'),
  prune: prunesSchema.default([]).describe('Prunes that run on a Temporal Schedule, or by name.'),
  watcher: watcherSchema.prefault({}).describe('How the watcher keeps up with the cluster.'),
  worker: worker.prefault({}).describe('How a worker stops.'),
  guards: guards.prefault({}).describe('What a teardown refuses to delete.'),
  backup: backup.prefault({}).describe('The way back from a deletion.'),
  controllers: z.array(controller).default([]).describe('Which workload owns which finalizer.'),
  order: z.array(orderRule).default([]).describe('Which kinds need which others in order to go.'),
  kubernetes: kubernetes.prefault({}).describe('How the Kubernetes API is used.'),
  aws: awsSettings.prefault({}).describe('How AWS is used.'),
  notifications: notificationsSchema
    .prefault({})
    .describe('What a worker sends to the webhook in TEARDOWN_WEBHOOK_URL.'),
  temporal: temporal.prefault({}).describe('How Temporal is presented.'),
});

export const configSchema = sections.superRefine((config, context) => {
  // Presets are filled in only where nothing else is wrong.
  if (context.issues.length > 0) return;
  for (const overlap of findOverlappingPrunes(config)) context.addIssue({ code: 'custom', ...overlap });
});

export type Config = z.infer<typeof configSchema>;

export function defaultConfig(): Config {
  return configSchema.parse(CONFIG_HEADER);
}

/** What a config says about plans. `ownNamespace` is where the process runs that will delete. */
export function policyOf(
  { guards, order, controllers }: Config,
  ownNamespace?: string,
): Omit<GuardPolicy, 'overrideKeep'> {
  const hasRules = order.length + controllers.length > 0;
  return { ...guards, ownNamespace, ...(hasRules && { order: { kinds: order, controllers } }) };
}

/** For editors. It describes the file as it is written, before presets and defaults are filled in. */
export function configJsonSchema(): object {
  return { ...z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' }), title: 'durable-teardown config' };
}
