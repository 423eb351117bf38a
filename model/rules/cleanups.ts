import { z } from 'zod';
import { awsAccount } from '../aws/parameters.js';
import { allowUnverified, fieldPath, kind, kinds, labelKey, positiveDuration, text } from '../config/fields.js';
import type { Scope } from '../config/watcher.js';
import { pruneCleanup } from '../prune/settings.js';
import { WATCH, type FieldOf, type Need } from './needs.js';

type Field<Schema> = FieldOf<z.infer<Schema>> | `.rule.${keyof Scope}`;

/** What a cleanup does is listed in activities/cleanups/index.ts, and what follows it in workflows/cleanup/cleaning.ts. */
function cleanupType<Schema extends z.ZodObject>(descriptor: {
  schema: Schema;
  /** Besides those of the rule's own kinds, and those of a `provider`. */
  rights: Need<NoInfer<Field<Schema>>>[];
  /** The kinds whose objects it lists, and could do without. */
  listedKinds?: NoInfer<Field<Schema>>;
}): { schema: Schema; rights: Need[]; listedKinds?: string } {
  return descriptor;
}

export const policyAttachment = cleanupType({
  schema: z.strictObject({
    type: z.literal('policy-attachment').describe('Deletes or detaches the policies that target the object.'),
    policyKind: kind.describe('The kind of policy, which points at its targets with targetRefs or targetRef.'),
    ownNames: z
      .array(text.refine((pattern) => pattern.includes('{name}'), 'must contain {name}'))
      .min(1)
      .describe(
        'The names that the operator gives its policies, with {kind} (lowercase) and {name}. No other policy is deleted.',
      ),
    optInAnnotations: z
      .array(labelKey)
      .optional()
      .describe('An object with none of these set has opted out, and is cleaned up while it lives.'),
    operatorAnnotations: z
      .array(labelKey)
      .optional()
      .describe('Annotations to remove with the finalizer when an object opts out.'),
  }),
  rights: [{ kinds: '.policyKind', verbs: [...WATCH, 'delete'], namespaces: '.rule.namespaces' }],
  listedKinds: '.policyKind',
});

export const namespaceBinding = cleanupType({
  schema: z.strictObject({
    type: z.literal('namespace-binding').describe('Unbinds the namespaces that carry a label naming the object.'),
    label: labelKey.describe("The label whose value is the object's name."),
    condition: z
      .strictObject({ type: text.describe("The condition's type."), reason: text.describe('The reason to give it.') })
      .optional()
      .describe('A condition to set to False on the object first.'),
    clearStatus: z
      .strictObject({
        kind: kind.describe('The kind whose objects have the field.'),
        field: fieldPath.describe('Its path below status.'),
      })
      .optional()
      .describe('A field under status to clear on all objects of a kind in each bound namespace.'),
    derivedLabels: z
      .strictObject({
        from: fieldPath.describe('The field of the object that the labels were derived from.'),
        labels: z.array(labelKey).min(1).describe('The keys of the labels to remove.'),
      })
      .optional()
      .describe(
        'Namespace labels to remove if the object has the field "from", and the first label does not hold another value.',
      ),
  }),
  rights: [
    { kinds: ['namespaces'], verbs: ['get', 'list', 'patch'] },
    { kinds: '.clearStatus.kind', verbs: ['get', 'list'] },
    { if: '.condition', kinds: '.rule.kinds', subresource: 'status', verbs: ['patch'] },
    { kinds: '.clearStatus.kind', subresource: 'status', verbs: ['patch'] },
  ],
  listedKinds: '.clearStatus.kind',
});

const dependants = cleanupType({
  schema: z.strictObject({
    type: z
      .literal('dependants')
      .describe('Deletes the objects that carry a label naming this one, in all namespaces.'),
    kinds: kinds.describe('The kinds of the dependants.'),
    label: labelKey.describe('The label that names the object.'),
    value: z.enum(['name', 'uid']).default('name').describe('What the label holds.'),
    namespaceLabel: labelKey.optional().describe("A second label, which holds the object's namespace."),
    allowUnverified,
  }),
  rights: [{ kinds: '.kinds', verbs: 'deletion', allowUnverified: '.allowUnverified' }],
  listedKinds: '.kinds',
});

const prune = cleanupType({ schema: pruneCleanup, rights: [] });

const workflow = cleanupType({
  schema: z.strictObject({
    type: z.literal('workflow').describe('Runs a workflow of your own, and releases when it succeeds.'),
    workflowType: text.describe("The workflow's name."),
    taskQueue: text.describe('The task queue that your worker polls.'),
    timeout: positiveDuration.prefault('10m').describe('How long one attempt may take.'),
    parameters: z
      .record(z.string(), z.unknown())
      .default({})
      .describe('Passed to the workflow. It is stored in history, so it must hold no secrets.'),
  }),
  rights: [],
});

const account = cleanupType({
  schema: awsAccount,
  rights: [
    {
      kinds: ['configmaps'],
      verbs: ['get'],
      name: '.payers.configMap',
      namespaces: '.rule.namespaces',
      alsoIn: '.payers.namespace',
    },
    { kinds: '.rule.kinds', subresource: 'status', verbs: ['patch'], namespaces: '.rule.namespaces' },
    {
      if: '.zombies.enabled',
      kinds: '.rule.kinds',
      verbs: 'deletion',
      namespaces: '.rule.namespaces',
      allowUnverified: '.zombies.allowUnverified',
    },
  ],
  listedKinds: '.rule.kinds',
});

export const CLEANUP_TYPES = [policyAttachment, namespaceBinding, dependants, prune, workflow, account];

type Schema = (typeof CLEANUP_TYPES)[number]['schema'];

export const cleanupSchema = z.discriminatedUnion(
  'type',
  CLEANUP_TYPES.map(({ schema }) => schema) as [Schema, ...Schema[]],
);

export type Cleanup = z.infer<typeof cleanupSchema>;
export type CleanupOf<Type extends Cleanup['type']> = Extract<Cleanup, { type: Type }>;

export function descriptorOf({ type }: Cleanup): (typeof CLEANUP_TYPES)[number] {
  const descriptor = CLEANUP_TYPES.find(({ schema }) => schema.shape.type.value === type);
  if (!descriptor) throw new RangeError(`There is no cleanup "${type}"`);
  return descriptor;
}
