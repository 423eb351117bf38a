import { z } from 'zod';
import { allowUnverified, kinds, scheduleInterval, shortName, text } from '../config/fields.js';
import { neutronFlavors, understackProvider } from '../openstack/settings.js';
import type { Subject } from '../report/report.js';
import { whyNotNominating } from './objects.js';

export const ALL_NAMESPACES = '*';

const kubernetesObjects = z.strictObject({
  type: z.literal('kubernetes').describe('Kubernetes objects that were applied from manifests.'),
  sources: z
    .array(text.refine((source) => source !== '-', 'must be a file or a directory'))
    .min(1)
    .describe('The files and directories that hold all that is desired, as the worker sees them.'),
  kinds: kinds.describe('The kinds to prune.'),
  selector: text
    .superRefine((selector, context) => {
      const message = whyNotNominating(selector);
      if (message !== undefined) context.addIssue({ code: 'custom', message });
    })
    .describe('The label selector that nominates objects.'),
  namespace: z
    .string()
    .regex(/^(\*|[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)$/, 'must be one namespace, or "*" for all')
    .describe('The namespace to prune in, or "*" for all.'),
  fieldManagers: z.array(text).default([]).describe('Whose server-side applies count, besides those of kubectl.'),
  allowUnverified,
});

export const providerSchema = z.discriminatedUnion('type', [kubernetesObjects, neutronFlavors, understackProvider]);

export type ProviderSettings = z.infer<typeof providerSchema>;
export type SettingsOf<Type extends ProviderSettings['type']> = Extract<ProviderSettings, { type: Type }>;

/** The one namespace that a prune is limited to, if it is. */
export function onlyNamespace({ namespace }: Pick<SettingsOf<'kubernetes'>, 'namespace'>): string | undefined {
  return namespace === ALL_NAMESPACES ? undefined : namespace;
}

export function pruneSubject(label: string, cluster: string, provider: ProviderSettings): Subject {
  const namespace = 'selector' in provider ? onlyNamespace(provider) : undefined;
  return { target: `prune ${label}`, cluster, kinds: [], namespaces: namespace === undefined ? [] : [namespace] };
}

export const DEFAULT_THRESHOLD = { percent: 50, count: 5 };

export const thresholdSchema = z
  .strictObject({
    percent: z.number().min(0).max(100).default(DEFAULT_THRESHOLD.percent).describe('The share of the owned set.'),
    count: z.int().nonnegative().default(DEFAULT_THRESHOLD.count).describe('The number of resources.'),
  })
  .prefault({})
  .describe('A prune that removes more than both of these waits for approval.');

export type Threshold = z.infer<typeof thresholdSchema>;

const pruneFields = { provider: providerSchema.describe('What is pruned.'), threshold: thresholdSchema };

export const pruneCleanup = z.strictObject({
  type: z.literal('prune').describe('Deletes what is owned and no longer desired, now that the object is going.'),
  ...pruneFields,
});

export const prunesSchema = z
  .array(
    z.strictObject({
      name: shortName.describe('Names the schedule, and the prune in "teardown prune NAME".'),
      every: scheduleInterval.optional().describe('How often it runs. Without this, it runs only when asked.'),
      ...pruneFields,
    }),
  )
  .superRefine((prunes, context) => {
    for (const [index, { name }] of prunes.entries()) {
      if (prunes.slice(0, index).some((earlier) => earlier.name === name))
        context.addIssue({ code: 'custom', path: [index], message: 'has the name of an earlier prune' });
    }
  });
