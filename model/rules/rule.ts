import { z } from 'zod';
import { awsAccount } from '../aws/parameters.js';
import { duration, kind, kinds, positiveDuration, scopeFields, text } from '../config/fields.js';
import { mayOverlap } from '../config/watcher.js';
import { whyNotReleasable } from '../kubernetes/finalizers.js';
import { understackOverrides } from '../openstack/settings.js';
import { thresholdSchema } from '../prune/settings.js';
import { cleanupSchema, descriptorOf, namespaceBinding, policyAttachment, type Cleanup } from './cleanups.js';
import { valuesAt } from './needs.js';
import { PRESETS } from './presets.js';

const name = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$/, 'must be at most 40 lowercase letters, digits and dashes')
  .refine((value) => value !== 'adopt' && value !== 'expire', 'is reserved')
  .describe('Names the rule in reports and in the marks that it leaves on objects.');

const finalizer = text
  .superRefine((value, context) => {
    const objection = whyNotReleasable(value);
    if (objection !== undefined)
      context.addIssue({ code: 'custom', message: `cannot be released by a rule. ${objection}` });
  })
  .describe('The finalizer to release once the cleanup has succeeded.');

function retryWith(attempts: number, interval: string, maxInterval: string) {
  return z
    .strictObject({
      attempts: z
        .int()
        .positive()
        .default(attempts)
        .describe('How often the cleanup is tried before its retries have run out.'),
      interval: positiveDuration.prefault(interval).describe('The pause after the first failure.'),
      backoff: z.number().min(1).default(2).describe('The factor by which each pause grows.'),
      maxInterval: positiveDuration.prefault(maxInterval).describe('The longest pause.'),
    })
    .prefault({})
    .describe('The Temporal retry policy of the cleanup.');
}

const onExhausted = z
  .enum(['hold', 'release'])
  .describe('When retries run out: stay blocked, or release and end "forced".');
const ruleKinds = kinds.describe('The kinds that hold the finalizer.');

const behaviour = {
  ...scopeFields,
  retry: retryWith(6, '2s', '1m'),
  headStart: duration.optional().describe('How long to let an operator that still runs go first.'),
  optionalKinds: z
    .array(kind)
    .optional()
    .describe(
      "Kinds of the cleanup that need not be installed. Any other that is missing blocks. In a preset, by default the preset's own.",
    ),
  addFinalizer: z
    .boolean()
    .default(false)
    .describe('Add the finalizer to objects in scope. "teardown remove-finalizers" takes it off again.'),
};

const customRule = z.strictObject({
  name,
  kinds: ruleKinds,
  finalizer,
  cleanup: cleanupSchema.describe('What to do before the release.'),
  onExhausted: onExhausted.default('hold'),
  ...behaviour,
});

export type Rule = z.infer<typeof customRule>;

const overrides = {
  name: name.optional(),
  kinds: ruleKinds.optional(),
  finalizer: finalizer.optional(),
  onExhausted: onExhausted.optional(),
  ...behaviour,
};
const PARAMETERS = "Replaces parameters of the preset's cleanup.";

const presetRule = z.discriminatedUnion('preset', [
  z.strictObject({
    preset: z.literal('aws-account-operator').describe('The rule for the Accounts of aws-account-operator.'),
    with: awsAccount.omit({ type: true }).optional().describe(PARAMETERS),
    ...overrides,
    // The operator's own schedule: again after 30, 60 and 90 seconds.
    retry: retryWith(4, '30s', '90s'),
  }),
  z.strictObject({
    preset: z
      .literal('vitistack-security-policy')
      .describe('The rule for routes and gateways with a Vitistack security policy.'),
    with: policyAttachment.schema.omit({ type: true }).partial().optional().describe(PARAMETERS),
    ...overrides,
  }),
  z.strictObject({
    preset: z.literal('k3k-policy').describe("The rule for k3k's virtual cluster policies."),
    with: namespaceBinding.schema.omit({ type: true }).partial().optional().describe(PARAMETERS),
    ...overrides,
  }),
  z.strictObject({
    preset: z.literal('understack-router-flavors').describe("The rule for UnderStack's router flavors."),
    with: z
      .strictObject({
        provider: understackOverrides.optional().describe("Replaces parameters of the preset's provider."),
        threshold: thresholdSchema,
      })
      .optional()
      .describe(PARAMETERS),
    ...overrides,
  }),
]);

// Naming the key lets a misspelt "preset" get a suggestion.
const withoutPreset = customRule.extend({ preset: z.never().optional() });

function listedKinds(rule: Pick<Rule, 'kinds' | 'cleanup'>): string[] {
  return valuesAt({ ...rule.cleanup, rule }, descriptorOf(rule.cleanup).listedKinds);
}

function resolve(written: z.infer<typeof presetRule | typeof withoutPreset>): Rule {
  if (written.preset === undefined) return written;
  const { preset, with: parameters, ...rest } = written;
  const { cleanup, ...names } = PRESETS[preset];
  const rule = { name: preset, ...names, ...rest, cleanup: { ...cleanup, ...parameters } as Cleanup };
  // A preset's own kinds cannot be misspelt. Those that replace them can.
  const optionalKinds = listedKinds(PRESETS[preset]).filter((own) => listedKinds(rule).includes(own));
  return { optionalKinds, ...rule };
}

export const rulesSchema = z
  .array(z.union([presetRule, withoutPreset]).transform(resolve))
  .superRefine((rules, context) => {
    // A preset with a mistake of its own has not been filled in.
    if (context.issues.length > 0) return;
    for (const [index, rule] of rules.entries()) {
      const earlier = rules.slice(0, index);
      const complain = (message: string): void => {
        context.addIssue({ code: 'custom', path: [index], message });
      };
      const listed = listedKinds(rule);
      for (const optional of rule.optionalKinds?.filter((one) => !listed.includes(one)) ?? []) {
        const message = `has "${optional}", which is not among the kinds that can be optional here: ${listed.join(', ') || 'none'}`;
        context.addIssue({ code: 'custom', path: [index, 'optionalKinds'], message });
      }
      if (earlier.some((other) => other.name === rule.name))
        complain('has the name of an earlier rule. Give it its own');
      // Whichever finished first would release before the other's cleanup.
      else if (earlier.some((other) => rule.finalizer === other.finalizer && mayOverlap(rule, other)))
        complain(
          'may release the same finalizer on the same objects as an earlier rule. Give them different plural kinds, plain namespaces or values of one label',
        );
    }
  });
