import { z } from 'zod';
import { isAccountRule, type AccountRule } from '../aws/sweep.js';
import type { Config } from '../config/config.js';
import { duration, kind, kinds, positiveDuration, scopeFields, shortName, text } from '../config/fields.js';
import { mayOverlap } from '../config/watcher.js';
import { whyNotForRules } from '../kubernetes/finalizers.js';
import { cleanupSchema, descriptorOf, type Cleanup } from './cleanups.js';
import { valuesAt } from './needs.js';
import { PRESETS, type Preset } from './presets.js';

const name = shortName
  .refine((value) => value !== 'adopt' && value !== 'expire', 'is reserved')
  .describe('Names the rule in reports and in the marks that it leaves on objects.');

const finalizer = text
  .superRefine((value, context) => {
    const whyNot = whyNotForRules(value);
    if (whyNot !== undefined) context.addIssue({ code: 'custom', message: `cannot be released by a rule. ${whyNot}` });
  })
  .describe('The finalizer to release once the cleanup has succeeded.');

function retryWith({ attempts, interval, maxInterval } = { attempts: 6, interval: '2s', maxInterval: '1m' }) {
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
  retry: retryWith(),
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

function schemaOf([preset, { description, parameters, retry }]: [string, Preset]) {
  return z.strictObject({
    preset: z.literal(preset as keyof typeof PRESETS).describe(description),
    with: parameters.optional().describe("Replaces parameters of the preset's cleanup."),
    name: name.optional(),
    kinds: ruleKinds.optional(),
    finalizer: finalizer.optional(),
    onExhausted: onExhausted.optional(),
    ...behaviour,
    retry: retryWith(retry),
  });
}

type Schema = ReturnType<typeof schemaOf>;

const presetRule = z.discriminatedUnion('preset', Object.entries(PRESETS).map(schemaOf) as [Schema, ...Schema[]]);

// Naming the key lets a misspelt "preset" get a suggestion.
const withoutPreset = customRule.extend({ preset: z.never().optional() });

function listedKinds(rule: Pick<Rule, 'kinds' | 'cleanup'>): string[] {
  return valuesAt({ ...rule.cleanup, rule }, descriptorOf(rule.cleanup).listedKinds);
}

function resolve(written: z.infer<typeof presetRule | typeof withoutPreset>): Rule {
  if (written.preset === undefined) return written;
  const { preset, with: parameters, ...rest } = written;
  const { kinds, finalizer, onExhausted, cleanup }: Preset = PRESETS[preset];
  const rule = {
    name: preset,
    kinds,
    finalizer,
    onExhausted,
    ...rest,
    cleanup: { ...cleanup, ...parameters } as Cleanup,
  };
  // A preset's own kinds cannot be misspelt. Those that replace them can.
  const optionalKinds = listedKinds(PRESETS[preset]).filter((own) => listedKinds(rule).includes(own));
  return optionalKinds.length > 0 ? { optionalKinds, ...rule } : rule;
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

/** The config's rules for account objects. Commands that a person runs need no config, and fall back on the preset. */
export function accountRules({ rules }: Config): AccountRule[] {
  return (rules.some(isAccountRule) ? rules : rulesSchema.parse([{ preset: 'aws-account-operator' }])).filter(
    isAccountRule,
  );
}
