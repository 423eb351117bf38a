import type { LabelSelector } from './admission.js';

const KEY = String.raw`((?:[a-z0-9][a-z0-9.-]*/)?[A-Za-z0-9][\w.-]*)`;
const VALUE = /^(?:[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?)?$/;
const EXISTS = new RegExp(String.raw`^(!?)\s*${KEY}$`);
const COMPARES = new RegExp(String.raw`^${KEY}\s*(==?|!=)\s*(\S*)$`);
const BELONGS = new RegExp(String.raw`^${KEY}\s+(in|notin)\s*\((.+)\)$`);

export const LABEL_KEY = new RegExp(`^${KEY}$`);

export function isLabelValue(text: string): boolean {
  return VALUE.test(text);
}

type Requirement = NonNullable<LabelSelector['matchExpressions']>[number];

function parseRequirement(text: string): Requirement | undefined {
  const [, negation, bare] = EXISTS.exec(text) ?? [];
  if (bare !== undefined) return { key: bare, operator: negation ? 'DoesNotExist' : 'Exists' };
  const [, key, operator, list = ''] = COMPARES.exec(text) ?? BELONGS.exec(text) ?? [];
  const values = list.split(',').map((value) => value.trim());
  if (key === undefined || !values.every(isLabelValue)) return undefined;
  return { key, values, operator: operator === '!=' || operator === 'notin' ? 'NotIn' : 'In' };
}

/** Splits at the commas that are outside parentheses. */
function splitRequirements(text: string): string[] {
  const parts: string[] = [];
  let [start, inList] = [0, false];
  for (const { 0: mark, index } of text.matchAll(/[(),]/g)) {
    if (mark !== ',') inList = mark === '(';
    else if (!inList) {
      parts.push(text.slice(start, index));
      start = index + 1;
    }
  }
  return [...parts, text.slice(start)];
}

/** Reads a label selector as kubectl's `-l` takes it. Undefined if it is not one. */
export function parseSelector(text: string): LabelSelector | undefined {
  const requirements = splitRequirements(text).map((part) => parseRequirement(part.trim()));
  return requirements.every((one) => one !== undefined) ? { matchExpressions: requirements } : undefined;
}
