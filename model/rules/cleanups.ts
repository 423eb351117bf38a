import { z } from 'zod';
import { awsAccount } from '../aws/parameters.js';
import { fieldPath, kind, kinds, labelKey, positiveDuration, text } from '../config/fields.js';
import { pruneCleanup } from '../prune/settings.js';

export const policyAttachment = z.strictObject({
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
});

export const namespaceBinding = z.strictObject({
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
});

const dependants = z.strictObject({
  type: z.literal('dependants').describe('Deletes the objects that carry a label naming this one, in all namespaces.'),
  kinds: kinds.describe('The kinds of the dependants.'),
  label: labelKey.describe('The label that names the object.'),
  value: z.enum(['name', 'uid']).default('name').describe('What the label holds.'),
  namespaceLabel: labelKey.optional().describe("A second label, which holds the object's namespace."),
  allowUnverified: z
    .boolean()
    .default(false)
    .describe('Go on although the guards cannot read some kinds, and record them.'),
});

const workflow = z.strictObject({
  type: z.literal('workflow').describe('Runs a workflow of your own, and releases when it succeeds.'),
  workflowType: text.describe("The workflow's name."),
  taskQueue: text.describe('The task queue that your worker polls.'),
  timeout: positiveDuration.prefault('10m').describe('How long one attempt may take.'),
  parameters: z
    .record(z.string(), z.unknown())
    .default({})
    .describe('Passed to the workflow. It is stored in history, so it must hold no secrets.'),
});

export const cleanupSchema = z.discriminatedUnion('type', [
  policyAttachment,
  namespaceBinding,
  dependants,
  pruneCleanup,
  workflow,
  awsAccount,
]);

export type Cleanup = z.infer<typeof cleanupSchema>;
export type CleanupOf<Type extends Cleanup['type']> = Extract<Cleanup, { type: Type }>;
