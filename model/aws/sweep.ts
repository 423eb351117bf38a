import type { Pinned } from '../objects.js';
import type { Timing } from '../protocol.js';
import type { Subject } from '../report.js';
import { abortMark, RESTART, TERMINATED_SWEEP_MARK } from '../rules/marks.js';
import type { Rule } from '../rules/rule.js';
import type { AwsAccount } from './parameters.js';

export type AccountRule = Rule & { cleanup: AwsAccount };

export function isAccountRule(rule: Rule): rule is AccountRule {
  return rule.cleanup.type === 'aws-account';
}

/** An object as it was when it was judged. Only that version of it may be deleted. */
export interface Zombie extends Pinned {
  resourceVersion: string;
  /** A person had lifted an earlier abort. */
  restarted?: true;
}

/** A zombie of a sweep that was terminated `at` that time, and so could not mark it. */
export interface GivenUp {
  zombie: Zombie;
  at: string;
}

export interface SweepRequest {
  rule: AccountRule;
  subject: Subject;
  timing: Timing;
  temporalFlags: string[];
  /** What a person saw and confirmed. A scheduled sweep looks for itself. */
  confirmed?: { zombies: Zombie[]; plan: string };
}

/** What fits in one payload. The next sweep takes the rest. */
export const MOST_ZOMBIES = 500;

/** The name under which an aborted sweep marks its zombies. */
export function sweepJob({ name }: Rule): string {
  return `${name}.zombies`;
}

/** A Schedule adds the time. */
export function sweepId({ name }: Rule, cluster: string): string {
  return `zombies:${name}:${cluster}`;
}

/** Whether a termination has yet to be marked on a zombie. A restart that came after the sweep saw it overrules it. */
export function needsMark(rule: Rule, { zombie, at }: GivenUp, annotations: Record<string, string> = {}): boolean {
  if ((annotations[TERMINATED_SWEEP_MARK] ?? '') >= at) return false;
  return annotations[abortMark(sweepJob(rule))] !== RESTART || !!zombie.restarted;
}

export function sweepSubject(cluster: string, rule: AccountRule): Subject {
  const kinds = rule.kinds.map((kind) => (kind.split('.')[0] ?? '').replace(/s$/, '').toLowerCase());
  return {
    target: `zombies of rule ${rule.name}`,
    cluster,
    kinds,
    namespaces: [],
    trigger: 'zombies',
    rule: rule.name,
  };
}
