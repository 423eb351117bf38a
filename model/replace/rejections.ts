import { messageOf } from '../errors.js';
import { RequestError, type FieldError } from '../kubernetes/failures.js';
import { clip, listSome } from '../text/text.js';

/** The wordings in which built-in kinds and CRD rules say that a field can never be changed. */
const IMMUTABLE = new RegExp(
  [
    'immutable',
    'may not (be )?change',
    "(cannot|can not|can't|must not) (be )?(change|modif|update)",
    'updates to .* are forbidden',
    'pod updates may not',
    'self == oldSelf',
  ].join('|'),
  'i',
);

/** What the server says about a field, without the value that it quotes. */
export function withoutValue(message: string): string {
  const [, kind, rest = ''] = /^((?:Invalid|Unsupported|Duplicate) value): (.*)$/s.exec(message) ?? [];
  if (kind === undefined) return message.split('\n')[0] ?? '';
  let depth = 0;
  for (const { 0: token, index } of rest.matchAll(/"(?:[^"\\]|\\.)*"|[[\]{}]|: /g)) {
    if (token === '{' || token === '[') depth++;
    else if (token === '}' || token === ']') depth--;
    else if (token === ': ' && depth === 0) return `${kind}: ${rest.slice(index + token.length)}`;
  }
  return kind;
}

export function saysImmutable(message: string): boolean {
  return IMMUTABLE.test(withoutValue(message));
}

function fieldErrorsOf(error: unknown): FieldError[] {
  return error instanceof RequestError && error.reply.status === 422 ? (error.reply.fields ?? []) : [];
}

export function immutableFields(error: unknown): string[] {
  return [...new Set(fieldErrorsOf(error).flatMap(({ field, immutable }) => (immutable ? [field] : [])))];
}

/** A quota on the number of objects has room for the new one as soon as the old one is gone. */
export function lacksOnlyOldSlot(error: unknown): boolean {
  const [, requested, used, limited] =
    /exceeded quota: [^,]+, requested: (\S+), used: (\S+), limited: (\S+)$/.exec(messageOf(error)) ?? [];
  const isCount = (entry: string): boolean => /^(count\/[\w.-]+|configmaps|secrets|services|pods)=1$/.test(entry);
  return requested !== undefined && used === limited && requested.split(',').every(isCount);
}

/** Why the server turned a manifest down, by field where it says so. */
export function describeRejection(error: unknown): string {
  const fields = fieldErrorsOf(error).map(({ field, message }) => `${field}: ${clip(message, 240)}`);
  return fields.length > 0 ? listSome(fields, 5) : messageOf(error);
}
