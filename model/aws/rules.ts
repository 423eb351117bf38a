import type { Config } from '../config/config.js';
import { rulesSchema } from '../rules/rule.js';
import { isAccountRule, type AccountRule } from './sweep.js';

/** The config's rules for account objects. Commands that a person runs need no config, and fall back on the preset. */
export function accountRules({ rules }: Config): AccountRule[] {
  return (rules.some(isAccountRule) ? rules : rulesSchema.parse([{ preset: 'aws-account-operator' }])).filter(
    isAccountRule,
  );
}
